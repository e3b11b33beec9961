"""How an ensemble was trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.model.methods import Genetic
from replicafit.model.plan import Plan
from replicafit.support.arguments import describe_numbers
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Array, Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

SHOWN_MODELS = 3
# For the genetic method, which retrains nothing: a multiple of the median.
FAILED_CHI2 = 4
# Fewer replicas than this, stopped near their minima, do not move a band.
UNSETTLED_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Training:
    plan: Plan
    records: Mapping[str, Array]
    """Each has one row for each replica, in the order of their numbers."""
    missing: tuple[int, ...] = ()
    """The replicas that were asked for and not finished."""

    def __post_init__(self) -> None:
        for array in self.records.values():
            array.flags.writeable = False

    @staticmethod
    def columns(plan: Plan) -> dict[str, tuple[str, tuple[int, ...]]]:
        """The type of each record, and its shape for one replica."""
        number, count = ("<f8", ()), ("<i8", ())
        shared = {"number": count, "chi2": number}
        if isinstance(method := plan.settings.method, Genetic):
            weights = sum(form.weights for form in plan.networks.models[0])
            return shared | {"history": ("<f4", (len(method.history_marks()), weights))}
        return (
            shared
            | ({"model": count} if plan.posterior else {})
            | {
                "miss": number,
                "central_chi2": number,
                "penalty": number,
                "steps": count,
                "attempts": count,
                "converged": ("|b1", ()),
            }
        )

    @property
    def numbers(self) -> Integers:
        return self.records["number"]

    @property
    def judged(self) -> Dataset:
        """The data, with the estimated errors for the experiments that came with none."""
        data = self.plan.data.contents
        if not (bare := data.without_errors[data.experiment_index]).any():
            return self.plan.data
        errors = np.where(bare, self.plan.errors.errors.uncorrelated, data.uncorrelated)
        details = {n: np.where(bare, 0.0, numbers) for n, numbers in data.details.items()}
        return Dataset.from_contents(replace(data, uncorrelated=errors, details=details))

    def data_replicas(self) -> Floats:
        """The data that each replica was trained on, (replicas, points)."""
        plan = self.plan
        if plan.condensed:
            raise ArgumentError(
                "this kernel has more data than nodes: its replicas were drawn in their space"
            )
        sampler = plan.errors.sampler(additive=plan.settings.method.name != "genetic")
        return sampler.draw(plan.settings.seeds[0], self.numbers.tolist())

    def table(self) -> pd.DataFrame:
        """One row for each replica. Its chi2 is not divided by the number of points."""
        import pandas as pd

        columns = {name: column for name, column in self.records.items() if column.ndim == 1}
        return pd.DataFrame(columns).set_index("number")

    def trials(self) -> pd.DataFrame:
        """The models that were tried, the likeliest first, with -2 ln(posterior) as a score."""
        import pandas as pd

        if self.plan.posterior is None:
            raise ArgumentError("only the default method keeps a table of trials")
        return pd.DataFrame([trial.model_dump() for trial in self.plan.posterior.trials])

    def _poor(self) -> Integers:
        """The replicas that ended far above the others."""
        if self.plan.settings.method.name == "genetic":
            chi2 = self.records["chi2"]
            return self.numbers[chi2 > FAILED_CHI2 * (np.median(chi2) + 20)]
        limits = self.plan.arrays.get("limit", np.inf)
        if self.plan.posterior:
            own = [np.inf if c.limit is None else c.limit for c in self.plan.posterior.candidates]
            limits = np.take(own, self.records["model"], mode="clip")
        return self.numbers[self.records["central_chi2"] > limits]

    @property
    def determined(self) -> float | None:
        """The effective number of parameters of the likeliest model."""
        return self.plan.posterior.trials[0].determined if self.plan.posterior else None

    def cautions(self) -> list[str]:
        cautions, points = [], len(self.plan.data)
        if self.missing:
            asked = len(self.numbers) + len(self.missing)
            cautions.append(f"PARTIAL RESULT: {len(self.numbers)} of {asked} replicas were done.")
        cautions += self.plan.posterior.findings if self.plan.posterior else ()
        if len(poor := self._poor()):
            cautions.append(
                f"Replicas {describe_numbers(poor.tolist())} ended far above the others, and may "
                "inflate the uncertainty. take() can leave them out."
            )
        if len(
            off := self.numbers[self.records.get("miss", 0 * self.numbers) > _core.ALLOWED_MISS]
        ):
            cautions.append(
                f"Replicas {describe_numbers(off.tolist())} do not meet the constraints."
            )
        unsettled = self.numbers[~self.records.get("converged", self.numbers > 0)]
        if len(unsettled) > UNSETTLED_SHARE * len(self.numbers):
            cautions.append(
                f"{len(unsettled)} of {len(self.numbers)} replicas did not converge, so the band "
                "may be off. training.table() marks them."
            )
        if points >= 12 and (self.determined or 0) > 0.8 * points and not self.plan.data.bins:
            cautions.append(
                "The fit follows nearly every point on its own, as if the errors were too small or "
                "the points too sparse. Do not rely on it between the points."
            )
        if not self.plan.settings.fluctuate:
            cautions.append("The data were not fluctuated: the spread lacks their uncertainty.")
        if len(self.numbers) < 20:
            cautions.append(f"With {len(self.numbers)} replicas the uncertainty is only rough.")
        return cautions

    def describe(self) -> str:
        plan, settings = self.plan, self.plan.settings
        text = (
            f"Replicas {describe_numbers(self.numbers.tolist())}, trained by the "
            f"{settings.method.name} method with seed {settings.seed}"
        )
        if settings.training_seed != settings.seed:
            text += f" and training seed {settings.training_seed}"
        sentences = [f"{text}."]
        if plan.posterior:
            allowed = [trial for trial in plan.posterior.trials if trial.share > 0]
            shares = [f"{trial.model} ({trial.share:.0%})" for trial in allowed[:SHOWN_MODELS]]
            rest = f"; and {len(allowed) - SHOWN_MODELS} more" * (len(allowed) > SHOWN_MODELS)
            sentences += [
                f"Of the models tried, the data allow: {'; '.join(shares)}{rest}.",
                f"They determine about {self.determined or 0:.0f} numbers.",
            ]
        if retrained := np.count_nonzero(self.records.get("attempts", np.ones(1)) > 1):
            sentences.append(f"{retrained} replicas were retrained.")
        if settings.constraints:
            shown, more = settings.constraints[:SHOWN_MODELS], settings.constraints[SHOWN_MODELS:]
            rest = f"; and {len(more)} more" * bool(more)
            sentences.append(f"The constraints are: {'; '.join(map(str, shown))}{rest}.")
        if plan.scaling:
            sentences.append(plan.scaling.describe(plan.data.contents))
        return " ".join(filter(None, [*sentences, *plan.data.contents.notes]))
