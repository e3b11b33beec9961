"""`read_data`: any mix of files, tables and named sets as one data set."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike

from replicafit.data import AsymmetricRule, Dataset, combine
from replicafit.data.columns import Role, edge_pairs
from replicafit.data.contents import Missing
from replicafit.measurement import Bins, Kernel
from replicafit.readers.build import build, roles_of
from replicafit.readers.commondata import read_named_set
from replicafit.readers.documents import Document, has_tables, open_document
from replicafit.readers.hepdata import read_hepdata, stacked
from replicafit.readers.histograms import is_histogram, read_histogram
from replicafit.readers.matrices import load_matrices
from replicafit.readers.measurements import Measurements
from replicafit.readers.options import BinRule, InputChoice, ReadOptions, fits
from replicafit.readers.own_format import date_columns, dates, read_table
from replicafit.readers.table import FrameTable, parse_table
from replicafit.readers.xfitter import read_xfitter
from replicafit.support import units
from replicafit.support.arrays import Given
from replicafit.support.errors import ArgumentError, DataError, FormatError
from replicafit.support.files import as_path
from replicafit.support.naming import find, listing, split_unit
from replicafit.support.typing import PathLike

if TYPE_CHECKING:
    import pandas as pd

type Matrix = "PathLike | Sequence[PathLike] | ArrayLike | None"

# The options that only some formats can use.
_SPECIAL = {
    "value": ("table", "hepdata-yaml", "hepdata-json", "hepdata-csv"),
    "ignore": ("table",),
    "variant": ("nnpdf-data",),
    "rows": ("xfitter",),
    "percent": ("xfitter",),
}


class Part(NamedTuple):
    data: Dataset
    exact: bool = False
    """Whether letter case tells the names of its sources apart."""


def is_set_name(source: object) -> bool:
    """Whether a source looks like a name from nnpdf-data, such as HERA_NC_318GEV_EP-SIGMARED."""
    return isinstance(source, str) and bool(re.fullmatch(r"[\w-]+(_[\w-]+){2,}", source))


def _as_frame(source: Any) -> Any:
    """A DataFrame, for one or for astropy's table, whose units go into the names."""
    if hasattr(type(source), "colnames") and hasattr(source, "to_pandas"):
        found = {name: units.unit_of(source[name]) for name in source.colnames}
        names = {name: f"{name} [{unit}]" for name, unit in found.items() if unit is not None}
        return source.to_pandas().rename(columns=names)
    pandas = sys.modules.get("pandas")
    return source if pandas is not None and isinstance(source, pandas.DataFrame) else None


def _parse(
    source: Any, table: str | None, options: ReadOptions, default: str, matrix: bool
) -> tuple[str, Measurements]:
    """The format of a source, and its contents."""
    if (frame := _as_frame(source)) is not None:
        return "table", read_table(FrameTable(frame, f"the DataFrame {default!r}"), options, matrix)
    if is_histogram(source):
        return "histogram", read_histogram(source, f"the histogram {default!r}")
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            "a source is a path, a DataFrame, a histogram or a set's name, not a "
            f"{type(source).__name__}. Give several as separate arguments: read_data(*files)."
        )
    if is_set_name(source) and not os.path.exists(source):
        return "nnpdf-data", read_named_set(os.fspath(source), options.variant)
    document = open_document(Path(source), table, options.encoding)
    form = document.format
    if table is not None and form != "hepdata-yaml" and not has_tables(Path(source)):
        raise ArgumentError(f"table= has no meaning for {document.where}")
    if form == "table":
        rows = parse_table(document.text, document.where, options.said(matrix).knows)
        return form, read_table(rows, options, matrix)
    if form == "xfitter":
        return form, read_xfitter(document.text, document.where, options)
    return form, read_hepdata(document, table, options)


def _default_names(sources: Sequence[Any]) -> list[str]:
    """Each file's name, with its folder if another file has that name too."""
    paths = [as_path(s) if isinstance(s, str | os.PathLike) else None for s in sources]
    files = Counter(os.path.realpath(path) for path in paths if path)
    stems, names = Counter(path.stem for path in paths if path), []
    for number, path in enumerate(paths, 1):
        if path is None:
            names.append("data" if len(paths) == 1 else f"data{number}")
        elif files[os.path.realpath(path)] > 1:
            raise DataError(f"{path} is given twice: its points would count double")
        else:
            names.append(path.stem if stems[path.stem] == 1 else f"{path.parent.name}/{path.stem}")
    return names


