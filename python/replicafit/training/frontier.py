"""Planes that enclose the data, beyond which the uncertainty is made to grow.

A network that fits the data well says too little about how wrong it may be far from them. Each
plane carries a unit that is zero on all the data, so that its weight keeps its prior.
"""

import numpy as np

from replicafit import _core
from replicafit._typing import Floats
from replicafit.networks import Feature, Function

DIRECTIONS_PER_INPUT = 16
DECIMALS = 5
# How fast the units grow. A network levels off beyond the data, where a power law goes on rising;
# these keep such truths within two or three sigma, decades away.
STEEPNESS, LINEAR_STEEPNESS = 3.0, 10.0


def _directions(coordinates: Floats) -> Floats:
    dimension = coordinates.shape[1]
    axes = np.eye(dimension)
    if dimension == 1:
        return np.vstack([axes, -axes])
    count = min(DIRECTIONS_PER_INPUT * (dimension - 1), 64)
    if dimension == 2:
        angles = np.pi * (np.arange(count) + 0.5) / count
        spread = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    else:
        spread = _core.normals(0, [0], ("frontier", "directions"), count * dimension)
    # Even in whitened coordinates, so that a thin slanted region is enclosed closely.
    lower = np.linalg.cholesky(np.cov(coordinates.T, ddof=0) + 1e-3 * axes)
    slanted = spread.reshape(count, dimension) @ np.linalg.inv(lower)
    half = np.vstack([axes, slanted / np.linalg.norm(slanted, axis=1, keepdims=True)])
    return np.vstack([half, -half])


def enclose(features: tuple[Feature, ...], values: Floats) -> tuple[tuple[float, ...], ...]:
    """The planes around `values`, (points, features). They are rounded, to be the same anywhere."""
    # An input that enters twice counts once, by its logarithm.
    ranked = sorted(range(len(features)), key=lambda index: features[index].log)
    used = sorted({features[index].input: index for index in ranked}.values())
    directions = _directions(values[:, used]).round(DECIMALS)
    planes = np.zeros((len(directions), len(features) + 1))
    planes[:, used] = directions
    reach = np.array([(values @ plane[:-1]).max() for plane in planes])
    planes[:, -1] = -(reach + 10.0**-DECIMALS).round(DECIMALS)
    return tuple(map(tuple, planes.tolist()))


def steepen(function: Function, values: Floats) -> Function:
    """The planes that mark the data's edge, made into those that widen the uncertainty."""
    planes, logs = [STEEPNESS * function.frontier()], {f.input for f in function.features if f.log}
    for index, feature in enumerate(function.features):
        # Past the top of a wide range the logarithm barely moves, as between x = 0.85 and 1.
        if not feature.log and feature.input in logs:
            plane = np.eye(len(function.features) + 1)[index]
            plane[-1] = -(values[:, index].max() + 10.0**-DECIMALS).round(DECIMALS)
            planes.append(LINEAR_STEEPNESS * plane[None])
    return function.model_copy(update={"planes": tuple(map(tuple, np.vstack(planes).tolist()))})
