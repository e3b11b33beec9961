"""Ranges of an input, over which a measurement averages or integrates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit.support.arrays import numbers
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Flags, Floats


@dataclass(frozen=True, eq=False, init=False)
class Bins:
    """In place of an input's values: the average from each `low` to its `high`.

    With `total`, it is the integral, and one edge may be infinite. `total` may differ by bin.
    """

    low: Floats
    high: Floats
    """Inside a data set, a point is a bin with equal edges."""
    total: Flags

    def __init__(self, low: ArrayLike, high: ArrayLike, total: ArrayLike = False) -> None:
        edges = numbers(low, "the low edges"), numbers(high, "the high edges")
        try:
            self._set(*np.broadcast_arrays(*edges, np.array(total, dtype=bool)))
        except ValueError:
            shapes = f"{edges[0].shape} and {edges[1].shape}"
            raise DataError(f"each bin needs a low and a high edge: they are {shapes}") from None
        self.check(points=False)

    def _set(self, *arrays: Any) -> None:
        for name, array in zip(("low", "high", "total"), arrays, strict=True):
            view = np.asarray(array).view()
            view.flags.writeable = False
            object.__setattr__(self, name, view)

    @classmethod
    def unchecked(cls, low: Floats, high: Floats, total: Flags) -> Bins:
        bins = cls.__new__(cls)
        bins._set(low, high, total)
        return bins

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
        return Bins.unchecked(self.low[selection], self.high[selection], self.total[selection])

    def spread(self, shape: tuple[int, ...]) -> Bins:
        """Broadcast, and then flat."""
        return Bins.unchecked(*(np.broadcast_to(array, shape).ravel() for array in self.arrays))
