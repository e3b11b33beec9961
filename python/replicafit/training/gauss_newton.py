"""Sets up the Gauss-Newton trainer for given networks."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from replicafit import _core
from replicafit.data import Dataset
from replicafit.model.forms import Function
from replicafit.model.plan import Plan
from replicafit.support.typing import Floats, Train
from replicafit.training.design import terms, unlink

ATTEMPTS = 8
WARM_UP_POINTS = 500
# Before there is any fit, the points this far from zero tell its size.
CLEAR_SIGMAS = 2.5
SINKING_SIGMAS = 2.5


def thinned(data: Dataset, points: int) -> Dataset:
    """At most `points` of the data, by a rule that no grid of inputs is in step with."""
    if len(data) <= points:
        return data
    return data[np.sort(np.argsort(np.arange(len(data)) * (5**0.5 - 1) / 2 % 1)[:points])]


@dataclass(frozen=True, eq=False)
class Problem:
    """Data whose multiplicative errors scale with t0, which keeps the fit unbiased."""

    data: Dataset
    t0: Floats
    plain_size: bool = False
    """Whether the fit's overall size is set as if there were no correlations."""
    _latest: dict[tuple[Function, ...], _core.GaussNewton] = field(default_factory=dict, init=False)

    @cached_property
    def sampler(self) -> _core.Sampler:
        return self.data.sampler(self.t0, additive=True)

    @cached_property
    def covariance(self) -> _core.Covariance:
        data, along = self.data, self.t0
        if along is data.values:
            along = np.where(np.abs(along) > CLEAR_SIGMAS * data.own_errors, along, 0.0)
        return data.factorise(self.t0, held=(along, self.plain_size) if data.correlated else None)

    def sinks(self, fitted: Floats) -> bool:
        """Whether a fit lies further below the data than sound errors would let it."""
        shortfall, error = self.data.shortfall(fitted, self.t0)
        # The part of that error which the fit shares cannot separate it from the data.
        precision = np.sum(self.covariance.whiten(np.stack([self.t0, self.data.values])) ** 2, 1)
        spare = max(error**2 - 1 / max(precision.min(), 1e-300), 0)
        return shortfall > max(SINKING_SIGMAS * np.sqrt(spare), 0.3 * error)

    def size_allowance(self) -> float:
        """With a plain size, what a replica 4 sigma off in size adds to the central data's chi2."""
        if not (self.plain_size and self.data.correlated):
            return 0.0
        error = self.data.shortfall(self.t0, self.t0)[1]
        residuals = np.outer([1, 1 + 4 * error], self.t0) - self.data.values
        return float(np.ptp(np.sum(self.covariance.whiten(residuals) ** 2, axis=1)))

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
    trainer = Problem(plan.data, plan.t0, plan.prior.plain_size).trainer(plan.networks.functions)
    prior, retraining = (
        (list(plan.prior.mean), list(plan.prior.width)),
        (plan.prior.limit, ATTEMPTS),
    )
    return lambda numbers, threads, receive: trainer.train(
        prior, numbers, plan.settings.seeds, retraining, threads, receive
    )
