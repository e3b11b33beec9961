"""The statistical estimators of the paper's appendix."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Flags, Floats

Samples = tuple[Floats, Floats]


def _pairs(data: Dataset, members: Floats) -> tuple[Samples, Samples]:
    """The correlations and the covariances of one experiment's pairs of points."""
    if len(data) > _core.DENSE_LIMIT:
        raise ArgumentError(
            f"these estimators take experiments of up to {_core.DENSE_LIMIT} points"
        )
    upper = np.triu_indices(len(data), 1)
    both = np.atleast_2d(np.cov(members.T, ddof=0)), data.covariance()
    scales = (np.outer(*[np.sqrt(np.diag(matrix))] * 2)[upper] for matrix in both)
    ours, theirs = (matrix[upper] for matrix in both)
    return (_ratio(ours, next(scales)), _ratio(theirs, next(scales))), (ours, theirs)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def _compare(name: str, ours: Floats, theirs: Floats) -> dict[str, float]:
    """Eqs. (24) to (29) for one quantity."""
    if len(ours) == 0:
        return {}
    nonzero = theirs != 0
    varies = np.ptp(ours) > 0 and np.ptp(theirs) > 0
    return {
        f"V[{name}]": np.mean((ours - theirs) ** 2),
        f"PE[{name}] %": 100 * np.mean(np.abs(ours[nonzero] / theirs[nonzero] - 1))
        if nonzero.any()
        else np.nan,
        f"<{name}> exp": theirs.mean(),
        f"<{name}>": ours.mean(),
        f"r[{name}]": np.corrcoef(ours, theirs)[0, 1] if varies else np.nan,
    }


def compare_with_data(data: Dataset, members: Floats) -> dict[str, dict[str, float]]:
    """For each experiment and in total: data replicas or networks, beside the measurements.

    Correlations and covariances are averaged over the pairs of points within an experiment.
    """
    if len(members) < 2:
        raise ArgumentError("these estimators need at least two replicas")
    samples: dict[str, Mapping[str, Samples]] = {}
    for experiment in data.experiments:
        part, own = data[experiment], members[:, data.experiment == experiment]
        rho, cov = _pairs(part, own)
        samples[experiment] = {
            "F": (own.mean(0), part.values),
            "sigma": (own.std(0), part.errors),
            "rho": rho,
            "cov": cov,
        }
    total = {
        name: (
            np.concatenate([s[name][0] for s in samples.values()]),
            np.concatenate([s[name][1] for s in samples.values()]),
        )
        for name in ("F", "sigma", "rho", "cov")
    }
    return {
        column: {
            key: v for name, pair in quantities.items() for key, v in _compare(name, *pair).items()
        }
        for column, quantities in {"total": total, **samples}.items()
    }


@dataclass(frozen=True, eq=False)
class Part:
    """The whole of a data set or one experiment. Residuals are given at all the set's points."""

    name: str
    data: Dataset
    at: Flags
    fixed: Dataset
    """With the errors of the training, less the overall normalisations."""

    def e2(self, residuals: Floats) -> float:
        """Eq. (11), averaged over the rows."""
        return float(np.mean((residuals[..., self.at] / self.data.own_errors) ** 2))

    @cached_property
    def _covariance(self) -> _core.Covariance:
        return self.fixed.error_model.covariance()

    def e3(self, residuals: Floats) -> float:
        """Eq. (12), averaged over the rows, which are already divided by their normalisations."""
        return float(np.mean(self._covariance.whiten(np.atleast_2d(residuals)[:, self.at]) ** 2))


def parts(data: Dataset, errors: ErrorModel | None) -> list[Part]:
    fixed = Dataset.from_contents((errors or data.error_model).without_overall())
    experiments = (Part(e, data[e], data.experiment == e, fixed[e]) for e in data.experiments)
    return [Part("total", data, np.ones(len(data), bool), fixed), *experiments]
