"""How a result moves when each experiment is left out."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from replicafit.ensemble import Ensemble
from replicafit.members.prediction import Prediction
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Record
from replicafit.training import engine
from replicafit.training.records import gather

if TYPE_CHECKING:
    import pandas as pd


def leave_one_out(
    ensemble: Ensemble,
    quantity: Callable[[Ensemble], Prediction],
    replicas: int = 200,
    *,
    threads: int | None = None,
) -> pd.DataFrame:
    """Fit again without each experiment, and give the change in one number.

    `quantity` makes that number from an ensemble. Each fit chooses its model anew, and has the
    data replicas of the ensemble's first `replicas`, so that their noise cancels in the change.
    An experiment without which a function is not measured gets NaN.
    """
    import pandas as pd

    training, threads = ensemble.fitted(), thread_count(threads)
    data, settings = training.plan.data, training.plan.settings
    engine.check_extendable(training.plan)
    if len(data.experiments) < 2:
        raise ArgumentError("leaving out an experiment needs at least two of them")
    whole = quantity(ensemble) if callable(quantity) else None
    if not isinstance(whole, Prediction) or np.prod(whole.shape) != 1:
        raise ArgumentError(
            "quantity must be a function that predicts one number from an ensemble, such as "
            "lambda fit: fit.predict(x=0.1), since it is worked out anew for each fit"
        )
    numbers = training.numbers[: whole_number("replicas", replicas, 2)].tolist()
    before, rows = whole.members[: len(numbers)], {}
    for experiment in data.experiments:
        rest, rows[experiment] = data[data.experiment != experiment], [np.nan] * 4
        if set(rest.measurement.unknowns) >= set(settings.model):
            records: list[Record] = []
            plan = engine.make_plan(rest, settings, threads)
            engine.prepare(plan)(numbers, threads, records.extend)
            after = quantity(gather(plan, records))
            change = float(np.mean(after.members - before))
            value, error = whole.central.item() + change, after.error.item()
            rows[experiment] = [value, error, change, change / whole.error.item()]
    columns = ["value", "error", "change", "change/error"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("without")
