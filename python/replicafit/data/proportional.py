"""Errors that were worked out from the measured values, and are not declared to scale.

They carry the points' noise. A fit that took them as they stand would come out low, by a number
of sigmas that grows with the points (D'Agostini's bias). `smooth` is a fit to the values.
"""

from itertools import compress

import numpy as np

from replicafit import _core
from replicafit.data.contents import Contents, DenseBlock
from replicafit.support.typing import Flags, Floats, Integers

LEAST_PAIRS, MOST_PAIRS = 6, 2000
# For an error that knows nothing of the noise, this share is under a quarter.
STEADY_SHARE = 0.6
# Where a fit passes through zero, an uncorrelated error must not.
MOST_RESCALING = 4


def _pairs(points: int) -> Integers:
    """The first of each of some pairs of neighbours."""
    return np.arange(0, points - 1, 1 + points // MOST_PAIRS)


def _steady(before: Floats, after: Floats, measured: Floats, smooth: Floats) -> Flags:
    """Which columns are, within the pairs, a much steadier fraction of the measured values than
    of the smooth ones."""
    first = _pairs(len(measured))
    with np.errstate(all="ignore"):
        steps = after / before
        of_measured, of_smooth = (
            np.abs(steps * (values[first] / values[first + 1])[:, None] - 1)
            for values in (measured, smooth)
        )
    usable = np.isfinite(steps) & (steps != 0)
    count, steady = usable.sum(0), (usable & (of_measured < of_smooth / 2)).sum(0)
    return (count >= LEAST_PAIRS) & (steady > STEADY_SHARE * count)


def noisy_sources(contents: Contents, smooth: Floats) -> Flags:
    first, sizes = _pairs(len(smooth)), contents.sizes
    steady = _steady(sizes[first], sizes[first + 1], contents.values, smooth)
    return steady & ~contents.multiplicative


def _noisy_power(contents: Contents, smooth: Floats) -> float:
    """1 for uncorrelated errors that are a percentage, 1/2 for the root of a count, or else 0."""
    first, errors = _pairs(len(smooth)), contents.uncorrelated[:, None] ** [1, 2]
    percentage, root = _steady(errors[first], errors[first + 1], *np.abs([contents.values, smooth]))
    return 1.0 if percentage else 0.5 if root else 0.0


def smoothed_uncorrelated(contents: Contents, smooth: Floats) -> Floats:
    if not (power := _noisy_power(contents, smooth)):
        return contents.uncorrelated
    values = contents.values
    ratios = np.abs(np.divide(smooth, values, np.ones(len(values)), where=values != 0))
    return contents.uncorrelated * ratios.clip(1 / MOST_RESCALING, MOST_RESCALING) ** power


def _is_noisy(block: DenseBlock, contents: Contents, smooth: Floats) -> bool:
    """Judged by the covariance with a distant point, which only a common error gives."""
    first, (points, matrix) = _pairs(len(block.points)), block
    far = (first + len(points) // 2) % len(points)
    before, after = matrix[first, far, None], matrix[first + 1, far, None]
    return bool(_steady(before, after, contents.values[points], smooth[points])[0])


def noisy_errors(contents: Contents, smooth: Floats) -> list[str]:
    """The names of all such errors."""
    dense = any(_is_noisy(block, contents, smooth) for block in contents.dense)
    sources = compress(contents.sources, noisy_sources(contents, smooth))
    own = bool(_noisy_power(contents, smooth))
    return [*["the uncorrelated errors"] * own, *sources, *["the covariance matrix"] * dense]


def smoothed(block: DenseBlock, contents: Contents, smooth: Floats) -> Floats:
    """The matrix, with any normalisation error in it scaled to the smooth values."""
    if not _is_noisy(block, contents, smooth):
        return block.matrix
    points, matrix = block
    alone = [(list(range(len(points))), matrix)]
    errors = (contents.uncorrelated[points], np.zeros((len(points), 0)), alone)
    both = np.stack([smooth[points], contents.values[points]])
    # The error of the values' overall size is the normalisation's, and what the rest leaves.
    variance = whole = 1 / float(np.sum(_core.Covariance(errors, None).whiten(both[1:]) ** 2))
    diagonal, squares = np.diag(matrix) + errors[0] ** 2, both[1] ** 2
    for _ in range(4):
        rest = np.maximum(diagonal - variance * squares, 1e-12 * diagonal)
        variance = max(whole - 1 / float(np.sum(squares / rest)), 0.0)
    return matrix + both.T * [variance, -variance] @ both
