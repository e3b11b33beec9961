"""Writing an ensemble as a set."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from replicafit import _core
from replicafit.lhapdf.reading import NAMES_KEY, ORIGIN_KEY, member_file
from replicafit.lhapdf.tabulate import TOLERANCE, tabulate
from replicafit.members.error_kinds import Replicas
from replicafit.members.grids import metadata
from replicafit.members.grids.basis import Grids, error_type
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import names_of
from replicafit.members.grids.stack import Table
from replicafit.members.members import Members
from replicafit.members.region import Ranges
from replicafit.support.arguments import thread_count
from replicafit.support.errors import ArgumentError
from replicafit.support.files import atomic_write, check_writable, temporary_sibling, write_text
from replicafit.support.typing import Floats, PathLike

# Keys that describe the set as a whole, which a member's header must not override with old values.
SET_KEYS = ("SetIndex", "SetDesc", "NumMembers", "ErrorType", "ErrorConfLevel")


def check_destination(folder: PathLike) -> Path:
    """Refuse now a folder that `write` would refuse."""
    folder = Path(os.path.abspath(folder))
    if not re.fullmatch(r"\w[\w.+-]{0,199}", folder.name, re.ASCII):
        raise ArgumentError(
            f"{folder.name!r} cannot name an LHAPDF set: use letters, digits and _ . + -"
        )
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise ArgumentError(f"{folder} exists. A set is never overwritten: choose another name.")
    check_writable(folder.with_name(f"{folder.name}.info"))
    return folder


def _info(ensemble: Members, grids: Grids, members: int) -> Metadata:
    kind, origin = ensemble.kind, ensemble.origin
    info = {key: value for key, value in grids.info.items() if key not in SET_KEYS}
    description = metadata.text(grids.info, "SetDesc", grids.name, "")
    info = {"SetDesc": origin.summary() if origin else description} | info
    info["Format"] = "lhagrid1"
    info["NumMembers"] = str(members)
    info["Flavors"] = tuple(map(str, grids.ids))
    info["ErrorType"] = "+".join([kind.name, *error_type(grids.info, grids.name)[1]])
    if not isinstance(kind, Replicas):
        info["ErrorConfLevel"] = repr(100 * kind.confidence)
    if grids.names != names_of(grids.ids):
        info[NAMES_KEY] = grids.names
    if origin:
        info[ORIGIN_KEY] = origin.model_dump_json(exclude_defaults=True)
    return info


def write(
    ensemble: Members,
    folder: PathLike,
    *,
    region: Ranges | None = None,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
) -> None:
    """Write a set that is named after its folder, and that appears only once it is whole.

    Args:
        region: For networks, the ranges of `x` and `Q2` to cover. By default those of the data,
            with x carried up to 1.
        tolerance: For networks, knots are added until interpolation errs by less, in sigmas.
    """
    folder, threads = check_destination(folder), thread_count(threads)
    replicas, grids = isinstance(ensemble.kind, Replicas), ensemble.basis
    if not isinstance(grids, Grids):
        grids = tabulate(ensemble, folder.name, region, tolerance, threads)
    elif region:
        raise ArgumentError("a set of grids keeps its knots: region= is for networks")
    elif ensemble.mixing is not None:
        grids = grids.combine(ensemble.mixing, clip=replicas, threads=threads)

    members: dict[int, tuple[Metadata, Table, Floats]] = {}
    for stack in grids.files(ensemble.kind):
        first = len(members)
        for table in stack.tables:
            for position, values in zip(table.positions, table.values, strict=True):
                members[first + int(position)] = stack.headers[position], table, values
    core = range(1, len(members) - len(grids.variations))
    temporary = temporary_sibling(folder)

    def write_member(number: int) -> None:
        header, table, values = members[number]
        role = "central" if number not in core else "replica" if replicas else "error"
        own = {k: v for k, v in header.items() if k not in (*SET_KEYS, "PdfType", "Format")}
        text = metadata.dump({"PdfType": role, "Format": "lhagrid1", **own})
        with atomic_write(temporary / member_file(folder.name, number)) as file:
            file.write(f"{text}---\n".encode())
            file.write(_core.format_blocks((table.x, table.q), grids.ids, values))

    try:
        temporary.mkdir()
        with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
            list(pool.map(write_member, members))
        info = _info(ensemble, grids, len(members))
        write_text(temporary / f"{folder.name}.info", metadata.dump(info))
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
