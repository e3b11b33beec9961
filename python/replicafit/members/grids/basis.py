"""An LHAPDF set as the basis of an ensemble."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from replicafit.members.basis import Basis
from replicafit.members.error_kinds import ErrorKind
from replicafit.members.grids import metadata
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import PARTONS, names_of
from replicafit.members.grids.stack import Stack, Table
from replicafit.members.origin import EDGE
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers

STACKS = ("rows", "zeroth", "variations")
# Keys of a member's header that would be false of a combination of members.
OWN_KEYS = ("PdfType", "FromMCReplica", "ForcePositive")


class GridsSpec(Spec):
    type: Literal["grids"] = "grids"
    name: str
    ids: tuple[Annotated[int, Field(gt=-(10**9), lt=10**9)], ...]
    functions: tuple[str, ...] = Field(min_length=1)
    info: Metadata
    headers: dict[Literal["rows", "zeroth", "variations"], tuple[Metadata, ...]]


@dataclass(frozen=True, eq=False)
class Grids(Basis):
    name: str
    ids: tuple[int, ...]
    names: tuple[str, ...]
    info: Metadata
    rows: Stack
    """The basis functions."""
    zeroth: Stack = Stack()  # noqa: RUF009 (immutable)
    """Member 0 of a set of replicas, which is their mean only by custom."""
    variations: Stack = Stack()  # noqa: RUF009
    """The last members, such as those of `+as`, which stay out of the statistics."""

    def __post_init__(self) -> None:
        if not len(self.ids) == len(set(self.ids)) == len(self.names) == len(set(self.names)):
            raise ArgumentError("each function needs an id and a name of its own")

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("x", "Q2")

    @property
    def functions(self) -> tuple[str, ...]:
        return self.names

    @cached_property
    def floors(self) -> Floats:
        return np.array([metadata.floor(self.info | h, self.name) for h in self.rows.headers])

    @cached_property
    def table(self) -> Table:
        """The values of all basis functions at one choice of knots."""
        return self.rows.common_table(self.floors)

    def resolve(self, function: object) -> str | None:
        """Ids count as names. As in LHAPDF, 0 means 21, and a parton that a set lacks is zero."""
        known = dict(zip(map(str, self.ids), self.names, strict=True))
        if 21 in self.ids and self.names == names_of(self.ids):
            known |= {key: name for name, n in PARTONS.items() for key in (name, str(n))}
            known["0"] = "g"
        return super().resolve(function) or known.get(str(function))

    def _beyond(self, points: Mapping[str, Floats], name: str) -> Flags:
        low, high = self.rows.ranges[name]
        return ~((points[name] >= low * (1 - EDGE)) & (points[name] <= high * (1 + EDGE)))

    def check(self, points: Mapping[str, Floats]) -> None:
        for name, (low, high) in self.rows.ranges.items():
            if (beyond := self._beyond(points, name)).any():
                raise ArgumentError(
                    f"{name} = {points[name][beyond][0]:.10g} is outside the grid of {self.name}, "
                    f"{low:.10g} <= {name} <= {high:.10g}. Grids are not extrapolated."
                )

    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        self.check(points)
        x, q2 = (points[name].clip(*ends) for name, ends in self.rows.ranges.items())
        if function not in self.names:
            return np.zeros((self.size, len(x)))
        return self.rows.interpolate(self.names.index(function), x, q2, self.floors, threads)

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        return self._beyond(points, "x") | self._beyond(points, "Q2")

    def take(self, indices: Integers) -> Grids:
        return replace(self, rows=self.rows.take(indices), zeroth=Stack())

    def combine(self, mixing: Floats, *, clip: bool, threads: int | None = None) -> Grids:
        """Grids of linear combinations. Without `clip` they lose `ForcePositive`, which would
        bend a Hessian member, or bias the mean of Gaussian replicas."""
        table, info = self.table, dict(self.info)
        values = product(mixing, table.values.reshape(self.size, -1), threads)
        first = (self.zeroth if len(self.zeroth) else self.rows).headers[0]
        header = {key: value for key, value in first.items() if key not in OWN_KEYS}
        levels = {floor: level for level, floor in metadata.FLOORS.items()}
        inherited = {"ForcePositive": info.get("ForcePositive", "0")}
        info["ForcePositive"] = levels[self.floors.min() if clip else -np.inf]
        values = values.reshape(len(mixing), *table.values.shape[1:])
        return replace(
            self,
            info=info,
            rows=Stack.on_knots(table.x, table.q, values, header),
            zeroth=Stack(),
            variations=replace(
                self.variations, headers=tuple(inherited | h for h in self.variations.headers)
            ),
        )

    def files(self, kind: ErrorKind) -> list[Stack]:
        """The members in the order of their files. Replicas with no member 0 get their mean."""
        zeroth = self.zeroth
        if not (len(zeroth) or kind.first_member or self.size + len(self.variations) == 1):
            zeroth = self.combine(np.full((1, self.size), 1 / self.size), clip=True).rows
        return [zeroth, self.rows, self.variations]

    def describe(self) -> str:
        ranges = " and ".join(f"{a:g} <= {n} <= {b:g}" for n, (a, b) in self.rows.ranges.items())
        text = f"LHAPDF grids of {self.name}, for {ranges}."
        if count := len(self.variations):
            text += f" {count} more members vary parameters, and are not part of the error."
        return text

    def to_archive(self) -> tuple[Spec, dict[str, Array]]:
        stacks = {name: getattr(self, name) for name in STACKS}
        fields = {"name": self.name, "ids": self.ids, "functions": self.names, "info": self.info}
        headers = {name: stack.headers for name, stack in stacks.items()}
        arrays = {k: v for name, stack in stacks.items() for k, v in stack.to_arrays(name).items()}
        return GridsSpec.model_validate({**fields, "headers": headers}), arrays

    @classmethod
    def from_archive(cls, spec: GridsSpec, arrays: Mapping[str, Array]) -> Grids:
        headers = {str(name): listed for name, listed in spec.headers.items()}
        stacks = [Stack.from_arrays(n, arrays, headers.get(n, ()), len(spec.ids)) for n in STACKS]
        for header in (header for stack in stacks for header in stack.headers):
            metadata.floor(spec.info | header, spec.name)
        suffixes = error_type(spec.info, spec.name)[1]
        if len(stacks[1]) > 1 or len(stacks[2]) != variation_count(suffixes):
            raise ArgumentError("the members outside the statistics do not match the ErrorType")
        return cls(spec.name, spec.ids, spec.functions, spec.info, *stacks)


def error_type(info: Metadata, source: object) -> tuple[str, list[str]]:
    """`symmhessian+as` as `("symmhessian", ["as"])`."""
    core, *suffixes = metadata.text(info, "ErrorType", source, "unknown").lower().split("+")
    return core, suffixes


def variation_count(suffixes: list[str]) -> int:
    """`*` joins the parts of an envelope. One marked `#` or `$` has one member, and not two."""
    parts = [part for suffix in suffixes for part in suffix.split("*")]
    return sum(1 if part.startswith(("#", "$")) else 2 for part in parts)
