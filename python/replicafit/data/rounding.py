"""Matrices as they are published: singular by construction, or rounded for print.

Rounding hides every eigenvalue of the correlations that is smaller than its own noise. Taken as
they stand, those would be negative, or would pin the fit. They are raised to that noise.
"""

from dataclasses import replace

import numpy as np

from replicafit.data.contents import Contents, DenseBlock
from replicafit.data.error_model import ErrorModel
from replicafit.support.errors import SingularCovarianceError
from replicafit.support.typing import Floats

# A matrix of numbers with one digit is taken for a model, and not for a coarse print.
DIGITS = range(2, 10)
SAMPLED_ROWS, OFF_GRID, EXACT = 100, 1e-3, 1e-14
# The variance of a combination that the matrix fixes exactly, as a fraction of a point's. It
# leaves room for rounded values, and is about what correlations to two digits leave.
NULL_VARIANCE = 0.02
MOST_NULL_SHARE = 1 / 3


def _decade(numbers: Floats) -> Floats:
    return 10 ** np.floor(np.log10(np.abs(numbers).clip(1e-290)) + 1e-12)


def _half_step(matrix: Floats, unit: Floats | float) -> Floats:
    """Half the last decimal that the entries keep, as multiples of `unit`; or else 0."""
    some, units = (
        slice(None, None, 1 + len(matrix) // SAMPLED_ROWS),
        np.broadcast_to(unit, matrix.shape),
    )
    for count in DIGITS:
        steps = matrix[some] / units[some] * 10.0**count
        if (np.abs(steps - steps.round()) < OFF_GRID).all():
            return units * (10.0**-count / 2)
    return np.zeros(matrix.shape)


def _rounding(matrix: Floats) -> Floats:
    """The most by which rounding can have moved each entry. A table rounds the correlations, or
    else the covariances to some digits, to some decimals or to single precision."""
    own = np.sqrt(np.diag(matrix)).clip(1e-150)
    if (bounds := _half_step(matrix, np.outer(own, own))).any():
        np.fill_diagonal(bounds, 0)
        # Correlations that all round to zero say nothing of the decimals.
        return bounds * (np.count_nonzero(matrix) > len(matrix))
    sizes = np.abs(matrix)
    single = 6e-8 * sizes * (matrix.astype(np.float32) == matrix).all()
    digits, decimals = (
        _half_step(matrix, 10 * _decade(at)) for at in (sizes, sizes.max(keepdims=True))
    )
    return np.maximum(np.maximum(digits, decimals), single)


def _failure(data: Contents, block: DenseBlock) -> int | None:
    """The point at which a Cholesky factorisation fails."""
    try:
        ErrorModel(replace(data, dense=(block,))).sampler(additive=True)
    except SingularCovarianceError as error:
        return error.point
    return None


def _mended(data: Contents, block: DenseBlock) -> tuple[DenseBlock, str]:
    points, matrix = block
    own, count = data.uncorrelated[points] ** 2, len(points)
    scale = np.sqrt(np.diag(matrix) + own)
    if not scale.all():
        ErrorModel(data).sampler(additive=True)  # It names the point that has no error.
    with np.errstate(over="ignore"):
        bounds = np.maximum(_rounding(matrix) / np.outer(scale, scale), EXACT)
    # Twice the largest standard deviation that rounding can give one eigenvalue.
    margin = 2 * np.sqrt(2 / 3) * bounds.max() + EXACT * count
    if (point := _failure(data, DenseBlock(points, matrix - np.diag(margin * scale**2)))) is None:
        return block, ""
    values, vectors = np.linalg.eigh((matrix + np.diag(own)) / np.outer(scale, scale))
    lowest, noise = np.abs(vectors[:, 0]), EXACT * count * values[-1]
    doubt = 2 * np.sqrt(2 / 3 * lowest**2 @ bounds**2 @ lowest**2) + noise
    if values[0] >= doubt:
        return block, ""
    place = data.place(point)
    if values[0] < -(lowest @ bounds @ lowest + noise):
        raise SingularCovarianceError(
            f"{place}: the covariance matrix is not positive definite. Its correlations have the "
            f"eigenvalue {values[0]:.2g}, which the rounding of its entries cannot explain.",
            point,
        )
    if (null := np.count_nonzero(np.abs(values) <= noise)) > MOST_NULL_SHARE * count:
        raise SingularCovarianceError(
            f"{place}: the covariance is singular, of rank {count - null} for {count} points. Add "
            "the points' own errors; or, if it is from few samples, use Dataset.from_samples.",
            point,
        )
    # The norm of a matrix of independent rounding errors, or that of errors that go one way.
    hidden = max(2 * np.sqrt(np.sum(bounds**2, axis=1).max() / 3), -values[0], 100 * noise)
    floor = max(hidden, min(NULL_VARIANCE, values[values > hidden].min(initial=np.inf)))
    floor = float(np.interp(values[0], [0, doubt], [floor, doubt]))
    low = values < floor
    added = vectors[:, low] * np.sqrt(floor - values[low]) * scale[:, None]
    names = ", ".join(np.unique(data.experiment[points]))
    return DenseBlock(points, matrix + added @ added.T), (
        f"The covariance matrix of {names} is singular within its rounding, as that of a "
        f"normalised spectrum is: {low.sum()} of the {count} eigenvalues of its correlations, from "
        f"{values[0] * (abs(values[0]) > noise) + 0:.2g} up, were raised to {floor:.2g}."
    )


def mended(data: Contents) -> Contents:
    """With matrices that can be inverted. One that is indefinite beyond its rounding is refused."""
    found = [_mended(data, block) for block in data.dense]
    notes = (*data.notes, *(note for _, note in found if note))
    return replace(data, dense=tuple(block for block, _ in found), notes=notes)
