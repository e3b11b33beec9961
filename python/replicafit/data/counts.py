"""Counts, with `counts ~ Poisson(exposure * f + background)`.

With variances equal to the expected counts, and those iterated, least squares solves the
equations of the Poisson likelihood.
"""

import numpy as np

from replicafit.data.contents import BACKGROUND, EXPOSURE, Contents
from replicafit.support.typing import Floats

# No bin is weighed as if it expected fewer counts than this.
LEAST_EXPECTED = 0.05


def rates(counts: Floats, exposure: Floats, background: Floats) -> tuple[Floats, Floats]:
    """With errors for plots and for a first fit. Those of the fit itself come from `errors`."""
    with np.errstate(all="ignore"):
        exposure = np.where(exposure > 0, exposure, 1.0)
        return (counts - background) / exposure, np.sqrt(np.maximum(counts, 1)) / exposure


def check(data: Contents) -> None:
    data.refuse(~data.counted, "the exposure must be positive")
    counts = data.values * data.detail(EXPOSURE) + data.detail(BACKGROUND)
    slack = 1e-6 + 1e-12 * (np.abs(counts) + data.detail(BACKGROUND))
    data.refuse(counts < -slack, "the count is negative. Give a subtracted part as background=.")
    data.refuse(
        np.abs(counts - counts.round()) > slack,
        "the count is no whole number. Give raw counts, with their scale as exposure=, or give "
        "weighted events to Dataset with their errors.",
    )


def _counts(data: Contents, rates: Floats, least: float) -> Floats:
    at = data.counted
    return np.maximum(data.detail(EXPOSURE)[at] * rates[at] + data.detail(BACKGROUND)[at], least)


def errors(data: Contents, prediction: Floats) -> Floats:
    """The uncorrelated errors, with those of counts from their expectation."""
    found, at = data.uncorrelated.copy(), data.counted
    # A fit that dips below zero by chance must not make those bins precise.
    found[at] = (
        np.sqrt(_counts(data, prediction.clip(0), LEAST_EXPECTED)) / data.detail(EXPOSURE)[at]
    )
    return found


def normal_residuals(data: Contents, residuals: Floats) -> Floats:
    """Residuals that are as rare for a Gaussian as these are for counts, by the mid-p value."""
    if not data.counted.any():
        return residuals
    from scipy.special import gammainc, gammaincc, ndtri

    prediction, at = data.values - residuals, data.counted
    seen, mean = _counts(data, data.values, 1e-12), _counts(data, prediction, LEAST_EXPECTED)
    below, above = ((tail(seen, mean) + tail(seen + 1, mean)) / 2 for tail in (gammaincc, gammainc))
    pulls = np.where(below < above, ndtri(below), -ndtri(above))
    found = residuals.copy()
    found[at] = np.where(np.isfinite(pulls), pulls * errors(data, prediction)[at], residuals[at])
    return found
