"""The functions of several ensembles, one after the other."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from replicafit.members.basis import Basis
from replicafit.members.evolved import Evolved, EvolvedSpec
from replicafit.members.grids.basis import Grids, GridsSpec
from replicafit.members.networks import Networks
from replicafit.model.forms import NetworksSpec
from replicafit.support.arrays import expect
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers


class PooledSpec(Spec):
    type: Literal["pooled"] = "pooled"
    functions: tuple[str, ...] = Field(min_length=1)
    parts: tuple[BasisSpec, ...] = Field(min_length=1)


BasisSpec = Annotated[
    NetworksSpec | EvolvedSpec | GridsSpec | PooledSpec, Field(discriminator="type")
]


@dataclass(frozen=True, eq=False)
class Pooled(Basis):
    parts: tuple[Basis, ...]
    names: tuple[str, ...]
    order: Integers
    """For each basis function, its place among those of all the parts."""

    def __post_init__(self) -> None:
        alike = all(
            set(part.inputs) == set(self.inputs) and all(map(part.resolve, self.names))
            for part in self.parts
        )
        if not alike or sorted(self.order) != [*range(sum(part.size for part in self.parts))]:
            raise ArgumentError("the parts of a pool do not match its members and its functions")

    @property
    def size(self) -> int:
        return len(self.order)

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.parts[0].inputs

    @property
    def functions(self) -> tuple[str, ...]:
        return self.names

    def _named(self, function: str) -> list[tuple[Basis, str]]:
        return [(part, str(part.resolve(function))) for part in self.parts]

    def unit(self, name: str) -> float | None:
        units = [part.unit(name) for part in self.parts]
        return None if None in units else min(filter(None, units))

    def domain(self) -> dict[str, tuple[float, float]]:
        known = [domain for part in self.parts if (domain := part.domain())]
        return {
            name: (max(d[name][0] for d in known), min(d[name][1] for d in known))
            for name in (self.inputs if known else ())
        }

    def check(self, points: Mapping[str, Floats]) -> None:
        for part in self.parts:
            part.check(points)

    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        values = [part.evaluate(points, name, threads) for part, name in self._named(function)]
        return np.concatenate(values)[self.order]

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        return np.any([part.outside(points, name) for part, name in self._named(function)], axis=0)

    def resolution(self, points: Mapping[str, Floats], rows: Floats) -> Floats:
        return np.max([part.resolution(points, rows) for part in self.parts], axis=0)

    @cached_property
    def parameters(self) -> Mapping[str, Floats]:
        return {
            name: np.concatenate([part.parameters[name] for part in self.parts])[self.order]
            for name in self.parts[0].parameters
            if all(name in part.parameters for part in self.parts)
        }

    def take(self, indices: Integers) -> Pooled:
        places, parts, start = self.order[indices], [], 0
        for part in self.parts:
            if len(own := np.sort(places[(places >= start) & (places < start + part.size)])):
                parts.append(part.take(own - start))
            start += part.size
        return Pooled(tuple(parts), self.names, np.argsort(np.argsort(places)))

    def describe(self) -> str:
        return " ".join(f"Part {k}: {part.describe()}" for k, part in enumerate(self.parts, 1))

    def to_archive(self) -> tuple[Spec, dict[str, Array]]:
        specs, arrays = [], {"order": self.order.astype(np.int64)}
        for index, part in enumerate(self.parts):
            spec, own = part.to_archive()
            specs.append(spec)
            arrays |= {f"part_{index}_{name}": array for name, array in own.items()}
        return PooledSpec.model_validate({"functions": self.names, "parts": specs}), arrays

    @classmethod
    def from_archive(cls, spec: PooledSpec, arrays: Mapping[str, Array]) -> Pooled:
        parts = []
        for index, part in enumerate(spec.parts):
            prefix = f"part_{index}_"
            own = {n.removeprefix(prefix): a for n, a in arrays.items() if n.startswith(prefix)}
            parts.append(BASES[part.type].from_archive(part, own))
        return cls(tuple(parts), spec.functions, expect(arrays, "order", "<i8", None))


BASES: dict[str, type[Basis]] = {
    "networks": Networks,
    "evolved": Evolved,
    "grids": Grids,
    "pooled": Pooled,
}
