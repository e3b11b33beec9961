"""The data choose the network and its prior, by pilot fits to their central values.

A choice is scored by its pilots' chi2 plus a price for each parameter that they determine. The
pilots have their own fixed seed, so that the choice depends on the data alone.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from replicafit import _core
from replicafit._typing import Floats, Record
from replicafit.data import Dataset
from replicafit.errors import DataError
from replicafit.networks import Function, NetworksSpec
from replicafit.training.design import Choice, Design, K, terms, with_frontier
from replicafit.training.gauss_newton import Problem, thinned
from replicafit.training.plan import FitSettings, Plan, Prior

Choices: TypeAlias = tuple[Choice, ...]

PILOTS = 4
PILOT_SEED = 2**64 - 1
# The search among families runs on at most this many points.
SEARCH_POINTS = 2000
RUNG = 1.5


def retraining_limit(chi2: float, determined: float) -> float:
    """Far above what fluctuations, and the differences between good minima, add to chi2."""
    return 1.05 * chi2 + 2 * determined + 6 * np.sqrt(2 * determined) + 20


@dataclass(frozen=True, eq=False)
class Trial:
    """The pilots of one choice, without any that got stuck."""

    choices: Choices
    functions: tuple[Function, ...]
    mean: Floats
    width: Floats
    weights: Floats
    chi2: float
    determined: float
    score: float
    prediction: Floats


def _split(functions: tuple[Function, ...], weights: Floats) -> list[tuple[Function, Floats]]:
    parts = np.split(weights, np.cumsum([f.weights for f in functions[:-1]], dtype=int), axis=1)
    return list(zip(functions, map(np.ascontiguousarray, parts), strict=True))


def _output(function: Function, weights: Floats, data: Dataset) -> Floats:
    """The pilots' mean at the data."""
    features, factors = function.feature_values(data.inputs), function.factors(data.inputs)
    return (
        function.network().evaluate(function.frontier(), weights, features, factors, None).mean(0)
    )


def _predict(functions: tuple[Function, ...], weights: Floats, data: Dataset) -> Floats:
    parts = _split(functions, weights)
    return np.sum([data.coefficients[f.name] * _output(f, w, data) for f, w in parts], axis=0)


@dataclass
class Search:
    designs: list[Design]
    problem: Problem
    threads: int | None
    trials: dict[Choices, Trial] = field(default_factory=dict)
    trainers: dict[tuple[Function, ...], _core.GaussNewton] = field(default_factory=dict)

    def trial(self, choices: Choices, pilots: int = PILOTS) -> Trial:
        if choices not in self.trials:
            self.trials[choices] = self._run(choices, pilots)
        return self.trials[choices]

    def _run(self, choices: Choices, pilots: int) -> Trial:
        functions = tuple(d.function(c) for d, c in zip(self.designs, choices, strict=True))
        priors = map(Design.prior, self.designs, choices, functions)
        mean, width = map(np.concatenate, zip(*priors, strict=True))
        if functions not in self.trainers:
            self.trainers = {functions: self.problem.trainer(functions)}
        records: list[Record] = []
        prior, numbers = (mean.tolist(), width.tolist()), list(range(pilots))
        self.trainers[functions].train(
            prior, numbers, (None, PILOT_SEED), (np.inf, 1), self.threads, records.extend
        )
        records.sort(key=lambda record: (record["chi2"], record["number"]))
        at_data = terms(self.problem.data, functions)
        members = [record["weights"].tolist() for record in records]
        measures = np.array(
            _core.occam(self.problem.covariance, at_data, members, prior[1], self.threads)
        )
        limit = retraining_limit(records[0]["chi2"], max(measures[0, 0], 0))
        good = [record for record in records if record["chi2"] <= limit]
        chi2, penalty = (float(np.mean([r[key] for r in good])) for key in ("chi2", "penalty"))
        determined, logdet = measures[: len(good)].mean(0).tolist()
        weights = np.array([record["weights"] for record in good])
        data = self.problem.data
        prediction = _predict(functions, weights, data)
        mean_chi2 = float(
            np.sum(self.problem.covariance.whiten((prediction - data.values)[None]) ** 2)
        )
        if all(d.known for d in self.designs):
            score = mean_chi2 + K("PRICE", 2.5) * determined
            score += sum(25 * max(np.log(c.roughness / 1.5) / np.log(RUNG), 0) for c in choices)
        else:
            score = (
                mean_chi2
                + K("IND", 1) * (chi2 - mean_chi2)
                + K("GPRICE", -1) * determined
                + K("EV", 1) * (penalty + logdet)
                + K("WP", 0.02) * len(width)
            )
        score += K("STUCK", 5) * (pilots - len(good))
        if K("VERB", 0):
            print(
                [
                    (
                        c.features,
                        c.link,
                        c.activation,
                        c.capacity,
                        c.roughness,
                        c.stretch,
                        c.amplitude,
                    )
                    for c in choices
                ],
                f"{chi2:.1f} {determined:.1f} {penalty:.1f} {logdet:.1f} {len(good)} {score:.1f}",
                np.mean([r["steps"] for r in records]),
            )
        return Trial(
            choices, functions, mean, width, weights, chi2, max(determined, 0), score, prediction
        )

    def best(self, current: Trial, index: int, options: Iterable[Choice | None]) -> Trial:
        """The best trial with one function's choice replaced."""
        before, after = current.choices[:index], current.choices[index + 1 :]
        trials = (self.trial((*before, option, *after)) for option in options if option)
        return min(trials, key=lambda trial: trial.score, default=current)

    def climb(self, current: Trial, index: int) -> Trial:
        while True:
            better = self.best(
                current, index, self.designs[index].neighbours(current.choices[index])
            )
            if not better.score < current.score - K("MARGIN", 1):
                return current
            current = better

    def explore(self, current: Trial, index: int) -> Trial:
        """Each family at roughnesses far apart, and then a climb from the two best."""
        design = self.designs[index]
        leaders = [
            self.best(
                current, index, [start, *(design.roughened(start, r) for r in (0.4, 2.5, 6, 15))]
            )
            for start in design.starts()
        ]
        leaders.sort(key=lambda trial: trial.score)
        return min((self.climb(leader, index) for leader in leaders[:2]), key=lambda t: t.score)

    def settle_roughness(self, current: Trial, index: int) -> Trial:
        design = self.designs[index]
        while True:
            rungs = [
                design.roughened(current.choices[index], factor) for factor in (RUNG, 1 / RUNG)
            ]
            better = self.best(current, index, rungs)
            if not better.score < current.score:
                return current
            current = better

    def after(self, trial: Trial, data: Dataset) -> Search:
        """The search on `data`, with t0 from a trial."""
        if data is self.problem.data and not data.contents.multiplicative.any():
            return self
        return Search(
            self.designs,
            Problem(data, _predict(trial.functions, trial.weights, data)),
            self.threads,
        )


