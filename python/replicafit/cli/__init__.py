"""The `replicafit` command."""

import sys
import warnings
from typing import Annotated

import typer

from replicafit import __version__
from replicafit.cli import ensembles, export, fit, reduce, validate
from replicafit.cli.options import run
from replicafit.cli.spelling import for_terminal
from replicafit.support.errors import ReplicafitError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    fit.fit,
    ensembles.info,
    ensembles.predict,
    ensembles.merge,
    ensembles.extend,
    validate.closure,
    validate.report,
    reduce.hessian,
    reduce.compress,
    reduce.replicas,
    reduce.pool,
    reduce.compare,
    export.export,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _overview(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """From measurements with correlated errors to a function with a faithful uncertainty."""
    run.command = context.invoked_subcommand
    if version:
        print(__version__)


def main() -> None:
    def spelled(message: object) -> str:
        return for_terminal(str(message), run.command)

    warnings.formatwarning = lambda message, *_, **__: f"warning: {spelled(message)}\n"
    try:
        with run.claims:
            app()
    except (ReplicafitError, OSError, MemoryError) as error:
        sys.exit(f"error: {spelled(error)}")
