"""The partons at any x and Q2, from their eight flavours at Q0."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from replicafit.members.basis import Basis
from replicafit.members.grids.basis import Grids
from replicafit.members.grids.names import names_of
from replicafit.members.grids.stack import Rules, Stack
from replicafit.members.networks import Networks
from replicafit.members.origin import EDGE
from replicafit.model.forms import NetworksSpec
from replicafit.partons import evolution, flavours, tables
from replicafit.partons.flavours import FLAVOURS, PIDS, Q0_SQUARED
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers

NAMES = names_of(PIDS)
# So many members stand for the rest, where only their sizes matter.
SAMPLE = 4


class EvolvedSpec(Spec):
    type: Literal["evolved"] = "evolved"
    networks: NetworksSpec
    evolution: str
    """The checksum of the evolution's tables."""


def evolve(values: Floats, threads: int | None) -> Grids:
    """From (members, flavours, nodes)."""
    operators = evolution.operators()
    evolved = np.zeros((len(values), len(PIDS), *operators.shape[2:]))
    for column, pid in enumerate(PIDS):
        evolved[:, column] = _at_knots(pid, values, threads).reshape(-1, *operators.shape[2:])
    info = {"SetDesc": "NNLO partons of the proton from replicafit"} | evolution.info()
    return Grids("the partons", PIDS, NAMES, info, Stack.on_knots(*evolution.knots(), evolved))


def _at_knots(pid: int, values: Floats, threads: int | None) -> Floats:
    sources, operators = evolution.sources(pid, values), evolution.operators()
    weights = np.vstack([operators[:, index].reshape(len(operators), -1) for index in sources])
    return product(np.hstack([*sources.values()]), weights, threads)


@dataclass(frozen=True, eq=False)
class Evolved(Basis):
    """Each function is x f. At Q0 it is the source's own, and above it is what LHAPDF would
    interpolate from the written set."""

    source: Basis

    def __post_init__(self) -> None:
        if not {*self.source.functions} >= {*FLAVOURS} or {*self.source.inputs} != {"x", "Q2"}:
            raise ArgumentError(f"evolution needs {', '.join(FLAVOURS)} as functions of x and Q2")

    @property
    def size(self) -> int:
        return self.source.size

    @property
    def inputs(self) -> tuple[str, ...]:
        return ("x", "Q2")

    @property
    def functions(self) -> tuple[str, ...]:
        return NAMES

    @property
    def parameters(self) -> Mapping[str, Floats]:
        return self.source.parameters

    def trained(self) -> Basis:
        return self.source

    @cached_property
    def _values(self) -> Floats:
        """(members, flavours, nodes)"""
        nodes = flavours.nodes(tables.load("basis")["x"])
        return np.stack([self.source.evaluate(nodes, name) for name in FLAVOURS], axis=1)

    @cached_property
    def _frame(self) -> Grids:
        """The set's knots, names and keys, with no values to speak of."""
        return evolve(np.zeros((1, len(FLAVOURS), len(evolution.operators()))), None)

    @cached_property
    def _sample(self) -> Grids:
        return evolve(self._values[:SAMPLE], None)

    def header(self) -> Grids:
        return self._frame

    def resolve(self, function: object) -> str | None:
        return self._frame.resolve(function)

    def title(self) -> str:
        return self._frame.name

    def domain(self) -> dict[str, tuple[float, float]]:
        return self._frame.domain()

    def knots(self) -> dict[str, Floats]:
        return self._frame.knots()

    def check(self, points: Mapping[str, Floats]) -> None:
        self._frame.check(points)

    def resolution(self, points: Mapping[str, Floats], rows: Floats) -> Floats:
        return self._sample.resolution(points, rows)

    def at_knots(self, function: str, threads: int | None = None) -> Floats:
        return _at_knots(PIDS[NAMES.index(function)], self._values, threads)

    def _above(self, pid: int, x: Floats, q2: Floats, threads: int | None) -> Floats:
        """Interpolation is linear, so it may act on the operators, which are fewer than members."""
        operators, sources = evolution.operators(), evolution.sources(pid, self._values)
        stack = Stack.on_knots(*evolution.knots(), operators)
        rules = Rules(np.full(len(stack), -np.inf), np.full(len(stack), "logcubic"))
        weights = np.vstack([stack.interpolate(index, x, q2, rules, threads) for index in sources])
        return product(np.hstack([*sources.values()]), weights, threads)

    @staticmethod
    def _shares(function: str) -> dict[str, float]:
        """Of the flavours, in a parton at Q0."""
        row = flavours.PARTONS[NAMES.index(function)] if function in NAMES else ()
        return {name: share for name, share in zip(FLAVOURS, row, strict=False) if share}

    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        self.check(points)
        x, q2 = (points[name].clip(*ends) for name, ends in self.domain().items())
        values, above = np.zeros((self.size, len(x))), q2 > Q0_SQUARED * (1 + EDGE)
        if function in NAMES and above.any():
            values[:, above] = self._above(
                PIDS[NAMES.index(function)], x[above], q2[above], threads
            )
        for name, share in () if above.all() else self._shares(function).items():
            values[:, ~above] += share * self.source.evaluate(
                flavours.nodes(x[~above]), name, threads
            )
        return values

    def unseen(self, points: Mapping[str, Floats], function: str) -> Floats:
        """Evolution moves partons only to smaller x, so x alone decides. Gluons make the rest."""
        names, nodes = self._shares(function) or ["g"], flavours.nodes(points["x"])
        return np.vstack([self.source.unseen(nodes, name) for name in names])

    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        return ~(np.mean(self.unseen(points, function).clip(-1e9, 1e9) ** 2, axis=0) <= 1)

    def tabulated(self) -> Grids:
        return evolve(self._values, None)

    def tabulated_rows(self, mixing: Floats, clip: bool, threads: int | None) -> Grids:
        mixed = product(mixing, self._values.reshape(self.size, -1), threads)
        return evolve(mixed.reshape(-1, *self._values.shape[1:]), threads)

    def take(self, indices: Integers) -> Evolved:
        return Evolved(self.source.take(indices))

    def describe(self) -> str:
        ranges = " and ".join(f"{a:g} <= {n} <= {b:g}" for n, (a, b) in self.domain().items())
        return (
            f"Each is x f, evolved at NNLO, for {ranges}. "
            f"At Q2 = {Q0_SQUARED:g}, {self.source.describe()}"
        )

    def to_archive(self) -> tuple[Spec, dict[str, Array]]:
        spec, arrays = self.source.to_archive()
        fields = {"networks": spec, "evolution": evolution.checksum()}
        return EvolvedSpec.model_validate(fields), arrays

    @classmethod
    def from_archive(cls, spec: EvolvedSpec, arrays: Mapping[str, Array]) -> Evolved:
        if spec.evolution != evolution.checksum():
            raise ValueError("its partons were evolved with other tables than this release has")
        return cls(Networks.from_archive(spec.networks, arrays))