def _frontier_width(function: Function, weights: Floats, data: Dataset) -> float:
    """Beyond the data a function may stray about as fast as it varies within them."""
    if not function.layers:
        return 0.0
    bare = function.model_copy(
        update={"link": "linear", "scale": 1.0, "prefactor": (), "planes": ()}
    )
    variation = float(np.std(_output(bare, weights, data)))
    if function.link in ("exp", "sinh"):
        variation = min(variation, 1.0)
    planes_per_side = len(function.planes) / (2 * len({f.input for f in function.features}))
    return float(f"{K('FRONT', 0.5) * variation / np.sqrt(planes_per_side):.3g}")


def calibrate(data: Dataset, settings: FitSettings, threads: int | None) -> Plan:
    whole = Problem(data, data.values)
    sample = thinned(data, SEARCH_POINTS)
    whole.covariance  # noqa: B018 - a singular one is refused before anything else is tried
    designs = [Design.of(data, name, model) for name, model in settings.model.items()]
    search = Search(designs, whole if sample is data else Problem(sample, sample.values), threads)
    open_designs = [index for index, design in enumerate(designs) if not design.known]
    best = search.trial(
        tuple(design.starts()[0] for design in designs), PILOTS if open_designs else 2
    )
    for index in open_designs * min(len(open_designs), 2):
        best = search.explore(best, index)

    search = search.after(best, data)
    best = search.trial(best.choices)
    for index in range(len(designs)):
        if index not in open_designs:
            best = search.settle_roughness(best, index)
        elif sample is not data:
            best = search.climb(best, index)
    if not np.isfinite(best.score):
        raise DataError("no network reached a finite chi2 on these data; check their units")

    functions = tuple(with_frontier(function, data) for function in best.functions)
    prior = Prior(
        mean=best.mean.tolist(),
        width=best.width.tolist(),
        frontier=tuple(_frontier_width(f, w, data) for f, w in _split(functions, best.weights)),
        roughness=tuple(choice.roughness for choice in best.choices),
        determined=best.determined,
        limit=retraining_limit(best.chi2, best.determined),
    )
    networks = NetworksSpec(inputs=tuple(data.inputs), functions=functions)
    return Plan(data, settings, networks, prior, best.prediction)
