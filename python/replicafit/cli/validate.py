"""`replicafit closure` and `report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import replicafit as rf
from replicafit.cli.fit import MethodName, runcard
from replicafit.cli.options import Files, Output, Scheduler, Source, Threads, check_output, connect
from replicafit.cli.reading import with_reading_options
from replicafit.support.files import REPORT


@with_reading_options
def closure(
    reading: dict[str, Any],
    files: Files = None,
    truth: Annotated[
        str | None, typer.Option(help="An ensemble. By default, a fit to the data.")
    ] = None,
    member: Annotated[int, typer.Option(help="Which of its members is the truth.")] = 1,
    level: Annotated[int, typer.Option(help="0, 1 or 2.")] = 2,
    runs: Annotated[int, typer.Option(help="Runs of the universe.")] = 25,
    replicas: Annotated[int, typer.Option(help="In each run.")] = 45,
    seed: Annotated[int | None, typer.Option(help="By default 1.")] = None,
    method: MethodName = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Test the errors on pseudo-data with a known truth. If they fail, the exit status is 3."""
    card, folder = runcard(files or [], reading, method, seed=seed)
    data, assumed = card.data.load(folder), card.assumptions()
    if truth is None:
        default: dict[str, Any] = {**assumed, "method": None}
        true = rf.fit(data, [member], card.seed, threads=threads, **default).member(1)
    else:
        true = rf.load(truth).member(member)
    with connect(scheduler) as client:
        result = rf.closure_test(
            data,
            true,
            level,
            runs,
            replicas,
            seed=card.seed,
            threads=threads,
            executor=client,
            **assumed,
        )
    print(result)
    raise typer.Exit(0 if result.passed else 3)


def report(source: Source, output: Output) -> None:
    """Write one self-contained HTML page on an ensemble."""
    check_output(output, source, kind=REPORT)
    rf.write_report(rf.load(source), output, Path(source).name)
    print(f"Saved to {output}")
