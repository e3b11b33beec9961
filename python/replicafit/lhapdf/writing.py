"""Writing an ensemble as a set."""

import os
import re
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from replicafit import _core
from replicafit.lhapdf.contradictions import role_of
from replicafit.lhapdf.info import SET_KEYS, checked, info_of
from replicafit.lhapdf.reading import member_file
from replicafit.lhapdf.tabulate import TOLERANCE, tabulate
from replicafit.members.error_kinds import NoError, Replicas
from replicafit.members.grids import metadata
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.stack import Table
from replicafit.members.members import Members
from replicafit.members.region import Ranges
from replicafit.support.arguments import thread_count
from replicafit.support.errors import ArgumentError
from replicafit.support.files import atomic_write, check_writable, temporary_sibling, write_text
from replicafit.support.typing import Floats, PathLike

# LHAPDF prefers the second, and other programs know only the first.
ROLE_KEYS = ("PdfType", "MemType")


def check_destination(folder: PathLike) -> Path:
    """Refuse now a folder that `write` would refuse."""
    folder = Path(os.path.abspath(folder))
    if not re.fullmatch(r"\w[\w.+-]{0,199}", folder.name, re.ASCII):
        raise ArgumentError(
            f"{folder.name!r} cannot name an LHAPDF set: use letters, digits and _ . + -"
        )
    target = Path(os.path.realpath(folder))
    if os.path.lexists(target) and (not target.is_dir() or any(target.iterdir())):
        raise ArgumentError(f"{folder} exists. A set is never overwritten: choose another name.")
    check_writable(target.with_name(f"{folder.name}.info"))
    return folder


def write(
    ensemble: Members,
    folder: PathLike,
    *,
    region: Ranges | None = None,
    tolerance: float = TOLERANCE,
    info: Mapping[str, object] | None = None,
    threads: int | None = None,
) -> None:
    """Write a set that is named after its folder, and that appears only once it is whole.

    Args:
        region: For networks, the ranges of `x` and `Q2` to cover. By default those of the data,
            with x carried up to 1.
        tolerance: For networks, knots are added until interpolation errs by less, in sigmas.
        info: Further keys of the info file, such as `Authors`, `SetIndex` or `Extrapolator`.
    """
    folder, threads = check_destination(folder), thread_count(threads)
    kind, basis, own_keys = ensemble.kind, ensemble.basis, checked(info or {})
    if region and basis.header():
        raise ArgumentError("a set of grids keeps its knots: region= is for networks")
    grids = (
        basis.tabulated()
        if ensemble.mixing is None
        else basis.tabulated_rows(ensemble.mixing, isinstance(kind, Replicas), threads)
    ) or tabulate(ensemble, folder.name, region, tolerance, threads)

    members: dict[int, tuple[Metadata, Table, Floats]] = {}
    for stack in grids.files(kind):
        first = len(members)
        for table in stack.tables:
            for position, values in zip(table.positions, table.values, strict=True):
                members[first + int(position)] = stack.headers[position], table, values
    core = range(1, len(members) - len(grids.variations))
    # Behind a link, the folder may lie on another disk.
    target = Path(os.path.realpath(folder))
    temporary = temporary_sibling(target)

    def write_member(number: int) -> None:
        header, table, values = members[number]
        roles = dict.fromkeys(ROLE_KEYS, role_of(kind) if number in core else "central")
        fixed = ({} if isinstance(kind, NoError) else roles) | {"Format": "lhagrid1"}
        own = {k: v for k, v in header.items() if k not in (*SET_KEYS, *fixed, *own_keys)}
        text = metadata.dump(fixed | own)
        with atomic_write(temporary / member_file(folder.name, number)) as file:
            file.write(f"{text}---\n".encode())
            file.write(_core.format_blocks((table.x, table.q), grids.ids, values))

    try:
        temporary.mkdir()
        with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
            list(pool.map(write_member, members))
        keys = info_of(ensemble, grids, len(members), own_keys)
        write_text(temporary / f"{folder.name}.info", metadata.dump(keys))
        temporary.rename(target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
