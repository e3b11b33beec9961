"""From plain arrays to a data set's contents."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np

from replicafit.data.asymmetric import (
    UNSIGNED,
    AsymmetricRule,
    check_rule,
    look_like_sizes,
    symmetrise,
)
from replicafit.data.contents import ADDITIVE, MOVED, MULTIPLICATIVE, Contents, DenseBlock
from replicafit.data.given import Arrays, Size, error_label, texts
from replicafit.measurement import Measurement
from replicafit.support.errors import DataError, ReplicafitWarning
from replicafit.support.typing import Floats

CELLS_AT_ONCE = 200_000


def declared_power(errors: Collection[Size], values: Floats) -> float:
    """1 for uncorrelated errors that are each declared as one steady percentage, or else NaN."""
    if not (errors and all(error.relative for error in errors) and (seen := values != 0).sum() > 1):
        return np.nan
    shares = np.abs([side[seen] / values[seen] for error in errors for side in error.sides])
    return 1.0 if np.allclose(shares, shares[:, :1], rtol=1e-9, atol=0) else np.nan


def _check_not_a_fraction(error: Size, values: Floats, label: str) -> None:
    """An error that scales with the values is not the same number for all of them."""
    first, sizes = error.sides[0][0], error.sides[0]
    if error.relative or not (1e-3 <= first < 1 and sizes[-1] == first and (sizes == first).all()):
        return
    least, most = np.abs(values).min(), np.abs(values).max()
    if least > 0 and (most > 1.3 * least or least > 100):
        warnings.warn(
            f"{label} is taken for an absolute {first:g}, which is {100 * first / most:.2g}% of "
            f"the largest value. For {100 * first:g}%, write '{100 * first:g}%'.",
            ReplicafitWarning,
            stacklevel=4,
        )


def assemble(arrays: Arrays, labels: Any, rule: AsymmetricRule) -> Contents:
    check_rule(rule)
    centre, points = arrays.values, len(arrays.values)
    uncorrelated = arrays.errors["uncorrelated"]
    sources = {ADDITIVE + key: error for key, error in arrays.errors["correlated"].items()}
    sources |= {MULTIPLICATIVE + key: e for key, e in arrays.errors["normalisation"].items()}
    measurement = Measurement.of(arrays.inputs, arrays.measures, (points,), arrays.constants)
    if not measurement.inputs:
        raise DataError("a data set needs an input, as in {'x': x}")
    matrix, power = arrays.covariance, arrays.power
    contents = Contents(
        name=arrays.name,
        measurement=measurement,
        values=centre,
        experiment=arrays.experiment,
        uncorrelated=np.zeros(points),
        power=np.empty(points) if power is None else power,
        sources=tuple(sources),
        sizes=np.zeros((points, len(sources))),
        dense=() if matrix is None else (DenseBlock(np.arange(points), matrix),),
        units=arrays.units,
        labels=texts(labels, "labels"),
        details=dict(arrays.details),
    )
    contents.check_finite("the value", centre)
    if power is None:
        contents.power[:] = declared_power(uncorrelated.values(), centre)
    for key, error in arrays.errors["normalisation"].items():
        _check_not_a_fraction(error, centre, error_label("normalisation", key))

    def width(error: Size, label: str, correlated: bool = True) -> Floats:
        for side in error.sides:
            contents.check_finite(label, side)
        if len(error.sides) == 1:
            return error.sides[0]
        if look_like_sizes(*error.sides):
            # Both shifts of a correlated source can really go one way.
            problem = f"the two sides of {label} {UNSIGNED}"
            if not correlated:
                raise DataError(problem)
            warnings.warn(problem, ReplicafitWarning, stacklevel=4)
        move, symmetric = symmetrise(error.sides[0], error.sides[1], rule)
        centre[:] += move
        if move.any():
            contents.details[MOVED] = contents.detail(MOVED) + move
        return symmetric

    for key, error in uncorrelated.items():
        label = error_label("uncorrelated", key)
        size = width(error, label, correlated=False)
        if len(error.sides) == 1:
            contents.refuse(size < 0, f"{label} is negative")
        total = np.hypot(contents.uncorrelated, size) if len(uncorrelated) > 1 else np.abs(size)
        contents.uncorrelated[:] = total
    widths = [width(error, f"the error {source}") for source, error in sources.items()]
    # A strip that fits in the cache is turned several times as fast as whole columns are.
    step = max(CELLS_AT_ONCE // (len(widths) or 1), 256)
    for first in range(0, points if widths else 0, step):
        strip = slice(first, first + step)
        contents.sizes[strip] = np.array([column[strip] for column in widths]).T
    if (scaling := contents.multiplicative).any():
        contents.refuse(
            (centre == 0) & contents.sizes[:, scaling].any(1),
            "a normalisation error is a fraction of the value, and the value is zero",
        )
        divisors = np.where(centre == 0, 1.0, centre)[:, None]
        np.divide(contents.sizes, divisors, contents.sizes, where=scaling)
    return contents
