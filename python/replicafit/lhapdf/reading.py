"""Finding and reading a set."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from replicafit import _core
from replicafit.members.error_kinds import ErrorKind, PairedHessian, Replicas, SymmetricHessian
from replicafit.members.grids import metadata
from replicafit.members.grids.basis import Grids, error_type, variation_count
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import names_of
from replicafit.members.grids.stack import Stack, Table
from replicafit.members.members import M, Members
from replicafit.members.origin import Origin
from replicafit.support.arguments import thread_count, whole_number
from replicafit.support.errors import ArgumentError, FormatError, ReplicafitWarning
from replicafit.support.settings import explain
from replicafit.support.typing import PathLike

# Our own keys in an info file, which LHAPDF passes over.
NAMES_KEY, ORIGIN_KEY = "FunctionNames", "ReplicafitOrigin"


def member_file(name: str, number: int) -> str:
    return f"{name}_{number:04d}.dat"


def find_set(source: PathLike) -> Path | None:
    """The folder that a path, an info file or a name in `LHAPDF_DATA_PATH` stands for, if any."""
    path = Path(source)
    if path.suffix == ".info" and os.path.isfile(path):
        return path.parent
    folders = [path]
    if len(path.parts) == 1 and not os.path.isfile(path):
        roots = os.environ.get("LHAPDF_DATA_PATH", "").split(os.pathsep)
        folders += [Path(root, path) for root in roots if root]
    sets = [f for f in folders if os.path.isfile(f / f"{f.name}.info")]
    return next(filter(os.path.isdir, [*sets, path]), None)


def _read_info(path: Path) -> Metadata:
    try:
        if not path.is_file():
            raise FormatError(f"{path.parent} is not an LHAPDF set: it has no file {path.name}")
        with path.open(encoding="utf-8", errors="replace") as file:
            return metadata.parse(file.read(metadata.TEXT_LIMIT + 1), path)
    except OSError as error:
        raise FormatError(f"{path}: {error.strerror}") from None


def _member_paths(folder: Path, name: str, info: Metadata, source: Path) -> list[Path]:
    count = metadata.integer(metadata.text(info, "NumMembers", source), "NumMembers", source)
    if count < 1:
        raise FormatError(f"{source}: NumMembers is {count}")
    pattern = re.compile(re.escape(name) + r"_[0-9]{4,}\.dat")
    present = set(filter(pattern.fullmatch, os.listdir(folder)))
    tally = f"{source.name} declares {count} members, and the folder holds {len(present)}"
    for number in range(count):
        if member_file(name, number) not in present:
            raise FormatError(f"{folder / member_file(name, number)} is missing: {tally}")
    if len(present) > count:
        message = f"{tally}. Like LHAPDF, we read members 0 to {count - 1} only."
        warnings.warn(message, ReplicafitWarning, stacklevel=4)
    return [folder / member_file(name, number) for number in range(count)]


def _ids(info: Metadata, source: Path) -> tuple[int, ...]:
    listed = info.get("Flavors", ())
    ids = tuple(metadata.integer(text, "Flavors", source) or 21 for text in listed)
    if isinstance(listed, str) or not ids or len(set(ids)) < len(ids):
        raise FormatError(f"{source}: Flavors should be a list of distinct ids")
    return ids


def _kind(core: str, info: Metadata, source: Path) -> ErrorKind:
    if core == "replicas":
        return Replicas()
    kinds = {"symmhessian": SymmetricHessian, "hessian": PairedHessian}
    if core not in kinds:
        raise FormatError(f"{source}: ErrorType {core!r} is not replicas, symmhessian or hessian")
    level = metadata.text(info, "ErrorConfLevel", source, "")
    try:
        return kinds[core](confidence=float(level) / 100) if level else kinds[core]()
    except ValueError:
        raise FormatError(f"{source}: ErrorConfLevel {level!r} is not a percentage") from None


def _read_members(
    paths: list[Path], ids: tuple[int, ...], info: Metadata, threads: int | None
) -> Stack:
    texts, tables = _core.read_members(paths, ids, threads)
    headers: dict[str, Metadata] = {}
    for text, path in zip(texts, paths, strict=True):
        if text not in headers:
            headers[text] = metadata.parse(text, path)
            metadata.floor(info | headers[text], path)
            if set(_ids(info | headers[text], path)) != set(ids):
                raise FormatError(f"{path}: its Flavors are not those of the set")
    for numbers, _, q, _ in tables:
        # A file that ends after one of its subgrids looks whole, until it meets the others.
        longer = (other[: len(q) + 1] for _, _, other, _ in tables)
        cut = any(np.array_equal(other, np.r_[q, q[-1]]) for other in longer)
        if cut and "QMax" not in headers[texts[numbers[0]]]:
            raise FormatError(f"{paths[numbers[0]]}: the file is cut off after Q = {q[-1]:g}")
    return Stack(
        tuple(Table(x, q, values, np.array(numbers)) for numbers, x, q, values in tables),
        tuple(headers[text] for text in texts),
    )


def read(source: PathLike, *, threads: int | None = None) -> Members:
    """The set in a folder, or the one of this name in `LHAPDF_DATA_PATH`."""
    if (folder := find_set(source)) is None:
        raise ArgumentError(f"{source} is neither a folder nor a set in LHAPDF_DATA_PATH")
    name = Path(os.path.abspath(folder)).name
    path = folder / f"{name}.info"
    info = _read_info(path)
    metadata.floor(info, path)
    ids, paths = _ids(info, path), _member_paths(folder, name, info, path)
    names = tuple(info.pop(NAMES_KEY, names_of(ids)))
    if not len(ids) == len(names) == len(set(names)):
        raise FormatError(f"{path}: {NAMES_KEY} should give one name for each of the Flavors")
    try:
        record = metadata.text(info, ORIGIN_KEY, path, "")
        origin = Origin.model_validate_json(record) if record else None
    except ValidationError as error:
        raise FormatError(f"{path}: {ORIGIN_KEY} is damaged: {explain(error)}") from None
    if origin and set(origin.region) != {"x", "Q2"}:
        raise FormatError(f"{path}: {ORIGIN_KEY} is damaged: its region is not one of x and Q2")
    info.pop(ORIGIN_KEY, None)

    # A lone member is one function with no error, whatever the ErrorType.
    lone = len(paths) == 1
    core, suffixes = error_type(info := info | {"ErrorType": "replicas"} if lone else info, path)
    kind, end = _kind(core, info, path), len(paths) - variation_count(suffixes)
    start = 0 if lone or kind.first_member else 1
    if not kind.accepts(end - start):
        raise FormatError(f"{path}: {len(paths)} members do not fit ErrorType {info['ErrorType']}")
    members = _read_members(paths, ids, info, thread_count(threads))
    stacks = (members.take(range(*r)) for r in ((start, end), (start,), (end, len(paths))))
    return Members(Grids(name, ids, names, info, *stacks), kind, origin=origin)


def member(ensemble: M, number: int) -> M:
    """One member by the number of its file, such as member 0 of a set of replicas or a variation
    of alpha_s. Its `predict(...).central` gives the values."""
    grids = ensemble.basis
    if not isinstance(grids, Grids) or ensemble.mixing is not None:
        raise ArgumentError("the ensemble is not an LHAPDF set")
    places = [(stack, i) for stack in grids.files(ensemble.kind) for i in range(len(stack))]
    stack, index = places[whole_number("the member", number, 0, len(places) - 1)]
    info = grids.info | {"ErrorType": "replicas"}
    return type(ensemble)(Grids(grids.name, grids.ids, grids.names, info, stack.take([index])))
