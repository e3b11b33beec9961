"""Trained networks as a basis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from replicafit.members.basis import Basis
from replicafit.model.forms import NetworksSpec
from replicafit.support.arrays import expect
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class Networks(Basis):
    spec: NetworksSpec
    weights: tuple[Floats, ...]
    """For each function, (members, weights + planes)."""

    def __post_init__(self) -> None:
        for function, rows in zip(self.spec.functions, self.weights, strict=True):
            if rows.shape != (self.size, function.weights + len(function.planes)):
                raise ArgumentError(f"the parameters of {function.name} do not match its network")
            rows.flags.writeable = False

    @property
    def size(self) -> int:
        return len(self.weights[0])

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.spec.inputs

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(function.name for function in self.spec.functions)

    def unit(self, name: str) -> float | None:
        functions = self.spec.functions
        features = [feature for f in functions for feature in f.features if feature.input == name]
        powers = (p for f in functions for p in f.prefactor if p.input == name and not p.offset)
        if any(f.log for f in features) or any(p.power < 0 or p.power % 1 for p in powers):
            return None
        return min((feature.scale for feature in features), default=None)

    def check(self, points: Mapping[str, Floats]) -> None:
        for function in self.spec.functions:
            if problem := function.undefined(points):
                raise ArgumentError(problem[1])

    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        index = self.functions.index(function)
        form = self.spec.functions[index]
        features, factors = form.feature_values(points), form.factors(points)
        return form.network().evaluate(
            form.frontier(), self.weights[index], features, factors, threads
        )

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        form = self.spec.functions[self.functions.index(function)]
        features = form.feature_values(points)
        outside = np.zeros(len(features), bool)
        for plane in form.frontier():
            past = features @ plane[:-2] + plane[-2]
            outside |= (past > 0) & (plane[-1] * past < 1)
        return outside

    def take(self, indices: Integers) -> Networks:
        return Networks(self.spec, tuple(rows[indices] for rows in self.weights))

    def describe(self) -> str:
        return " ".join(function.describe() for function in self.spec.functions)

    def to_archive(self) -> tuple[Spec, dict[str, Array]]:
        return self.spec, {f"parameters_{i}": rows for i, rows in enumerate(self.weights)}

    @classmethod
    def from_archive(cls, spec: NetworksSpec, arrays: Mapping[str, Array]) -> Networks:
        names = (f"parameters_{index}" for index in range(len(spec.functions)))
        return cls(spec, tuple(expect(arrays, name, "<f8", None, None) for name in names))
