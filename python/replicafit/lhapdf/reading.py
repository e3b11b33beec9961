"""Reading a set."""

import os
import re
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from replicafit import _core
from replicafit.lhapdf.contradictions import contradictions
from replicafit.lhapdf.finding import find_set, info_file, split_member
from replicafit.lhapdf.unpacking import unpacked
from replicafit.members.error_kinds import (
    ErrorKind,
    NoError,
    PairedHessian,
    Replicas,
    SymmetricHessian,
)
from replicafit.members.grids import metadata
from replicafit.members.grids.basis import Grids, error_type, variation_count
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import names_of
from replicafit.members.grids.stack import Stack, Table, with_functions
from replicafit.members.members import Members
from replicafit.members.origin import Origin
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.errors import ArgumentError, FormatError, ReplicafitWarning
from replicafit.support.files import is_packed
from replicafit.support.settings import explain
from replicafit.support.typing import PathLike

# Our own keys in an info file, which LHAPDF passes over.
NAMES_KEY, ORIGIN_KEY = "FunctionNames", "ReplicafitOrigin"
HESSIANS = {"symmhessian": SymmetricHessian, "hessian": PairedHessian}
# It has nothing to validate, and pydantic's first validation takes a quarter as long as a load.
REPLICAS = Replicas.model_construct()


def member_file(name: str, number: int) -> str:
    return f"{name}_{number:04d}.dat"


def _warn(message: str) -> None:
    warnings.warn(message, ReplicafitWarning, stacklevel=5)


def _read_info(path: Path) -> Metadata:
    try:
        if not path.is_file():
            raise FormatError(f"{path.parent} is not an LHAPDF set: it has no file {path.name}")
        with path.open(encoding="utf-8", errors="replace") as file:
            return metadata.parse(file.read(metadata.TEXT_LIMIT + 1), path)
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror}") from None


def _member_paths(info: Metadata, source: Path, only: int | None) -> list[str]:
    count = metadata.integer(metadata.text(info, "NumMembers", source), "NumMembers", source)
    if count < 1:
        raise FormatError(f"{source}: NumMembers is {count}")
    folder, name = str(source.parent), source.stem
    pattern = re.compile(re.escape(name) + r"_[0-9]{4,}\.dat")
    present = set(filter(pattern.fullmatch, os.listdir(folder)))
    tally = f"{source.name} declares {count} members, and the folder holds {len(present)}"
    numbers = range(count) if only is None else [whole_number("the member", only, 0, count - 1)]
    paths = []
    for number in numbers:
        paths.append(f"{folder}{os.sep}{(file := member_file(name, number))}")
        if file not in present:
            raise FormatError(f"{paths[-1]} is missing: {tally}")
    if len(present) > count:
        _warn(f"{tally}. Like LHAPDF, we read members 0 to {count - 1} only.")
    return paths


def _ids(keys: Metadata, source: object) -> tuple[int, ...]:
    listed = [metadata.integer(text, "Flavors", source) for text in metadata.items(keys, "Flavors")]
    if not listed or len(set(listed)) < len(listed):
        raise FormatError(f"{source}: Flavors should be a list of distinct ids")
    return tuple(dict.fromkeys(number or 21 for number in listed))


def _kind(info: Metadata, count: int, source: Path) -> ErrorKind:
    """A set whose members give no error is loaded all the same, as it is by LHAPDF."""
    core, suffixes = error_type(info, source)
    declared = metadata.text(info, "ErrorType", source, "")
    if core != "replicas" and core not in HESSIANS:
        reason = f"its ErrorType is {declared!r}" if declared else "it has no ErrorType"
        return NoError(declared=declared, reason=f"{reason}, and not replicas or Hessian")
    level = metadata.text(info, "ErrorConfLevel", source, "")
    try:
        confidence = {"confidence": float(level) / 100} if level and core in HESSIANS else {}
        kind: ErrorKind = HESSIANS[core](**confidence) if core in HESSIANS else REPLICAS
        if kind.accepts(count - variation_count(suffixes) - 1 + kind.first_member):
            return kind
        reason = f"{count} members do not fit ErrorType {declared}"
    except ValueError:
        reason = f"ErrorConfLevel {level!r} is not a percentage"
    _warn(f"{source.name}: {reason}. The members are loaded, and give no error band.")
    return NoError(declared=declared, reason=reason)


