"""Counts, with `counts ~ Poisson(exposure * f + background)`.

With variances equal to the expected counts, and those iterated, least squares solves the
equations of the Poisson likelihood.
"""

from dataclasses import replace

import numpy as np

from replicafit.data.contents import BACKGROUND, EXPOSURE, Contents
from replicafit.support.typing import Floats

# No bin is weighed as if it expected fewer counts than this.
LEAST_EXPECTED = 0.02


def as_rates(counts: Contents, exposure: Floats, background: Floats) -> Contents:
    """From contents whose values are the counts."""
    values = counts.values
    counts.check_finite("the exposure", exposure)
    counts.check_finite("the background", background)
    counts.refuse(values < 0, "the count is negative. Give a subtracted part as background=.")
    counts.refuse(
        np.abs(values - values.round()) > 1e-6 * (1 + values),
        "the count is no whole number. Give raw counts, with their scale as exposure=, or give "
        "weighted events to Dataset with their errors.",
    )
    counts.refuse(exposure < 1e-100, "the exposure must be positive")
    counts.refuse(background < 0, "the background is negative")
    rates = (values - background) / exposure
    return replace(
        counts,
        values=rates,
        uncorrelated=np.sqrt(np.maximum(values, 1)) / exposure,
        power=np.zeros(len(values)),
        details=counts.details | {EXPOSURE: exposure, BACKGROUND: background},
    )


def _counts(data: Contents, rates: Floats, least: float) -> Floats:
    at = data.counted
    return np.maximum(data.detail(EXPOSURE)[at] * rates[at] + data.detail(BACKGROUND)[at], least)


def errors(data: Contents, prediction: Floats) -> Floats:
    """The uncorrelated errors, with those of counts from their expectation."""
    found, at = data.uncorrelated.copy(), data.counted
    found[at] = np.sqrt(_counts(data, prediction, LEAST_EXPECTED)) / data.detail(EXPOSURE)[at]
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
