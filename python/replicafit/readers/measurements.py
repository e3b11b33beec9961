"""What every reader returns: a file's contents, before the user's options are applied."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from replicafit.data.columns import Role, edge_pairs
from replicafit.data.contents import DenseBlock
from replicafit.measurement.bins import TOTAL
from replicafit.readers.cells import Place
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Flags, Floats, Integers


class Variable(NamedTuple):
    """A possible input: a value, or the edges of a bin. What the file does not give is NaN."""

    centre: Floats
    low: Floats | None = None
    high: Floats | None = None
    total: Flags | None = None
    """Which values are totals over their bins, if the file says."""


@dataclass(frozen=True)
class ErrorColumn:
    """One error, in absolute terms. With `minus`, the two are signed shifts."""

    label: str
    plus: Floats
    minus: Floats | None = None
    role: Role | None = None
    """What the file says, if anything."""
    source: str | None = None
    """The name under which other files share this error, if the format has such names."""
    percent: bool = False
    """Whether the file gives all of it in per cent."""


@dataclass(frozen=True)
class Measurements:
    where: str
    place: Place
    name: str
    values: Floats
    variables: dict[str, Variable]
    inputs: list[str] | None
    """The variables that the file declares to be inputs. With None, the user must choose."""
    errors: list[ErrorColumn]
    experiment: Array | None = None
    coefficients: dict[str, Floats] | None = None
    formulas: Array | None = None
    """What each point measures; empty where that is the function or the coefficients' sum."""
    constants: dict[str, Floats] = field(default_factory=dict)
    power: Floats | None = None
    may_be_totals: bool = False
    """Whether the values might not have been divided by the widths of their bins."""
    dense: DenseBlock | None = None
    blocks: Integers | None = None
    """Which of several stacked dependent variables each point comes from."""
    listed: Flags | None = None
    """Which of the file's rows are points, where some are left out."""
    units: dict[str, str] = field(default_factory=dict)
    """Of the variables."""
    unit: str = ""
    titles: dict[str, str] = field(default_factory=dict)
    """What to call the variables on an axis."""
    title: str = ""
    index: Any = None
    """The labels of a DataFrame's rows."""

    @property
    def rows(self) -> Flags:
        return np.ones(len(self.values), bool) if self.listed is None else self.listed

    def select(self, kept: Flags) -> Measurements:
        points, listed, dense = np.flatnonzero(kept), self.rows.copy(), self.dense
        listed[self.rows] = kept

        def chosen(part: Any) -> Any:
            if isinstance(part, dict):
                return {key: chosen(entry) for key, entry in part.items()}
            return None if part is None else part[points]

        if dense is not None:
            within = kept[dense.points]
            places = np.searchsorted(points, dense.points[within])
            dense = (
                DenseBlock(places, dense.matrix[np.ix_(within, within)]) if len(places) else None
            )
        parts = ("values", "experiment", "coefficients", "formulas", "constants", "power", "blocks")
        return replace(
            self,
            place=lambda point: self.place(int(points[point])),
            variables={name: Variable(*map(chosen, bins)) for name, bins in self.variables.items()},
            errors=[replace(e, plus=chosen(e.plus), minus=chosen(e.minus)) for e in self.errors],
            dense=dense,
            listed=listed,
            **{part: chosen(getattr(self, part)) for part in parts},
        )

    def refuse(self, bad: Flags, problem: str) -> None:
        if bad.any():
            raise DataError(f"{self.place(int(np.argmax(bad)))}: {problem}")


def with_bins(
    columns: Mapping[str, Floats], pairs: Mapping[str, tuple[str, str]] | None = None
) -> tuple[dict[str, Variable], list[str]]:
    """Each column and each pair of edges as a variable, and those that are not part of another."""
    variables = {name: Variable(values) for name, values in columns.items()}
    stems: dict[str, str] = {}
    for stem, (low, high) in (edge_pairs(columns) if pairs is None else pairs).items():
        centre, total = columns.get(stem, np.nan * columns[low]), columns.get(stem + TOTAL)
        flags = None if total is None else total != 0
        variables[stem] = Variable(centre, columns[low], columns[high], flags)
        stems |= dict.fromkeys((low, high, stem + TOTAL), stem)
    return variables, list(dict.fromkeys(stems.get(name, name) for name in columns))


def absolute(sizes: Floats, percent: Flags | bool, values: Floats) -> Floats:
    if percent is False:
        return sizes
    with np.errstate(over="ignore"):  # The data set refuses what is not finite.
        return np.where(percent, sizes * values / 100, sizes)
