"""What the two methods have in common: make a plan, and train replicas by it."""

from collections.abc import Callable
from importlib import import_module
from typing import Protocol, cast

from replicafit.data import Dataset
from replicafit.model.plan import FitSettings, Plan
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Train

MODULES = {"gauss-newton": "gauss_newton", "genetic": "genetic"}


class Method(Protocol):
    def make_plan(
        self, data: Dataset, settings: FitSettings, threads: int | None, tick: Callable[[], object]
    ) -> Plan: ...

    def prepare(self, plan: Plan) -> Train: ...


def _method(settings: FitSettings) -> Method:
    """Imported late, since loading an ensemble needs no SciPy."""
    return cast(Method, import_module(f"replicafit.training.{MODULES[settings.method.name]}"))


def make_plan(
    data: Dataset,
    settings: FitSettings,
    threads: int | None,
    tick: Callable[[], object] = lambda: None,
) -> Plan:
    """`tick` is called after each model that is tried."""
    return _method(settings).make_plan(data, settings, threads, tick)


def check_extendable(plan: Plan) -> None:
    if plan.frozen:
        raise ArgumentError(
            "this ensemble was fitted by release 0.1, whose training has been replaced, so no "
            "replicas can be added to it. Fit its data again: rf.fit(ensemble.data)"
        )


def prepare(plan: Plan) -> Train:
    check_extendable(plan)
    return _method(plan.settings).prepare(plan)
