"""xFitter data files: a Fortran namelist that describes the columns, then rows."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np

from replicafit.data.columns import edge_pairs
from replicafit.data.contents import SOURCE_LIMIT
from replicafit.readers.cells import SPACES, Numbers
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable, absolute, with_bins
from replicafit.readers.options import ReadOptions, Role
from replicafit.readers.table import TextTable
from replicafit.support.errors import ArgumentError, FormatError, ReplicafitWarning
from replicafit.support.typing import Floats

COLUMN_LIMIT = 2 * SOURCE_LIMIT + 100
START = re.compile(r"[ \t]*[&$]data\b", re.IGNORECASE)
_GROUP = re.compile(r"^[ \t]*[&$](?!end\b)(\w+)", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<skip>![^\n]*|^[ \t]*\*[^\n]*|\n|[^\S\n]+)
      | (?P<comma>,)
      | (?P<end>[&$]end\b|/)
      | (?P<key>[a-z]\w*)\s*(?:\(\s*(?P<index>[1-9]\d{0,5})\s*(?::\s*\d+\s*)?\)\s*)?=
      | (?:(?P<count>\d{1,9})\*)?
        (?:'(?P<single>(?:[^']|'')*)'|"(?P<double>(?:[^"]|"")*)"|(?P<bare>[^\s,'"!/=&$*]+))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_KEYS = ("ndata", "ncolumn", "columntype", "columnname", "percent", "systscales", "forceadditive")


@dataclass
class _Namelist:
    where: str
    entries: dict[str, dict[int, str]]

    def texts(self, key: str, count: int, default: str | None = None) -> list[str]:
        entry = self.entries.get(key.lower(), {})
        texts = [entry.get(index, default) for index in range(count)]
        if None in texts:
            raise FormatError(
                f"{self.where}: {key} in &Data has {texts.index(None)} entries, and needs {count}"
            )
        return [text.strip() for text in texts if text is not None]

    def count(self, key: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text := self.texts(key, 1)[0]):
            raise FormatError(f"{self.where}: {key} must be a whole number, not {text!r}")
        return int(text)

    def flags(self, key: str, count: int, default: str | None = None) -> list[bool]:
        letters = [text.lstrip(".")[:1].lower() for text in self.texts(key, count, default)]
        if not set(letters) <= {"t", "f"}:
            raise FormatError(f"{self.where}: each entry of {key} must be true or false")
        return [letter == "t" for letter in letters]


def _parse_group(text: str, position: int, where: str) -> tuple[_Namelist, int]:
    """The entries that describe the table, and the position after the group's end."""
    entries: dict[str, dict[int, str]] = {}
    key, index, after_value = "", 0, False
    while token := _TOKEN.match(text, position):
        position = token.end()
        if token["end"]:
            return _Namelist(where, entries), position
        if token["key"]:
            key, index, after_value = token["key"].lower(), int(token["index"] or 1) - 1, False
        elif token["comma"]:
            index, after_value = index + (not after_value), False  # Two commas skip an entry.
        elif not token["skip"]:
            value = token["single"] or token["double"] or token["bare"] or ""
            start, index, after_value = index, index + int(token["count"] or 1), True
            if key in _KEYS:
                filled = range(start, min(index, COLUMN_LIMIT))
                entries.setdefault(key, {}).update(dict.fromkeys(filled, value))
    line = text.count("\n", 0, position) + 1
    found = repr(text[position : position + 30]) if position < len(text) else "no &End"
    raise FormatError(f"{where}, line {line}: the namelist is damaged: found {found}")


def _split_file(text: str, where: str) -> tuple[_Namelist, list[int], list[str]]:
    """&Data, and the numbers and the text of the lines below the last namelist."""
    position = 0
    data: list[_Namelist] = []
    while group := _GROUP.search(text, position):
        if data and (between := _rows(text[position : group.start()], 0)[1]):
            raise FormatError(f"{where}: {between[0][:60]!r} stands between two namelists")
        namelist, position = _parse_group(text, group.end(), where)
        data += [namelist] * (group[1].lower() == "data")
    if len(data) != 1:
        raise FormatError(f"{where} has {len(data)} &Data namelists, and needs one")
    return data[0], *_rows(text[position:], text.count("\n", 0, position) + 1)


def _rows(text: str, first_line: int) -> tuple[list[int], list[str]]:
    lines = (line.partition("!")[0].strip() for line in text.split("\n"))
    rows = {n: line for n, line in enumerate(lines, first_line) if line and line[0] != "*"}
    return list(rows), [row.replace(",", " ") for row in rows.values()]


def _row_count(declared: int, lines: list[int], where: str, chosen: int | None) -> int:
    if chosen is not None and chosen > len(lines):
        raise ArgumentError(f"{where} holds {len(lines)} rows, not {chosen}")
    if chosen is None and len(lines) < declared:
        raise FormatError(
            f"{where} declares NData = {declared} but holds {len(lines)} rows, so it may be cut "
            f"off. If it is whole, give rows={len(lines)}."
        )
    if chosen is None and len(lines) > declared:
        warnings.warn(
            f"{where} declares NData = {declared} but holds {len(lines)} rows. All are read, "
            f"though xFitter stops before line {lines[declared]}. "
            f"Choose with rows={declared} or rows={len(lines)}.",
            ReplicafitWarning,
            stacklevel=2,
        )
    return chosen or len(lines)


