"""Members of a set, held in one array for each choice of knots."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replicafit import _core
from replicafit.members.grids.metadata import Metadata
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Array, Floats, Integers


@dataclass(frozen=True, eq=False)
class Table:
    x: Floats
    q: Floats
    """Q and not Q2. A knot that comes twice ends one subgrid and starts the next."""
    values: Floats
    """(members, functions, Q, x)"""
    positions: Integers
    """Where each of these members stands in the stack."""

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    def knots(self) -> tuple[Floats, Floats]:
        """x and Q2 of each value of one function. The top of a subgrid is taken from below."""
        q2 = self.q**2
        q2[:-1] = np.where(q2[:-1] == q2[1:], np.nextafter(q2[:-1], 0), q2[:-1])
        return np.tile(self.x, len(q2)), np.repeat(q2, len(self.x))


@dataclass(frozen=True, eq=False)
class Stack:
    tables: tuple[Table, ...] = ()
    headers: tuple[Metadata, ...] = ()

    @classmethod
    def on_knots(cls, x: Floats, q: Floats, values: Floats, header: Metadata) -> Stack:
        return cls((Table(x, q, values, np.arange(len(values))),), (header,) * len(values))

    def __len__(self) -> int:
        return len(self.headers)

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Where every member has knots."""
        ends = np.array([[t.x[0], t.x[-1], t.q[0] ** 2, t.q[-1] ** 2] for t in self.tables])
        low, high = ends.max(0).tolist(), ends.min(0).tolist()
        return {"x": (low[0], high[1]), "Q2": (low[2], high[3])}

    def take(self, indices: Integers | Sequence[int]) -> Stack:
        indices, tables = np.arange(len(self))[np.asarray(indices, dtype=int)], []
        for table in self.tables:
            if len(positions := np.flatnonzero(np.isin(indices, table.positions))):
                rows = np.searchsorted(table.positions, indices[positions])
                # A view of a run of members spares a second copy of the whole set.
                run = (np.diff(rows) == 1).all()
                values = table.values[rows[0] : rows[-1] + 1] if run else table.values[rows]
                tables.append(Table(table.x, table.q, values, positions))
        return Stack(tuple(tables), tuple(self.headers[index] for index in indices))

    def interpolate(
        self, function: int, x: Floats, q2: Floats, floors: Floats, threads: int | None = None
    ) -> Floats:
        parts = [
            _core.interpolate((t.x, t.q), t.values, function, (x, q2), floors[t.positions], threads)
            for t in self.tables
        ]
        if len(parts) == 1:
            return parts[0]
        order = np.argsort(np.concatenate([table.positions for table in self.tables]))
        return np.concatenate(parts)[order]

    def common_table(self, floors: Floats) -> Table:
        """All members, clipped, on one choice of knots: the finest, if they differ."""
        finest = max(self.tables, key=lambda table: table.values[0].size)
        if len(self.tables) == 1:
            if np.isinf(floors).all():
                return finest
            clipped = np.maximum(finest.values, floors[:, None, None, None])
            return Table(finest.x, finest.q, clipped, finest.positions)

        def within(knots: Floats, low: float, high: float) -> Floats:
            return np.r_[low, knots[(knots > low) & (knots < high)], high]

        x = within(finest.x, *self.ranges["x"])
        q = within(finest.q, *np.sqrt(self.ranges["Q2"]))
        _core.check_knots((x, q))
        count, functions = len(self), finest.values.shape[1]
        xs, q2s = Table(x, q, np.empty(0), np.arange(0)).knots()
        q2s = q2s.clip(*self.ranges["Q2"])
        values = np.stack([self.interpolate(f, xs, q2s, floors) for f in range(functions)], axis=1)
        return Table(x, q, values.reshape(count, functions, len(q), len(x)), np.arange(count))

    def to_arrays(self, prefix: str) -> dict[str, Array]:
        return {
            f"{prefix}_{index}_{part}": getattr(table, part)
            for index, table in enumerate(self.tables)
            for part in ("x", "q", "values", "positions")
        }

    @classmethod
    def from_arrays(
        cls, prefix: str, arrays: Mapping[str, Array], headers: Sequence[Metadata], functions: int
    ) -> Stack:
        tables: list[Table] = []
        while sum(len(table.positions) for table in tables) < len(headers):
            name = f"{prefix}_{len(tables)}"
            x, q, values = (
                np.ascontiguousarray(arrays[f"{name}_{part}"], dtype=float)
                for part in ("x", "q", "values")
            )
            positions = arrays[f"{name}_positions"].astype(np.int64)
            if values.shape != (*positions.shape, functions, *q.shape, *x.shape) or not (
                values.ndim == 4 and values.size and np.isfinite(values).all()
            ):
                raise ArgumentError(f"{name}_values should hold one finite number for each knot")
            if positions.ndim != 1 or (np.diff(positions) <= 0).any():
                raise ArgumentError(f"{name}_positions should rise")
            _core.check_knots((x, q))
            tables.append(Table(x, q, values, positions))
        if sorted(p for table in tables for p in table.positions) != [*range(len(headers))]:
            raise ArgumentError(f"the tables of {prefix} should hold each member once")
        return cls(tuple(tables), tuple(headers))
