"""Correlations between ensembles that were trained on the same data replicas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.members.prediction import Prediction
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.display import Displayed, Section
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats, Record
from replicafit.training import engine
from replicafit.training.records import gather
from replicafit.validation.probes import between

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class CrossCorrelation(Displayed):
    """Two ensembles at the same points, with their members paired by replica number."""

    first: Prediction
    second: Prediction

    @property
    def values(self) -> Floats:
        """The correlation of the two at each point."""
        covariance = np.einsum("ij,ij->j", self.first.deviations(), self.second.deviations())
        scale = np.ravel(self.first.error * self.second.error)
        return (covariance / np.where(scale > 0, scale, np.inf)).reshape(self.first.shape)

    def matrix(self) -> Floats:
        """Of each point of the first with each point of the second."""
        return self.first.correlation(replace(self.second, family=self.first.family))

    def sections(self) -> list[Section]:
        low, middle, high = np.quantile(self.values, [0, 0.5, 1])
        source = "their shared data" if middle > 0.5 else "what they do not share"
        return [
            f"Most of the two ensembles' variance comes from {source}: their correlation is "
            f"typically {middle:.2f}, and runs from {low:.2f} to {high:.2f} over "
            f"{self.values.size} points. With {self.first.row_count} replicas, each is good to "
            f"about {(1 - middle**2) / np.sqrt(self.first.row_count):.2f}."
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from replicafit.plots.validation import cross_correlation

        return cross_correlation(self, ax=ax)


def _drawn_by(data: Dataset) -> tuple[set[str], bool]:
    return set(data.sources), bool(data.contents.dense)


def _check_shared_replicas(first: Ensemble, second: Ensemble) -> None:
    a, b = first.fitted().plan, second.fitted().plan
    shared = [name for name in a.data.experiments if name in b.data.experiments]
    if a.settings.seeds[0] is None or a.settings.seeds[0] != b.settings.seeds[0]:
        reason = "their data seeds differ, or their data were not fluctuated"
    elif not np.array_equal(first.fitted().numbers, second.fitted().numbers):
        reason = "their replicas' numbers differ"
    elif not shared or any(not np.array_equal(a.data[e].values, b.data[e].values) for e in shared):
        reason = "they have no experiment in common, or one with other points"
    elif any(_drawn_by(a.data[e]) != _drawn_by(b.data[e]) for e in shared):
        reason = "an experiment's correlated errors have other names, or another form"
    elif (a.condensed or b.condensed) and a.posterior != b.posterior:
        reason = "a kernel with more data than nodes has its replicas drawn in the nodes' space"
    else:
        return
    raise ArgumentError(
        f"these ensembles do not share their data replicas: {reason}. Their correlation would "
        "come out near zero, and mean nothing."
    )


def correlate(
    first: Ensemble,
    second: Ensemble,
    points: Mapping[str, ArrayLike] | None = None,
    *,
    function: str | None = None,
    **inputs: ArrayLike,
) -> CrossCorrelation:
    """The correlation of two fits to the same data replicas; by default between the data points."""
    _check_shared_replicas(first, second)
    where = {**(points or {}), **inputs} or between(first.data)
    return CrossCorrelation(*(e.predict(where, function=function) for e in (first, second)))


def self_correlation(
    ensemble: Ensemble,
    points: Mapping[str, ArrayLike] | None = None,
    *,
    function: str | None = None,
    training_seed: int | None = None,
    threads: int | None = None,
    **inputs: ArrayLike,
) -> CrossCorrelation:
    """Train the same data replicas again from other random numbers, and correlate the two.

    What falls short of 1 is the share of the variance that the data do not decide.
    """
    training = ensemble.fitted()
    _check_shared_replicas(ensemble, ensemble)
    settings = training.plan.settings
    seed = (
        settings.training_seed ^ 2**62
        if training_seed is None
        else whole_number("training_seed", training_seed, 0)
    )
    plan = replace(training.plan, settings=settings.model_copy(update={"training_seed": seed}))
    records: list[Record] = []
    engine.prepare(plan)(training.numbers.tolist(), thread_count(threads), records.extend)
    return correlate(
        ensemble, gather(plan, records), {**(points or {}), **inputs}, function=function
    )
