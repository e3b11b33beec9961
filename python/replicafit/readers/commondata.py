"""The sets of the nnpdf-data package, whose files are read as data."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from replicafit.data.columns import Role
from replicafit.readers.measurements import ErrorColumn, Measurements, Variable
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Floats
from replicafit.support.yaml_text import parse_documents

UNCORRELATED_TYPES = ("UNCORR", "THEORYUNCORR")
PRIVATE_TYPES = ("CORR", "THEORYCORR")


@dataclass(frozen=True)
class CommonData:
    """One set. It is cached, so its arrays must not be changed. Errors are absolute."""

    kinematics: dict[str, Floats]
    """NaN where a bin has no centre."""
    edges: dict[str, Floats]
    """(2, points), with NaN where there is no bin."""
    values: Floats
    uncorrelated: dict[str, Floats]
    correlated: dict[str, Floats]
    normalisation: dict[str, Floats]
    scaling: set[str] = field(default_factory=set)
    """The uncorrelated errors that are declared to scale with the value."""


def _root() -> Path:
    """The package is found but never imported: it is GPL, and needs the rest of NNPDF."""
    spec = find_spec("nnpdf_data")
    if spec is None or spec.origin is None:
        raise ArgumentError("these data come from a package: pip install nnpdf-data")
    return Path(spec.origin).parent / "commondata"


def _load(path: Path) -> Any:
    return parse_documents(path.read_text(encoding="utf-8"), str(path))[0]


@lru_cache(maxsize=1)
def inclusive_sets() -> tuple[str, ...]:
    """The names of all the inclusive DIS sets."""
    folders = sorted(folder.name for folder in _root().glob("*_[NC]C_*"))
    found = (entry for folder in folders for entry in _observables(folder).items())
    return tuple(name for name, description in found if _is_inclusive(description))


def _observables(folder: str) -> dict[str, Any]:
    if not (path := _root() / folder / "metadata.yaml").is_file():
        return {}
    return {
        f"{folder}_{entry['observable_name']}": entry
        for entry in _load(path)["implemented_observables"]
    }


def _is_inclusive(description: dict[str, Any]) -> bool:
    return description["process_type"].startswith("DIS_")


def _column(entries: list[Any]) -> Floats:
    return np.array([np.nan if entry in ("null", "", "~") else entry for entry in entries], float)


def variants(name: str) -> tuple[str, ...]:
    return tuple(_observables(name.rpartition("_")[0]).get(name, {}).get("variants") or ())


def _describe(name: str, variant: str | None) -> dict[str, Any]:
    description: dict[str, Any] | None = _observables(name.rpartition("_")[0]).get(name)
    if description is None:
        folders = get_close_matches(name.upper(), [folder.name for folder in _root().iterdir()], 8)
        similar = get_close_matches(name.upper(), [n for f in folders for n in _observables(f)])
        raise ArgumentError(
            f"{name} is neither a file nor a set of nnpdf-data"
            + (f". Similar sets: {', '.join(similar)}" if similar else "")
        )
    variants = description.get("variants") or {}
    if variant is not None:
        if variant not in variants:
            raise ArgumentError(f"{name} has no variant {variant!r}, only {[*variants]}")
        description |= variants[variant]
    if not description["data_uncertainties"]:
        raise ArgumentError(
            f"{name} has no errors until a variant is chosen: give variant=, one of {[*variants]}"
        )
    return description


def theory_of(name: str, variant: str | None) -> dict[str, Any]:
    """The names of the set's FK tables, and how they give its points."""
    if not (theory := _describe(name, variant).get("theory")):
        raise DataError(f"nnpdf-data names no FK tables for {name}")
    return theory


@lru_cache(maxsize=32)
def read_commondata(name: str, variant: str | None = None) -> CommonData:
    description, folder = _describe(name, variant), _root() / name.rpartition("_")[0]
    bins = _load(folder / description["kinematics"]["file"])["bins"]
    kinematics, edges = {}, {}
    for key in bins[0]:
        parts = [_column([row[key].get(end, "") for row in bins]) for end in ("mid", "min", "max")]
        kinematics[key], edges[key] = parts[0], np.array(parts[1:])
    if "xraw" in kinematics:  # NMC's `x` is only the label of a bin.
        kinematics["x"] = kinematics.pop("xraw")
    if "null" in (central := _load(folder / description["data_central"])["data_central"]):
        raise DataError(f"{name} lacks its measured values in nnpdf-data")
    values = np.array(central, float)
    data = CommonData(kinematics, edges, values, {}, {}, {})
    for file in description["data_uncertainties"]:
        table = _load(folder / file)
        # Some files spell a few errors differently in their rows. Those are matched in order.
        defined, first = table["definitions"], table["bins"][0]
        strays = (
            [key for key in defined if key not in first],
            [k for k in first if k not in defined],
        )
        if len(strays[0]) > len(strays[1]):
            raise DataError(f"{name} lacks the error {strays[0][-1]!r} in nnpdf-data")
        spelled = dict(zip(*strays, strict=False))
        for key, definition in defined.items():
            kind = definition["type"]
            if kind == "SKIP":
                continue
            sizes = np.array([row[spelled.get(key, key)] for row in table["bins"]], float)
            if kind in UNCORRELATED_TYPES:
                data.uncorrelated[key] = np.hypot(data.uncorrelated.get(key, 0), sizes)
                data.scaling.update([key] * (definition["treatment"] == "MULT"))
            else:
                sources = (
                    data.correlated if definition["treatment"] == "ADD" else data.normalisation
                )
                source = f"{name}_{key}" if kind in PRIVATE_TYPES else kind
                sources[source] = sources.get(source, 0) + sizes
    return data


def _varies(bins: Variable) -> bool:
    return any(len(np.unique(part)) > 1 for part in bins if part is not None)


def read_named_set(name: str, variant: str | None) -> Measurements:
    """The quantity is named after the observable, since not every "F2" in a name is F2."""
    data, description = read_commondata(name, variant), _describe(name, variant)
    is_ratio = bool(re.search("ASY|RATIO|AFB|ALL$", name))
    if _is_inclusive(description):  # Such data are corrected to the centres of their bins.
        variables = {key: Variable(values) for key, values in data.kinematics.items()}
        inputs = ["x", "Q2"]
    else:
        variables = {}
        for key, centre in data.kinematics.items():
            low, high = data.edges[key]
            # A cross section's centre only labels its bin; an asymmetry's is where it belongs.
            labels = (low < high) & (not is_ratio)
            variables[key] = Variable(np.where(labels, np.nan, centre), low, high)
        inputs = [key for key, bins in variables.items() if _varies(bins)] or [*variables]
    observable = description["observable"]
    differential = re.search(r"/|rac\{", f"{observable.get('label')} {observable.get('units')}")
    groups: dict[Role, dict[str, Floats]] = {
        "uncorrelated": data.uncorrelated,
        "correlated": data.correlated,
        "normalisation": data.normalisation,
    }
    return Measurements(
        where=name,
        place=lambda point: f"{name}, point {point}",
        name=name.rpartition("_")[2],
        values=data.values,
        variables=variables,
        inputs=inputs,
        may_be_totals=not (differential or is_ratio),
        errors=[
            ErrorColumn(label, sizes, None, role, None if role == "uncorrelated" else label)
            for role, errors in groups.items()
            for label, sizes in errors.items()
        ],
    )
