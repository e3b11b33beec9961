"""`replicafit hessian`, `compress`, `replicas`, `pool` and `compare`, and `export --to lhapdf`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, cast

import typer

import replicafit as rf
from replicafit.cli.options import Output, Source, Threads, check_output
from replicafit.ensemble.loading import find_source, is_set
from replicafit.lhapdf.tabulate import TOLERANCE
from replicafit.lhapdf.writing import check_destination
from replicafit.members.region import Ranges
from replicafit.reduce.matrices import Objective
from replicafit.reduce.scope import Scope
from replicafit.support.errors import ArgumentError
from replicafit.support.files import ARCHIVE, REPORT

Region = Annotated[
    list[str] | None,
    typer.Option(help="An input's range, such as x=1e-5:0.9. By default that of the grid or data."),
]
Functions = Annotated[str | None, typer.Option(help="Such as g,u,d or 21,2,1. By default all.")]
Sources = Annotated[list[str], typer.Argument(help="Archives, published ensembles or LHAPDF sets.")]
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


def _names(functions: str | None) -> list[str] | None:
    return None if functions is None else [name.strip() for name in functions.split(",")]


def _scope(region: list[str] | None, functions: str | None, threads: int | None) -> Scope:
    return {"region": _parse_region(region), "functions": _names(functions), "threads": threads}


def _check_outside(source: Path, output: Path) -> None:
    if source.is_dir() and source.resolve() in (output.resolve(), *output.resolve().parents):
        raise ArgumentError(f"{output} lies in the input of this command; choose another output")


def _convert(
    sources: Sequence[str], output: Path, threads: int | None, reduce: Callable[..., rf.Ensemble]
) -> None:
    """Writes a set if it reads only sets, and otherwise an archive."""
    paths, as_set = [find_source(source) for source in sources], all(map(is_set, sources))
    for path in paths:
        _check_outside(path, output)
    if as_set:
        check_destination(output)
    else:
        check_output(output, *paths, kind=ARCHIVE)
    reduced = reduce(*(rf.load(source, threads=threads) for source in sources))
    if as_set:
        rf.lhapdf.write(reduced, output, threads=threads)
    else:
        reduced.save(output)
    print(reduced.origin, f"Saved to {output}", sep="\n\n")


def hessian(
    source: Source,
    output: Output,
    eigenvectors: Annotated[int | None, typer.Option(help="How many.")] = None,
    tolerance: Annotated[
        float | None, typer.Option(help="Or how far any sigma may fall short. By default 0.01.")
    ] = None,
    region: Region = None,
    functions: Functions = None,
    threads: Threads = None,
) -> None:
    """Turn replicas into symmetric Hessian eigenvectors."""
    scope = _scope(region, functions, threads)
    _convert(
        [source],
        output,
        threads,
        lambda e: e.to_hessian(eigenvectors, tolerance=tolerance, **scope),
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

    _convert([source], output, threads, reduce)


def replicas(
    source: Source, output: Output, size: Size = 1000, seed: Seed = 1, threads: Threads = None
) -> None:
    """Turn a Hessian set into Gaussian replicas."""
    _convert([source], output, threads, lambda e: e.to_replicas(size, seed=seed, threads=threads))


def pool(
    sources: Sources,
    output: Output,
    size: Annotated[
        int | None, typer.Option(help="Members in all. By default the fewest replicas, from each.")
    ] = None,
    seed: Seed = 1,
    mixed_theory: Annotated[
        bool, typer.Option("--mixed-theory", help="Accept sets that differ in alpha_s or in order.")
    ] = False,
    region: Region = None,
    functions: Functions = None,
    threads: Threads = None,
) -> None:
    """Join replica and Hessian sets in equal shares, as PDF4LHC does."""
    scope = _scope(region, functions, threads)
    join = partial(rf.pool, size=size, seed=seed, mixed_theory=mixed_theory, **scope)
    _convert(sources, output, threads, join)


def compare(
    sources: Sources,
    output: Output,
    q2: Annotated[
        float | None, typer.Option("--Q2", help="In GeV^2. By default 1e4, or the nearest covered.")
    ] = None,
    functions: Annotated[str | None, typer.Option(help="Such as g,u,d or 21,2,1.")] = None,
    energy: Annotated[float, typer.Option(help="Of the collider, in GeV.")] = 13600.0,
) -> None:
    """Write an HTML page of ratios to the first set, errors and luminosities."""
    check_output(output, *map(find_source, sources), kind=REPORT)
    ensembles = [rf.load(source) for source in sources]
    names = [Path(source).absolute().name for source in sources]
    labels = names if len(set(names)) == len(names) else sources
    named = dict(zip(labels, ensembles, strict=True))
    rf.write_comparison(named, output, Q2=q2, functions=_names(functions), energy=energy)
    print(f"Saved to {output}")


def _parse_keys(assignments: list[str] | None) -> dict[str, str]:
    parts = [assignment.partition("=") for assignment in assignments or []]
    if not all(key and sign for key, sign, _ in parts):
        raise ArgumentError("give a key of the info file as in --info Authors=NAME")
    return {key: value for key, _, value in parts}


def export_lhapdf(
    source: str,
    output: Path,
    region: list[str] | None = None,
    tolerance: float = TOLERANCE,
    info: list[str] | None = None,
    threads: int | None = None,
) -> None:
    _check_outside(find_source(source), output)
    check_destination(output)
    ranges, keys = _parse_region(region), _parse_keys(info)
    rf.lhapdf.write(
        rf.load(source), output, region=ranges, tolerance=tolerance, info=keys, threads=threads
    )
    print(f"Saved to {output}")
