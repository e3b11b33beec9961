"""Arguments that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from replicafit.support.errors import ArgumentError
from replicafit.support.files import check_writable

Source = Annotated[
    str, typer.Argument(help="An archive, a published ensemble's name or an LHAPDF set.")
]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write the result.")]
Threads = Annotated[int | None, typer.Option(help="By default, all cores.")]
Scheduler = Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")]
Files = Annotated[
    list[Path] | None,
    typer.Argument(help="Data tables, or one runcard (.yaml). By default, the proton F2 data."),
]


def check_output(output: Path, *inputs: str | Path) -> None:
    """Before any work: the output can be written, and is none of the inputs."""
    if output.exists() and any(Path(i).exists() and output.samefile(i) for i in inputs):
        raise ArgumentError(f"{output} is an input of this command; choose another output")
    check_writable(output)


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
