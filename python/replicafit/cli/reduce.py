"""`replicafit hessian`, `compress` and `replicas`, and `export --to lhapdf`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, cast

import typer

import replicafit as rf
from replicafit.cli.options import Output, Source, Threads, check_output
from replicafit.ensemble.loading import find_source
from replicafit.lhapdf.tabulate import TOLERANCE
from replicafit.lhapdf.writing import check_destination
from replicafit.members.region import Ranges
from replicafit.reduce.matrices import Objective
from replicafit.reduce.scope import Scope
from replicafit.support.errors import ArgumentError

Region = Annotated[
    list[str] | None,
    typer.Option(help="An input's range, such as x=1e-5:0.9. By default that of the grid or data."),
]
Functions = Annotated[str | None, typer.Option(help="Such as g,u,d or 21,2,1. By default all.")]
Size = Annotated[int, typer.Option(help="The number of members.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same set.")]


def _parse_region(assignments: list[str] | None) -> Ranges:
    region = {}
    for assignment in assignments or []:
        name, _, ends = assignment.rpartition("=")
        try:
            low, high = map(float, ends.split(":"))
        except ValueError:
            raise ArgumentError(f"give a range as in x=1e-5:0.9, not {assignment!r}") from None
        region[name] = low, high
    return region


def _scope(region: list[str] | None, functions: str | None, threads: int | None) -> Scope:
    names = None if functions is None else [name.strip() for name in functions.split(",")]
    return {"region": _parse_region(region), "functions": names, "threads": threads}


def _check_outside(source: Path, output: Path) -> None:
    if source.is_dir() and source.resolve() in (output.resolve(), *output.resolve().parents):
        raise ArgumentError(f"{output} lies in the input of this command; choose another output")


def _convert(
    source: str, output: Path, threads: int | None, reduce: Callable[[rf.Ensemble], rf.Ensemble]
) -> None:
    """Writes the kind that it reads."""
    path = find_source(source)
    _check_outside(path, output)
    if path.is_dir():
        check_destination(output)
        reduced = reduce(rf.load(path, threads=threads))
        rf.lhapdf.write(reduced, output, threads=threads)
    else:
        check_output(output, path)
        reduced = reduce(rf.load(path))
        reduced.save(output)
    print(reduced.origin, f"Saved to {output}", sep="\n\n")


def hessian(
    source: Source,
    output: Output,
    eigenvectors: Annotated[int | None, typer.Option(help="How many.")] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="Or how far sigma may fall short. By default 0.01.")
    ] = None,
    region: Region = None,
    functions: Functions = None,
    threads: Threads = None,
) -> None:
    """Turn replicas into symmetric Hessian eigenvectors."""
    scope = _scope(region, functions, threads)
    _convert(
        source, output, threads, lambda e: e.to_hessian(eigenvectors, tolerance=tolerance, **scope)
    )


def compress(
    source: Source,
    size: Size,
    output: Output,
    synthesize: Annotated[
        bool, typer.Option("--synthesize", help="Combine replicas, which is more accurate.")
    ] = False,
    gan: Annotated[int, typer.Option(help="Add so many candidates from a GAN.")] = 0,
    objective: Annotated[str, typer.Option(help="sigma, or erf as in pycompressor.")] = "sigma",
    effort: Annotated[float, typer.Option(help="Scales the length of the search.")] = 1.0,
    seed: Seed = 1,
    region: Region = None,
    functions: Functions = None,
    threads: Threads = None,
) -> None:
    """Make a few members that stand for many replicas."""
    if synthesize and gan:
        raise ArgumentError("--gan adds candidates for a subset, and --synthesize needs none")
    scope, goal = _scope(region, functions, threads), cast(Objective, objective)

    def reduce(parent: rf.Ensemble) -> rf.Ensemble:
        if synthesize:
            return parent.synthesize(size, objective=goal, effort=effort, seed=seed, **scope)
        return parent.compress(size, objective=goal, gan=gan, effort=effort, seed=seed, **scope)

    _convert(source, output, threads, reduce)


def replicas(
    source: Source, output: Output, size: Size = 1000, seed: Seed = 1, threads: Threads = None
) -> None:
    """Turn a Hessian set into Gaussian replicas."""
    _convert(source, output, threads, lambda e: e.to_replicas(size, seed=seed, threads=threads))


def export_lhapdf(
    source: str,
    output: Path,
    region: list[str] | None = None,
    tolerance: float = TOLERANCE,
    threads: int | None = None,
) -> None:
    _check_outside(find_source(source), output)
    check_destination(output)
    ranges = _parse_region(region)
    rf.lhapdf.write(rf.load(source), output, region=ranges, tolerance=tolerance, threads=threads)
    print(f"Saved to {output}")
