"""`read_data`: any mix of files, tables and named sets as one data set."""

from __future__ import annotations

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from numpy.typing import ArrayLike

from replicafit.data import AsymmetricRule, Dataset, combine
from replicafit.measurement import Kernel
from replicafit.readers.build import build, roles_of
from replicafit.readers.cells import read_lines
from replicafit.readers.commondata import read_named_set
from replicafit.readers.formats import format_of, hepdata_blocks
from replicafit.readers.hepdata import read_hepdata
from replicafit.readers.measurements import Measurements
from replicafit.readers.options import (
    BinRule,
    InputChoice,
    ReadOptions,
    Role,
    find,
    listing,
    matches,
)
from replicafit.readers.own_format import is_known, read_table
from replicafit.readers.table import FrameTable, parse_table
from replicafit.readers.xfitter import read_xfitter
from replicafit.support.errors import ArgumentError, DataError, FormatError
from replicafit.support.typing import Floats, PathLike

if TYPE_CHECKING:
    import pandas as pd

Matrix: TypeAlias = "PathLike | Sequence[PathLike] | ArrayLike | None"

# The options that only some formats can use.
_SPECIAL = {
    "value": ("table", "hepdata-yaml", "hepdata-csv"),
    "ignore": ("table",),
    "variant": ("nnpdf-data",),
    "rows": ("xfitter",),
}


def is_set_name(source: object) -> bool:
    """Whether a source looks like a name from nnpdf-data, such as HERA_NC_318GEV_EP-SIGMARED."""
    return isinstance(source, str) and bool(re.fullmatch(r"[\w-]+(_[\w-]+){2,}", source))


def _parse(source: Any, options: ReadOptions, default: str) -> tuple[str, Measurements]:
    """The format of a source, and its contents."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(source, pandas.DataFrame):
        return "table", read_table(FrameTable(source, f"the DataFrame {default!r}"), options)
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(
            f"a source is a path, a DataFrame or a set's name, not a {type(source).__name__}. "
            "Give several as separate arguments: read_data(*files)."
        )
    path, where = Path(source), os.fspath(source)
    if is_set_name(source) and not os.path.isfile(path):
        return "nnpdf-data", read_named_set(where, options.variant)
    lines = read_lines(path)
    form = format_of(path, lines)
    if form == "table":
        table = parse_table(lines, where, lambda name: is_known(name, options))
        data = read_table(table, options)
        table.rows.clear()  # The text outweighs the numbers, and only its line numbers are needed.
        return form, data
    if form == "xfitter":
        return form, read_xfitter("\n".join(lines), where, options)
    blocks, separator = hepdata_blocks(form, lines, where)
    return form, read_hepdata(blocks, where, options, separator)


def _default_names(sources: Sequence[Any]) -> list[str]:
    """Each file's name, with its folder if another file has that name too."""
    paths = [Path(s) if isinstance(s, str | os.PathLike) else None for s in sources]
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
        if getattr(options, option) and not any(form in forms for form, _ in parsed):
            raise ArgumentError(f"{option}= has no meaning for {where}")
    labels = dict.fromkeys(error.label for _, data in parsed for error in data.errors)
    for pattern in options.errors:
        if not any(matches(pattern, label) for label in labels):
            raise ArgumentError(f"{where}: no error {pattern!r}. The errors are {listing(labels)}")


def _check_sharing(parsed: list[tuple[str, Measurements]], options: ReadOptions) -> None:
    """Refuse where it is unclear whether two errors are one source."""
    seen: dict[tuple[bool, str], tuple[str, Role]] = {}
    for form, data in parsed:
        roles = roles_of(data, options, matrix=False)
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
) -> list[Dataset]:
    """One data set for each of the sources that share these options."""
    matrices = (covariance is not None) + (correlation is not None)
    if not sources:
        raise ArgumentError("there is nothing to read: give a file, a DataFrame or a set's name")
    if matrices * len(sources) > 1:
        raise ArgumentError("covariance= or correlation= goes with one source, and not both")
    names = _default_names(sources)
    parsed = [_parse(source, options, name) for source, name in zip(sources, names, strict=True)]
    _check_options_used(parsed, options)
    _check_sharing(parsed, options)
    return [
        build(data, options, name, covariance, correlation)
        for (_, data), name in zip(parsed, names, strict=True)
    ]


