"""Bayesian weights of replicas, and the way back to equal weights."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from replicafit.reduce.matrices import selection
from replicafit.support.arguments import REPLICA_LIMIT, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats, Integers

type Formula = Literal["likelihood", "nnpdf"]

# With fewer, sigma itself is uncertain by more than 13%.
LEAST_EFFECTIVE = 30


def _normalised(weights: ArrayLike) -> Floats:
    array = np.asarray(weights, dtype=float)
    if array.ndim != 1 or not ((array >= 0).all() and 0 < array.sum() < np.inf):
        raise ArgumentError("weights must be a list of finite numbers, none negative, not all zero")
    return array / array.sum()


def effective_replicas(weights: ArrayLike) -> float:
    """`exp(-sum w ln w)`: how many equal replicas would carry as much."""
    shares = _normalised(weights)
    shares = shares[shares > 0]
    return float(np.exp(-shares @ np.log(shares)))


def survivors(weights: ArrayLike) -> float:
    """The effective number of replicas, if it is enough."""
    if (effective := effective_replicas(weights)) < LEAST_EFFECTIVE - 1e-9:
        raise ArgumentError(
            f"only {effective:.1f} of the {np.size(weights)} different replicas survive "
            f"reweighting, and it takes {LEAST_EFFECTIVE} to mean anything. Refit with the new "
            "data included: rf.fit(rf.combine(old, new))."
        )
    return effective


def reweight(chi2: ArrayLike, points: int, *, formula: Formula = "likelihood") -> Floats:
    """Weights that sum to one, from each replica's total chi2 on `points` new measurements.

    "likelihood" is `exp(-chi2/2)`, which agrees with a refit. "nnpdf" has the further factor
    `chi2^((points - 1)/2)`. Weights that leave too few effective replicas are refused.
    """
    totals, points = np.asarray(chi2, dtype=float), whole_number("points", points, 1)
    if totals.ndim != 1 or not (totals.size and np.isfinite(totals).all() and (totals >= 0).all()):
        raise ArgumentError("chi2 must hold one finite number for each replica, none negative")
    if formula not in ("likelihood", "nnpdf"):
        raise ArgumentError(f"the formula is 'likelihood' or 'nnpdf', not {formula!r}")
    logs = -totals / 2
    if formula == "nnpdf":
        logs += (points - 1) / 2 * np.log(totals.clip(np.finfo(float).tiny))
    weights = _normalised(np.exp(logs - logs.max()))
    survivors(weights)
    return weights


def resample(weights: ArrayLike, size: int | None) -> Integers:
    """Each replica as often as its weight deserves, to within one copy."""
    shares = _normalised(weights)
    size = len(shares) if size is None else size
    steps = (np.arange(whole_number("the size", size, 2, REPLICA_LIMIT)) + 0.5) / size
    return np.searchsorted(np.cumsum(shares), steps)


def unweight(weights: ArrayLike, size: int | None = None) -> Floats:
    """The mixing matrix of equally likely replicas, by default as many as there were."""
    return selection(resample(weights, size), np.size(weights))


def weighted_moments(rows: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean, and deviations whose outer products sum to the unbiased covariance."""
    mean = np.tensordot(weights, rows, 1)
    return mean, ((rows - mean).T * np.sqrt(weights / (1 - weights @ weights))).T
