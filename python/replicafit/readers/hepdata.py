"""From the blocks of a HEPData table to measurements."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from replicafit._core import is_number, plain, word
from replicafit.data.columns import edge_pairs
from replicafit.data.contents import check_size, report_left_out
from replicafit.readers.cells import Numbers, Place
from replicafit.readers.documents import Document
from replicafit.readers.hepdata_files import Bin, Block, Point, csv_blocks, yaml_blocks
from replicafit.readers.hepdata_json import json_blocks
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable, absolute
from replicafit.readers.options import ReadOptions
from replicafit.readers.positions import may_be_totals
from replicafit.support.errors import ArgumentError, FormatError
from replicafit.support.naming import find, listing, split_bracket
from replicafit.support.typing import Floats

MISSING = ("-", "\N{MINUS SIGN}", "\N{EN DASH}")
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_RANGE = re.compile(rf"({NUMBER})\s*(?:TO|-)\s*({NUMBER}|inf(?:inity)?)", re.IGNORECASE)
_BOUND = re.compile(r"\$?\s*(?:([>≥]|\\ge?q?\b)|[<≤]|\\le?q?\b)=?\s*\$?\s*(.*?)\$?")


def blocks_of(document: Document, table: str | None) -> tuple[list[Block], str]:
    """The blocks of any form of a table, and the separator of its cells."""
    where, _, text = document
    if document.format == "hepdata-csv":
        return csv_blocks(text, where)
    is_json = document.format == "hepdata-json"
    return json_blocks(text, where) if is_json else yaml_blocks(text, where, table), ","


def _number(cell: str, decimal_comma: bool) -> float:
    text = plain(cell) if decimal_comma or "," not in cell else ""
    return float(text) if re.fullmatch(NUMBER, text) else word(cell) or np.nan


@lru_cache(maxsize=20_000)
def _position(cells: Bin, decimal_comma: bool) -> tuple[float, float, float]:
    """The centre and the edges, with NaN for what is absent or is text."""
    centre, low, high = (_number(cell, decimal_comma) for cell in cells)
    # An edge such as '> 8' says that the bin goes on.
    low = -np.inf if cells.low.startswith("<") else low
    high = np.inf if cells.high.startswith(">") else high
    ends = (np.nan, np.nan)
    text = plain(cells.centre) if decimal_comma or "," not in cells.centre else ""
    if edges := _RANGE.fullmatch(text):
        ends = float(edges[1]), float(edges[2])
    elif bound := _BOUND.fullmatch(cells.centre):
        edge = _number(bound[2], decimal_comma)
        ends = (edge, np.inf) if bound[1] else (-np.inf, edge)
    elif cells.centre and np.isnan(centre):
        return (np.nan,) * 3
    low, high = (
        end if np.isnan(given) else given for given, end in zip((low, high), ends, strict=True)
    )
    return centre if np.isfinite(centre) else np.nan, low, high


def variable(bins: Sequence[Bin], separator: str) -> Variable:
    centre, low, high = np.array([_position(cells, separator != ",") for cells in bins]).T
    return Variable(centre, low, high)


def _choose(blocks: list[Block], where: str, value: str | int | None) -> list[Block]:
    labels = dict.fromkeys(block.label for block in blocks)
    if isinstance(value, int):
        if not 1 <= value <= len(blocks):
            raise ArgumentError(f"{where} has dependent variables 1 to {len(blocks)}, not {value}")
        return [blocks[value - 1]]
    if value is not None:
        label = find(value, labels, where, "dependent variable")
        return [block for block in blocks if block.label == label]
    if len(labels) > 1:
        raise ArgumentError(
            f"{where} has the dependent variables {listing(labels)}. Say which is the measurement:"
            f"\n    read_data({where!r}, value={split_bracket(blocks[0].label)[0]!r}, ...)"
        )
    return blocks


def _bins(block: Block, where: str) -> dict[str, list[Bin]]:
    """The independent variables, and the qualifiers as variables that do not vary."""
    bins = dict(block.variables)
    if len(bins) < len(block.variables):
        raise FormatError(f"{where}: an independent variable of {block.label} is repeated")
    taken = {split_bracket(label)[0].casefold() for label in bins}
    counts = Counter(label for label, _ in set(block.qualifiers))
    cells = {label: Bin(text) for label, text in block.qualifiers if counts[label] == 1}
    labels = {split_bracket(label)[0]: label for label in cells}
    for stem, edges in edge_pairs(labels).items():
        low, high = (labels[edge] for edge in edges)
        label = stem + low.removeprefix(edges[0])
        cells.setdefault(label, Bin("", cells[low].centre, cells[high].centre))
    for label, cell in cells.items():
        if split_bracket(label)[0].casefold() not in taken:
            bins[label] = [cell] * len(block.points)
    return bins


def _one_sign(cell: str) -> str:
    """For the downward side, HEPData's converter puts a minus before whatever sign there is."""
    return {"-+": "-", "--": "+", "+-": "+"}.get(cell[:2], cell[:2]).lstrip("±") + cell[2:]


def _is_measured(cell: str, drop: bool) -> bool:
    """Text and limits are not. What only resembles a number is a mistake, to be refused."""
    return is_number(cell) or not (drop or _BOUND.fullmatch(cell) or not re.search(r"\d", cell))


