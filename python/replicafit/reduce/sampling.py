"""The points at which an ensemble is reduced, and others at which the result is tested."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from replicafit.members.members import Members
from replicafit.members.region import Ranges, ranges_of
from replicafit.reduce.axes import Axis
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
    ) -> Self:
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

    @cached_property
    def axes(self) -> dict[str, Axis]:
        knots = self.parent.basis.knots()
        return {
            name: Axis.along_knots(*ends, knots[name]) if knots else Axis.spread_out(*ends)
            for name, ends in self.ranges.items()
        }

    def per_function(self, values: int) -> int:
        return max(values // len(self.functions), LEAST_PER_FUNCTION)

    def points(self, count: int, rng: np.random.Generator) -> dict[str, Floats]:
        """Random points. For networks a third fill the box, a third the region of the data,
        and a third lie near the measurements."""
        basis = self.parent.basis
        axes = zip(self.axes.items(), rng.random((len(self.ranges), 8 * count)), strict=True)
        if basis.knots():
            return {name: axis.at(fractions[:count]) for (name, axis), fractions in axes}
        # A few land on the faces of the box, where the functions are wildest.
        points = {name: axis.at(1.02 * fractions - 0.01) for (name, axis), fractions in axes}
        outside = np.all([basis.outside(points, function) for function in self.functions], axis=0)
        inside = count + np.flatnonzero(~outside[count:])[: 2 * count // 3]
        kept = np.r_[np.arange(count - len(inside)), inside]
        points = {name: column[kept] for name, column in points.items()}
        if self.parent.training is None:
            return points
        # Sigma is smallest, and has the finest structure, where the measurements crowd.
        measured, near = self.parent.data.measurement.coverage(), count // 3
        picks = rng.random(near)
        for name, (low, high) in self.ranges.items():
            ordered, total = np.sort(measured[name]), len(measured[name])
            ranks = np.searchsorted(ordered, measured[name][(picks * total).astype(int)])
            moved = np.interp(ranks + rng.normal(0, JITTER * total, near), range(total), ordered)
            points[name][-near:] = np.where(
                (moved < low) | (moved > high), points[name][-near:], moved
            )
        return points

    def rows(self, ensemble: Members, points: dict[str, Floats]) -> Floats:
        """(rows, functions x points)"""
        parts = [ensemble.predict(points, function=f, threads=self.threads) for f in self.functions]
        return np.concatenate([part.rows for part in parts], axis=1)

    def _random_rows(self, values: int, stream: int) -> Floats:
        points = self.points(self.per_function(values), np.random.default_rng(stream))
        return self.rows(self.parent, points)

    def _knot_rows(self, function: str) -> Floats:
        values, mixing = self.parent.basis.at_knots(function, self.threads), self.parent.mixing
        return values if mixing is None else product(mixing, values, self.threads)

    @cached_property
    def seen(self) -> Floats:
        """The values that a reduction is given: for a set, at the knots of the region and those
        next to it."""
        if not (knots := self.parent.basis.knots()):
            return self._random_rows(SEEN, 1)

        def covering(knots: Floats, low: float, high: float) -> Flags:
            return (np.r_[knots[1:], np.inf] > low) & (np.r_[-np.inf, knots[:-1]] < high)

        covered = np.meshgrid(*(covering(knots[n], *self.ranges[n]) for n in knots), indexing="ij")
        wanted = np.tile(np.all(covered, axis=0).ravel(), (len(self.functions), 1))
        if (surplus := wanted.sum() - KNOT_LIMIT) > 0:
            rng = np.random.default_rng(1)
            wanted.flat[rng.choice(np.flatnonzero(wanted), surplus, replace=False)] = False
        parts = zip(self.functions, wanted, strict=True)
        return np.hstack([self._knot_rows(f).compress(columns, axis=1) for f, columns in parts])

    def seen_by_erf(self) -> Floats:
        """(replicas, flavours, x) as pycompressor takes it: 70 x values at the lowest scale."""
        if set(self.ranges) != {"x", "Q2"}:
            raise ArgumentError("objective 'erf' is for functions of x and Q2")
        x = np.r_[np.geomspace(1e-5, 0.1, 35, endpoint=False), np.linspace(0.1, 0.9, 35)]
        (low, high), scale = self.ranges["x"], self.ranges["Q2"][0]
        names = [name for name in LIGHT_PARTONS if name in self.functions] or self.functions
        points = {"x": x[(x >= low) & (x <= high)], "Q2": np.array(scale)}
        return np.stack([self.parent.predict(points, function=f).rows for f in names], axis=1)

    def guarded(self) -> Floats:
        """Where no new member may turn negative: all knots of a set, or many points of networks."""
        if self.parent.basis.knots():
            return np.hstack([self._knot_rows(function) for function in self.parent.functions])
        everything = Sampling(self.parent, self.ranges, self.parent.functions, self.threads)
        return np.hstack([self.seen, everything._random_rows(GUARDED, 3)])

    @cached_property
    def test_points(self) -> dict[str, Floats]:
        return self.points(self.per_function(UNSEEN), np.random.default_rng(2))

    @cached_property
    def unseen(self) -> Floats:
        return self.rows(self.parent, self.test_points)

    @cached_property
    def unseen_resolution(self) -> Floats:
        rows = self.unseen.reshape(len(self.unseen), len(self.functions), -1)
        return self.parent.basis.resolution(self.test_points, rows).ravel()

    def covered_data(self) -> Flags:
        """Which of a fit's data lie in the scope."""
        data, whole = self.parent.data, ranges_of(self.parent)
        covered = np.full(len(data), self.functions == self.parent.functions)
        for name, (low, high) in self.ranges.items():
            if low > whole[name][0] or high < whole[name][1]:
                values = data.inputs.get(name, np.nan)
                covered &= (values >= low) & (values <= high)
        return covered

    def clipped(self, rows: Floats) -> Flags:
        """Which columns of the parent's values have a kink that no combination can follow."""
        if self.parent.mixing is not None:
            return np.zeros(rows.shape[1], bool)
        return self.parent.basis.clipped(rows)

    def place(self, column: int) -> str:
        """A column of `unseen` in words."""
        function, index = divmod(column, self.unseen.shape[1] // len(self.functions))
        inputs = ", ".join(f"{name}={v[index]:.3g}" for name, v in self.test_points.items())
        return f"{self.functions[function]}({inputs})"