def _check_options_used(parsed: list[tuple[str, Measurements]], options: ReadOptions) -> None:
    where = ", ".join(data.where for _, data in parsed)
    for option, forms in _SPECIAL.items():
        if getattr(options, option) not in (None, ()) and not any(
            form in forms for form, _ in parsed
        ):
            raise ArgumentError(f"{option}= has no meaning for {where}")
    labels = dict.fromkeys(error.label for _, data in parsed for error in data.errors)
    for pattern in options.errors:
        if not any(fits(pattern, label) for label in labels):
            raise ArgumentError(f"{where}: no error {pattern!r}. The errors are {listing(labels)}")


def _check_sharing(parsed: list[tuple[str, Measurements]], options: ReadOptions) -> None:
    """Refuse where it is unclear whether two errors are one source."""
    seen: dict[tuple[bool, str], tuple[str, Role]] = {}
    for form, data in parsed:
        roles = roles_of(data, options)
        for error in data.errors:
            role, named = roles[error.label], error.source is not None
            if role not in ("correlated", "normalisation") or (named and form == "table"):
                continue
            where, first = seen.setdefault((named, error.source or error.label), (data.where, role))
            if first != role:
                raise DataError(
                    f"{data.where}: {error.label!r} is {role!r}, but {first!r} in {where}. "
                    "One source has one role: choose it with errors=."
                )
            if not named and where != data.where and options.experiment is None:
                raise ArgumentError(
                    f"{where} and {data.where} both have {error.label!r}. If it is one source, "
                    "name their experiment with experiment=. If not, read each file by itself "
                    "and combine() the results."
                )


def read_parts(
    sources: Sequence[Any], options: ReadOptions, covariance: Matrix, correlation: Matrix
) -> list[Part]:
    """One data set for each table of each source, or one for all if they share a matrix."""
    matrix = covariance is not None or correlation is not None
    if not sources:
        raise ArgumentError("there is nothing to read: give a file, a DataFrame or a set's name")
    wanted = [
        (source, table, " ".join(filter(None, [name, table])))
        for source, name in zip(sources, _default_names(sources), strict=True)
        for table in options.table or [None]
    ]
    parsed = [_parse(source, table, options, name, matrix) for source, table, name in wanted]
    _check_options_used(parsed, options)
    # Tables of one file differ only in where they start.
    starts = Counter(data.place(0) for _, data in parsed) if len(options.table) > 1 else {}
    for start, count in starts.items():
        if count > 1:
            raise DataError(f"{start}: this table is given twice, and would count double")
    if matrix and len(parsed) > 1:
        if not all(form.startswith("hepdata") for form, _ in parsed):
            raise ArgumentError(
                "covariance= or correlation= goes with one source, or with tables of HEPData"
            )
        wanted, parsed = wanted[:1], [(parsed[0][0], stacked([data for _, data in parsed]))]
    _check_sharing(parsed, options)

    def opened(path: Path) -> Document:
        """A matrix is a file, or another table of the source."""
        holder = sources[0] if isinstance(sources[0], str | os.PathLike) else None
        if holder and has_tables(Path(holder)) and not path.is_file():
            return open_document(Path(holder), str(path), options.encoding)
        return open_document(path, None, options.encoding)

    parts = []
    for (source, _, name), (form, data) in zip(wanted, parsed, strict=True):
        matrices = load_matrices(
            data, {"covariance": covariance, "correlation": correlation}, opened
        )
        called = os.fspath(source) if isinstance(source, str | os.PathLike) else data.where
        dataset = build(data, called, options, name, matrices)
        parts.append(Part(dataset, form in ("xfitter", "nnpdf-data")))
    return parts


def _one_spelling(groups: Iterable[Iterable[str]]) -> dict[str, str]:
    """Each name's first spelling, unless a group has names that only letter case tells apart."""
    first: dict[str, str] = {}
    names, distinct = [], set()
    for group in map(list, groups):
        names += group
        distinct |= {name for name, n in Counter(map(str.casefold, group)).items() if n > 1}
    return {n: n if n.casefold() in distinct else first.setdefault(n.casefold(), n) for n in names}


def join(parts: list[Part]) -> Dataset:
    sets = [part.data for part in parts]
    if len(sets) == 1:
        return sets[0]
    exact = {source for part in parts if part.exact for source in part.data.sources}
    inputs = _one_spelling(data.inputs for data in sets)
    sources = _one_spelling([*(data.sources for data in sets), exact])
    functions = _one_spelling({data.name, *data.coefficients} for data in sets)
    spelled = functions | inputs
    respelled = [
        replace(
            data.contents,
            name=functions[data.name],
            measurement=data.measurement.renamed(inputs, functions),
            sources=tuple(sources[source] for source in data.sources),
            units={spelled[name]: unit for name, unit in data.units.items()},
        )
        for data in sets
    ]
    return combine(*map(Dataset.from_contents, respelled))