def _errors(
    points: list[Point], values: Floats, place: Place, numbers: Numbers
) -> list[ErrorColumn]:
    """A label that a point repeats becomes `sys_1`, `sys_2`, as on HEPData's own pages."""
    counts = [Counter(label or "error" for label, _, _ in point.errors) for point in points]
    most: Counter[str] = Counter()
    for count in counts:
        for label in count:
            most[label] = max(most[label], count[label])
    check_size(len(points), most.total())
    cells: dict[tuple[str, int], list[tuple[str, str | None]]]
    cells = {(label, n): [("0", None)] * len(points) for label in most for n in range(most[label])}
    for row, point in enumerate(points):
        seen: Counter[str] = Counter()
        for label, plus, minus in point.errors:
            label = label or "error"
            if counts[row][label] < most[label]:
                raise FormatError(
                    f"{place(row)}: other points have {most[label]} errors labelled {label!r}, so "
                    "it is unclear which this point lacks. Give each its own label."
                )
            cells[label, seen[label]][row] = plus, minus
            seen[label] += 1
    errors = []
    for (label, index), pairs in cells.items():
        label = f"{label}_{index + 1}" if most[label] > 1 else label

        def shifts(side: list[str], label: str = label) -> Floats:
            side = ["0" if cell in MISSING or not cell else _one_sign(cell) for cell in side]
            return absolute(*numbers.convert(side, lambda r: f"{place(r)}, {label!r}"), values)

        up = shifts([plus for plus, _ in pairs])
        down = shifts([minus or "" for _, minus in pairs])
        percent = all(plus.endswith("%") for plus, _ in pairs)
        symmetric = np.array([minus is None for _, minus in pairs])
        errors.append(ErrorColumn(label, up, np.where(symmetric, -up, down), percent=percent))
    if len({error.label for error in errors}) < len(errors):
        raise FormatError(f"{place(0)}: the errors need labels that tell them apart")
    return errors


def read_hepdata(document: Document, table: str | None, options: ReadOptions) -> Measurements:
    """Dependent variables of one name are one function, at different values of a qualifier."""
    where, (blocks, separator) = document.where, blocks_of(document, table)
    blocks = _choose(blocks, where, options.value)
    rows = [point for block in blocks for point in block.points]
    listed = np.array([_is_measured(p.value, options.missing == "drop") for p in rows], bool)
    points = [point for point, measured in zip(rows, listed, strict=True) if measured]
    if not points:
        raise FormatError(f"{where}: the table is empty: it has no measured value")

    def place(row: int, among: list[Point] = points) -> str:
        return f"{where}, {blocks[0].counted} {among[row].line}"

    # A dash is the format's own way to say that a bin was not measured.
    stated = np.array([point.value not in MISSING for point in rows])
    reason = "a limit, text or nothing for a value"
    report_left_out(listed[stated], reason, lambda n: place(int(np.flatnonzero(stated)[n]), rows))
    numbers = Numbers(separator)
    values, percent = numbers.convert([point.value for point in points], place)
    if percent.any():
        raise FormatError(f"{place(int(np.argmax(percent)))}: only an error can be in per cent")
    errors = _errors(points, values, place, numbers)
    numbers.finish()
    columns, variables = [_bins(block, where) for block in blocks], {}
    for label in columns[0]:
        if all(label in own for own in columns):
            bins = [cells for own in columns for cells in own[label]]
            whole = np.array(variable(bins, separator)[:3])
            if label in dict(blocks[0].variables) or not np.isnan(whole).all():
                variables[label] = Variable(*whole[:, listed])
    return Measurements(
        where=where,
        place=place,
        name=split_bracket(blocks[0].label)[0],
        title=split_bracket(blocks[0].label)[0],
        unit=split_bracket(blocks[0].label)[1],
        titles={label: split_bracket(label)[0] for label in variables},
        units={label: split_bracket(label)[1] for label in variables},
        values=values,
        variables=variables,
        inputs=list(variables) if len(variables) == len(blocks[0].variables) == 1 else None,
        errors=errors,
        may_be_totals=may_be_totals(blocks[0].label),
        blocks=np.repeat(np.arange(len(blocks)), [len(block.points) for block in blocks])[listed],
        listed=listed,
    )


def stacked(tables: Sequence[Measurements]) -> Measurements:
    """Slices of one measurement, such as a table for each range of a second input."""
    first = tables[0]
    for other in tables:
        for what, said in (
            ("quantities", lambda t: [f"{t.name} {t.unit}".strip()]),
            ("errors", lambda t: sorted(error.label for error in t.errors)),
        ):
            if said(other) != said(first):
                raise FormatError(
                    f"{first.where} and {other.where} cannot share a matrix. They have different "
                    f"{what}: {listing(said(first))}, and {listing(said(other))}"
                )
    points = [(table, row) for table in tables for row in range(len(table.values))]
    variables = {
        label: Variable(*np.hstack([np.array(t.variables[label][:3]) for t in tables]))
        for label in first.variables
        if all(label in table.variables for table in tables)
    }
    errors = []
    for error in first.errors:
        same = [e for table in tables for e in table.errors if e.label == error.label]
        plus, minus = np.hstack([np.array([e.plus, e.minus]) for e in same])
        errors.append(ErrorColumn(error.label, plus, minus, percent=all(e.percent for e in same)))
    blocks = np.hstack([np.asarray(t.blocks) * len(tables) + n for n, t in enumerate(tables)])
    return replace(
        first,
        where=f"{first.where} and {len(tables) - 1} more",
        place=lambda point: points[point][0].place(points[point][1]),
        values=np.hstack([table.values for table in tables]),
        variables=variables,
        inputs=first.inputs if all(t.inputs == first.inputs for t in tables) else None,
        errors=errors,
        blocks=blocks,
        listed=np.hstack([table.rows for table in tables]),
    )
