"""Between the records of single replicas and an ensemble."""

from collections.abc import Iterable, Sequence

import numpy as np

from replicafit.ensemble import Ensemble
from replicafit.members.evolved import Evolved
from replicafit.members.networks import Networks, read_markers
from replicafit.members.record import Training
from replicafit.model.plan import Plan
from replicafit.support.errors import DataError
from replicafit.support.typing import Record


def basis_of(plan: Plan, records: Sequence[Record]) -> Networks:
    """A record's `weights` are each function's, then the physical parameters, then padding."""
    spec, packed = plan.networks, np.array([record["weights"] for record in records])
    models = np.array([record.get("model", 0) for record in records], np.int64)
    values, weights = np.empty((len(records), len(spec.parameters))), []
    for model, forms in enumerate(spec.models):
        *own, rest = np.split(packed[models == model], np.cumsum([f.size for f in forms]), axis=1)
        weights.append(tuple(np.ascontiguousarray(part) for part in own))
        values[models == model] = rest[:, : len(spec.parameters)]
    return Networks(spec, models, tuple(weights), values, read_markers(spec, plan.arrays))


def gather(plan: Plan, records: Iterable[Record], asked: Iterable[int] = ()) -> Ensemble:
    ordered = sorted(records, key=lambda record: record["number"])
    columns = {key: np.array([r[key] for r in ordered]) for key in sorted(Training.columns(plan))}
    numbers = columns["number"].tolist()
    if not (finite := np.isfinite(columns["chi2"])).all():
        advice = "" if plan.posterior else "; try lower learning rates"
        raise DataError(
            f"the training of replica {numbers[int(np.argmin(finite))]} diverged{advice}"
        )
    training = Training(plan, columns, tuple(sorted(set(asked) - set(numbers))))
    basis = basis_of(plan, ordered)
    return Ensemble(Evolved(basis) if plan.settings.evolved else basis, training=training)


def scatter(ensemble: Ensemble) -> list[Record]:
    """The records that `gather` made an ensemble from."""
    training, basis = ensemble.fitted(), ensemble.basis.trained()
    assert isinstance(basis, Networks)
    sizes = [sum(form.size for form in forms) for forms in basis.spec.models]
    packed = np.zeros((basis.size, max(sizes) + basis.values.shape[1]))
    for model, weights in enumerate(basis.weights):
        rows = np.hstack([*weights, basis.values[basis.models == model]])
        packed[basis.models == model, : rows.shape[1]] = rows
    columns = {"weights": packed, "model": basis.models, **training.records}
    return [{key: column[k] for key, column in columns.items()} for k in range(basis.size)]
