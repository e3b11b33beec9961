"""`replicafit fit`"""

from __future__ import annotations

import sys
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from replicafit.cli.options import Files, Scheduler, Threads, check_output, connect
from replicafit.support.errors import ArgumentError
from replicafit.training.running.checkpoint import Checkpoint

if TYPE_CHECKING:
    from replicafit.runcard.card import Runcard

MethodName = Annotated[str | None, typer.Option(help="gauss-newton (the default) or genetic.")]


def runcard(files: list[Path], method: str | None, **overrides: Any) -> tuple[Runcard, Path]:
    """The runcard that the arguments amount to, and the folder that its paths start from."""
    from replicafit.runcard.card import Runcard

    if any(file.suffix.lower() in (".yaml", ".yml") for file in files):
        if len(files) > 1:
            raise ArgumentError("give one runcard, and list all the data files in it")
        card, folder = Runcard.read(files[0]), files[0].parent
    else:
        card, folder = Runcard(), Path()
        overrides["data"] = [str(file) for file in files] or None
    if method not in (None, card.method.name):
        overrides["method"] = method
    return Runcard(**dict(card) | {k: v for k, v in overrides.items() if v is not None}), folder


def fit(
    files: Files = None,
    replicas: Annotated[str | None, typer.Option(help="N, or FIRST-LAST. By default 1000.")] = None,
    seed: Annotated[int | None, typer.Option(help="By default 1.")] = None,
    method: MethodName = None,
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
    card, folder = runcard(files, method, replicas=replicas, seed=seed)
    named = len(files) == 1 and files[0].suffix.lower() in (".yaml", ".yml")
    shard = f"-{card.replicas}" if "-" in str(card.replicas) else ""
    if output is None:
        output = Path(f"{files[0].stem if named else 'fit'}{shard}.ensemble")
        if output.exists():
            raise ArgumentError(
                f"{output} exists. Give -o {output} to replace it, or another name."
            )
    check_output(output, *files)
    if output.is_file() and output.stat().st_size and not zipfile.is_zipfile(output):
        raise ArgumentError(
            f"{output} exists and is not an ensemble archive; choose another output"
        )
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
