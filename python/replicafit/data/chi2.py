"""How well central values describe a data set: eq. (18) of hep-ph/0501067."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from replicafit.data import Dataset, counts
from replicafit.data.error_model import Widening
from replicafit.support.display import Displayed, Section
from replicafit.support.typing import Floats

if TYPE_CHECKING:
    import pandas as pd


def acceptable(points: int, slack: float = 0.1) -> float:
    """The highest chi2 per point that still passes.

    It is as rare as three standard deviations, plus `slack` for the rough edges of real tables.
    """
    from scipy.special import chdtri, ndtr

    return float(chdtri(points, ndtr(-3))) / points + slack


@dataclass(frozen=True, eq=False, repr=False)
class Chi2(Displayed):
    """Chi2 per point, with the covariance of eq. (2)."""

    data: Dataset
    residuals: Floats

    @classmethod
    def of(cls, data: Dataset, prediction: Floats, smearing: Widening | None) -> Chi2:
        """With the errors that follow from a prediction: those of counts, and of the inputs."""
        contents = data.contents
        if not (smearing or contents.counted.any()):
            return cls(data, prediction - data.values)
        smearing = smearing or Widening.none(len(data))
        residuals = counts.normal_residuals(contents, data.values - smearing.bias - prediction)
        errors = np.hypot(counts.errors(contents, prediction), smearing.extra)
        return cls(Dataset.from_contents(replace(contents, uncorrelated=errors)), -residuals)

    def _per_point(self, experiment: str | None) -> float:
        if experiment is None:
            return float(np.mean(self.data.whiten(self.residuals) ** 2))
        mask = self.data.experiment == experiment
        return self.total if mask.all() else Chi2(self.data[mask], self.residuals[mask]).total

    @cached_property
    def total(self) -> float:
        return self._per_point(None)

    @cached_property
    def by_experiment(self) -> pd.Series:
        """Each experiment alone, without its correlations with the others."""
        import pandas as pd

        return pd.Series({e: self._per_point(e) for e in self.data.experiments}, name="chi2")

    @property
    def good(self) -> bool:
        return self.total <= acceptable(len(self.data))

    def table(self) -> pd.DataFrame:
        import pandas as pd

        points = [int(np.sum(self.data.experiment == name)) for name in self.data.experiments]
        return pd.DataFrame(
            {"points": [*points, len(self.data)], "chi2/point": [*self.by_experiment, self.total]},
            index=[*self.data.experiments, "total"],
        )

    @property
    def figure(self) -> str:
        return f"chi2 per point is {self.total:.3f} for {len(self.data)} points"

    @property
    def verdict(self) -> str:
        figure = self.figure
        if not self.good:
            return (
                f"The fit does not describe the data: {figure}. Either the data disagree within "
                "their errors or the model is too stiff. Do not rely on its uncertainty."
            )
        verdict = f"The fit describes the data: {figure}."
        experiments = self.table().iloc[:-1].itertuples()
        if poor := [name for name, points, chi2 in experiments if chi2 > acceptable(points)]:
            verdict += f" It describes {', '.join(poor)} poorly."
        if self.total < 0.5 - 2 / len(self.data) ** 0.5 and not self.data.contents.counted.any():
            verdict += " That is far below 1: check the errors and their correlations."
        return verdict

    def sections(self) -> list[Section]:
        return [self.verdict, self.table()]
