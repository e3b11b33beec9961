"""`replicafit fit`"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from replicafit.cli.options import Files, Scheduler, Threads, check_output, connect, run
from replicafit.cli.reading import with_reading_options
from replicafit.support.errors import ArgumentError
from replicafit.support.files import ARCHIVE
from replicafit.training.running.checkpoint import Checkpoint

if TYPE_CHECKING:
    from replicafit.runcard.card import Runcard

MethodName = Annotated[str | None, typer.Option(help="gauss-newton (the default) or genetic.")]


def is_runcard(file: Path) -> bool:
    """A HEPData table is YAML too."""
    from replicafit.readers.cells import read_text
    from replicafit.readers.documents import SUBMISSION

    if file.suffix.lower() not in (".yaml", ".yml") or file.name == SUBMISSION:
        return False
    return "dependent_variables" not in read_text(file, "latin-1").replace("\0", "")


def runcard(
    files: list[Path], reading: dict[str, Any], method: str | None, **overrides: Any
) -> tuple[Runcard, Path]:
    """The runcard that the arguments amount to, and the folder that its paths start from."""
    from replicafit.runcard.card import Runcard

    has_card = any(map(is_runcard, files))
    if reading and (has_card or not files):
        option = next(iter(reading))
        raise ArgumentError(f"--{option} goes with data files. A runcard has it under its data.")
    if has_card:
        if len(files) > 1:
            raise ArgumentError("give one runcard, and list all the data files in it")
        run.command = None
        card, folder = Runcard.read(files[0]), files[0].parent
    else:
        card, folder = Runcard(), Path()
        if files:
            overrides["data"] = {"files": [{"file": [*map(str, files)]} | reading]}
    if method not in (None, card.method.name):
        overrides["method"] = method
    return Runcard(**dict(card) | {k: v for k, v in overrides.items() if v is not None}), folder


@with_reading_options
def fit(
    reading: dict[str, Any],
    files: Files = None,
    replicas: Annotated[str | None, typer.Option(help="N, or FIRST-LAST. By default 1000.")] = None,
    seed: Annotated[int | None, typer.Option(help="By default 1.")] = None,
    method: MethodName = None,
    scatter: Annotated[
        bool | None, typer.Option(help="Estimate an extra error for each experiment.")
    ] = None,
    threads: Threads = None,
    scheduler: Scheduler = None,
    checkpoint: Annotated[
        bool, typer.Option(help="Keep finished replicas in OUTPUT.checkpoint.")
    ] = True,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="By default fit.ensemble, or the runcard's name."),
    ] = None,
) -> None:
    """Fit an ensemble to data. If it is stopped, the same command resumes it."""
    files = files or []
    card, folder = runcard(files, reading, method, replicas=replicas, seed=seed, scatter=scatter)
    named = len(files) == 1 and is_runcard(files[0])
    shard = f"-{card.replicas}" if "-" in str(card.replicas) else ""
    chosen = output is not None
    output = output or Path(f"{files[0].stem if named else 'fit'}{shard}.ensemble")
    check_output(output, *files, kind=ARCHIVE)
    if output.exists() and not chosen:
        raise ArgumentError(f"{output} exists. Give -o {output} to replace it, or another name.")
    store = output.with_name(f"{output.name}.checkpoint") if checkpoint else None
    try:
        with connect(scheduler) as client:
            ensemble = card.run(folder, threads=threads, executor=client, checkpoint=store)
    except KeyboardInterrupt:
        print("Interrupted.", "Run the same command to resume." if store else "", file=sys.stderr)
        raise typer.Exit(130) from None
    ensemble.save(output)
    if store:
        Checkpoint(store).remove_if_within(ensemble.fitted().numbers.tolist())
    print(ensemble, f"Saved to {output}", sep="\n\n")
