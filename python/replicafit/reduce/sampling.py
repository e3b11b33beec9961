"""The points at which an ensemble is reduced, and others at which the result is tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replicafit.members.grids.basis import Grids
from replicafit.members.members import Members
from replicafit.members.region import Ranges, ranges_of
from replicafit.support.arguments import thread_count
from replicafit.support.errors import ArgumentError
from replicafit.support.linalg import product
from replicafit.support.typing import Flags, Floats

# Numbers of values, over all functions.
KNOT_LIMIT, SEEN, UNSEEN, GUARDED = 16_000, 4000, 4000, 16_000
LEAST_PER_FUNCTION = 200
# How far a point strays from a measurement, as a fraction of all the measurements in each input.
JITTER = 0.02
LIGHT_PARTONS = ("sbar", "ubar", "dbar", "g", "d", "u", "s")


def _spread_out(fractions: Floats, low: float, high: float) -> Floats:
    """Even steps along a range. One of several decades is taken mostly in the logarithm."""
    if not 0 < 30 * low < high:
        return low + fractions * (high - low)
    marks = np.geomspace(low, high, 1000)
    distance = np.log(marks / low) + 3 * (marks - low) / high
    return np.interp(fractions * distance[-1], distance, marks)


def _follow_knots(fractions: Floats, low: float, high: float, knots: Floats) -> Floats:
    """Even steps in the count of knots, which are dense where the functions change."""
    marks = np.log(np.unique(np.r_[low, knots[(knots > low) & (knots < high)], high]))
    return np.exp(np.interp(fractions, np.linspace(0, 1, len(marks)), marks)).clip(low, high)


@dataclass(frozen=True, eq=False)
class Sampling:
    parent: Members
    ranges: dict[str, tuple[float, float]]
    functions: tuple[str, ...]
    threads: int | None

    @classmethod
    def of(
        cls,
        parent: Members,
        region: Ranges | None = None,
        functions: Sequence[str | int] | None = None,
        threads: int | None = None,
    ) -> "Sampling":
        ranges = ranges_of(parent, region)
        parent.basis.check({name: np.array(ends) for name, ends in ranges.items()})
        if functions is None:
            functions = parent.origin.functions if parent.origin else parent.functions
        listed = [functions] if isinstance(functions, str | int) else functions
        names = [parent.basis.resolve(function) for function in listed]
        if not names or not set(names) <= set(parent.functions):
            held = ", ".join(parent.functions)
            raise ArgumentError(f"functions must be some of {held}, not {functions!r}")
        chosen = tuple(name for name in parent.functions if name in names)
        return cls(parent, ranges, chosen, thread_count(threads))

    def points(self, values: int, stream: int) -> dict[str, Floats]:
        """Random points. For networks a third fill the box, a third the region of the data,
        and a third lie near the measurements."""
        count, basis = max(values // len(self.functions), LEAST_PER_FUNCTION), self.parent.basis
        rng = np.random.default_rng(stream)
        fractions = rng.random((len(self.ranges), 8 * count))
        axes = zip(self.ranges.items(), fractions, strict=True)
        if isinstance(basis, Grids):
            knots = {"x": basis.table.x, "Q2": basis.table.q**2}
            return {n: _follow_knots(f[:count], *ends, knots[n]) for (n, ends), f in axes}
        # A few land on the faces of the box, where the functions are wildest.
        points = {n: _spread_out((1.02 * f - 0.01).clip(0, 1), *ends) for (n, ends), f in axes}
        outside = np.all([basis.outside(points, function) for function in self.functions], axis=0)
        inside = count + np.flatnonzero(~outside[count:])[: 2 * count // 3]
        kept = np.r_[np.arange(count - len(inside)), inside]
        points = {name: column[kept] for name, column in points.items()}
        if self.parent.training is None:
            return points
        # Sigma is smallest, and has the finest structure, where the measurements crowd.
        data, near = self.parent.data, count // 3
        picks = rng.integers(len(data), size=near)
        for name, (low, high) in self.ranges.items():
            ordered = np.sort(data.inputs[name])
            ranks = np.searchsorted(ordered, data.inputs[name][picks]) + rng.normal(
                0, JITTER * len(data), near
            )
            moved = np.interp(ranks, np.arange(len(data)), ordered)
            points[name][-near:] = np.where(
                (moved < low) | (moved > high), points[name][-near:], moved
            )
        return points

    def rows(self, ensemble: Members, points: dict[str, Floats]) -> Floats:
        """(rows, functions x points)"""
        parts = [ensemble.predict(points, function=f, threads=self.threads) for f in self.functions]
        return np.concatenate([part.rows for part in parts], axis=1)

    def _knot_rows(self, grids: Grids) -> Floats:
        values, mixing = grids.table.values.reshape(grids.size, -1), self.parent.mixing
        return values if mixing is None else product(mixing, values, self.threads)

    @cached_property
    def seen(self) -> Floats:
        """What a reduction is given: for a set, the knots of the region and those next to it."""
        if not isinstance(grids := self.parent.basis, Grids):
            return self.rows(self.parent, self.points(SEEN, 1))

        def covering(knots: Floats, low: float, high: float) -> Flags:
            return (np.r_[knots[1:], np.inf] > low) & (np.r_[-np.inf, knots[:-1]] < high)

        wanted = (
            np.isin(grids.functions, self.functions)[:, None, None]
            & covering(grids.table.q**2, *self.ranges["Q2"])[:, None]
            & covering(grids.table.x, *self.ranges["x"])
        )
        columns = np.flatnonzero(wanted)
        if len(columns) > KNOT_LIMIT:
            columns = np.sort(np.random.default_rng(1).choice(columns, KNOT_LIMIT, replace=False))
        rows = self._knot_rows(grids)
        return rows if len(columns) == wanted.size else rows.take(columns, axis=1)

    def seen_by_erf(self) -> Floats:
        """(replicas, flavours, x) as pycompressor takes it: 70 x values at the lowest scale."""
        if set(self.ranges) != {"x", "Q2"}:
            raise ArgumentError("objective 'erf' is for functions of x and Q2")
        x = np.r_[np.geomspace(1e-5, 0.1, 35, endpoint=False), np.linspace(0.1, 0.9, 35)]
        (low, high), scale = self.ranges["x"], self.ranges["Q2"][0]
        names = [name for name in LIGHT_PARTONS if name in self.functions] or self.functions
        points = {"x": x[(x >= low) & (x <= high)], "Q2": scale}
        return np.stack([self.parent.predict(points, function=f).rows for f in names], axis=1)

    def guarded(self) -> Floats:
        """Where no new member may turn negative: all knots of a set, or many points of networks."""
        if isinstance(grids := self.parent.basis, Grids):
            return self._knot_rows(grids)
        everything = Sampling(self.parent, self.ranges, self.parent.functions, self.threads)
        return np.hstack([self.seen, everything.rows(self.parent, everything.points(GUARDED, 3))])

    @cached_property
    def test_points(self) -> dict[str, Floats]:
        return self.points(UNSEEN, 2)

    @cached_property
    def unseen(self) -> Floats:
        return self.rows(self.parent, self.test_points)

    def place(self, column: int) -> str:
        """A column of `unseen` in words."""
        function, index = divmod(column, self.unseen.shape[1] // len(self.functions))
        inputs = ", ".join(f"{name}={v[index]:.3g}" for name, v in self.test_points.items())
        return f"{self.functions[function]}({inputs})"
