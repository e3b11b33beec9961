"""How far replicas are from a Gaussian, and which reduced form keeps their distribution better."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from replicafit.ensemble import Ensemble
from replicafit.members.error_kinds import Replicas
from replicafit.support.display import Displayed, Section
from replicafit.support.errors import ArgumentError, ReplicafitWarning
from replicafit.support.typing import Floats
from replicafit.validation.probes import between

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REDUCED_SIZE = 50
LEAST_REPLICAS = 10


def silverman(members: Floats) -> float:
    return float(members.std(ddof=1) * (4 / (3 * len(members))) ** 0.2)


def _log_mixture(centres: Floats, width: float, at: Floats) -> Floats:
    exponents = -0.5 * ((at[..., None] - centres) / width) ** 2
    top = exponents.max(-1)
    return top + np.log(np.exp(exponents - top[..., None]).mean(-1) / (width * np.sqrt(2 * np.pi)))


def kde(members: ArrayLike, at: ArrayLike) -> Floats:
    """The density of one point's members, by Gaussian kernels of Silverman's bandwidth."""
    values = np.asarray(members, dtype=float)
    if values.ndim != 1 or len(values) < 2 or not np.ptp(values) > 0:
        raise ArgumentError("a density needs the members at one point, and some spread in them")
    return np.exp(_log_mixture(values, silverman(values), np.asarray(at, dtype=float)))


def _divergences(members: Floats, hessian: tuple[float, float], compressed: Floats) -> list[float]:
    if not np.ptp(members) > 1e-12 * np.abs(members).max():
        return [0.0, 0.0, 0.0]
    width = silverman(members)
    at = np.arange(members.min() - 5 * width, members.max() + 5 * width, width / 2)
    prior = _log_mixture(members, width, at)
    # The Gaussians get the same smoothing as the replicas, so that it does not count against them.
    gaussians = ((members.mean(), members.std(ddof=1)), hessian)
    forms = [
        _log_mixture(np.array([mean]), np.hypot(sigma, width), at) for mean, sigma in gaussians
    ]
    forms.append(_log_mixture(compressed, max(silverman(compressed), width), at))
    return [float(np.exp(prior) @ (prior - form) * width / 2) for form in forms]


@dataclass(frozen=True, eq=False, repr=False)
class Gaussianity(Displayed):
    inputs: Mapping[str, Floats]
    divergences: pd.DataFrame
    """Kullback-Leibler, of each point's replicas from a Gaussian and from the reduced forms."""
    replicas: int

    @property
    def threshold(self) -> float:
        """Gaussian replicas, this many of them, rarely diverge more."""
        return 0.01 + 4 * self.replicas**-0.8

    @property
    def verdict(self) -> str:
        table = self.divergences
        gaussian = np.mean(table["gaussian"] < self.threshold)
        finding = "are close to Gaussian" if gaussian > 0.9 else "are not Gaussian everywhere"
        return (
            f"The replicas {finding}: {gaussian:.0%} of the {len(table)} points diverge from one "
            f"by less than {self.threshold:.2g}. The Hessian form is closer than the compressed "
            f"one at {np.mean(table['hessian'] <= table['compressed']):.0%} of them."
        )

    def sections(self) -> list[Section]:
        return [self.verdict, self.divergences.agg(["median", "max"])]

    def plot(self, ax: Axes | None = None) -> Axes:
        from replicafit.plots.validation import better_form

        return better_form(self, ax=ax)


def gaussianity(
    ensemble: Ensemble,
    points: Mapping[str, ArrayLike] | None = None,
    *,
    function: str | int | None = None,
    hessian: Ensemble | None = None,
    compressed: Ensemble | None = None,
    **inputs: ArrayLike,
) -> Gaussianity:
    """Compare the replicas' distribution, point by point, with a Gaussian and two reduced forms.

    By default the points lie between the data, and the forms have 50 members.
    """
    if not isinstance(ensemble.kind, Replicas) or len(ensemble) < LEAST_REPLICAS:
        raise ArgumentError(f"Gaussianity is a question about {LEAST_REPLICAS} or more replicas")
    where = {**(points or {}), **inputs} or between(ensemble.data)
    size = min(REDUCED_SIZE, len(ensemble) // 2)
    with warnings.catch_warnings():
        # How far the reduced forms fall short is what is being measured.
        warnings.simplefilter("ignore", ReplicafitWarning)
        forms = (
            ensemble,
            hessian or ensemble.to_hessian(size),
            compressed or ensemble.compress(size),
        )
    prior, smooth, few = (form.predict(where, function=function) for form in forms)
    rows = map(
        _divergences,
        prior.members.reshape(len(ensemble), -1).T,
        zip(smooth.central.flat, smooth.error.flat, strict=True),
        few.members.reshape(len(few.members), -1).T,
        strict=True,
    )
    table = pd.DataFrame(rows, columns=["gaussian", "hessian", "compressed"])
    return Gaussianity({name: v.ravel() for name, v in prior.inputs.items()}, table, len(ensemble))
