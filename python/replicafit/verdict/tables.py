"""Pulls, residuals and error budgets, with the errors that the replicas were drawn from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from replicafit.members.members import Members
from replicafit.members.prediction import Prediction
from replicafit.model.plan import PULL_SPREADS, Plan
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats
from replicafit.verdict.precision import Precision

REST, TENSIONS = "prior and model", "tensions"
LEAST_REPLICAS = 3


@dataclass(frozen=True, eq=False)
class Tables:
    fit: Members

    @property
    def _plan(self) -> Plan:
        return self.fit.fitted().plan

    @cached_property
    def _shifts(self) -> Floats:
        """(sources, points)"""
        return self._plan.errors.errors.shifts.T

    @cached_property
    def _inverse(self) -> Precision:
        return Precision.of(self._plan.errors.errors)

    @cached_property
    def _at_data(self) -> Prediction:
        return self.fit.predict_data(self._plan.data)

    @cached_property
    def _pulls(self) -> Floats:
        return self._shifts @ self._inverse(self._plan.errors.values - self._at_data.central)

    def _experiments(self, shifts: Floats) -> str:
        data = self._plan.data
        return ", ".join(np.unique(data.experiment[shifts != 0]))

    def nuisances(self) -> pd.DataFrame:
        sources = self._plan.data.sources
        shifts, pulls = self._shifts[: len(sources)], self._pulls[: len(sources)]
        if (spreads := self._plan.arrays.get(PULL_SPREADS)) is None:
            weighed = self._inverse(shifts)
            moves = self._at_data.deviations() @ weighed.T if len(self.fit) > 1 else 0 * weighed.T
            spreads = np.sqrt((np.sum(shifts * weighed, 1) - np.sum(moves**2, 0)).clip(0))
        columns = {
            "pull": pulls,
            "constraint": np.sqrt((1 - spreads**2).clip(0)),
            "spread": spreads,
            # Where the fit absorbs a source, its pull tests nothing.
            "significance": pulls / np.where(spreads > 0.1, spreads, np.nan),
            "experiments": [self._experiments(row) for row in shifts],
        }
        return pd.DataFrame(columns, index=pd.Index(sources, name="source", dtype=object))

    def residuals(self) -> pd.DataFrame:
        data, errors, fit = self._plan.data, self._plan.errors, self._at_data
        shifted, own = errors.values - self._pulls @ self._shifts, self._inverse.own.errors
        columns = {
            "value": data.values,
            "error": np.hypot(own, errors.errors.correlated),
            "fit": fit.central,
            "fit_error": fit.error if len(self.fit) > 1 else np.nan,
            "residual": data.values - fit.central,
            "shift": shifted - data.values,
            "shifted": shifted,
            "own_error": own,
            "pull": (shifted - fit.central) / own,
        }
        places = {}
        for name, values in data.inputs.items():
            places[f"input {name}" if name in (*columns, "experiment") else name] = values
            if bins := data.bins.get(name):
                places |= {f"{name}_low": bins.low, f"{name}_high": bins.high}
        return pd.DataFrame({"experiment": data.experiment} | places | columns)

    def budget(self, quantity: Prediction, by: str) -> pd.DataFrame:
        """A number follows the data as `a = C^-1 cov(fit at the data, number)`, so a part P of the
        covariance C gives it the variance `a^T P a`."""
        if by not in ("source", "experiment"):
            raise ArgumentError(f"by must be 'source' or 'experiment', not {by!r}")
        if not isinstance(quantity, Prediction) or quantity.family != self._at_data.family:
            raise ArgumentError("an error budget needs a prediction of this same ensemble")
        if np.prod(quantity.shape) != 1:
            raise ArgumentError(
                f"an error budget is for one number, and this prediction has shape {quantity.shape}"
            )
        if len(self.fit) < LEAST_REPLICAS or not self._plan.settings.fluctuate:
            raise ArgumentError("an error budget needs several replicas, of fluctuated data")
        number, moves = quantity.deviations()[:, 0], self._inverse(self._at_data.deviations())
        total, count, own = float(number @ number), len(number) - 1, self._inverse.own

        def unbiased(rows: Floats, coloured: Floats) -> Floats:
            """The square of a sample covariance, less what the members' own noise adds to it."""
            noise = total * np.einsum("ij,ij->j", rows, coloured) / count
            squares = (number @ rows) * (number @ coloured)
            return (squares - noise) * count**2 / ((count + 2) * (count - 1))

        data, pulls = self._plan.data, moves @ self._shifts.T
        alone = np.bincount(data.contents.experiment_index, unbiased(moves, own.colour(moves)))
        rows = [(f"own errors of {e}", e, v) for e, v in zip(data.experiments, alone, strict=True)]
        names = map(self._experiments, self._shifts)
        sources = [*data.sources, *[TENSIONS] * (len(self._shifts) - len(data.sources))]
        rows += zip(sources, names, unbiased(pulls, pulls), strict=True)
        table = pd.DataFrame(rows, columns=["source", "experiment", "variance"])
        parts = table.groupby(by)["variance"].sum().sort_values(ascending=False)
        # The replicas' noise can leave a part below zero, or all of them above the whole.
        explained = np.clip(parts.sum(), 0, total)
        parts = parts.clip(lower=0) * explained / (parts.clip(lower=0).sum() or 1.0)
        parts = pd.concat([parts, pd.Series({REST: total - explained, "total": total})])
        shares = parts / (total or 1.0)
        return pd.DataFrame({"error": np.sqrt(parts), "share": shares}).rename_axis(by)
