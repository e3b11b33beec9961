"""The figures of a closure test, on one set of points."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from replicafit.support.typing import Floats
from replicafit.validation.resampling import Estimate, bootstrap

KEPT_VARIANCE = 0.95


@dataclass(frozen=True, eq=False)
class ClosureStatistics:
    """Each figure is averaged over the runs, and its error is a bootstrap over them."""

    misses: Floats
    """Each member less the truth, (runs, replicas, points)."""
    whiten: Callable[[Floats], Floats] | None = None
    """By the data's covariance. With none, each point counts in units of its own spread."""

    @property
    def points(self) -> int:
        return self.misses.shape[2]

    @cached_property
    def _spread(self) -> Floats:
        spread = np.sqrt(self.misses.var(1, ddof=1).mean(0))
        return np.where(spread > 0, spread, np.inf)

    @cached_property
    def _bias_and_variance(self) -> Floats:
        misses = self.whiten(self.misses) if self.whiten else self.misses / self._spread
        variance = misses.var(1, ddof=1).mean(1)
        # The mean of a few replicas is itself noisy, which is no fault of the method.
        bias = (misses.mean(1) ** 2).mean(1) - variance / misses.shape[1]
        return np.stack([bias, variance], axis=1)

    @staticmethod
    def _over_runs(by_run: Floats, of_mean: Callable[[Floats], ArrayLike] = np.asarray) -> Estimate:
        if len(by_run) == 1:
            return Estimate(np.asarray(of_mean(by_run[0])), np.array(np.nan), "no")
        return bootstrap(by_run, lambda runs: of_mean(runs.mean(0)))

    @cached_property
    def bias(self) -> Estimate:
        return self._over_runs(self._bias_and_variance[:, 0])

    @cached_property
    def variance(self) -> Estimate:
        return self._over_runs(self._bias_and_variance[:, 1])

    @cached_property
    def ratio(self) -> Estimate:
        """The square root of bias over variance. Above 1, the errors are too small."""
        return self._over_runs(
            self._bias_and_variance, lambda m: np.sqrt(max(m[0], 0) / max(m[1], 1e-300))
        )

    @cached_property
    def pulls(self) -> Floats:
        """The centre's miss over the ensemble's error, (runs, points)."""
        errors = self.misses.std(1, ddof=1) * math.sqrt(1 + 1 / self.misses.shape[1])
        return self.misses.mean(1) / np.maximum(errors, 1e-300)

    def coverage(self, sigmas: float = 1) -> Estimate:
        """The fraction of points at which the truth lies within so many errors."""
        return self._over_runs((np.abs(self.pulls) < sigmas).mean(1))

    def expected_coverage(self, sigmas: float = 1) -> float:
        """Of Gaussian errors that are wrong by `ratio`."""
        return math.erf(sigmas / (math.sqrt(2) * max(float(self.ratio.value), 1e-9)))

    @cached_property
    def normalised_bias(self) -> Estimate:
        """The root of the miss's chi2 under the ensembles' own covariance (arXiv:2503.17447).

        It is per principal component, for those that hold 95% of the variance.
        """
        runs, replicas, _ = self.misses.shape
        scaled = self.misses / self._spread
        centres = scaled.mean(1)
        deviations = (scaled - centres[:, None]).reshape(runs * replicas, -1)
        _, singular, axes = np.linalg.svd(deviations, full_matrices=False)
        variances = np.maximum(singular**2 / (runs * (replicas - 1)), 1e-300)
        kept = np.searchsorted(np.cumsum(variances), KEPT_VARIANCE * variances.sum()) + 1
        chi2 = ((centres @ axes[:kept].T) ** 2 / variances[:kept]).mean(1) - 1 / replicas
        return self._over_runs(chi2, lambda mean: np.sqrt(np.maximum(mean, 0)))
