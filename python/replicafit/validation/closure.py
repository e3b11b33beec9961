"""Closure tests: fit pseudo-data whose truth is known, and see whether the errors cover it."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.model.choices import ModelChoice
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.support.arguments import REPLICA_LIMIT, thread_count, whole_number
from replicafit.support.errors import ArgumentError
from replicafit.support.progress import progress_bar
from replicafit.support.typing import Flags
from replicafit.training.running.distribute import AnyExecutor, check_executor, spread
from replicafit.training.settings import Constraints, Parameters, fit_settings
from replicafit.validation.closure_result import ClosureResult
from replicafit.validation.probes import between
from replicafit.validation.truths import Truth, as_members
from replicafit.validation.universe import Universe

VALUE_LIMIT = 500_000_000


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
    parameters: Parameters = None,
    constraints: Constraints = (),
    held_out: float | ArrayLike = 0.2,
    probes: Mapping[str, ArrayLike] | None = None,
    functions: Sequence[str] | None = None,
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
            or an ensemble, whose centre is then taken. The dictionary also holds the true value
            of each physical parameter, which is by default its `value`.
        level: 0 fits the truth itself; 1 fits noisy pseudo-data; 2 fits replicas of those.
        held_out: The fraction of the points that no fit sees, or a mask of them.
        probes: Where the functions are held against the truth. By default between the data.
        functions: Which ones, or formulas of them. By default those that are trained.
        error_scale: A fault on purpose: the fit is told errors this many times the true ones.
        shift: A fault on purpose: experiments, and the fraction by which each is off.
    """
    settings = fit_settings(data, method, model, seed, None, True, parameters, constraints)
    threads = thread_count(threads)
    runs = whole_number("runs", runs, 1, REPLICA_LIMIT)
    replicas = whole_number("replicas", replicas, 2, REPLICA_LIMIT)
    check_executor(executor)
    if runs * replicas * len(data) > VALUE_LIMIT:
        raise ArgumentError(f"runs times replicas times points is over the limit, {VALUE_LIMIT}")
    known, asked = as_members(truth, data, settings), between(data) if probes is None else probes
    true = {name: known.predict(asked, function=name) for name in functions or settings.model}
    values = known.predict_data(data).central
    offsets = np.zeros(len(data))
    for experiment, fraction in (shift or {}).items():
        offsets += fraction * values * (data.experiment == data[experiment].experiments[0])
    universe = Universe(
        data.with_values(values),
        _held_out(data, held_out, seed),
        {name: at.ravel() for name, at in next(iter(true.values())).inputs.items()},
        {name: np.ravel(prediction.central) for name, prediction in true.items()},
        {name: float(value.central) for name, value in known.parameters.items()},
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
