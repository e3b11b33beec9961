"""Ranges of an input, over which a measurement averages or integrates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit.support import units
from replicafit.support.arrays import Given, order, unpack
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Flags, Floats

# What ends the names of their columns in a table.
LOW, HIGH, TOTAL = "_low", "_high", "_total"


@dataclass(frozen=True, eq=False, init=False)
class Bins:
    """In place of an input's values: the average from each `low` to its `high`.

    With `total`, it is the integral, and one edge may be infinite. `total` may differ by bin.
    """

    low: Floats
    high: Floats
    """Inside a data set, a point is a bin with equal edges."""
    total: Flags
    given: Given | None
    """The low edges, if they came with a unit or with labels."""

    def __init__(self, low: ArrayLike, high: ArrayLike, total: ArrayLike = False) -> None:
        first, second = unpack(low, "the low edges"), unpack(high, "the high edges")
        unit = None if first.unit is None else units.name_of(first.unit)
        ends = second.to(unit, "the high edge")
        if ends.ndim:
            ends = ends[order(second.labels, first.labels, "the high edges")]
        edges = np.array(first.values), np.array(ends)
        try:
            self._set(*np.broadcast_arrays(*edges, np.array(total, dtype=bool)))
        except ValueError:
            shapes = f"{edges[0].shape} and {edges[1].shape}"
            raise DataError(f"each bin needs a low and a high edge: they are {shapes}") from None
        labels = second.labels if first.labels is None else first.labels
        if first.unit is not None or labels is not None:
            object.__setattr__(self, "given", Given(self.low, first.unit, labels))
        self.check(points=False)

    def _set(self, *arrays: Any) -> None:
        object.__setattr__(self, "given", None)
        for name, array in zip(("low", "high", "total"), arrays, strict=True):
            view = np.asarray(array).view()
            view.flags.writeable = False
            object.__setattr__(self, name, view)

    @classmethod
    def unchecked(cls, low: Floats, high: Floats, total: Flags) -> Bins:
        bins = cls.__new__(cls)
        bins._set(low, high, total)
        return bins

    def to(self, unit: str | None, label: str) -> Bins:
        """With plain edges, in this unit."""
        own = None if self.given is None else self.given.unit
        low, high = (units.convert(edge, own, unit, label) for edge in (self.low, self.high))
        return Bins.unchecked(low, high, self.total)

    def check(self, points: bool) -> None:
        low, high = self.low, self.high
        for bad, problem in (
            (np.isnan(low) | np.isnan(high), "has an edge that is NaN"),
            (low > high, "is reversed: the low edge comes first"),
            ((low == high) & (self.total | (not points)), "is empty: it has no width"),
            (np.isinf(low) & np.isinf(high), "is open at both ends: split it in two"),
            (self.open & ~self.total, "is open, and so has no average: give total=True"),
        ):
            if bad.any():
                at = int(np.argmax(bad))
                ends = f"from {low.flat[at]:g} to {high.flat[at]:g}"
                raise DataError(f"bin {at} (counting from 0), {ends}, {problem}")

    @property
    def open(self) -> Flags:
        return np.isinf(self.low) | np.isinf(self.high)

    @property
    def centre(self) -> Floats:
        """The midpoint, or the finite edge of an open bin."""
        low = np.where(np.isinf(self.low), self.high, self.low)
        return low / 2 + np.where(np.isinf(self.high), low, self.high) / 2

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.low, self.high, self.total

    def __getitem__(self, selection: Any) -> Bins:
        part = Bins.unchecked(self.low[selection], self.high[selection], self.total[selection])
        if self.given is not None:
            object.__setattr__(part, "given", Given(part.low, self.given.unit))
        return part

    def spread(self, shape: tuple[int, ...]) -> Bins:
        """Broadcast, and then flat."""
        arrays = self.to(None, "a bin").arrays
        return Bins.unchecked(*(np.broadcast_to(array, shape).ravel() for array in arrays))


def unpack_input(entry: ArrayLike | Given | Bins, label: str) -> Given:
    """An input's values, or the low edges of its bins."""
    return entry.given or Given(entry.low) if isinstance(entry, Bins) else unpack(entry, label)


def plain_input(entry: Given | Bins, labels: Any, unit: str | None, label: str) -> Floats | Bins:
    """In this unit, and in the order of these labels."""
    own, plain = unpack_input(entry, label).labels, entry.to(unit, label)
    plain = plain if own is None else plain[order(own, labels, label)]
    return plain if isinstance(plain, Bins) else np.array(plain)
