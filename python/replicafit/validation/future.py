"""Future tests: does a fit to older data foresee newer ones, within its errors?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from replicafit.data import Dataset
from replicafit.data.chi2 import Chi2, acceptable
from replicafit.data.contents import ADDITIVE, check_size
from replicafit.ensemble import Ensemble
from replicafit.members.prediction import Prediction
from replicafit.support.display import Displayed, Section
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats
from replicafit.training.fit import fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAST_COVERAGE = 0.9


@dataclass(frozen=True, eq=False, repr=False)
class FutureResult(Displayed):
    ensemble: Ensemble
    future: Dataset
    prediction: Prediction

    @cached_property
    def without_ensemble(self) -> Chi2:
        """With the data's covariance alone. A large one means that the data bring news."""
        return self.ensemble.chi2(self.future)

    @cached_property
    def with_ensemble(self) -> Chi2:
        """With the ensemble's covariance added."""
        old, deviations = self.without_ensemble.data.contents, self.prediction.deviations()
        if len(deviations) > len(self.future):
            deviations = np.asarray(np.linalg.qr(deviations, mode="r"))
        sources = (*old.sources, *(f"{ADDITIVE}ensemble {k}" for k in range(len(deviations))))
        check_size(len(self.future), len(sources))
        widened = replace(old, sources=sources, sizes=np.hstack([old.sizes, deviations.T]))
        return Chi2(Dataset.from_contents(widened), self.without_ensemble.residuals)

    @property
    def chi2(self) -> float:
        return self.with_ensemble.total

    @cached_property
    def pulls(self) -> Floats:
        """Each point's miss, over its error and the ensemble's in quadrature."""
        return self.without_ensemble.residuals / np.hypot(
            self.without_ensemble.data.errors, self.prediction.error
        )

    def coverage(self, sigmas: float = 2) -> float:
        return float(np.mean(np.abs(self.pulls) < sigmas))

    def table(self) -> pd.DataFrame:
        table = self.without_ensemble.table().rename(columns={"chi2/point": "chi2, data only"})
        table["chi2, with ensemble"] = self.with_ensemble.table()["chi2/point"].to_numpy()
        pulls = [np.abs(self.pulls[self.future.experiment == e]) for e in self.future.experiments]
        for sigmas in (1, 2):
            table[f"within {sigmas} sigma"] = [
                *(np.mean(p < sigmas) for p in pulls),
                self.coverage(sigmas),
            ]
        return table

    def faults(self) -> list[str]:
        faults, points = [], len(self.future)
        if self.chi2 > acceptable(points):
            faults.append("the ensemble does not account for the unseen data")
        # One wide direction can absorb a common offset in chi2, while the band misses the points.
        if self.coverage() < min(LEAST_COVERAGE, 0.95 - 0.65 / np.sqrt(points)):
            faults.append("the band misses too many points")
        return faults

    @property
    def passed(self) -> bool:
        return not self.faults()

    @property
    def verdict(self) -> str:
        faults = self.faults()
        finding = (
            f"FAILS: {', and '.join(faults)}"
            if faults
            else "passes: the unseen data lie within the uncertainty"
        )
        return (
            f"The future test {finding}. Chi2 per point is {self.chi2:.2f} with the ensemble's "
            f"covariance and {self.without_ensemble.total:.2f} without, and "
            f"{self.coverage():.0%} of the {len(self.future)} points lie within two sigma."
        )

    def sections(self) -> list[Section]:
        return [self.verdict, self.table()]

    def plot(self, ax: Axes | None = None) -> Axes:
        from replicafit.plots.validation import future

        return future(self, ax=ax)


def future_test(past: Dataset | Ensemble, future: Dataset, **options: Any) -> FutureResult:
    """Fit `past`, with the options of `fit`, and hold the result against `future`.

    `past` may be an ensemble already. Errors that the two data sets share are taken as independent.
    """
    if isinstance(past, Ensemble) and options:
        raise ArgumentError(
            f"{', '.join(options)} would have no effect: the past is already fitted"
        )
    ensemble = past if isinstance(past, Ensemble) else fit(past, **options)
    return FutureResult(ensemble, future, ensemble.predict_data(future))
