"""The functions whose linear combinations are an ensemble's rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Flags, Floats, Integers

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

    @abstractmethod
    def take(self, indices: Integers) -> Self: ...

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def to_archive(self) -> tuple[Spec, dict[str, Array]]: ...

    @classmethod
    @abstractmethod
    def from_archive(cls, spec: Any, arrays: Mapping[str, Array]) -> Self: ...
