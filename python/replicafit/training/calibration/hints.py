"""Where the residuals point: a bump or a wave along one feature that a fit has missed."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from replicafit.support.typing import Floats
from replicafit.training.calibration.outlines import FEATURE_RANGE
from replicafit.training.linear import Linearised

MOST_SLOTS, SLOTS_PER_NODE, PADDING = 8192, 8, 8
# In chi2, beyond what looking in so many places gives by chance.
LEAST_GAIN = 5.0


class Hint(NamedTuple):
    """One hidden unit: `height * activation(slope * feature + bias)`."""

    gain: float
    function: int
    feature: int
    activation: Literal["gaussian", "sin"]
    slope: float
    bias: float
    height: float

    def weights(self, features: int) -> Floats:
        return np.append(self.slope * np.eye(features)[self.feature], self.bias)


def _bump(pulls: Floats, precisions: Floats, step: float, least: float) -> tuple[float, ...]:
    """A matched filter at each place and width. Gives the gain, slope, bias and height."""
    count, best = len(pulls), (-np.inf, 0.0, 0.0, 0.0)
    distances = step * np.minimum(np.arange(2 * count), np.arange(2 * count, 0, -1))
    spectra = np.fft.rfft([pulls, precisions], 2 * count)
    for width in np.exp(np.arange(np.log(0.4), np.log(least), -0.5)):
        shape = np.exp(-((distances / width).clip(0, 20) ** 2) / 2)
        signal, noise = np.fft.irfft(spectra * np.fft.rfft([shape, shape**2]))[:, :count]
        noise = np.maximum(noise, 0) + 1e-3 * np.abs(noise).mean()
        at = int(np.argmax(signal**2 / noise))
        gain, slope = (
            signal[at] ** 2 / noise[at] - 2 * np.log(count * step / width),
            0.5**0.5 / width,
        )
        best = max(
            best,
            (gain, slope, -slope * (FEATURE_RANGE[0] + step * (at + 0.5)), signal[at] / noise[at]),
        )
    return best


def _wave(pulls: Floats, precisions: Floats, step: float, least: float) -> tuple[float, ...]:
    """The same from the periodogram, for waves of two cycles or more."""
    spectrum = np.fft.rfft(pulls, PADDING * len(pulls))
    frequencies = 2 * np.pi * np.fft.rfftfreq(PADDING * len(pulls), step)
    allowed = (np.arange(len(spectrum)) >= 2 * PADDING) & (frequencies < 0.8 * np.pi / least)
    at = int(np.argmax(np.abs(spectrum) * allowed))
    height = 2 * np.abs(spectrum[at]) / precisions.sum()
    gain = height * np.abs(spectrum[at]) * allowed[at] - 2 * np.log(2 + allowed.sum() / PADDING)
    phase = np.angle(spectrum[at]) - frequencies[at] * (FEATURE_RANGE[0] + step / 2) + np.pi / 2
    return gain, frequencies[at], (phase + np.pi) % (2 * np.pi) - np.pi, height


def hints(linear: Linearised) -> Iterator[Hint]:
    """About a fit, each feature's likeliest bump and wave, if they stand out."""
    problem, count = linear.problem, len(linear.problem.data)
    whitened = problem.covariance.whiten(linear.misses[None, :count])[0]
    # Whitening takes the sources' shifts out, and keeps each residual near its place.
    weighted = whitened / problem.own
    for function, (slopes, features) in enumerate(zip(linear.slopes, linear.features, strict=True)):
        pulls, precisions = slopes[:count].T @ weighted, linear.precisions[function]
        for feature, values in enumerate(features.T):
            distinct = min(len(np.unique(values)), count)
            slots, span = (
                min(SLOTS_PER_NODE * distinct, MOST_SLOTS),
                FEATURE_RANGE[1] - FEATURE_RANGE[0],
            )
            at = ((values - FEATURE_RANGE[0]) * (slots / span)).clip(0, slots - 1).astype(int)
            sums = [np.bincount(at, own, slots).astype(float) for own in (pulls, precisions)]
            if not sums[1].any():
                continue
            for activation, scan in (("gaussian", _bump), ("sin", _wave)):
                gain, *unit = scan(sums[0], sums[1], span / slots, span / min(distinct, slots / 4))
                if gain > LEAST_GAIN:
                    yield Hint(gain, function, feature, activation, *unit)  # type: ignore[arg-type]
