"""The data choose the network and its prior, by a search over pilot fits."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from replicafit.data import Dataset
from replicafit.data.chi2 import acceptable
from replicafit.data.proportional import noisy_errors
from replicafit.model.forms import Function, NetworksSpec
from replicafit.model.plan import FitSettings, Plan, Prior
from replicafit.support.errors import DataError
from replicafit.support.typing import Floats
from replicafit.training.design import RUNG, Choice, Design, measured, with_frontier
from replicafit.training.frontier import steepen
from replicafit.training.gauss_newton import Problem, thinned
from replicafit.training.pilots import Trial, mean_output, retraining_limit, run_pilots
from replicafit.training.presets import FAINT_FUNCTIONS, PRESET_ROUGHNESS

Steps: TypeAlias = Callable[[Choice], Iterable[Choice | None]]

# The search among families runs on at most this many points.
SEARCH_POINTS, DENSE_SEARCH_POINTS = 2000, 500
FIRST_ROUGHNESSES = (1, 0.4, 2.5, 6, 15)
# A step must gain this much in score, or it is taken for the pilots' noise.
LEAST_GAIN = 1.0


@dataclass
class Search:
    designs: list[Design]
    problem: Problem
    threads: int | None
    trials: dict[tuple[Choice, ...], Trial] = field(default_factory=dict)

    def trial(self, choices: tuple[Choice, ...]) -> Trial:
        if choices not in self.trials:
            self.trials[choices] = run_pilots(self.problem, self.designs, choices, self.threads)
        return self.trials[choices]

    def best(self, current: Trial, index: int, options: Iterable[Choice | None]) -> Trial:
        """The best trial with one function's choice replaced."""
        before, after = current.choices[:index], current.choices[index + 1 :]
        trials = (self.trial((*before, option, *after)) for option in options if option)
        return min(trials, key=lambda trial: trial.score, default=current)

    def climb(self, current: Trial, index: int, steps: Steps) -> Trial:
        while True:
            better = self.best(current, index, steps(current.choices[index]))
            # Where the fit is hopeless, the score is huge and so is its noise.
            if not better.score < current.score - LEAST_GAIN - 1e-3 * max(
                current.chi2 - len(self.problem.data), 0
            ):
                return current
            current = better

    def explore(self, current: Trial, index: int) -> Trial:
        """Each family at roughnesses far apart, and then a climb from the two best."""
        design = self.designs[index]
        leaders = [
            self.best(
                current, index, [start, *(design.roughened(start, r) for r in FIRST_ROUGHNESSES)]
            )
            for start in design.starts()
        ]
        leaders.sort(key=lambda trial: trial.score)
        return min(
            (self.climb(leader, index, design.neighbours) for leader in leaders[:2]),
            key=lambda t: t.score,
        )

    def explore_all(self, starts: tuple[Choice, ...], indices: list[int]) -> Trial:
        current = self.trial(starts)
        for index in indices * min(len(indices), 2):
            current = self.explore(current, index)
        return current

    def settle_roughness(self, start: Trial, index: int) -> Trial:
        """Up the ladder while that gains, or else down."""
        current, points = start, len(self.problem.data)
        for factor in (RUNG, 1 / RUNG):
            while current.choices[
                index
            ].roughness < PRESET_ROUGHNESS or current.chi2 > points * acceptable(points):
                rung = self.designs[index].roughened(current.choices[index], factor)
                better = self.best(current, index, [rung])
                if not better.score < current.score:
                    break
                current = better
            if current is not start:
                break
        return current

    def after(self, trial: Trial, data: Dataset) -> Search:
        """The search on `data`, with t0 from a trial."""
        t0 = _t0(trial, data)
        if data is self.problem.data and not (data.correlated or noisy_errors(data.contents, t0)):
            return self
        return Search(self.designs, Problem(data, t0), self.threads)

    def afloat(self, choices: tuple[Choice, ...]) -> Search:
        """This search or, if its correlated errors drag the fit down, one that holds it up."""
        problem, trial, data = self.problem, self.trial(choices), self.problem.data
        # A model that cannot describe the data may lie anywhere, and the verdict says so.
        described = trial.chi2 <= len(data) * acceptable(len(data))
        if data.correlated and described and problem.sinks(_t0(trial, data)):
            return Search(self.designs, replace(problem, plain_size=True), self.threads)
        return self


def _t0(trial: Trial, data: Dataset) -> Floats:
    if not np.isfinite(trial.score):
        raise DataError("no network reached a finite chi2 on these data; check their units")
    return trial.prediction(data)


def _frontier_width(function: Function, weights: Floats, data: Dataset) -> float:
    """Beyond the data a function may stray about as fast as it varies within them."""
    if not function.layers:
        return 0.0
    variation = float(np.std(mean_output(function.unlinked(), weights, data)))
    if function.link in ("exp", "sinh"):
        variation = min(variation, 0.5)  # Or a few huge members would swamp the mean.
    elif function.link == "linear":
        variation = max(variation, 1.0)  # The scale is then no less than the data's errors.
    edges = len(function.planes) - np.count_nonzero(function.bends)
    planes_per_side = edges / (2 * len({f.input for f in function.features}))
    return float(f"{variation / np.sqrt(planes_per_side):.3g}")


def calibrate(data: Dataset, settings: FitSettings, threads: int | None) -> Plan:
    sample = thinned(data, DENSE_SEARCH_POINTS if data.contents.dense else SEARCH_POINTS)
    if sample is not data:
        data.factorise()  # A singular covariance is refused before any training.
    problem = Problem(sample, sample.values, plain_size=True)
    designs = [Design.of(data, name, model) for name, model in settings.model.items()]
    search = Search(designs, problem, threads)
    choices = tuple(design.starts()[0] for design in designs)
    if unknown := [index for index, design in enumerate(designs) if not design.known]:
        best = search.explore_all(choices, unknown)
        # The first search took the data for t0, whose noise can lead it far astray.
        if (second := search.after(best, sample)) is not search:
            search = second.afloat(best.choices)
            best = search.explore_all(choices, unknown)
        choices = best.choices
    else:
        # Only for a first t0, which a smooth fit gives soonest.
        smooth = tuple(replace(choice, roughness=0.6) for choice in choices)
        best = run_pilots(problem, designs, smooth, threads, pilots=2)

    search = search.after(best, data).afloat(choices)
    best = search.trial(choices)
    for index, design in enumerate(designs):
        if design.known and design.name not in FAINT_FUNCTIONS:
            best = search.settle_roughness(best, index)
        elif not design.known and sample is not data:
            best = search.climb(best, index, design.finer)  # More data can only show more.

    t0, tried = _t0(best, data), search.problem
    if tried.t0 is not data.values and (
        noisy_errors(data.contents, t0) != noisy_errors(data.contents, tried.t0)
    ):
        t0 = tried.t0  # The replicas must have the errors that the pilots were found sound with.
    functions = tuple(steepen(with_frontier(f, data), measured(f, data)) for f in best.functions)
    prior = Prior(
        mean=best.mean.tolist(),
        width=best.width.tolist(),
        frontier=tuple(
            _frontier_width(f, w, data) for f, w in zip(functions, best.weights, strict=True)
        ),
        roughness=tuple(choice.roughness for choice in best.choices),
        determined=best.determined,
        limit=retraining_limit(best.chi2, best.determined) + tried.size_allowance(),
        plain_size=tried.plain_size and data.correlated,
    )
    return Plan(
        data, settings, NetworksSpec(inputs=tuple(data.inputs), functions=functions), prior, t0
    )
