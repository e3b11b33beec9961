"""How well central values describe a data set: eq. (18) of hep-ph/0501067."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from replicafit.data import Dataset
from replicafit.support.display import Displayed, Section
from replicafit.support.typing import Floats

if TYPE_CHECKING:
    import pandas as pd


def acceptable(points: int, slack: float = 0.1) -> float:
    """The highest chi2 per point that still passes.

    It is three standard deviations up, by the Wilson-Hilferty form of the distribution, plus
    `slack` for the rough edges of real tables.
    """
    spread = 2 / (9 * points)
    return (1 - spread + 3 * math.sqrt(spread)) ** 3 + slack


@dataclass(frozen=True, eq=False, repr=False)
class Chi2(Displayed):
    """Chi2 per point, with the covariance of eq. (2)."""

    data: Dataset
    residuals: Floats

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
    def verdict(self) -> str:
        figure = f"chi2 per point is {self.total:.3f} for {len(self.data)} points"
        if not self.good:
            return (
                f"The fit does not describe the data: {figure}. Either the data disagree within "
                "their errors or the model is too stiff. Do not rely on its uncertainty."
            )
        verdict = f"The fit describes the data: {figure}."
        experiments = self.table().iloc[:-1].itertuples()
        if poor := [name for name, points, chi2 in experiments if chi2 > acceptable(points)]:
            verdict += f" It describes {', '.join(poor)} poorly."
        if self.total < 0.5 - 2 / math.sqrt(len(self.data)):
            verdict += " That is far below 1: check the errors and their correlations."
        return verdict

    def sections(self) -> list[Section]:
        return [self.verdict, self.table()]
