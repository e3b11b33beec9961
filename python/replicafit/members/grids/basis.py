"""An LHAPDF set as the basis of an ensemble."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from replicafit.members.basis import Basis
from replicafit.members.error_kinds import ErrorKind, Replicas
from replicafit.members.grids import metadata, theory
from replicafit.members.grids.knots import common_knots
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import PARTONS, names_of
from replicafit.members.grids.stack import Rules, Stack, squared
from replicafit.members.origin import EDGE
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers

STACKS = ("rows", "zeroth", "variations")
RANGE_KEYS = ("XMin", "XMax", "QMin", "QMax")
# Keys of a member's header that would be false of a combination of members.
OWN_KEYS = ("PdfType", "MemType", "FromMCReplica", "ForcePositive", "Interpolator", *RANGE_KEYS)
# Sets are written with six digits or more.
ROUNDING = 1e-5
# A parton below this fraction of the largest at the same point is an artefact of the grid, as a
# heavy quark is below its threshold. Where all vanish, at x = 1, the largest counts as no less
# than `VANISHING` of its median over the grid.
NEGLIGIBLE, VANISHING = 1e-4, 1e-2
# Members on different knots differ by their interpolation. What is left of their spread when all
# but this fraction cancels, as it can in a ratio, is no more than that.
RETABULATED = 0.02
# So many members of each table stand for the rest.
TRIAL_MEMBERS = 12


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

    @property
    def holds_partons(self) -> bool:
        return 21 in self.ids and self.names == names_of(self.ids)

    @cached_property
    def rules(self) -> Rules:
        found = [metadata.rule(self.info | header, self.name) for header in self.rows.headers]
        return Rules(*map(np.array, zip(*found, strict=True)))

    @cached_property
    def _uniform(self) -> bool:
        """Whether a combination of the members is exactly that of their tables."""
        knots = {(table.x.tobytes(), table.q.tobytes()) for table in self.rows.tables}
        return len(knots) == len(set(self.rules.interpolators)) == 1

    @cached_property
    def _trial(self) -> Grids:
        return self.take(np.concatenate([t.positions[:TRIAL_MEMBERS] for t in self.rows.tables]))

    @cached_property
    def axes(self) -> tuple[Floats, Floats]:
        """The knots in x and Q on which members are combined."""
        if self._uniform:
            return self.rows.tables[0].x, self.rows.tables[0].q
        trial = self._trial

        def misses(x: Floats, q: Floats, at_x: Floats, at_q2: Floats) -> Floats:
            values = np.stack([trial._on(x, squared(q), f) for f in self.names], axis=1)
            stack = Stack.on_knots(x, q, values.reshape(*values.shape[:2], len(q), len(x)))
            copy, points = Grids(self.name, self.ids, self.names, {}, stack), _mesh(at_x, at_q2)
            exact = np.stack([trial.evaluate(points, f) for f in self.names], axis=1)
            found = np.stack([copy.evaluate(points, f) for f in self.names], axis=1)
            sigma = np.maximum(exact.std(0), self.resolution(points, exact))
            squares = (_rms(found - exact) / sigma.clip(np.finfo(float).tiny)) ** 2
            # No knots can follow the kink of ForcePositive.
            squares[trial.clipped(exact.reshape(len(exact), -1)).reshape(sigma.shape)] = 0
            return squares.mean(0).reshape(len(at_q2), len(at_x))

        return common_knots(self.rows, misses)

    def _on(self, x: Floats, q2: Floats, function: str, threads: int | None = None) -> Floats:
        return self.evaluate(_mesh(x, q2), function, threads)

    def title(self) -> str:
        return self.name

    def domain(self) -> dict[str, tuple[float, float]]:
        return self.rows.ranges

    def knots(self) -> dict[str, Floats]:
        return {"Q2": self.axes[1] ** 2, "x": self.axes[0]}

    def at_knots(self, function: str, threads: int | None = None) -> Floats:
        if not self._uniform:
            return self._on(self.axes[0], squared(self.axes[1]), function, threads)
        rows = np.empty((self.size, self.rows.tables[0].values[0, 0].size))
        for table in self.rows.tables:
            values = table.values[:, self.names.index(function)]
            rows[table.positions] = values.reshape(len(values), -1)
        return np.maximum(rows, self.rules.floors[:, None], out=rows)

    def resolution(self, points: Mapping[str, Floats], rows: Floats) -> Floats:
        sizes = _rms(rows)
        least = ROUNDING * sizes + (0 if self._uniform else RETABULATED * rows.std(0))
        if not self.holds_partons:
            return least
        largest = np.maximum(self._largest(points), VANISHING * self._typical)
        return least + (NEGLIGIBLE * largest - sizes).clip(0)

    def _largest(self, points: Mapping[str, Floats]) -> Floats:
        return np.max([_rms(self._trial.evaluate(points, f)) for f in self.names], axis=0)

    @cached_property
    def _typical(self) -> float:
        x, q2 = (np.geomspace(*ends, 9) for ends in self.rows.ranges.values())
        return float(np.median(self._largest(_mesh(x, q2))))

    def clipped(self, values: Floats) -> Flags:
        if np.isinf(self.rules.floors).all():
            return super().clipped(values)
        return (values == self.rules.floors[:, None]).any(0) & (values != values[0]).any(0)

    def tabulated(self) -> Grids:
        return self

    @cached_property
    def parameters(self) -> Mapping[str, Floats]:
        found = {}
        for key in theory.PARAMETERS:
            if any(key in header for header in self.rows.headers):
                column = [metadata.numbers(self.info | h, key)[:1] for h in self.rows.headers]
                if all(column):
                    found[key] = np.ravel(column)
        return found

    def resolve(self, function: object) -> str | None:
        """Ids count as names. As in LHAPDF, 0 means 21, and a parton that a set lacks is zero."""
        known = dict(zip(map(str, self.ids), self.names, strict=True))
        if self.holds_partons:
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
        return self.rows.interpolate(self.names.index(function), x, q2, self.rules, threads)

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        return self._beyond(points, "x") | self._beyond(points, "Q2")

    def take(self, indices: Integers) -> Grids:
        return replace(self, rows=self.rows.take(indices), zeroth=Stack())

    def combine(self, mixing: Floats, *, clip: bool, threads: int | None = None) -> Grids:
        """Grids of linear combinations. Without `clip` they lose `ForcePositive`, which would
        bend a Hessian member, or bias the mean of Gaussian replicas."""
        (x, q), (floors, interpolators) = self.axes, self.rules
        values = np.empty((len(mixing), len(self.names), len(q), len(x)))
        for column, name in enumerate(self.names):
            rows = product(mixing, self.at_knots(name, threads), threads)
            values[:, column] = rows.reshape(-1, len(q), len(x))
        headers = [_without(header, OWN_KEYS) for header in self.rows.headers]
        levels = {floor: level for level, floor in metadata.FLOORS.items()}
        rule: Metadata = {"ForcePositive": levels[floors.min() if clip else -np.inf]}
        rule["Interpolator"] = str(interpolators[0]) if self._uniform else "logcubic"
        return replace(
            self,
            info=self.info | rule,
            rows=Stack.on_knots(x, q, values, theory.mixed_headers(self.info, headers, mixing)),
            zeroth=Stack(),
            variations=self.detached(self.variations),
        )

    def detached(self, stack: Stack) -> Stack:
        """Members that keep their rule under another info file."""
        rule: Metadata = {"ForcePositive": "0", "Interpolator": "logcubic"}
        rule = {key: self.info.get(key, default) for key, default in rule.items()}
        return replace(stack, headers=tuple(rule | header for header in stack.headers))

    def mixed(self, mixing: Floats, old: ErrorKind, new: ErrorKind, threads: int | None) -> Grids:
        clip = isinstance(old, Replicas) and isinstance(new, Replicas)
        combined, count = self.combine(mixing, clip=clip, threads=threads), len(self.variations)
        if not count or new.reach == old.reach:
            return combined
        # LHAPDF takes the variations to be at the set's confidence level, as the eigenvectors are.
        scale, stack = new.reach / old.reach, self.rows.take([0]) + self.variations
        steps = np.c_[np.full(count, 1 - scale), scale * np.eye(count)]
        moved = replace(self, rows=stack).combine(steps, clip=True)
        return replace(combined, variations=moved.detached(moved.rows))

    def files(self, kind: ErrorKind) -> list[Stack]:
        """The members in the order of their files. Replicas with no member 0 get their mean."""
        zeroth = self.zeroth
        if not (len(zeroth) or kind.first_member or self.size + len(self.variations) == 1):
            mean = self.combine(np.full((1, self.size), 1 / self.size), clip=True)
            zeroth = mean.detached(mean.rows)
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
            metadata.rule(spec.info | header, spec.name)
        suffixes = error_type(spec.info, spec.name)[1]
        if len(stacks[1]) > 1 or len(stacks[2]) != variation_count(suffixes):
            raise ArgumentError("the members outside the statistics do not match the ErrorType")
        return cls(spec.name, spec.ids, spec.functions, spec.info, *stacks)


def _mesh(x: Floats, q2: Floats) -> dict[str, Floats]:
    return {"x": np.tile(x, len(q2)), "Q2": np.repeat(q2, len(x))}


def _rms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("i...,i...->...", rows, rows) / len(rows))


def _without(header: Metadata, keys: tuple[str, ...]) -> Metadata:
    return {key: value for key, value in header.items() if key not in keys}


def error_type(info: Metadata, source: object) -> tuple[str, list[str]]:
    """`symmhessian+as` as `("symmhessian", ["as"])`."""
    core, *suffixes = metadata.text(info, "ErrorType", source, "unknown").lower().split("+")
    return core, suffixes


def variation_count(suffixes: list[str]) -> int:
    """`*` joins the parts of an envelope. One marked `#` or `$` has one member, and not two."""
    parts = [part for suffix in suffixes for part in suffix.split("*")]
    return sum(1 if part.startswith(("#", "$")) else 2 for part in parts)
