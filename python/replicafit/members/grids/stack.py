"""Members of a set, held in one array for each choice of knots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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


def squared(q: Floats) -> Floats:
    """Q2 at each knot. The top of a subgrid is taken from below."""
    q2 = q**2
    q2[:-1] = np.where(q2[:-1] == q2[1:], np.nextafter(q2[:-1], 0), q2[:-1])
    return q2


class Rules(NamedTuple):
    """For each member, the value at which it is clipped, and its interpolator."""

    floors: Floats
    interpolators: Array


@dataclass(frozen=True, eq=False)
class Stack:
    tables: tuple[Table, ...] = ()
    headers: tuple[Metadata, ...] = ()

    @classmethod
    def on_knots(
        cls, x: Floats, q: Floats, values: Floats, headers: Sequence[Metadata] | None = None
    ) -> Stack:
        table = Table(x, q, values, np.arange(len(values)))
        return cls((table,), tuple(headers or [{}] * len(values)))

    def __add__(self, other: Stack) -> Stack:
        moved = (replace(t, positions=t.positions + len(self)) for t in other.tables)
        return Stack((*self.tables, *moved), self.headers + other.headers)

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

    def with_functions(self, old: Sequence[object], new: Sequence[object]) -> Stack:
        tables = (replace(t, values=with_functions(t.values, old, new)) for t in self.tables)
        return Stack(tuple(tables), self.headers)

    def interpolate(
        self, function: int, x: Floats, q2: Floats, rules: Rules, threads: int | None = None
    ) -> Floats:
        rows = np.empty((len(self), len(x)))
        for table in self.tables:
            floors, names = (column[table.positions] for column in rules)
            for name in map(str, np.unique(names)):
                grid: dict[str, Floats | bool] = {"x": table.x, "q": table.q}
                grid |= {"logarithmic": name.startswith("log"), "cubic": name.endswith("cubic")}
                part = _core.interpolate(grid, table.values, function, (x, q2), floors, threads)
                if (own := names == name).sum() == len(self):
                    return part
                rows[table.positions[own]] = part[own]
        return rows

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


def with_functions(values: Floats, old: Sequence[object], new: Sequence[object]) -> Floats:
    """A table's values for other functions. Those that it lacks are zero."""
    if tuple(old) == tuple(new):
        return values
    result = np.zeros((len(values), len(new), *values.shape[2:]))
    for column, function in enumerate(new):
        if function in old:
            result[:, column] = values[:, old.index(function)]
    return result
