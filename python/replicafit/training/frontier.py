"""Planes that enclose the data, beyond which the uncertainty is made to grow.

A network that fits the data well says too little about how wrong it may be far from them. Each
plane carries a unit that is zero on all the data, so that its weight keeps its prior.
"""

import numpy as np

from replicafit import _core
from replicafit.model.forms import Feature, Function
from replicafit.support.typing import Floats

DIRECTIONS_PER_INPUT = 16
DECIMALS = 5
# How fast the units grow. A network levels off beyond the data, where a power law goes on rising;
# these keep such truths within two or three sigma, decades away.
STEEPNESS, LINEAR_STEEPNESS = 3.0, 10.0
# A gap takes up this much of an input's range, and this many times its third widest spacing.
GAP_SHARE, GAP_RATIO = 0.25, 5.0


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


def _axes(features: tuple[Feature, ...]) -> list[int]:
    """An input that enters twice counts once, by its logarithm."""
    ranked = sorted(range(len(features)), key=lambda index: features[index].log)
    return sorted({features[index].input: index for index in ranked}.values())


def _gaps(values: Floats) -> list[tuple[float, float]]:
    """The start and the width of each stretch with no data that stands out from the spacing."""
    marks = np.unique(values)
    if len(spacings := np.diff(marks)) < 3:
        return []
    least = max(GAP_SHARE * np.ptp(marks), GAP_RATIO * np.sort(spacings)[-3])
    margin = 10.0**-DECIMALS
    return [
        (round(marks[i] + margin, DECIMALS), round(spacings[i] - 4 * margin, DECIMALS))
        for i in np.flatnonzero(spacings > least)
    ]


def enclose(features: tuple[Feature, ...], values: Floats) -> tuple[tuple[float, ...], ...]:
    """The planes around `values`, (points, features). They are rounded, to be the same anywhere."""
    used = _axes(features)
    directions = _directions(values[:, used]).round(DECIMALS)
    planes = np.zeros((len(directions), len(features) + 1))
    planes[:, used] = directions
    reach = np.array([(values @ plane[:-1]).max() for plane in planes])
    planes[:, -1] = -(reach + 10.0**-DECIMALS).round(DECIMALS)
    return tuple(map(tuple, planes.tolist()))


def steepen(function: Function, values: Floats) -> Function:
    """The planes that mark the data's edge, made into those that widen the uncertainty."""
    planes, axes = [STEEPNESS * np.array(function.planes)], _axes(function.features)
    bends = [0.0] * len(function.planes)

    def add(index: int, start: float, steepness: float, width: float = np.inf) -> None:
        plane = np.eye(len(function.features) + 1)[index]
        plane[-1] = -start
        planes.append(steepness * plane)
        bends.append(float(1 / (steepness * width)))

    for index, column in enumerate(values.T):
        if index in axes:
            for start, width in _gaps(column):
                add(index, start, STEEPNESS, width)
        else:
            # Past the top of a wide range the logarithm barely moves, as between x = 0.85 and 1.
            add(index, (column.max() + 10.0**-DECIMALS).round(DECIMALS), LINEAR_STEEPNESS)
    rows = tuple(map(tuple, np.vstack(planes).tolist()))
    return function.model_copy(update={"planes": rows, "bends": tuple(bends) if any(bends) else ()})
