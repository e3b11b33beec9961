"""An ensemble's values at some points, or anything derived from them member by member."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike

from replicafit.measurement.bins import HIGH, LOW
from replicafit.members.error_kinds import ErrorKind, NoError
from replicafit.support.display import Displayed, Section, as_cell, with_error
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Array, Flags, Floats

if TYPE_CHECKING:
    import pandas as pd

# Values held at a time while the centre and the error are found; they fit in the cache.
CHUNK_VALUES = 2**20
SHOWN_POINTS = 20


def _frozen(array: ArrayLike) -> Array:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Displayed, NDArrayOperatorsMixin):
    """Values with their uncertainty.

    Arithmetic and NumPy's element-wise functions act on each member, so `fl / (f2 - fl)` keeps
    the correlations. Members are only held when they are asked for.
    """

    name: str
    shape: tuple[int, ...]
    kind: ErrorKind
    row_count: int
    evaluate: Callable[[slice], Floats]
    """The rows at some of the flattened points."""
    find_outside: Callable[[], Flags]
    family: object
    """Predictions can be combined if they share this: their members then correspond."""
    inputs: Mapping[str, Floats] = field(default_factory=dict)
    """Of a bin, its centre."""
    edges: Mapping[str, Floats] = field(default_factory=dict)
    """For each input that is binned, the low and the high ones."""

    def __reduce__(self) -> tuple[Any, ...]:
        places = self.inputs, self.edges
        return _from_rows, (self.name, self.rows, self.kind, self.outside, self.family, *places)

    def __bool__(self) -> bool:
        raise TypeError("a prediction is neither true nor false: compare its .central")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        """Otherwise `np.mean` would take a prediction for one object, and return it as it is."""
        raise TypeError(
            "a prediction is not an array: take its .central or .members, or work on each member "
            "with .apply(np.mean)"
        )

    @cached_property
    def rows(self) -> Floats:
        """The members, after the centre if the ensemble is a Hessian one."""
        return _frozen(self.evaluate(slice(None)).reshape(self.row_count, *self.shape))

    @property
    def members(self) -> Floats:
        """(members, *shape), without the centre."""
        return self.rows[self.kind.first_member :]

    @property
    def has_error(self) -> bool:
        """A lone member has none, and neither has a set without a rule for it."""
        return self.row_count > 1 and not isinstance(self.kind, NoError)

    @cached_property
    def _moments(self) -> Floats:
        moments = np.zeros((2, math.prod(self.shape)))
        step = max(CHUNK_VALUES // self.row_count, 256)
        for start in range(0, moments.shape[1], step):
            chunk = slice(start, start + step)
            rows = self.evaluate(chunk) if moments.shape[1] > step else self._flat_rows
            moments[0, chunk] = self.kind.central(rows)
            if self.has_error:
                deviations = self.kind.deviations(rows)
                moments[1, chunk] = np.sqrt(np.einsum("ij,ij->j", deviations, deviations))
        return _frozen(moments.reshape(2, *self.shape))

    @property
    def _flat_rows(self) -> Floats:
        return self.rows.reshape(self.row_count, -1)

    @property
    def central(self) -> Floats:
        return self._moments[0]

    @property
    def median(self) -> Floats:
        """Far from the data a few large members can move the mean, but not this."""
        return self.kind.median(self.rows)

    @property
    def error(self) -> Floats:
        """One standard deviation."""
        if not self.has_error:
            self.kind.deviations(self.rows)  # It says why there is none.
        return self._moments[1]

    @cached_property
    def outside(self) -> Flags:
        """Which points lie beyond the data or in a gap in them, or beyond a reduction's scope."""
        return _frozen(self.find_outside().reshape(self.shape))[()]

    def deviations(self) -> Floats:
        """Vectors over the flattened points, whose outer products sum to the covariance."""
        return self.kind.deviations(self._flat_rows)

    def covariance(self, other: Prediction | None = None) -> Floats:
        """Between the flattened points, or between them and those of `other`."""
        deviations = self.deviations()
        return deviations.T @ (deviations if other is None else self._relative(other).deviations())

    def correlation(self, other: Prediction | None = None) -> Floats:
        """As `covariance`. A point with no error is correlated with none."""
        scale = np.outer(self.error, (self if other is None else other).error)
        covariance = self.covariance(other)
        return np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0).clip(-1, 1)

    def interval(self, probability: float = 0.68) -> tuple[Floats, Floats]:
        """The low and the high end of the central interval."""
        if not 0 < probability < 1:
            raise ArgumentError(
                f"an interval's probability lies between 0 and 1, not {probability}"
            )
        return self.kind.interval(self.rows, probability)

    def _relative(self, other: Prediction) -> Prediction:
        if other.family != self.family:
            raise ArgumentError(
                "these predictions come from different ensembles, whose members do not "
                "correspond. If they are independent, say so: a, b = rf.independent(a, b). "
                "If they share their data replicas, see rf.correlate."
            )
        return other

    def derived(self, name: str, rows: Floats, outside: ArrayLike) -> Prediction:
        """A prediction with one new row for each of these."""
        return _from_rows(name, rows, self.kind, outside, self.family, {}, {})

    def apply(self, function: Callable[..., ArrayLike], *others: Prediction) -> Prediction:
        """`function` of each member's values, and of the same member of each of the others."""
        parts = [self, *map(self._relative, others)]
        rows = [function(*member) for member in zip(*(p.rows for p in parts), strict=True)]
        outside = any(part.outside.any() for part in parts)
        return self.derived("derived", np.array(rows, dtype=float), outside)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if options.get("out", [None])[0] is self:
            del options["out"]  # So `p *= 2` makes a new prediction, as it would a new number.
        if method != "__call__" or options or ufunc.nout != 1 or ufunc.signature:
            return NotImplemented
        parts = [self._relative(part) for part in operands if isinstance(part, Prediction)]
        arrays = (
            np.moveaxis(p.rows, 0, -1) if isinstance(p, Prediction) else np.asarray(p)[..., None]
            for p in operands
        )
        rows = np.moveaxis(ufunc(*arrays), -1, 0).astype(float)
        outside = np.any(np.broadcast_arrays(*(part.outside for part in parts)), axis=0)
        shared = {
            name: values
            for name, values in self.inputs.items()
            if values.shape == rows.shape[1:]
            and all(np.array_equal(values, part.inputs.get(name, ())) for part in parts)
        }
        edges = {name: ends for name, ends in self.edges.items() if name in shared}
        return _from_rows("derived", rows, self.kind, outside, self.family, shared, edges)

    def _places(self) -> Iterator[tuple[str, Floats]]:
        """A bin's centre alone would pass for a point."""
        for name, values in self.inputs.items():
            if name in self.edges:
                yield from zip((name + LOW, name + HIGH), self.edges[name], strict=True)
            else:
                yield name, values

    def to_dataframe(self, members: bool = False) -> pd.DataFrame:
        """One row a point: the inputs, central, error, outside and perhaps each member."""
        import pandas as pd

        columns: list[tuple[str, Array]]
        columns = [*self._places(), ("central", self.central)]
        error = self.error if self.has_error else np.full(self.shape, np.nan)
        columns += [("error", error), ("outside", self.outside)]
        if members:
            columns += [(f"member_{k}", row) for k, row in enumerate(self.members, 1)]
        return pd.concat([pd.Series(np.ravel(c), name=name) for name, c in columns], axis=1)

    def to_csv(self, members: bool = False) -> str:
        """The same table as text, with every digit."""
        table = self.to_dataframe(members)
        return table.rename(columns=as_cell).to_csv(index=False, lineterminator="\n")

    def sections(self) -> list[Section]:
        lines: list[Section] = []
        for index in range(min(self.central.size, SHOWN_POINTS)):
            place = ", ".join(f"{name}={v.flat[index]:g}" for name, v in self._places())
            value = self.central.flat[index]
            text = with_error(value, self.error.flat[index] if self.has_error else np.nan)
            note = "  (outside the region covered)" if self.outside.flat[index] else ""
            lines.append(f"{self.name}{f'({place})' if place else ''} = {text}{note}")
        if self.central.size > SHOWN_POINTS:
            lines.append(f"... {self.central.size} points, {self.outside.sum()} outside the region")
        return lines

    def __repr__(self) -> str:
        return "\n".join(map(str, self.sections()))


def _from_rows(
    name: str,
    rows: Floats,
    kind: ErrorKind,
    outside: ArrayLike,
    family: object,
    inputs: Mapping[str, Floats],
    edges: Mapping[str, Floats],
) -> Prediction:
    flat, flags = rows.reshape(len(rows), -1), np.broadcast_to(outside, rows.shape[1:])
    return Prediction(
        name,
        rows.shape[1:],
        kind,
        len(rows),
        lambda at: flat[:, at],
        lambda: flags,
        family,
        inputs,
        edges,
    )
