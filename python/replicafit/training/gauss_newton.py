"""Sets up the Gauss-Newton trainer for given networks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from replicafit import _core
from replicafit._typing import Floats, Train
from replicafit.data import Dataset
from replicafit.networks import Function
from replicafit.training.design import terms, unlink
from replicafit.training.plan import Plan

ATTEMPTS = 8
WARM_UP_POINTS = 500
# Before there is any fit, the points this far from zero tell its size.
CLEAR_SIGMAS = 2.5


def thinned(data: Dataset, points: int) -> Dataset:
    """At most `points` of the data, by a rule that no grid of inputs is in step with."""
    if len(data) <= points:
        return data
    return data[np.sort(np.argsort(np.arange(len(data)) * (5**0.5 - 1) / 2 % 1)[:points])]


@dataclass(frozen=True, eq=False)
class Problem:
    """Data whose multiplicative errors scale with t0, which keeps the fit unbiased.

    The first t0 is the values themselves, and each later one a fit.
    """

    data: Dataset
    t0: Floats
    _latest: dict[tuple[Function, ...], _core.GaussNewton] = field(default_factory=dict)

    @cached_property
    def sampler(self) -> _core.Sampler:
        return self.data.sampler(self.t0, additive=True)

    @cached_property
    def covariance(self) -> _core.Covariance:
        data, held = self.data, None
        if data.correlated and self.t0 is data.values:
            held = np.where(np.abs(self.t0) > CLEAR_SIGMAS * data.own_errors, self.t0, 0.0), True
        elif data.correlated:
            held = self.t0, False
        return data.factorise(self.t0, held=held)

    def trainer(self, functions: tuple[Function, ...]) -> _core.GaussNewton:
        if functions not in self._latest:
            self._latest.clear()
            self._latest[functions] = self._build(functions)
        return self._latest[functions]

    def _build(self, functions: tuple[Function, ...]) -> _core.GaussNewton:
        steep = len(functions) == 1 and functions[0].link in ("exp", "sinh")
        warm_up = self._before_link(functions[0]) if steep else None
        return _core.GaussNewton(
            self.sampler, self.covariance, terms(self.data, functions), warm_up
        )

    def _before_link(self, function: Function) -> _core.GaussNewton:
        """A network that starts decades off barely moves; in the logarithm it is at ease."""
        factors = function.factors(self.data.inputs) * self.data.coefficients[function.name]
        data = thinned(self.data[factors != 0], WARM_UP_POINTS)
        factors = function.factors(data.inputs) * data.coefficients[function.name]
        values, errors = unlink(function.link, data.values / factors, data.errors / np.abs(factors))
        rough = Dataset(data.inputs, values, np.hypot(errors, 0.02), name=function.name)
        return Problem(rough, values).trainer((function.unlinked(),))


def prepare(plan: Plan) -> Train:
    assert plan.prior is not None and plan.t0 is not None
    trainer = Problem(plan.data, plan.t0).trainer(plan.networks.functions)
    prior, retraining = (
        (list(plan.prior.mean), list(plan.prior.width)),
        (plan.prior.limit, ATTEMPTS),
    )
    return lambda numbers, threads, receive: trainer.train(
        prior, numbers, plan.settings.seeds, retraining, threads, receive
    )
