"""One run of the universe: pseudo-data drawn about a known truth, and their fit."""

import gc
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel
from replicafit.model.choices import Parameter
from replicafit.model.plan import FitSettings
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Flags, Floats, Record
from replicafit.training import engine
from replicafit.training.records import gather


@dataclass(frozen=True, eq=False)
class Run:
    number: int
    at_data: Floats
    """(replicas, points), at all the points."""
    at_probes: Floats
    """(functions, replicas, probes)"""
    parameters: Floats
    """(replicas, physical parameters)"""
    mean_chi2: float
    """Per point: the ensemble's centre against the pseudo-data that it was fitted to."""
    replica_chi2: float
    """Per point: each replica against its own data, averaged."""


@dataclass(frozen=True, eq=False)
class Universe:
    truth: Dataset
    """The true values, with the real errors."""
    held_out: Flags
    probes: Mapping[str, Floats]
    true_functions: Mapping[str, Floats]
    """At the probes."""
    true_parameters: Mapping[str, float]
    settings: FitSettings
    level: int
    replicas: int
    error_scale: float
    offsets: Floats
    """Added to the pseudo-data, unknown to the fit."""

    def run(self, task: tuple[int, int | None]) -> Run:
        number, threads = task
        seeds = np.random.SeedSequence([self.settings.seed, number]).generate_state(2).tolist()
        if self.truth.contents.input_errors:
            raise ArgumentError("a closure test cannot draw errors on the inputs")
        sampler = ErrorModel(self.truth.contents, self.truth.values).sampler(additive=True)
        values = sampler.draw(seeds[0] if self.level else None, [1])[0] + self.offsets
        data = self.truth.with_values(values).with_errors_scaled(self.error_scale)[~self.held_out]
        changes: dict[str, object] = {"seed": seeds[1], "training_seed": seeds[1]}
        changes["fluctuate"] = self.level == 2
        # A Gaussian prior is one more measurement, and so has its own noise in each run.
        pulls = np.random.default_rng(seeds[0]).normal(size=len(self.true_parameters)) * bool(
            self.level
        )
        changes["parameters"] = {
            name: Parameter(self.true_parameters[name] + pull * p.width, p.width) if p.width else p
            for (name, p), pull in zip(self.settings.parameters.items(), pulls, strict=True)
        }
        gc.collect()  # An earlier run's problems refer to each other, and hold large arrays.
        plan = engine.make_plan(data, self.settings.model_copy(update=changes), threads)
        records: list[Record] = []
        engine.prepare(plan)(list(range(1, self.replicas + 1)), threads, records.extend)
        ensemble = gather(plan, records)
        at_data = ensemble.predict_data(self.truth, threads=threads).members
        at_probes = [
            ensemble.predict(self.probes, function=name, threads=threads).members
            for name in self.true_functions
        ]
        residual = at_data[:, ~self.held_out].mean(0) - data.values
        return Run(
            number,
            at_data,
            np.array(at_probes),
            np.reshape([p.members for p in ensemble.parameters.values()], (-1, self.replicas)).T,
            float(np.mean(data.whiten(residual) ** 2)),
            float(np.mean(ensemble.fitted().records["chi2"]) / len(data)),
        )
