"""From the arrays that a user passes to a data set's contents."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data.asymmetric import (
    UNSIGNED,
    Asymmetric,
    AsymmetricRule,
    check_rule,
    look_like_sizes,
    symmetrise,
)
from replicafit.data.contents import (
    ADDITIVE,
    MULTIPLICATIVE,
    Contents,
    DenseBlock,
    check_names,
    check_size,
)
from replicafit.measurement.measurement import Inputs, Measurement, Measures
from replicafit.support.arrays import numbers
from replicafit.support.errors import DataError, ReplicafitWarning
from replicafit.support.typing import Floats

Error: TypeAlias = ArrayLike | Asymmetric
SOURCES_AT_ONCE = 16


def assemble(
    inputs: Inputs,
    values: ArrayLike,
    uncorrelated: Error | Mapping[str, Error] | None,
    correlated: Mapping[str, Error],
    normalisation: Mapping[str, Error],
    covariance: ArrayLike | None,
    experiment: ArrayLike,
    name: str,
    measures: Measures,
    constants: Mapping[str, ArrayLike],
    power: ArrayLike | None,
    rule: AsymmetricRule,
) -> Contents:
    check_rule(rule)
    where = f"experiment {experiment!r}: " if isinstance(experiment, str) else ""
    for label, mapping in (
        ("inputs", inputs),
        ("correlated", correlated),
        ("normalisation", normalisation),
        ("coefficients", measures if isinstance(measures, Mapping) else {}),
        ("constants", constants),
    ):
        if not isinstance(mapping, Mapping) or not all(isinstance(key, str) for key in mapping):
            raise DataError(f"{where}{label} must be a dictionary of names and arrays")
    centre = numbers(values, f"{where}the values")
    if centre.ndim != 1:
        raise DataError(f"{where}the values must be one list of numbers, not {centre.shape}")
    points = len(centre)
    check_size(points, len(correlated) + len(normalisation), 0 if covariance is None else points)

    def column(given: ArrayLike, label: str) -> Floats:
        array = numbers(given, where + label)
        if array.shape not in ((), (points,)):
            size = f"length {len(array)}" if array.ndim == 1 else f"shape {array.shape}"
            raise DataError(f"{where}{label} has {size}, but there are {points} values")
        return np.full(points, array) if array.ndim == 0 else array

    labels = np.array(experiment, dtype=str)
    check_names(np.unique(labels).tolist())
    if labels.shape not in ((), (points,)):
        raise DataError(f"there are {labels.size} experiment names for {points} values")
    sources = {ADDITIVE + key: error for key, error in correlated.items()}
    sources |= {MULTIPLICATIVE + key: error for key, error in normalisation.items()}
    try:
        measurement = Measurement.of(inputs, measures, (points,), constants)
    except DataError as problem:
        raise DataError(f"{where}{problem}") from None
    if not measurement.inputs:
        raise DataError(f"{where}a data set needs an input, as in {{'x': x}}")
    contents = Contents(
        name=str(name),
        measurement=measurement,
        values=centre,
        experiment=np.full(points, labels),
        uncorrelated=np.zeros(points),
        power=column(np.nan if power is None else power, "error_power"),
        sources=tuple(sources),
        sizes=np.zeros((points, len(sources))),
        dense=(),
    )
    contents.check_finite("the value", centre)

    def width(error: Error, label: str, correlated: bool = True) -> Floats:
        sides = [column(e, label) for e in (error if isinstance(error, Asymmetric) else [error])]
        for side in sides:
            contents.check_finite(label, side)
        if len(sides) == 1:
            return sides[0]
        if look_like_sizes(*sides):
            # Both shifts of a correlated source can really go one way.
            problem = f"{where}the two sides of {label} {UNSIGNED}"
            if not correlated:
                raise DataError(problem)
            warnings.warn(problem, ReplicafitWarning, stacklevel=4)
        move, symmetric = symmetrise(sides[0], sides[1], rule)
        centre[:] += move
        return symmetric

    if not isinstance(uncorrelated, Mapping):
        uncorrelated = {} if uncorrelated is None else {"": uncorrelated}
    for key, error in uncorrelated.items():
        label = f"the uncorrelated error {key}".strip()
        size = width(error, label, correlated=False)
        if not isinstance(error, Asymmetric):
            contents.refuse(size < 0, f"{label} is negative")
        np.hypot(contents.uncorrelated, size, out=contents.uncorrelated)
    # Column by column, each write would touch another cache line.
    for first in range(0, len(sources), SOURCES_AT_ONCE):
        group = contents.sources[first : first + SOURCES_AT_ONCE]
        widths = np.array([width(sources[source], f"the error {source}") for source in group])
        contents.sizes[:, first : first + len(group)] = widths.T
    scaling = contents.multiplicative
    contents.refuse(
        (centre == 0) & contents.sizes[:, scaling].any(1),
        "a normalisation error is a fraction of the value, and the value is zero",
    )
    if scaling.any():
        divisors = np.where(centre == 0, 1.0, centre)[:, None]
        np.divide(contents.sizes, divisors, contents.sizes, where=scaling)

    if covariance is None:
        return contents
    matrix = numbers(covariance, f"{where}the covariance")
    if matrix.shape != (points, points):
        raise DataError(f"{where}the covariance has shape {matrix.shape}, for {points} values")
    return replace(contents, dense=(DenseBlock(np.arange(points), matrix),))
