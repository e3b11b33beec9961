"""What the two methods have in common: make a plan, train replicas, gather them."""

from collections.abc import Iterable

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.members.networks import Networks
from replicafit.members.record import Training
from replicafit.model.methods import Genetic
from replicafit.model.plan import FitSettings, Plan
from replicafit.support.errors import DataError
from replicafit.support.typing import Record, Train
from replicafit.training import gauss_newton, genetic
from replicafit.training.calibration import calibrate


def make_plan(data: Dataset, settings: FitSettings, threads: int | None) -> Plan:
    if not data.measurement.pointwise:
        raise DataError("only values at points can be fitted")
    if isinstance(settings.method, Genetic):
        return genetic.make_plan(data, settings, threads)
    return calibrate(data, settings, threads)


def prepare(plan: Plan) -> Train:
    return (genetic if isinstance(plan.settings.method, Genetic) else gauss_newton).prepare(plan)


def gather(plan: Plan, records: Iterable[Record], asked: Iterable[int] = ()) -> Ensemble:
    ordered = sorted(records, key=lambda record: record["number"])
    columns = {key: np.array([record[key] for record in ordered]) for key in sorted(ordered[0])}
    weights, numbers = columns.pop("weights"), columns["number"].tolist()
    if not np.isfinite(columns["chi2"]).all():
        failed = numbers[int(np.argmin(np.isfinite(columns["chi2"])))]
        raise DataError(f"the training of replica {failed} diverged; try lower learning rates")
    parameters, start = [], 0
    for index, function in enumerate(plan.networks.functions):
        key = ("frontier", function.name)
        frontier = _core.normals(plan.settings.training_seed, numbers, key, len(function.planes))
        frontier *= plan.prior.frontier[index] if plan.prior else 0.0
        parameters.append(np.hstack([weights[:, start : start + function.weights], frontier]))
        start += function.weights
    training = Training(plan, columns, tuple(sorted(set(asked) - set(numbers))))
    return Ensemble(Networks(plan.networks, tuple(parameters)), training=training)


def scatter(ensemble: Ensemble) -> list[Record]:
    """The records that `gather` made an ensemble from."""
    training, basis = ensemble.fitted(), ensemble.basis
    assert isinstance(basis, Networks)
    parts = zip(basis.spec.functions, basis.weights, strict=True)
    columns = {"weights": np.hstack([rows[:, : f.weights] for f, rows in parts])}
    columns |= training.records
    return [{key: column[k] for key, column in columns.items()} for k in range(basis.size)]
