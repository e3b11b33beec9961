"""Closure tests: fit pseudo-data whose truth is known, and see whether the errors cover it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.model.choices import ModelChoice
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.support.arguments import REPLICA_LIMIT, thread_count, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.progress import progress_bar
from replicafit.support.typing import Flags, Floats
from replicafit.training.fit import fit_settings
from replicafit.training.running.distribute import AnyExecutor, check_executor, spread
from replicafit.validation.closure_result import ClosureResult
from replicafit.validation.probes import between
from replicafit.validation.universe import Universe

Curve: TypeAlias = Callable[..., ArrayLike]
Truth: TypeAlias = Curve | Mapping[str, Curve] | Ensemble

VALUE_LIMIT = 500_000_000


def _true_values(truth: Truth, functions: list[str], points: Mapping[str, Floats]) -> Floats:
    """(functions, points)"""
    curves: Mapping[str, Curve]
    if isinstance(truth, Ensemble):
        names = [None] if len(functions) == len(truth.functions) == 1 else functions
        return np.array([truth.predict(points, function=name).central for name in names])
    if isinstance(truth, Mapping) and set(truth) == set(functions):
        curves = truth
    elif callable(truth) and len(functions) == 1:
        curves = {functions[0]: truth}
    else:
        raise ArgumentError(
            f"the truth must be an ensemble or its member, or a function for each of {functions}"
        )
    values = np.empty((len(functions), len(next(iter(points.values())))))
    for row, name in zip(values, functions, strict=True):
        try:
            inspect.signature(curves[name]).bind(**points)
            call = partial(curves[name], **points)
        except (TypeError, ValueError):
            call = partial(curves[name], *points.values())
        row[:] = call()
    if not np.isfinite(values).all():
        raise ArgumentError("the truth is NaN or infinite at or between the data's points")
    return values


def _held_out(data: Dataset, held_out: float | ArrayLike, seed: int) -> Flags:
    mask = np.asarray(held_out)
    if mask.ndim == 0 and mask.dtype.kind in "fi" and 0 <= mask < 1:
        # Points at one place go together, or they would not be out of sample.
        _, place = np.unique(np.column_stack([*data.inputs.values()]), axis=0, return_inverse=True)
        places = place.max() + 1
        mask = (np.random.default_rng(seed).permutation(places) < round(float(mask) * places))[
            place
        ]
    if mask.dtype != bool or mask.shape != (len(data),) or mask.all():
        raise ArgumentError("held_out is a fraction under 1, or a mask that leaves points to fit")
    return mask


def closure_test(
    data: Dataset,
    truth: Truth,
    level: int = 2,
    runs: int = 25,
    replicas: int = 45,
    *,
    seed: int = 1,
    method: GaussNewton | Genetic | None = None,
    model: ModelChoice = None,
    held_out: float | ArrayLike = 0.2,
    error_scale: float = 1.0,
    shift: Mapping[str, float] | None = None,
    threads: int | None = None,
    executor: AnyExecutor | None = None,
    progress: bool | None = None,
) -> ClosureResult:
    """Fit pseudo-data with the points and the errors of `data`, and compare with their truth.

    Each run is a whole fit, in which the pseudo-data choose the model anew.

    Args:
        truth: A function of the inputs, a dictionary of them by name, `ensemble.member(k)`,
            or an ensemble, whose centre is then taken.
        level: 0 fits the truth itself; 1 fits noisy pseudo-data; 2 fits replicas of those.
        held_out: The fraction of the points that no fit sees, or a mask of them.
        error_scale: A fault on purpose: the fit is told errors this many times the true ones.
        shift: A fault on purpose: experiments, and the fraction by which each is off.
    """
    settings, threads = fit_settings(data, method, model, seed), thread_count(threads)
    runs = whole_number("runs", runs, 1, REPLICA_LIMIT)
    replicas = whole_number("replicas", replicas, 2, REPLICA_LIMIT)
    check_executor(executor)
    if runs * replicas * len(data) > VALUE_LIMIT:
        raise ArgumentError(f"runs times replicas times points is over the limit, {VALUE_LIMIT}")
    functions, probes = list(data.coefficients), between(data)
    values = (_true_values(truth, functions, data.inputs) * [*data.coefficients.values()]).sum(0)
    offsets = np.zeros(len(data))
    for experiment, fraction in (shift or {}).items():
        offsets += fraction * values * (data.experiment == data[experiment].experiments[0])
    universe = Universe(
        data.with_values(values),
        _held_out(data, held_out, seed),
        probes,
        _true_values(truth, functions, probes),
        settings,
        whole_number("level", level, 0, 2),
        replicas,
        error_scale,
        offsets,
    )
    tasks = [(number, threads if executor is None else threads or 1) for number in range(runs)]
    outcomes = (
        map(universe.run, tasks)
        if executor is None
        else spread(executor, copy, universe, Universe.run, tasks)
    )
    done = []
    with progress_bar(progress, "closure test", runs, "run") as bar:
        for run in outcomes:
            done.append(run)
            bar.update()
    return ClosureResult(universe, sorted(done, key=lambda run: run.number))
