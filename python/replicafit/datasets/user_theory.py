"""Any set of nnpdf-data, with its theory from a user's FK tables."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.datasets.partons import default_variant, with_theory
from replicafit.measurement import KernelFormula
from replicafit.partons.flavours import Q0_SQUARED
from replicafit.readers import fk_tables
from replicafit.readers.commondata import read_commondata, theory_of
from replicafit.readers.fk_tables import FkTable
from replicafit.support.arrays import numbers
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Floats, Integers, PathLike

__all__ = ["from_fk_tables"]

# How far a table's bin may lie from its point. Some tables are at a bin's label in x.
SAME_PLACE = {"Q2": 0.02, "x": 0.3}


def _formula(name: str, operation: str, terms: list[str]) -> str:
    first, second = (" + ".join(half) for half in np.array_split(np.array(terms), 2))
    quotient = f"({first}) / ({second})" if len(terms) % 2 == 0 else None
    known = {
        "NULL": first if len(terms) == 1 else None,
        "ASY": f"({first} - {second}) / ({first} + {second})" if len(terms) == 2 else None,
        **dict.fromkeys(("ADD", "SMT"), " + ".join(terms)),
        **dict.fromkeys(("RATIO", "SMN", "COM"), quotient),
    }
    if not (formula := known.get(operation)):
        raise DataError(f"{name} joins {len(terms)} tables by {operation}, which is not supported")
    return formula


def _read_all(name: str, folder: Path, wanted: list[str]) -> dict[str, FkTable]:
    paths = {table: fk_tables.find(folder, table) for table in wanted}
    if missing := [table + fk_tables.SUFFIXES[0] for table, path in paths.items() if not path]:
        raise DataError(f"{name} needs {', '.join(missing)}, which {folder} does not hold")
    found = {table: fk_tables.read(path) for table, path in paths.items() if path}
    if not all(np.isclose(table.q0**2, Q0_SQUARED, 1e-6) for table in found.values()):
        scales = ", ".join(f"{table.path.name} is at {table.q0:g}" for table in found.values())
        raise DataError(f"all FK tables must be at Q0 = {Q0_SQUARED**0.5:g} GeV, but {scales}")
    return found


def _scaled(name: str, table: FkTable, theory: Mapping[str, Any], extra: ArrayLike) -> FkTable:
    factors = numbers(extra, f"the factors of {name}")
    if factors.shape not in ((), table.weights.shape[:1]):
        raise ArgumentError(f"{name} has {len(table.weights)} bins, but {factors.size} factors")
    factors = factors * float(theory.get("conversion_factor", 1))
    factors = factors * float((theory.get("normalization") or {}).get(name, 1))
    return table._replace(weights=(table.weights.T * factors).T)


def _rows(
    name: str, parts: list[FkTable], shifts: list[int], kinematics: Mapping[str, Floats], count: int
) -> Integers:
    """The data's row for each bin of these tables. A shift skips rows that have no theory."""
    sizes = [len(part.weights) for part in parts]
    rows = np.arange(sum(sizes)) + np.repeat(np.cumsum(shifts), sizes)
    if rows[-1] >= count or (rows[-1] < count - 1 and not any(shifts)) or min(shifts) < 0:
        files = ", ".join(part.path.name for part in parts)
        raise DataError(
            f"the {len(rows)} bins of {files} do not match the {count} points of {name}"
        )
    for part, own in zip(parts, np.split(rows, np.cumsum(sizes)), strict=False):
        for key in sorted({*SAME_PLACE} & {*part.places} & {*kinematics}):
            ours, theirs = kinematics[key][own], part.places[key]
            if (far := abs(ours - theirs) > SAME_PLACE[key] * np.maximum(ours, theirs)).any():
                raise DataError(
                    f"the bins of {part.path.name} do not match the points of {name}: point "
                    f"{own[far][0]} has {key} = {ours[far][0]:g}, and its bin {theirs[far][0]:g}"
                )
    return rows


def from_fk_tables(
    name: str,
    folder: PathLike,
    *,
    variant: str | None = None,
    factors: Mapping[str, ArrayLike] | None = None,
) -> Dataset:
    """A set of nnpdf-data that measures the partons through PineAPPL FK tables. It has no cuts.

    The set's metadata name the tables, and give their operation, factors and shifts. Points that
    a shift leaves without theory are dropped. The inputs are the set's kinematics.

    Args:
        folder: It holds `TABLE.pineappl.lz4` for each table, at Q0 = 1.65 GeV.
        variant: By default `legacy_dw`, or else `legacy`, if the set has one.
        factors: For any table, a further factor for each bin, such as a K factor.
    """
    variant = variant or default_variant(name)
    data, theory = read_commondata(name, variant), theory_of(name, variant)
    operands, factors = theory["FK_tables"], factors or {}
    wanted, shifts = [table for row in operands for table in row], theory.get("shifts") or {}
    terms = [f"t{index}" for index in range(len(operands))]
    operation = str(theory.get("operation") or "NULL").upper()
    formula = _formula(name, operation, terms)
    if unknown := set(factors) - set(wanted):
        raise ArgumentError(f"{name} has no table {unknown.pop()!r}, only {', '.join(wanted)}")
    tables = _read_all(name, Path(folder).expanduser(), wanted)
    kernels, covered, count = [], [], len(data.values)
    for operand in operands:
        parts = [_scaled(key, tables[key], theory, factors.get(key, 1)) for key in operand]
        kernels.append(fk_tables.kernel(parts))
        divisor = operation == "RATIO" and len(kernels) == 2 and len(parts) == 1
        if divisor and not parts[0].weights[1:].any():  # One total normalises all the points.
            kernels[-1] = kernels[-1].rows(np.zeros(count, np.int64))
            covered.append(np.arange(count))
        else:
            skipped = [int(shifts.get(key, 0)) for key in operand]
            covered.append(_rows(name, parts, skipped, data.kinematics, count))
    rows = reduce(np.intersect1d, covered)
    kernels = [k.rows(np.searchsorted(own, rows)) for k, own in zip(kernels, covered, strict=True)]
    labels = {key: v[rows] for key, v in data.kinematics.items() if np.isfinite(v).all()}
    named = dict(zip(terms, kernels, strict=True))
    measures = KernelFormula(formula, **named) if len(kernels) > 1 else kernels[0]
    return with_theory(name, variant, rows, labels, measures, name)
