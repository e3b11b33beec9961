"""xFitter data files: what their namelist says of the columns."""

import re
import warnings
from collections import Counter

import numpy as np

from replicafit.data.columns import Role, edge_pairs
from replicafit.readers.cells import SPACES, Numbers
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable, absolute, with_bins
from replicafit.readers.namelist import COLUMN_LIMIT, Namelist, split_file
from replicafit.readers.options import ReadOptions
from replicafit.readers.table import TextTable, rows_of
from replicafit.support.errors import ArgumentError, FormatError, ReplicafitWarning
from replicafit.support.typing import Floats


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
    namelist: Namelist, labels: list[str], sizes: list[Floats], values: Floats, rest: bool | None
) -> list[bool]:
    """xFitter leaves a missing entry undefined. We fill it in only where the numbers decide."""
    given = min(len(namelist.entries.get("percent", ())), len(labels))
    flags = namelist.flags("Percent", given)
    if rest is not None:
        return flags + [rest] * (len(labels) - given)
    for label, size in zip(labels[given:], sizes[given:], strict=True):
        if label == "ignore" or not size.any():
            continue
        problem = f"{namelist.where}: Percent has {given} entries for {len(labels)} errors"
        if not (flags and all(flags) and (np.abs(size) > np.abs(values)).all()):
            raise FormatError(
                f"{problem}. Say whether {label!r} and the rest are in per cent, with "
                "percent=True or percent=False."
            )
        warnings.warn(
            f"{problem}. {label!r} is read in per cent like the others, since as an absolute "
            "error it would exceed every value.",
            ReplicafitWarning,
            stacklevel=2,
        )
    return flags + [True] * (len(labels) - given)


def _meaning(name: str, additive: bool) -> tuple[Role | None, str | None]:
    """The role and the source's name, by the rules of xFitter's src/read_data.f."""
    if name.rstrip("+-") in ("total", "ignore"):
        return "ignore", None
    if name.rstrip("+-") in ("stat", "stat const", "stat:A") or "uncor" in name:
        return "uncorrelated", None
    source, *modifiers = name.split(":")
    if re.fullmatch("stat( const)?|.*uncor.*|total|ignore", source, re.IGNORECASE):
        return None, None  # xFitter would correlate it, which its author can hardly have meant.
    return "correlated" if additive or "A" in modifiers else "normalisation", source


def _errors(
    names: list[str], shifts: list[Floats], percent: list[bool], namelist: Namelist
) -> list[ErrorColumn]:
    additive = namelist.flags("ForceAdditive", 1, "false")[0]
    repeats, errors = Counter(names), []
    columns: dict[str, Floats] = {}
    for number, (name, shift) in enumerate(zip(names, shifts, strict=True), 1):
        name = name.partition("@eps=")[0]
        role, source = _meaning(name, additive)
        # uncor+ and uncor- are two errors, which add in quadrature, and no pair.
        if source is None and not name.startswith(("stat+", "stat-")):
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
    namelist, rows = split_file(text, where, "Data")
    lines = [number for number, row in enumerate(rows, 1) if row]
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
    # Fortran reads a row's first cells, and ignores any others.
    cells = [row.split() for row in rows[: lines[count - 1] if count else 0]]
    if len({len(row) for row in cells if len(row) >= width}) > 1:
        longest = max(range(len(cells)), key=lambda line: len(cells[line]))
        message = f"{where}, line {longest + 1}: cells past the {width} columns are ignored"
        warnings.warn(message, ReplicafitWarning, stacklevel=2)
    table = TextTable(where, names, rows_of("\n".join(" ".join(r[:width]) for r in cells)), SPACES)
    wanted = set(range(width)) - set(kinds["Dummy"])
    columns = table.read(wanted, edges=bins, gaps=options.missing == "drop").numbers
    listed = np.ones(len(table.rows), bool)
    for column in kinds["Flag"]:
        listed &= ~(np.abs(columns[column]) < 0.5)
    kept, values = np.flatnonzero(listed), columns[kinds["Sigma"][0]][listed]
    scales, _ = Numbers().convert(
        namelist.texts("SystScales", len(errors), "1"), lambda _: f"{where}, SystScales"
    )
    labels = [names[column] for column in errors]
    sizes = [columns[column][listed] * scale for column, scale in zip(errors, scales, strict=True)]
    percent = _percent(namelist, labels, sizes, values, options.percent)
    shifts = [absolute(*error, values) for error in zip(sizes, percent, strict=True)]
    variables, inputs = _variables([names[c] for c in bins], [columns[c][listed] for c in bins])
    return Measurements(
        where=where,
        place=lambda row: table.place(int(kept[row])),
        name=names[kinds["Sigma"][0]],
        values=values,
        variables=variables,
        inputs=inputs,
        may_be_totals="/" not in names[kinds["Sigma"][0]],
        errors=_errors(labels, shifts, percent, namelist),
        listed=listed,
    )
