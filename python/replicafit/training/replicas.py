"""Trains replicas by a plan's posterior: each draws its model, and then its weights."""

import threading
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from replicafit import _core
from replicafit.model.plan import Plan
from replicafit.support.linalg import one_blas_thread
from replicafit.support.typing import Floats, Integers, Record
from replicafit.training import unseen
from replicafit.training.linear import Linearised, Member
from replicafit.training.problem import Problem
from replicafit.training.trainee import Trainee

GOLDEN = (5**0.5 - 1) / 2


class Trainer:
    """Sets each model up when a replica first needs it. Threads may share it."""

    def __init__(self, plan: Plan, problem: Problem | None = None) -> None:
        assert plan.posterior is not None
        self.plan, self.candidates = plan, plan.posterior.candidates
        arrays, steps = plan.arrays, np.array(plan.posterior.steps)
        self.problem = problem or Problem(
            plan.data,
            plan.settings,
            plan.networks.functions,
            plan.errors,
            arrays["levels"],
            arrays["bound_levels"],
            arrays["softness"],
            steps,
            about=arrays.get("about"),
            exact=not plan.condensed,
        ).with_errors(plan.errors, arrays.get("size"))
        self._bases: dict[int, tuple[Member, Linearised, unseen.Unseen]] = {}
        self._ready: dict[int, tuple[Trainee, Floats | None]] = {}
        self._lock = threading.Lock()

    def models(self, numbers: list[int]) -> Integers:
        """By an even sequence, so that any run of replicas has nearly the exact shares."""
        first = ndtr(_core.normals(self.plan.settings.training_seed, [0], ("model", ""), 1)[0, 0])
        shares = np.cumsum([candidate.share for candidate in self.candidates])
        return np.searchsorted(
            shares, (first + GOLDEN * np.array(numbers)) % 1 * shares[-1], "right"
        )

    def _base(self, model: int) -> tuple[Member, Linearised, unseen.Unseen]:
        if model not in self._bases:
            forms = self.plan.networks.models[model]
            centre = Member.unpacked(
                forms, len(self.problem.steps), self.plan.arrays[f"centre_{model}"]
            )
            linear = centre.about(self.problem.small)
            self._bases[model] = (
                centre,
                linear,
                unseen.condition(linear, forms, self.candidates[model].priors),
            )
        return self._bases[model]

    def _trainee(self, model: int) -> tuple[Trainee, Floats | None]:
        with self._lock:
            if model not in self._ready:
                # A trainee holds its layers at every node, so large problems keep only one.
                if self.problem.small is not self.problem.trained:
                    self._ready.clear()
                candidate, forms = self.candidates[model], self.plan.networks.models[model]
                centre, linear, drawn = self._base(candidate.about)
                pairs = zip(candidate.priors, self.candidates[candidate.about].priors, strict=True)
                factors = [own.unseen / (whole.unseen or 1) for own, whole in pairs]
                moved = unseen.moved(drawn, forms, factors)
                trainee = Trainee(self.problem.trained, linear, forms, candidate.priors, moved)
                self._ready[model] = (
                    trainee,
                    None if candidate.searched else trainee.start(centre.weights),
                )
            return self._ready[model]

    @cached_property
    def _longest(self) -> int:
        sizes = (sum(form.size for form in forms) for forms in self.plan.networks.models)
        return max(sizes) + len(self.problem.steps)

    def _recorded(self, record: Record, model: int) -> Record:
        leftover = self.problem.directions.leftover if self.problem.directions else 0.0
        unfitted = len(self.problem.data) - len(self.problem.trained.data)
        weights, misses = record["weights"], record.pop("misses")
        return record | {
            "model": model,
            "weights": np.append(weights, np.zeros(self._longest - len(weights))),
            "miss": float(np.nan_to_num(np.abs(misses).max(initial=0), nan=1e300)),
            "central_chi2": record["central_chi2"] + leftover,
            # In the directions that are not drawn, the replica's noise counts by its mean.
            "chi2": record["chi2"] + leftover + unfitted * self.plan.settings.fluctuate,
        }

    def __call__(
        self, numbers: list[int], threads: int | None, receive: Callable[[list[Record]], None]
    ) -> None:
        models = self.models(numbers)
        with one_blas_thread():
            for model in np.unique(models).tolist():
                trainee, start = self._trainee(model)
                limit = self.candidates[model].limit
                leftover = self.problem.directions.leftover if self.problem.directions else 0.0
                trainee.train(
                    np.array(numbers)[models == model].tolist(),
                    lambda records, model=model: receive(
                        [self._recorded(r, model) for r in records]
                    ),  # type: ignore[misc]
                    start=start,
                    seeds=self.plan.settings.seeds,
                    limit=np.inf if limit is None else limit - leftover,
                    threads=threads,
                )
