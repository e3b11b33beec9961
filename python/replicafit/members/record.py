"""How an ensemble was trained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from replicafit.data.proportional import noisy_errors
from replicafit.model.methods import Genetic
from replicafit.model.plan import Plan
from replicafit.support.arguments import describe_numbers
from replicafit.support.typing import Array, Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

# In sigmas of all the errors together.
LOW_FIT = 2.5
# For the genetic method, which retrains nothing: a multiple of the median.
FAILED_CHI2 = 4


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
            weights = sum(function.weights for function in plan.networks.functions)
            return shared | {"history": ("<f4", (len(method.history_marks()), weights))}
        return shared | {
            "central_chi2": number,
            "penalty": number,
            "steps": count,
            "attempts": count,
            "converged": ("|b1", ()),
        }

    @property
    def numbers(self) -> Integers:
        return self.records["number"]

    def data_replicas(self) -> Floats:
        """The data that each replica was trained on, (replicas, points)."""
        plan = self.plan
        return plan.sampler().draw(plan.settings.seeds[0], self.numbers.tolist())

    def table(self) -> pd.DataFrame:
        """One row for each replica. Its chi2 is not divided by the number of points."""
        import pandas as pd

        columns = {name: column for name, column in self.records.items() if column.ndim == 1}
        return pd.DataFrame(columns).set_index("number")

    def cautions(self, centre: Floats) -> list[str]:
        """`centre` is the ensemble's, at the data."""
        cautions, chi2 = [], self.records["chi2"]
        if self.missing:
            asked = len(self.numbers) + len(self.missing)
            cautions.append(f"PARTIAL RESULT: {len(self.numbers)} of {asked} replicas were done.")
        if self.plan.prior is not None:
            poor = self.numbers[self.records["central_chi2"] > self.plan.prior.limit]
            if len(poor):
                which = describe_numbers(poor.tolist())
                cautions.append(f"Replicas {which} stayed far above the others after retraining.")
        elif len(poor := self.numbers[chi2 > FAILED_CHI2 * (np.median(chi2) + 20)]):
            cautions.append(
                f"Replicas {describe_numbers(poor.tolist())} ended far above the others, and "
                "inflate the uncertainty. Train for longer, or leave them out with take()."
            )
        if (
            self.plan.prior
            and len(self.plan.data) >= 12
            and self.plan.prior.determined > 0.8 * len(self.plan.data)
        ):
            cautions.append(
                "The fit follows nearly every point on its own, as if the errors were too small or "
                "the points too sparse. Do not rely on it between the points."
            )
        shortfall, error = self.plan.data.shortfall(centre, self.plan.t0)
        if shortfall > LOW_FIT * error:
            cautions.append(
                f"The fit lies {shortfall / error:.1f} sigma below the data as a whole. Correlated "
                "errors that scale with the measured values do that: do not rely on it."
            )
        if not self.plan.settings.fluctuate:
            cautions.append("The data were not fluctuated: the spread lacks their uncertainty.")
        if len(self.numbers) < 20:
            cautions.append(f"With {len(self.numbers)} replicas the uncertainty is only rough.")
        return cautions

    def describe(self) -> str:
        settings, prior = self.plan.settings, self.plan.prior
        text = (
            f"Replicas {describe_numbers(self.numbers.tolist())}, trained by the "
            f"{settings.method.name} method with seed {settings.seed}"
        )
        if settings.training_seed != settings.seed:
            text += f" and training seed {settings.training_seed}"
        if prior is None:
            return f"{text}.{self._rescaled()}"
        return (
            f"{text}. The data chose a prior of roughness "
            f"{', '.join(f'{value:.2g}' for value in prior.roughness)}, and determine about "
            f"{prior.determined:.0f} of the {len(prior.width)} weights. "
            f"{np.count_nonzero(self.records['attempts'] > 1)} replicas were retrained."
            f"{self._rescaled()}"
        )

    def _rescaled(self) -> str:
        t0, prior, text = self.plan.t0, self.plan.prior, ""
        if prior and prior.plain_size:
            text = " The correlated errors dragged the fit down, so its size was set without them."
        if t0 is None or not (names := noisy_errors(self.plan.data.contents, t0)):
            return text
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        return (
            f"{text} These errors were worked out from the measured values, and so were scaled "
            f"with the fit: {', '.join(names[:5])}{more}."
        )