def _one_spelling(groups: Iterable[Iterable[str]]) -> dict[str, str]:
    """Each name's first spelling, unless a file has names that only letter case tells apart."""
    first: dict[str, str] = {}
    names, distinct = [], set()
    for group in map(list, groups):
        names += group
        distinct |= {name for name, n in Counter(map(str.casefold, group)).items() if n > 1}
    return {n: n if n.casefold() in distinct else first.setdefault(n.casefold(), n) for n in names}


def join(parts: list[Dataset]) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    inputs = _one_spelling(part.inputs for part in parts)
    sources = _one_spelling(part.sources for part in parts)
    functions = _one_spelling({part.name, *part.coefficients} for part in parts)
    respelled = [
        replace(
            part.contents,
            name=functions[part.name],
            measurement=part.measurement.renamed(inputs, functions),
            sources=tuple(sources[source] for source in part.sources),
        )
        for part in parts
    ]
    return combine(*map(Dataset.from_contents, respelled))


def read_data(
    *sources: PathLike | pd.DataFrame,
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
) -> Dataset:
    """Read our CSV, HEPData tables, xFitter files, DataFrames and sets of nnpdf-data.

    Each source is one experiment, named after its file. The options hold for all of them: read
    sources that need different options one by one, and `combine` the results.

    Args:
        inputs: The columns, variables or qualifiers that are inputs. A dictionary renames them,
            `{"Q2": "Q**2"}`; an entry may also be a bin's two edges, or a constant.
        value: The measured column. In HEPData, a dependent variable's name or number from 1.
        name: What was measured. "F2", with inputs x and Q2, gets a structure function's model.
        errors: The role of each error by its label, in which * stands for any text:
            "uncorrelated", "correlated", "normalisation", "matrix" or "ignore".
        ignore: Columns of our CSV, or of a DataFrame, to leave out.
        experiment: The experiment's name. HEPData tables of one experiment share their sources.
        asymmetric: The rule for asymmetric errors: "dagostini", "nnpdf" or "xfitter".
        bins: What a value in a bin is: the "average" (the default) or the "total" over it, or the
            function at its stated "centre", its "midpoint" or its "geometric" centre. A dictionary
            says it for each input.
        measures: What each value is, if not the function itself: a formula, or a `Kernel`.
        constants: What the formula uses by name: each a column's name, a number or an array.
        covariance: A matrix, or a file or list of files, in the units of the values squared.
        correlation: The correlations of the errors whose role is "matrix".
        variant: The variant of a set of nnpdf-data.
        rows: How many rows of an xFitter file to read, in place of its NData.
    """
    given: dict[str, Any] = locals() | {"errors": errors or {}}
    options = ReadOptions(**{key: given[key] for key in ReadOptions.model_fields})
    return join(read_parts(sources, options, covariance, correlation))


def read_points(path: PathLike, names: Sequence[str]) -> dict[str, Floats]:
    """The columns `names` of a table, such as the points for a prediction."""
    folded, where = {name.casefold() for name in names}, os.fspath(path)
    lines = read_lines(Path(path))
    table = parse_table(lines, where, lambda name: name.casefold() in folded)
    spelled = [find(name, dict.fromkeys(table.names), where, "column") for name in names]
    for name in spelled:
        if table.names.count(name) > 1 or spelled.count(name) > 1:
            raise FormatError(f"{where}: the column {name!r} is repeated, or fits two inputs")
    positions = [table.names.index(name) for name in spelled]
    columns = table.read(positions).numbers
    return {name: columns[column].copy() for name, column in zip(names, positions, strict=True)}
