"""The covariance of the mean of few samples.

The sample covariance has eigenvalues that are far too small by chance, and a fit leans on just
those. So it gets an inverse-Wishart prior, whose centre has correlations that fall with distance:
`C = (k T + S) / (k + N - 1)` for the sum of squares S. The evidence chooses T and its weight k.
"""

from collections.abc import Iterator, Mapping
from itertools import product

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import gammaln

from replicafit.data.scaling import ranks
from replicafit.support.typing import Floats

# Lengths are in units of half the inputs' range, and shares are of each point's variance.
LENGTHS, OWN_SHARES = np.geomspace(0.01, 30, 9), (1e-3, 0.03, 0.2, 0.5, 0.8, 1.0)
WEIGHTS = np.geomspace(0.03, 30, 40)
SMOOTH_DEGREE, LEAST_SAMPLES = 3, 5


def _targets(places: Floats) -> Iterator[Floats]:
    apart = cdist(places, places)
    for length, own in product(LENGTHS, OWN_SHARES):
        if own < 1 or length == LENGTHS[0]:
            yield (1 - own) * np.exp(-apart / length) + own * np.eye(len(places))


def _evidence(target: Floats, samples: Floats) -> tuple[float, float]:
    """The least -2 ln(evidence) over the prior's weight, and that weight."""
    (count, points), lower = samples.shape, cholesky(target, lower=True)
    squares = np.linalg.svdvals(solve_triangular(lower, samples.T, lower=True)) ** 2
    weights, freedom = points * WEIGHTS[:, None], count - 1
    halves = (weights + points + 1 - np.arange(points)) / 2
    costs = (
        2 * (gammaln(halves) - gammaln(halves + freedom / 2)).sum(1)
        + freedom * (points * np.log(weights[:, 0]) + 2 * np.log(lower.diagonal()).sum())
        + (weights[:, 0] + points + count) * np.log1p(squares / weights).sum(1)
    )
    return float(costs.min()), float(weights[np.argmin(costs), 0])


def _held_out(whole: Floats, samples: Floats, smooth: Floats) -> float:
    """Per term, the chi2 of a smooth fit to each sample, with that sample left out of `whole`."""
    lower, factor = cholesky(whole, lower=True), len(samples) / (len(samples) - 1)
    whitened = solve_triangular(lower, samples.T, lower=True)
    basis, sizes, _ = np.linalg.svd(solve_triangular(lower, smooth, lower=True), False)
    basis = basis[:, sizes > 1e-9 * sizes[0]]
    left = 1 - factor * np.sum(whitened**2, axis=0)
    seen = factor * np.sum((basis.T @ whitened) ** 2, axis=0)
    return float(np.mean(seen / (left * (left + seen)))) / basis.shape[1]


def _scales(samples: Floats, smooth: Floats) -> Floats:
    """Standard deviations, less the share of their scatter about a smooth curve that is chance."""
    logs, freedom = np.log(samples.std(0, ddof=1)), len(samples) - 1
    terms, _, rank, _ = np.linalg.lstsq(smooth, logs)
    rough = logs - smooth @ terms
    chance = min((len(logs) - rank) / (2 * freedom) / (rough @ rough + 1e-300), 1.0)
    # The logarithm of a sample's standard deviation is low by 1 / (2 freedom).
    return np.exp(logs - chance * rough + 1 / (2 * freedom))


def covariance_of_mean(samples: Floats, inputs: Mapping[str, Floats]) -> tuple[Floats, str]:
    """From (samples, points), with a note on what was done."""
    count = len(samples)
    places = np.column_stack([ranks(np.nan_to_num(values)) for values in inputs.values()])
    smooth = np.hstack([places**power for power in range(SMOOTH_DEGREE + 1)])
    scale = _scales(samples, smooth)
    standard = (samples - samples.mean(0)) / scale
    scored = ((*_evidence(target, standard), target) for target in _targets(places))
    _, weight, target = min(scored, key=lambda trial: trial[0])
    whole = weight * target + standard.T @ standard
    # Where the prior's centre is wrong, the samples that are left out show it.
    widening = max((weight + count - 2) * _held_out(whole, standard, smooth), 1.0)
    widening *= (count - 1) / (count - 3)  # The variance of Student's t.
    note = (
        f"A covariance from {count} samples of {len(scale)} points was moved "
        f"{weight / (weight + count - 1):.0%} of the way to smooth correlations, and its errors "
        f"were widened by {widening**0.5 - 1:.0%}."
    )
    return widening * whole / (weight + count - 1) * np.outer(scale, scale) / count, note