def _percent(
    namelist: _Namelist, labels: list[str], sizes: list[Floats], values: Floats
) -> list[bool]:
    """xFitter leaves a missing entry undefined. We fill it in only where the numbers decide."""
    given = min(len(namelist.entries.get("percent", ())), len(labels))
    flags = namelist.flags("Percent", given)
    for label, size in zip(labels[given:], sizes[given:], strict=True):
        if label == "ignore" or not size.any():
            continue
        problem = f"{namelist.where}: Percent has {given} entries for {len(labels)} errors"
        if not (flags and all(flags) and (np.abs(size) > np.abs(values)).all()):
            raise FormatError(f"{problem}. Add one that says whether {label!r} is in per cent.")
        warnings.warn(
            f"{problem}. {label!r} is read in per cent like the others, since as an absolute "
            "error it would exceed every value.",
            ReplicafitWarning,
            stacklevel=2,
        )
    return flags + [True] * (len(labels) - given)


def _meaning(name: str, additive: bool) -> tuple[Role | None, str | None]:
    """The role and the source's name, by the rules of xFitter's src/read_data.f."""
    if name in ("total", "ignore"):
        return "ignore", None
    if name in ("stat", "stat const", "stat:A") or "uncor" in name:
        return "uncorrelated", None
    source, *modifiers = name.split(":")
    if re.fullmatch("stat( const)?|.*uncor.*|total|ignore", source, re.IGNORECASE):
        return None, None  # xFitter would correlate it, which its author can hardly have meant.
    return "correlated" if additive or "A" in modifiers else "normalisation", source


def _errors(
    names: list[str], shifts: list[Floats], percent: list[bool], namelist: _Namelist
) -> list[ErrorColumn]:
    additive = namelist.flags("ForceAdditive", 1, "false")[0]
    repeats, errors = Counter(names), []
    columns: dict[str, Floats] = {}
    for number, (name, shift) in enumerate(zip(names, shifts, strict=True), 1):
        name = name.partition("@eps=")[0]
        role, source = _meaning(name, additive)
        if source is None and not name.endswith(("+", "-")):
            label = name if repeats[name] == 1 else f"{name}_{number}"
            errors.append(ErrorColumn(label, shift, None, role, percent=percent[number - 1]))
        elif columns.setdefault(name, shift) is not shift:
            raise FormatError(f"{namelist.where}: the column {name!r} is repeated")
    stems = {name: name[:-1] if name.endswith(("+", "-")) else name for name in columns}
    for stem in dict.fromkeys(stems.values()):
        sides = [columns[stem + sign] for sign in "+-" if stem + sign in columns]
        if len(sides) != (0 if stem in columns else 2):
            raise FormatError(
                f"{namelist.where}: {stem!r} must be one column, or the pair {stem}+ and {stem}-"
            )
        plus, minus = sides or (columns[stem], None)
        errors.append(ErrorColumn(stem, plus, minus, *_meaning(stem, additive)))
    return errors


def _variables(names: list[str], columns: list[Floats]) -> tuple[dict[str, Variable], list[str]]:
    """Beside ymin and ymax, files call a bin's edges y1 and y2, or give both one name."""
    counts, seen = Counter(names), Counter[str]()
    named = {}
    for name, values in zip(names, columns, strict=True):
        seen[name] += 1
        named[name if counts[name] == 1 else f"{name}{seen[name]}"] = values
    pairs = edge_pairs(named)
    for low in named:
        if low.endswith("1") and (named[low] < named.get(high := low[:-1] + "2", -np.inf)).all():
            pairs[low[:-1].rstrip("_ ") or "x"] = low, high
    return with_bins(named, pairs)


def read_xfitter(text: str, where: str, options: ReadOptions) -> Measurements:
    namelist, lines, rows = _split_file(text, where)
    if (width := namelist.count("NColumn")) > COLUMN_LIMIT:
        raise FormatError(f"{where} has {width} columns, and the limit is {COLUMN_LIMIT}")
    names = namelist.texts("ColumnName", width)
    kinds: dict[str, list[int]] = {kind: [] for kind in ("Flag", "Bin", "Sigma", "Error", "Dummy")}
    for column, kind in enumerate(namelist.texts("ColumnType", width)):
        if kind.capitalize() not in kinds:
            raise FormatError(f"{where}: the ColumnType {kind!r} is none of {', '.join(kinds)}")
        kinds[kind.capitalize()].append(column)
    bins, errors = kinds["Bin"], kinds["Error"]
    if len(kinds["Sigma"]) != 1:
        raise FormatError(f"{where} needs one Sigma column")
    count = _row_count(namelist.count("NData"), lines, where, options.rows)
    table = TextTable(where, names, rows[:count], lines, SPACES)
    columns = table.read(set(range(width)) - set(kinds["Dummy"])).numbers
    listed = np.ones(count, bool)
    for column in kinds["Flag"]:
        listed &= np.abs(columns[column]) >= 0.5
    kept, values = np.flatnonzero(listed), columns[kinds["Sigma"][0]][listed]
    scales, _ = Numbers().convert(
        namelist.texts("SystScales", len(errors), "1"), lambda _: f"{where}, SystScales"
    )
    labels = [names[column] for column in errors]
    sizes = [columns[column][listed] * scale for column, scale in zip(errors, scales, strict=True)]
    percent = _percent(namelist, labels, sizes, values)
    shifts = [absolute(*error, values) for error in zip(sizes, percent, strict=True)]
    variables, inputs = _variables([names[c] for c in bins], [columns[c][listed] for c in bins])
    return Measurements(
        where=where,
        place=lambda row: table.place(kept[row]),
        name=names[kinds["Sigma"][0]],
        values=values,
        variables=variables,
        inputs=inputs,
        may_be_totals="/" not in names[kinds["Sigma"][0]],
        errors=_errors(labels, shifts, percent, namelist),
        listed=listed,
    )
