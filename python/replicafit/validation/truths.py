"""A known truth as one member, so that it is measured as any ensemble is."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.ensemble import Ensemble
from replicafit.members.basis import Basis
from replicafit.members.evolved import Evolved
from replicafit.members.members import Members
from replicafit.model.plan import FitSettings
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Flags, Floats, Integers

type Curve = Callable[..., ArrayLike]
type Truth = Curve | Mapping[str, Curve | float] | Ensemble


@dataclass(frozen=True, eq=False)
class Curves(Basis):
    curves: Mapping[str, Curve]
    values: Mapping[str, float]
    coverage: Mapping[str, Floats]

    @property
    def size(self) -> int:
        return 1

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.coverage)

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(self.curves)

    @property
    def parameters(self) -> dict[str, Floats]:
        return {name: np.array([value]) for name, value in self.values.items()}

    def unit(self, name: str) -> float | None:
        values = self.coverage[name]
        return None if values.min() > 0 else float(np.ptp(values)) / 4

    def check(self, points: Mapping[str, Floats]) -> None:
        """Only the curves know their domains."""

    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        curve, ordered = self.curves[function], {name: points[name] for name in self.inputs}
        try:
            inspect.signature(curve).bind(**ordered)
            call = partial(curve, **ordered)
        except TypeError, ValueError:
            call = partial(curve, *ordered.values())
        values = np.zeros((1, len(points[self.inputs[0]]))) + np.asarray(call(), dtype=float)
        if not np.isfinite(values).all():
            raise ArgumentError("the truth is NaN or infinite at or between the data's points")
        return values

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        return np.zeros(len(points[self.inputs[0]]), bool)

    def take(self, indices: Integers) -> Curves:
        return self

    def describe(self) -> str:
        return "A known truth."

    def to_archive(self) -> NoReturn:
        raise ArgumentError("a truth that is code cannot be saved")

    @classmethod
    def from_archive(cls, spec: Any, arrays: Any) -> NoReturn:
        raise ArgumentError("a truth that is code cannot be loaded")


def _centre(ensemble: Ensemble, function: str | None, /, **points: Floats) -> Floats:
    return ensemble.predict(points, function=function).central


def as_members(truth: Truth, data: Dataset, settings: FitSettings) -> Members:
    functions = list(settings.model)
    given: dict[str, Any] = {name: p.value for name, p in settings.parameters.items()}
    if isinstance(truth, Ensemble):
        alone = len(functions) == len(truth.functions) == 1
        given |= {name: partial(_centre, truth, None if alone else name) for name in functions}
        given |= {name: float(p.central) for name, p in truth.parameters.items() if name in given}
    else:
        given |= truth if isinstance(truth, Mapping) else dict.fromkeys(functions[:1], truth)
    curves = {name: curve for name in functions if callable(curve := given.pop(name, None))}
    numbers = all(isinstance(value, Real) for value in given.values())
    if len(curves) < len(functions) or set(given) != set(settings.parameters) or not numbers:
        raise ArgumentError(
            f"the truth must be an ensemble or its member, or a function for each of {functions}"
        )
    basis = Curves(curves, given, data.measurement.coverage())
    return Members(Evolved(basis) if settings.evolved else basis)
