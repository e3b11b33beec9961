"""Planes that enclose the data, beyond which the uncertainty is made to grow.

A network that fits the data well says too little about how wrong it may be far from them. Each
plane carries a unit that is zero on all the data, so that its weight keeps its prior.
"""

import numpy as np

from replicafit import _core
from replicafit._typing import Floats
from replicafit.networks import Feature

DIRECTIONS_PER_INPUT = 16
DECIMALS = 5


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
