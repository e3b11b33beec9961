"""`replicafit info`, `predict`, `merge` and `extend`."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import replicafit as rf
from replicafit.cli.options import Output, Scheduler, Source, Threads, check_output, connect
from replicafit.members.prediction import SHOWN_POINTS
from replicafit.support.arguments import parse_replicas
from replicafit.support.errors import ArgumentError
from replicafit.support.files import write_text
from replicafit.support.typing import Floats


def info(source: Source) -> None:
    """Describe an ensemble: its verdict, its chi2 and how it was made."""
    print(rf.load(source))


def _parse_inputs(assignments: list[str]) -> dict[str, Floats]:
    inputs = {}
    for assignment in assignments:
        name, _, values = assignment.rpartition("=")
        try:
            if not name or name in inputs:
                raise ValueError
            inputs[name] = np.array(values.split(","), dtype=float)
        except ValueError:
            raise ArgumentError(
                f"give each input once, as in x=0.1 or Q2=10,100: not {assignment!r}"
            ) from None
    return inputs


def predict(
    source: Source,
    inputs: Annotated[list[str] | None, typer.Argument(help="Such as x=0.1 Q2=10,100")] = None,
    points: Annotated[
        Path | None, typer.Option(help="A CSV file with a column for each input.")
    ] = None,
    function: Annotated[str | None, typer.Option(help="Which one, if there are several.")] = None,
    members: Annotated[bool, typer.Option(help="Add a column for each member.")] = False,
    threads: Threads = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write a CSV file.")] = None,
) -> None:
    """Give the function and its error at some points."""
    ensemble = rf.load(source)
    given: dict[str, Any] = _parse_inputs(inputs or [])
    if output:
        check_output(output, source, *([points] if points else []))
    if points:
        from replicafit.readers import read_points

        given |= read_points(points, [name for name in ensemble.inputs if name not in given])
    prediction = ensemble.predict(given, function=function, threads=threads)
    if not (output or points or members or prediction.central.size > SHOWN_POINTS):
        print(prediction)
    elif output:
        write_text(output, prediction.to_csv(members))
    else:
        print(prediction.to_csv(members), end="")


def merge(
    shards: Annotated[list[str], typer.Argument(help="Archives of one fit.")], output: Output
) -> None:
    """Join fits that differ only in their range of replicas."""
    check_output(output, *shards)
    merged = rf.merge(*map(rf.load, shards))
    merged.save(output)
    print(merged, f"Saved to {output}", sep="\n\n")


def extend(
    source: Source,
    replicas: Annotated[str, typer.Option(help="The total N, or FIRST-LAST.")],
    output: Output,
    only_new: Annotated[bool, typer.Option("--only-new", help="Write a shard for merge.")] = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Add replicas to an ensemble, with its own data and settings."""
    check_output(output, source)
    with connect(scheduler) as client:
        ensemble = rf.extend(
            rf.load(source),
            parse_replicas(replicas),
            only_new=only_new,
            threads=threads,
            executor=client,
        )
    ensemble.save(output)
    print(ensemble, f"Saved to {output}", sep="\n\n")