def _read_members(
    paths: list[str], ids: tuple[int, ...], info: Metadata, threads: int | None
) -> tuple[Stack, tuple[int, ...]]:
    """With the ids of the set, and then any that only some members have."""
    texts, found = _core.read_members(paths, ids, threads)
    headers: dict[str, Metadata] = {}
    declared: dict[str, set[int]] = {}
    for text, path in zip(texts, paths, strict=True):
        if text not in headers:
            keys = info | (header := metadata.parse(text, path))
            if (form := metadata.text(keys, "Format", path, "lhagrid1")).lower() != "lhagrid1":
                raise FormatError(f"{path}: Format is {form!r}, and only lhagrid1 is supported")
            metadata.rule(keys, path)
            declared[text] = set(_ids(keys, path))
            header.pop("Flavors", None)
            headers[text] = header
    for numbers, columns, _, q, _ in found:
        for number in numbers:
            if declared[texts[number]] != set(columns):
                listed = sorted(declared[texts[number]])
                raise FormatError(f"{paths[number]}: its ids are not its Flavors, {listed}")
        # A file that ends after one of its subgrids looks whole, until it meets the others.
        longer = (other[: len(q) + 1] for _, _, _, other, _ in found)
        cut = any(np.array_equal(other, np.r_[q, q[-1]]) for other in longer)
        if cut and "QMax" not in headers[texts[numbers[0]]]:
            raise FormatError(f"{paths[numbers[0]]}: the file is cut off after Q = {q[-1]:g}")
    ids += tuple(sorted(set().union(*declared.values()) - set(ids)))
    tables = (
        Table(x, q, with_functions(values, columns, ids), np.array(numbers))
        for numbers, columns, x, q, values in found
    )
    return Stack(tuple(tables), tuple(headers[text] for text in texts)), ids


def _origin(info: Metadata, path: Path) -> Origin | None:
    try:
        record = metadata.text(info, ORIGIN_KEY, path, "")
        origin = Origin.model_validate_json(record) if record else None
    except ValidationError as error:
        raise FormatError(f"{path}: {ORIGIN_KEY} is damaged: {explain(error)}") from None
    if origin and set(origin.region) != {"x", "Q2"}:
        raise FormatError(f"{path}: {ORIGIN_KEY} is damaged: its region is not one of x and Q2")
    return origin


def _read_folder(folder: Path, number: int | None, threads: int | None) -> Members:
    info = _read_info(path := info_file(folder))
    metadata.rule(info, path)
    ids, paths = _ids(info, path), _member_paths(info, path, number)
    origin = _origin(info, path) if number is None else None
    names = metadata.items(info, NAMES_KEY) or names_of(ids)
    if not len(ids) == len(names) == len(set(names)):
        raise FormatError(f"{path}: {NAMES_KEY} should give one name for each of the Flavors")
    info = {key: value for key, value in info.items() if key not in (NAMES_KEY, ORIGIN_KEY)}

    # A lone member is one function with no error, whatever the ErrorType.
    lone = len(paths) == 1
    kind = REPLICAS if lone else _kind(info, len(paths), path)
    if lone or isinstance(kind, NoError):
        info["ErrorType"] = kind.name
    start = 0 if lone or kind.first_member else 1
    end = len(paths) - variation_count(error_type(info, path)[1])
    members, ids = _read_members(paths, ids, info, threads)
    stacks = (members.take(range(*r)) for r in ((start, end), (start,), (end, len(paths))))
    grids = Grids(path.stem, ids, names + names_of(ids[len(names) :]), info, *stacks)
    for contradiction in contradictions(grids, kind):
        _warn(f"{path.name}: {contradiction}.")
    return Members(grids, kind, origin=origin)


def read(source: PathLike, *, threads: int | None = None) -> Members:
    """A set by its folder, its tar file or its name. `NAME/3` is member 3 alone."""
    if (place := find_set(source)) is None:
        raise ArgumentError(f"{source} is no folder, and no set where LHAPDF would look")
    number, threads = split_member(source)[1], thread_count(threads)
    with unpacked(place) if is_packed(place) else nullcontext(place) as folder:
        return _read_folder(folder, number, threads)


def member[M: Members](ensemble: M, number: int) -> M:
    """One member by the number of its file, such as member 0 of a set of replicas or a variation
    of alpha_s. Its `predict(...).central` gives the values."""
    grids = ensemble.basis.tabulated()
    if grids is None or ensemble.mixing is not None:
        raise ArgumentError("the ensemble is not an LHAPDF set")
    places = [(stack, i) for stack in grids.files(ensemble.kind) for i in range(len(stack))]
    stack, index = places[whole_number("the member", number, 0, len(places) - 1)]
    info = grids.info | {"ErrorType": "replicas"}
    return type(ensemble)(Grids(grids.name, grids.ids, grids.names, info, stack.take([index])))
