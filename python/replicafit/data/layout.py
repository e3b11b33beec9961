"""Which columns of a table are the inputs, the value and the errors.

The user's word counts first, then the columns' names, and last their order: inputs, value, errors.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from replicafit.data import columns
from replicafit.data.columns import (
    LIKE_AN_ERROR,
    USUAL_SPELLING,
    ErrorName,
    Role,
    UsualError,
    edge_pairs,
    error_name,
    squeezed,
    usual_error,
)
from replicafit.measurement.bins import TOTAL
from replicafit.support.errors import FormatError
from replicafit.support.naming import find, listing, matches, without_units

_VALUES = ("f2", "fl", "xf3", "g1", "value", "values", "measurement", "measured", "observed")
# These may also be a rapidity or a frequency, so they count only beside the usual inputs.
_LIKELY_VALUES = ("y", "f")
_INPUTS = ("x", "q2", "t", "time", "date")
_ROW_NUMBER = re.compile(r"|id|idx|index|row|no\.?|nr\.?|#|unnamed: \d+", re.IGNORECASE)
_NOTE = re.compile(r"notes?|comments?|remarks?|name|label", re.IGNORECASE)
_LIKE_A_LABEL = re.compile(rf"{_ROW_NUMBER.pattern}|bin|point|flag|run", re.IGNORECASE)
_COMPUTED = re.compile(
    r"(?<![a-z])y?(model|fit(ted)?|theory|pred(icted|iction)?|tru(e|th)|expected|calc|mc"
    r"|resid(uals?)?|pulls?|chi2)(?![a-z])",
    re.IGNORECASE,
)


class Said(NamedTuple):
    """What the user has said about the columns."""

    inputs: Sequence[str] | None = None
    value: str | None = None
    errors: Mapping[str, Role] = {}
    ignore: Sequence[str] = ()
    constants: Sequence[str] = ()
    matrix: bool = False

    def role(self, error: ErrorName) -> Role | None:
        roles = (r for p, r in self.errors.items() if matches(without_units(p), error.label))
        return next(roles, error.role)

    def knows(self, names: Sequence[str]) -> bool:
        """Whether these hold a name that a header is likely to hold, as a title is not."""
        others = {squeezed(without_units(name)) for name in names}
        named = {*(self.inputs or ()), self.value or "", *self.errors} - {"", "*"}
        return any(
            (error := error_name(name)).role
            or usual_error(name, others)
            or error.label in ("sigma", *_INPUTS)
            or any(matches(pattern, error.label) for pattern in named)
            for name in names
        )


@dataclass
class Layout:
    """What each column of a header is, by position."""

    inputs: dict[str, int] = field(default_factory=dict)
    """A bin's two edges are two entries."""
    value: int = 0
    name: str = ""
    errors: dict[int, ErrorName] = field(default_factory=dict)
    texts: dict[str, int] = field(default_factory=dict)
    coefficients: dict[str, int] = field(default_factory=dict)
    constants: dict[str, int] = field(default_factory=dict)
    named: dict[str, int] = field(default_factory=dict)
    """The columns that constants= names."""
    covariance: dict[int, int] = field(default_factory=dict)
    """The column that holds the covariance with each row."""
    guessed: bool = False
    """Whether only its place says which the value is, where another column is as likely."""


