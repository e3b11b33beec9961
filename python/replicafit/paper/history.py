"""How a genetic training went, from the weights that it recorded."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from replicafit.ensemble import Ensemble
from replicafit.model.methods import Genetic
from replicafit.model.plan import Plan
from replicafit.paper.estimators import parts
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats
from replicafit.training.records import gather, scatter


def _replaced(plan: Plan, weights: Floats, networks: Floats) -> Floats:
    own = np.concatenate([np.arange(form.size) < form.weights for form in plan.networks.models[0]])
    weights = weights.copy()
    weights[own] = networks
    return weights


def snapshots(ensemble: Ensemble) -> Iterator[tuple[str, int, Ensemble]]:
    """The epoch, the count within it, and the ensemble as it then was."""
    plan, records = ensemble.fitted().plan, scatter(ensemble)
    if not isinstance(method := plan.settings.method, Genetic):
        raise ArgumentError("only the genetic method has a history; see training.table() instead")
    for index, (epoch, count) in enumerate(method.history_marks()):
        # The weights of format 1 go on with those of its planes.
        earlier = (
            r | {"weights": _replaced(plan, r["weights"], r["history"][index])} for r in records
        )
        yield epoch, count, gather(plan, earlier)


def normalisations(ensemble: Ensemble) -> Floats:
    """Each replica's normalisation factor at each point, eq. (14)."""
    training = ensemble.fitted()
    return ensemble.data.error_model.sampler(additive=False).draw(
        training.plan.settings.seeds[0], training.numbers.tolist(), True
    )


def history(ensemble: Ensemble) -> pd.DataFrame:
    """One row for each snapshot and experiment, with the centre's chi2, the replicas' mean E2
    and E3, and the networks' mean error."""
    data, targets, factors = (
        ensemble.data,
        ensemble.fitted().data_replicas(),
        normalisations(ensemble),
    )
    marks, members = [], []
    for epoch, count, earlier in snapshots(ensemble):
        marks.append((epoch, count))
        members.append(earlier.predict_data(data).members)
    rows = []
    for part in parts(data, ensemble.fitted().plan.errors):
        centres = part.data.whiten([(m.mean(0) - data.values)[part.at] for m in members])
        for mark, values, centre in zip(marks, members, centres, strict=True):
            errors = part.e2(values - targets), part.e3((values - targets) / factors)
            rows.append(
                (part.name, *mark, np.mean(centre**2), *errors, values.std(0)[part.at].mean())
            )
    return pd.DataFrame(rows, columns=["experiment", "epoch", "count", "chi2", "E2", "E3", "sigma"])
