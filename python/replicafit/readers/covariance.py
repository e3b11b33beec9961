"""From separate matrices, and the errors that they describe, to one covariance."""

import re
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from replicafit.readers.matrices import Matrix, unit_of
from replicafit.readers.measurements import Measurements
from replicafit.support.errors import ArgumentError, DataError, ReplicafitWarning
from replicafit.support.typing import Flags, Floats

# Tables round their errors to as few as two digits.
DIAGONAL_TOLERANCE = 0.1


def describes(matrix: Matrix, label: str) -> bool:
    return matrix.describes is None or bool(re.match(matrix.describes, label))


def implied_bin(data: Measurements, matrices: Sequence[Matrix]) -> Flags:
    """The one bin that a normalised spectrum's matrix leaves out, since the others fix it."""
    bare = np.zeros(len(data.values), bool)
    for matrix in matrices:
        bare |= ~np.asarray(matrix.covered)
    if bare.sum() != 1:
        return np.zeros_like(bare)
    widths = [
        v.high - v.low for v in data.variables.values() if v.low is not None and v.high is not None
    ]
    widths = [np.nan_to_num(width, posinf=0) for width in widths if not np.isnan(width).all()]
    sums = [np.nansum(data.values * width) for width in (*widths, np.prod(widths, axis=0))]
    sums.append(np.nansum(data.values))
    return bare & any(abs(total - 1) < 0.02 for total in sums)


def _combined(data: Measurements, group: Sequence[Matrix], widths: Floats | None) -> Floats:
    """Matrices that describe the same errors. `widths` is those errors' sum in quadrature."""
    first, covered = group[0], np.ones(len(data.values), bool)
    for matrix in group:
        covered &= matrix.covered
    if not covered.all():
        warnings.warn(
            f"{first.where} covers {covered.sum()} of the {len(covered)} points of {data.where}. "
            "The others keep the table's errors, without its correlations.",
            ReplicafitWarning,
            stacklevel=2,
        )
    if all(matrix.kind == "covariance" for matrix in group):
        total = sum((matrix.entries for matrix in group[1:]), first.entries)
        if widths is None or (first.describes and not widths.any()):
            return total
        data.refuse(
            covered & (abs(np.sqrt(np.abs(np.diag(total))) - widths) > DIAGONAL_TOLERANCE * widths),
            "the covariance matrix does not have the errors marked 'matrix' on its diagonal. "
            "Check its units and its order, and which errors it includes.",
        )
    elif len(group) > 1:
        raise ArgumentError(
            f"{data.where}: give one correlation matrix, or covariances that add up"
        )
    elif widths is None:
        raise ArgumentError(
            f"{data.where}: say which errors the correlations belong to, "
            "as in errors={'stat': 'matrix'}"
        )
    elif (unit := unit_of(np.diag(first.entries)[covered])) is None:
        raise DataError(f"{first.where}: a correlation matrix has 1 or 100 on its diagonal")
    else:
        total = first.entries / unit * np.outer(widths, widths)
    if not covered.all():
        bare = np.flatnonzero(~covered)
        total[bare, bare] = np.maximum(total[bare, bare], widths[bare] ** 2)
    return total


def covariance_of(
    data: Measurements, matrices: Sequence[Matrix], widths: Mapping[str, Floats]
) -> Floats:
    """`widths` are the errors whose role is "matrix", by their labels."""
    groups: dict[str | None, list[Matrix]] = {}
    for matrix in matrices:
        groups.setdefault(matrix.describes, []).append(matrix)
    for label in widths:
        if (count := sum(describes(group[0], label) for group in groups.values())) != 1:
            raise ArgumentError(
                f"{data.where}: {count} of the matrices describe {label!r}, not one"
            )
    parts = []
    for group in groups.values():
        own = [width for label, width in widths.items() if describes(group[0], label)]
        parts.append(_combined(data, group, np.linalg.norm(own, axis=0) if own else None))
    return sum(parts[1:], parts[0])