def _refuse_repeats(names: Sequence[str], where: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise FormatError(f"{where}: the column {name!r} is repeated")


def _sort_columns(names: Sequence[str], where: str, said: Said) -> tuple[Layout, dict[int, str]]:
    """Place the columns that are named by our rules or by the user, and return the others."""
    layout, others, keys = Layout(), {}, []
    named = {without_units(name).casefold() for name in (*(said.inputs or ()), said.value or "\0")}
    constants = {without_units(name).casefold() for name in said.constants}
    patterns = [without_units(pattern) for pattern in said.errors if pattern != "*"]
    for column, whole in enumerate(names):
        error, name = error_name(whole), without_units(whole)
        key = name.casefold()
        if any(matches(pattern, whole) or matches(pattern, name) for pattern in said.ignore):
            continue
        if key in constants:
            layout.named[name] = column
        if key in named:
            others[column] = name
        elif key in (columns.EXPERIMENT, columns.MEASURES, columns.POWER):
            layout.texts[key] = column
        elif key.startswith(columns.COEFFICIENT):
            layout.coefficients[key := whole[len(columns.COEFFICIENT) :]] = column
            key = columns.COEFFICIENT + key
        elif key.startswith(columns.CONSTANT):
            layout.constants[key := name[len(columns.CONSTANT) :]] = column
            key = columns.CONSTANT + key
        elif re.fullmatch(columns.COVARIANCE + "[1-9][0-9]{0,8}", key):
            layout.covariance[int(key[len(columns.COVARIANCE) :]) - 1] = column
        elif error.role or any(matches(pattern, error.label) for pattern in patterns):
            layout.errors[column] = error
            key = f"{error.label}_{error.side}" if error.side else error.label
        elif key not in constants:
            others[column] = name
        keys += [key] * (column not in others)
    _refuse_repeats(keys, where)
    return layout, others


def _quantities(names: Mapping[int, str]) -> dict[str, list[int]]:
    """The columns of each quantity: one, or a bin's edges with perhaps its centre."""
    stems: dict[str, str] = {}
    for stem, edges in edge_pairs(names.values()).items():
        stems |= dict.fromkeys((*edges, stem + TOTAL), stem)
    found: dict[str, list[int]] = {}
    for column, name in names.items():
        found.setdefault(stems.get(name, name), []).append(column)
    return found


def _spell(names: list[str], header: Sequence[str]) -> list[str]:
    """Undo a change of letter case, as far as that is safe."""
    folded = [name.casefold() for name in names]
    if len(set(folded)) < len(names):
        return names
    if "".join(header).isupper() and Said().knows(header):
        return [USUAL_SPELLING.get(name, name) for name in folded]
    if {"x", "q2"} <= set(folded):
        return [USUAL_SPELLING.get(name.casefold(), name) for name in names]
    return names


class _Header:
    """The columns that neither our rules nor the user have placed, while they are sorted out."""

    def __init__(
        self, names: Sequence[str], where: str, said: Said, head: Callable[[int], list[str]]
    ) -> None:
        self.where, self.said = where, said
        self.layout, self.names = _sort_columns(names, where, said)
        parts = {name: [c] for c, name in self.names.items()} | _quantities(self.names)
        wanted = (parts[find(name, parts, where, "column")] for name in said.inputs or ())
        self.inputs = list(dict.fromkeys(column for part in wanted for column in part))
        self.value = None
        if said.value is not None:
            singles = {name: column for column, name in self.names.items()}
            self.value = singles[find(said.value, singles, where, "column")]
        free = {c: n for c, n in self.names.items() if c not in (*self.inputs, self.value)}
        known = {squeezed(name) for name in (*self.names.values(), *parts)}
        self.usual = {c: error for c in free if (error := usual_error(names[c], known))}
        self.alarming = {c for c in free if c in self.usual or LIKE_AN_ERROR.search(free[c])}
        plain = {c: name for c, name in free.items() if c not in self.alarming}
        for column, name in list(plain.items()):
            whole = all(re.fullmatch(r"\s*(\d*|\d*[^\d.,].*)", cell) for cell in head(column))
            counts = column == min(self.names) and whole and len(plain) > self.needed
            blank = not any(cell.strip() for cell in head(column))
            if _NOTE.fullmatch(name) or (_ROW_NUMBER.fullmatch(name) and (counts or blank)):
                del plain[column]
        self.plain = _quantities(plain)

    @property
    def needed(self) -> int:
        """How many quantities have yet to be found."""
        return (self.said.inputs is None) + (self.said.value is None)

    @property
    def has_own_errors(self) -> bool:
        roles = map(self.said.role, self.layout.errors.values())
        statistical = any(error.statistical for error in self.usual.values())
        return statistical or any(role in ("uncorrelated", "matrix") for role in roles)

    def doubt(self, names: Sequence[str]) -> FormatError:
        return FormatError(
            f"{self.where}: cannot tell which column is the value: {listing(names)}. Say so, and "
            f"name the inputs, as in value={names[0]!r}, inputs=[...]"
        )

    def _named_value(self, names: Sequence[str]) -> str | None:
        folded = {name.casefold(): name for name in names if len(self.plain[name]) == 1}
        unusual = [name.casefold() for name in names if name.casefold() not in _INPUTS]
        likely = unusual if len(unusual) == 1 and unusual[0] in _LIKELY_VALUES else []
        return next((folded[name] for name in folded if name in (*_VALUES, *likely)), None)

    def settle_sigma(self) -> None:
        """`sigma` is an error where there is a value without it, and no other error of its kind."""
        sigma = next((name for name in columns.ERRORS_OR_VALUES if name in self.plain), None)
        rest = [name for name in self.plain if name != sigma]
        if sigma is None or self.has_own_errors or self.usual or len(rest) < self.needed:
            return
        alone = not (self.layout.errors or self.layout.covariance or self.said.matrix)
        if self.value is None and self._named_value(rest) is None:
            if rest[-1].casefold() in _INPUTS or len(self.plain[rest[-1]]) > 1:
                return
            if not (alone and len(rest) == self.needed):
                raise self.doubt([rest[-1], sigma])
        elif (self.value is None and self.said.matrix) or ("Q2" in rest[:-1] and rest[-1] == "y"):
            raise self.doubt([rest[-1], sigma])
        column = self.plain.pop(sigma)[0]
        self.usual[column] = UsualError(
            ErrorName(sigma, "", False, "uncorrelated", None), None, False
        )
        self.alarming.add(column)

    def choose_value(self) -> bool:
        """Whether more than its place speaks for it."""
        if self.value is not None:
            return True
        owners = {e.of for e in self.usual.values() if e.statistical or not self.has_own_errors}
        singles = [name for name, part in self.plain.items() if len(part) == 1]
        owned = [name for name in singles if squeezed(name) in owners]
        first_error = min(
            [*self.layout.errors, *self.layout.covariance.values(), *self.alarming, 1e9]
        )
        before = [name for name, part in self.plain.items() if part[0] < first_error]
        named = self._named_value(list(self.plain)) or next(iter(owned[::-1]), None)
        if not self.plain:
            raise self.not_understood(sorted(self.alarming or self.names))
        beside_bins = all(len(part) == 2 for n, part in self.plain.items() if [n] != singles)
        if beside_bins and len(singles) == 1 and singles[0].casefold() not in _INPUTS:
            named = singles[0]
        name = named or (before or list(self.plain))[-1]
        folded = [other.casefold() for other in singles]
        rivals = [other for other in singles if other != name][-1:]
        spare = len(self.plain) > self.needed
        likely = name.casefold() in _LIKELY_VALUES or list(self.plain)[-3:] == ["x", "y", "z"]
        after_y = rivals in (["y"], ["Y"]) and "q2" not in folded
        # Where no column is surely the uncorrelated error, the last may be that by another name.
        sure = self.has_own_errors or self.said.matrix or self.layout.covariance or "q2" in folded
        if not named and (
            name not in singles
            or (spare and _COMPUTED.search(name))
            or (spare and after_y and name in columns.ERRORS_OR_VALUES)
            or (spare and after_y and not (sure or likely or self.usual))
            or not (before or likely or len(self.plain) == 1)
        ):
            raise self.doubt([*rivals, name])
        self.layout.guessed = spare and not (named or likely) and (after_y or not sure)
        self.value = self.plain.pop(name)[0]
        return bool(named) and name.casefold() in (*_VALUES, *_LIKELY_VALUES)

    def take_errors(self, value: str) -> None:
        ours = {c: e for c, e in self.usual.items() if e.of in (None, squeezed(value))}
        totals = {error.name.label for error in ours.values() if not error.statistical}
        takes_total = len(totals) == 1 and not self.has_own_errors
        takes_total &= not (self.layout.errors and "tot" in "".join(totals).casefold())
        for column in sorted(self.alarming):
            if column in ours and (ours[column].statistical or takes_total):
                self.layout.errors[column] = ours[column].name
            elif "*" in self.said.errors and (column in ours or column not in self.usual):
                self.layout.errors[column] = error_name(self.names[column])
            elif self.needed or not (self.said.errors or column in self.usual.keys() - ours):
                continue
            self.alarming.remove(column)

    def take_inputs(self, value: int, settled: bool) -> list[int]:
        """Returns the columns that are left."""
        left = []
        for name, part in self.plain.items():
            placed = part[0] < value or name.casefold() in _INPUTS
            placed |= all(len(edges) == 2 for edges in self.plain.values())
            placed |= settled and len(self.plain) == 1
            odd = len(self.plain) > 1 and (_LIKE_A_LABEL.fullmatch(name) or _COMPUTED.search(name))
            if self.said.inputs is None and placed and name and not odd:
                self.inputs += part
            elif self.said.inputs is None or (self.needed and part[0] > value and not settled):
                left += part
        return left

    def not_understood(self, unknown: Sequence[int]) -> FormatError:
        names = [self.names[column] for column in unknown]
        roles = ", ".join(f"{error_name(name).label!r}: ROLE" for name in names[:20])
        owners = {e.of for column, e in self.usual.items() if column in unknown}
        of_input = owners & {squeezed(self.names[column]) for column in self.inputs}
        note = "The error of an input is not used. " if of_input else ""
        return FormatError(
            f"{self.where}: cannot tell what these columns are: {listing(names)}. A table has its "
            "inputs, then the value, then its error, or errors named stat, uncorr_*, sys_* or "
            f"norm_*. {note}Rename them, or say:\n"
            f"    read_data({self.where!r}, errors={{{roles}}})\n"
            "where ROLE is 'uncorrelated', 'correlated' or 'normalisation'. A column that is no "
            f"error goes into inputs=[...], value= or ignore={names[:20]}."
        )


def lay_out(
    names: Sequence[str], where: str, said: Said, head: Callable[[int], list[str]] = lambda _: []
) -> Layout:
    """`head` gives the first cells of a column."""
    header = _Header(names, where, said, head)
    if header.needed:
        _refuse_repeats([name for name in header.names.values() if name], where)
    header.settle_sigma()
    settled = header.choose_value()
    layout, value = header.layout, header.value or 0
    header.take_errors(header.names[value])
    if unknown := [*header.take_inputs(value, settled), *header.alarming]:
        raise header.not_understood(sorted(unknown))
    if said.inputs is None and not header.inputs:
        raise FormatError(f"{where}: no input stands before the value, {names[value]!r}")
    used = [header.names[column] for column in (*header.inputs, value)]
    _refuse_repeats([name for name in header.names.values() if name in used], where)
    *inputs, layout.name = _spell(used, names)
    layout.value, layout.inputs = value, dict(zip(inputs, header.inputs, strict=True))
    return layout
