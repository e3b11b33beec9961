"""Derivatives and integrals, member by member, of any ensemble."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit.measurement import Bins
from replicafit.measurement.maps import Points, evaluate
from replicafit.members.prediction import Prediction
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

type Weight = str | Callable[[Floats], ArrayLike] | None

# Sixth-order central differences.
OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
STENCIL = np.array([-1, 9, -45, 45, -9, 1]) / 60
# An integral is good to this fraction of its error.
SLACK = 1e-6
TOLERANCE = 1e-7


def given(where: dict[str, Any], name: str) -> Any:
    if name not in where:
        raise ArgumentError(f"the call needs {name}=...")
    return where[name]


def derivative(
    centre: Prediction, rows_at: Callable[[Floats], Floats], by: str, unit: float | None, log: bool
) -> Prediction:
    """Central differences, at the step where two neighbouring steps agree best.

    The inputs may be in any units, so no one step would do. Steps start from `unit`.
    """
    at = centre.inputs[by]
    if log and (at <= 0).any():
        raise ArgumentError(f"a derivative by log({by}) needs {by} > 0")
    # With powers of two, the stencil's points are exact however far they are from zero.
    units = 2.0 ** np.round(np.log2(unit or np.where(at == 0, 1.0, np.abs(at)))) + 0 * at
    finest = np.spacing(2 * np.abs(at))
    best, doubt = np.full(centre.rows.shape, np.nan), np.full(at.shape, np.inf)
    previous: Floats | None = None
    for power in range(6, 28, 3):
        step = np.maximum(units / 2**power, finest)
        offsets = OFFSETS.reshape(-1, *[1] * at.ndim) * step
        try:
            rows = rows_at(at + offsets)
        except ArgumentError:
            continue  # The stencil reaches past the end of a grid.
        slopes = np.tensordot(rows, STENCIL, (1, 0)) / step
        if previous is not None:
            change = np.abs(slopes - previous).max(0)
            best, doubt = np.where(change < doubt, slopes, best), np.minimum(change, doubt)
            if (doubt <= TOLERANCE * np.abs(best).max(0)).all():
                break
        previous = slopes
    if np.isnan(best).any():
        raise ArgumentError(f"there is no derivative by {by} on the edge of its allowed range")
    name = f"d{centre.name}/d{'ln' if log else ''}{by}"
    result = centre.derived(name, best * at if log else best, centre.outside)
    return replace(result, inputs=centre.inputs)


def limits(where: dict[str, Any], over: str) -> tuple[Bins, float]:
    """The range of an integral, and its sign."""
    ends = given(where, over)
    if isinstance(ends, Bins):
        return Bins(ends.low, ends.high, total=True), 1.0
    try:
        low, high = map(float, ends)
    except TypeError, ValueError:
        low = high = np.nan
    if np.isnan([low, high]).any():
        raise ArgumentError(f"give the two limits of the integral as {over}=(low, high)")
    top = max(low, high) if low != high else np.nextafter(low, np.inf)
    return Bins(min(low, high), top, total=True), float(np.sign(high - low))


def weighting(over: str, sign: float, power: float, weight: Weight) -> Callable[[Points], Floats]:
    if not (weight is None or isinstance(weight, str) or callable(weight)):
        raise ArgumentError(f"weight is a formula, or a function of an array of {over}")

    def factors(points: Points) -> Floats:
        with np.errstate(all="ignore"):
            values = sign * points[over] ** power
        if isinstance(weight, str):
            return values * evaluate(weight, points)
        return values if weight is None else values * np.asarray(weight(points[over]), float)

    return factors
