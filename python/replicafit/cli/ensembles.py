"""`replicafit info`, `predict`, `merge` and `extend`."""

import re
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import replicafit as rf
from replicafit.cli.options import Output, Scheduler, Source, Threads, check_output, connect
from replicafit.members.prediction import SHOWN_POINTS
from replicafit.support.arguments import parse_replicas
from replicafit.support.errors import ArgumentError
from replicafit.support.files import ARCHIVE, PREDICTIONS, write_text


def info(source: Source) -> None:
    """Describe an ensemble: its verdict, its chi2 and how it was made."""
    print(rf.load(source))


def _parse_values(text: str, total: bool) -> Any:
    items = text.split(",")
    if re.match(r"\d{4}-\d\d-\d\d", text):
        return np.array(items, dtype="datetime64")
    if ":" not in text:
        return np.array(items, dtype=float)
    edges = [np.array(item.split(":"), dtype=float) for item in items]
    if min(map(len, edges)) < 2:
        raise ValueError
    return rf.Bins(np.hstack([e[:-1] for e in edges]), np.hstack([e[1:] for e in edges]), total)


def _parse_inputs(assignments: list[str], total: bool) -> dict[str, Any]:
    inputs = {}
    for assignment in assignments:
        name, _, values = assignment.rpartition("=")
        try:
            if not name or name in inputs:
                raise ValueError
            inputs[name] = _parse_values(values, total)
        except rf.DataError as error:
            raise ArgumentError(f"{assignment}: {error}".replace("total=True", "--total")) from None
        except ValueError:
            raise ArgumentError(
                "give each input once, as in x=0.1 or Q2=10,100, or for bins pT=10:20:50: "
                f"not {assignment!r}"
            ) from None
    return inputs


def predict(
    source: Source,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="Such as x=0.1 Q2=10,100. Colons part the edges of bins: pT=10:20:50"),
    ] = None,
    points: Annotated[
        Path | None, typer.Option(help="A table with a column, or two edges, for each input.")
    ] = None,
    function: Annotated[
        str | None, typer.Option(help="Which one, if there are several; or a formula.")
    ] = None,
    total: Annotated[
        bool, typer.Option("--total", help="Integrate over bins, in place of averaging.")
    ] = False,
    members: Annotated[bool, typer.Option(help="Add a column for each member.")] = False,
    encoding: Annotated[str, typer.Option(help="Of the table of points.")] = "utf-8",
    threads: Threads = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write a CSV file.")] = None,
) -> None:
    """Give the function and its error at some points, or over bins."""
    ensemble = rf.load(source)
    given: dict[str, Any] = _parse_inputs(inputs or [], total)
    if output:
        check_output(output, source, *([points] if points else []), kind=PREDICTIONS)
    if points:
        from replicafit.readers import read_points

        rest = [name for name in ensemble.inputs if name not in given]
        given |= read_points(points, rest, total=total, encoding=encoding)
    if total and not any(isinstance(entry, rf.Bins) for entry in given.values()):
        raise ArgumentError("--total needs bins, as in pT=10:20")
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
    check_output(output, *shards, kind=ARCHIVE)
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
    check_output(output, source, kind=ARCHIVE)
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
