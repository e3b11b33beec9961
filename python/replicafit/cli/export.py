"""`replicafit export`"""

from enum import StrEnum
from typing import Annotated

import typer

import replicafit as rf
from replicafit.cli.options import Output, Source, Threads, check_output
from replicafit.cli.reduce import Region, export_lhapdf
from replicafit.lhapdf.tabulate import TOLERANCE
from replicafit.support.errors import ArgumentError


class Target(StrEnum):
    LHAPDF = "lhapdf"
    C = "c"
    FORTRAN = "fortran"


def export(
    source: Source,
    to: Annotated[Target, typer.Option(case_sensitive=False, help="The format.")],
    output: Output,
    prefix: Annotated[
        str | None, typer.Option(help="C and Fortran: how the routines' names start.")
    ] = None,
    region: Region = None,
    tolerance: Annotated[
        float, typer.Option(help="LHAPDF: the grid's error, in sigmas.")
    ] = TOLERANCE,
    info: Annotated[
        list[str] | None, typer.Option(help="LHAPDF: a key of the info file, as in Authors=NAME.")
    ] = None,
    threads: Threads = None,
) -> None:
    """Write an ensemble as an LHAPDF set, or as one C or Fortran file."""
    if prefix if to == Target.LHAPDF else region or info or tolerance != TOLERANCE:
        raise ArgumentError(
            "--prefix is for C and Fortran; --region, --tolerance and --info are for LHAPDF"
        )
    if to == Target.LHAPDF:
        export_lhapdf(source, output, region, tolerance, info, threads)
        return
    check_output(output, source)
    write = rf.export.to_c if to == Target.C else rf.export.to_fortran
    write(rf.load(source), output, prefix=prefix)
    print(f"Saved to {output}")