def read_data(
    *sources: PathLike | pd.DataFrame | Any,
    inputs: Mapping[str, InputChoice] | Sequence[str] | None = None,
    value: str | int | None = None,
    name: str | None = None,
    errors: Mapping[str, Role] | None = None,
    ignore: Sequence[str] = (),
    experiment: str | None = None,
    asymmetric: AsymmetricRule = "dagostini",
    bins: BinRule | Mapping[str, BinRule] | None = None,
    measures: str | Kernel | None = None,
    constants: Mapping[str, str | ArrayLike] | Sequence[str] | None = None,
    covariance: Matrix = None,
    correlation: Matrix = None,
    variant: str | None = None,
    rows: int | None = None,
    percent: bool | None = None,
    table: str | Sequence[str] | None = None,
    missing: Missing = "refuse",
    units: Mapping[str, str] | None = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Read tables, workbooks, HEPData, xFitter, DataFrames, histograms and sets of nnpdf-data.

    Each source is one experiment, named after its file. The options hold for all of them: read
    sources that need different options one by one, and `combine` the results.

    Args:
        inputs: The columns, variables or qualifiers that are inputs. A dictionary renames them,
            `{"Q2": "Q**2"}`; an entry may also be a bin's two edges, or a constant.
        value: The measured column. In HEPData, a dependent variable's name or number from 1.
        name: What was measured. "F2", with inputs x and Q2, gets a structure function's model.
        errors: The role of each error by its label, in which * stands for any text:
            "uncorrelated", "correlated", "normalisation", "matrix" or "ignore".
        ignore: Columns of a table to leave out.
        experiment: The experiment's name. HEPData tables of one experiment share their sources.
        asymmetric: The rule for asymmetric errors: "dagostini", "nnpdf" or "xfitter".
        bins: What a value in a bin is: the "average" (the default) or the "total" over it, or the
            function at its stated "centre", its "midpoint" or its "geometric" centre. A dictionary
            says it for each input.
        measures: What each value is, if not the function itself: a formula, or a `Kernel`.
        constants: What the formula uses by name: each a column's name, a number or an array.
        covariance: A matrix, or a file or list of files, in the units of the values squared.
            It may name another table of a record, or another sheet. Several tables of HEPData
            may share one: give them in its order.
        correlation: The correlations of the errors whose role is "matrix".
        variant: The variant of a set of nnpdf-data.
        rows: How many rows of an xFitter file to read, in place of its NData.
        percent: Whether the errors that an xFitter file's Percent list leaves out are in per cent.
        table: Which tables of a HEPData record, or which sheets of a workbook.
        missing: "drop" leaves out the points with an empty or NaN cell, and says how many.
        units: By the name of an input or the value, in place of the file's. Nothing is converted.
        encoding: Of text files.
    """
    given: dict[str, Any] = locals() | {"errors": errors or {}, "units": units or {}}
    given["table"] = () if table is None else table
    options = ReadOptions(**{key: given[key] for key in ReadOptions.model_fields})
    return join(read_parts(sources, options, covariance, correlation))


def read_points(
    path: PathLike, names: Sequence[str], *, total: bool = False, encoding: str = "utf-8"
) -> dict[str, Any]:
    """The inputs `names` from a table, for a prediction. Columns of edges give `Bins`."""
    where, _, text = open_document(as_path(path), None, encoding)
    folded = {name.casefold() for name in names}
    table = parse_table(
        text, where, lambda row: any(split_unit(n)[0].casefold() in folded for n in row)
    )
    bare = [split_unit(name)[0] for name in table.names]
    parts = {name: (name,) for name in bare} | edge_pairs(bare)
    chosen = {name: parts[find(name, parts, where, "column")] for name in names}
    spelled = [column for part in chosen.values() for column in part]
    for name in spelled:
        if bare.count(name) > 1 or spelled.count(name) > 1:
            raise FormatError(f"{where}: the column {name!r} is repeated, or fits two inputs")
    wanted = {*map(bare.index, spelled)}
    dated = date_columns(table, wanted)
    read = table.read(wanted - {*dated}, texts=dated, edges=wanted)

    def column(name: str) -> Any:
        if (at := bare.index(name)) in dated:
            return Given(dates(table, at, read.texts[at]), units.DATE)
        unit = split_unit(table.names[at])[1]
        return Given(read.numbers[at], unit) if unit else read.numbers[at].copy()

    return {
        name: Bins(*map(column, part), total) if len(part) == 2 else column(*part)  # type: ignore[call-arg]
        for name, part in chosen.items()
    }
