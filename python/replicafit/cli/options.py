"""Arguments that several commands share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer

from replicafit.ensemble.loading import PUBLISHED
from replicafit.support.errors import ArgumentError
from replicafit.support.files import check_kind, check_writable, claimed

Source = Annotated[
    str, typer.Argument(help="An archive, a published ensemble's name or an LHAPDF set.")
]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write the result.")]
Threads = Annotated[int | None, typer.Option(help="By default, all cores.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")]
Files = Annotated[
    list[Path] | None,
    typer.Argument(help="Data files, or one runcard (.yaml). By default, the proton F2 data."),
]


@dataclass
class _Run:
    command: str | None = None
    """Whose options a message should show. With None, it shows a runcard's entries."""
    claims: ExitStack = field(default_factory=ExitStack)
    """On the outputs, until the command ends."""


run = _Run()


def check_output(output: Path, *inputs: str | Path, kind: str | None = None) -> None:
    """Before any work: the output can be written, is none of the inputs, and is ours alone."""
    paths = [*map(Path, inputs), *(PUBLISHED / f"{name}.ensemble" for name in inputs)]
    if output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise ArgumentError(f"{output} is an input of this command; choose another output")
    check_writable(output)
    run.claims.enter_context(claimed(output))
    if kind is not None:
        check_kind(output, kind)


@contextmanager
def connect(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ArgumentError("--scheduler needs Dask: install replicafit's extra [dask]") from None
    with Client(scheduler) as client:
        yield client
