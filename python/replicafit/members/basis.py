"""The functions whose linear combinations are an ensemble's rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from replicafit.members.error_kinds import ErrorKind
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers

if TYPE_CHECKING:
    from replicafit.members.grids.basis import Grids

# A spread below this fraction of the value is rounding.
CONSTANT = 1e-12
# An average is outside if more than this share of its weight is.
OUTSIDE_SHARE = 0.05


class Basis(ABC):
    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def inputs(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def functions(self) -> tuple[str, ...]: ...

    def resolve(self, function: object) -> str | None:
        """The entry of `functions` that a user's name for it means, if there is one."""
        return str(function) if str(function) in self.functions else None

    def unit(self, name: str) -> float | None:
        """A distance along an input over which the functions change. With none, it is the
        distance from zero."""
        return None

    @abstractmethod
    def check(self, points: Mapping[str, Floats]) -> None:
        """Refuse points at which the functions are not defined."""

    @abstractmethod
    def evaluate(
        self, points: Mapping[str, Floats], function: str, threads: int | None = None
    ) -> Floats:
        """An array (size, points), from one flat array for each input."""

    @abstractmethod
    def outside(self, points: Mapping[str, Floats], function: str) -> Flags:
        """Which points lie outside the region in which the function was measured."""

    def unseen(self, points: Mapping[str, Floats], function: str) -> Floats:
        """Draws (any number, points) of what the data cannot see. Where their root mean square is
        above 1, a point is outside; an average over points is judged by its averaged draws."""
        return self.outside(points, function)[None] / OUTSIDE_SHARE

    @property
    def parameters(self) -> Mapping[str, Floats]:
        """Each physical parameter's value in each basis function."""
        return {}

    def title(self) -> str:
        """What a result that is made from these functions calls them."""
        return ", ".join(self.functions)

    def domain(self) -> dict[str, tuple[float, float]]:
        """The range of each input, if the functions come with one."""
        return {}

    def knots(self) -> dict[str, Floats]:
        """If the functions are tables: their knots in each input, the slowest first."""
        return {}

    def at_knots(self, function: str, threads: int | None = None) -> Floats:
        """(size, all combinations of the `knots`)"""
        return np.empty((self.size, 0))

    def resolution(self, points: Mapping[str, Floats], rows: Floats) -> Floats:
        """The least spread that means anything, for these values, (rows, ..., points)."""
        return CONSTANT * abs(rows).mean(0)

    def clipped(self, values: Floats) -> Flags:
        """The columns of `evaluate` with a kink that no combination of members can follow."""
        return np.zeros(values.shape[1], bool)

    def mixed(
        self, mixing: Floats, old: ErrorKind, new: ErrorKind, threads: int | None
    ) -> Self | None:
        """Linear combinations as a basis of their own, if they can be one."""
        return None

    def tabulated(self) -> Grids | None:
        """The functions as an LHAPDF set, if they need no new knots for that."""
        return None

    def tabulated_rows(self, mixing: Floats, clip: bool, threads: int | None) -> Grids | None:
        """The same for linear combinations. With `clip`, they keep a set's `ForcePositive`."""
        grids = self.tabulated()
        return grids and grids.combine(mixing, clip=clip, threads=threads)

    def header(self) -> Grids | None:
        """A set with the ids, the knots and the keys of `tabulated`, at next to no cost."""
        return self.tabulated()

    def trained(self) -> Basis:
        """The functions that a fit trained, if these are derived from them."""
        return self

    @abstractmethod
    def take(self, indices: Integers) -> Self: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def to_archive(self) -> tuple[Spec, dict[str, Array]]: ...

    @classmethod
    @abstractmethod
    def from_archive(cls, spec: Any, arrays: Mapping[str, Array]) -> Self: ...
