"""The options of `read_data`, on the command line."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from replicafit.support.errors import ArgumentError


def _one(text: str) -> Any:
    return Annotated[str | None, typer.Option(help=text, show_default=False)]


def _many(text: str) -> Any:
    return Annotated[list[str] | None, typer.Option(help=f"{text} May be repeated.")]


OPTIONS = {
    "inputs": _many("The input columns: x,Q2. Or NAME=COLUMN, NAME=LOW:HIGH, NAME=NUMBER."),
    "value": _one("The measured column, or the number of a HEPData table's dependent variable."),
    "errors": _many("LABEL=ROLE: uncorrelated, correlated, normalisation, matrix or ignore."),
    "ignore": _many("Columns to leave out."),
    "bins": _many("average, total, centre, midpoint or geometric; or INPUT=RULE."),
    "measures": _one("A formula for what each value is, such as 'd / p'."),
    "constants": _many("For the formula: COLUMN, NAME=COLUMN or NAME=NUMBER."),
    "covariance": _many("A matrix's file, or its table in the record."),
    "correlation": _many("The same, for the correlations of the errors marked 'matrix'."),
    "table": _many("Which table of a HEPData record, or which sheet of a workbook."),
    "missing": _one("drop, to leave out the points with an empty cell."),
    "name": _one("What was measured."),
    "experiment": _one("The experiment's name."),
    "units": _many("NAME=UNIT, in place of the file's."),
    "asymmetric": _one("dagostini, nnpdf or xfitter."),
    "variant": _one("The variant of a set of nnpdf-data."),
    "rows": _one("How many rows of an xFitter file to read."),
    "percent": _one("true or false, for the errors that an xFitter file's Percent leaves out."),
    "encoding": _one("Of text files. By default utf-8."),
}


def _items(words: list[str]) -> list[str]:
    """Commas part them, outside brackets."""
    return [item.strip() for word in words for item in re.split(r",(?![^(\[{]*[)\]}])", word)]


def _pairs(option: str, words: list[str]) -> dict[str, str]:
    """A label may hold commas and equals signs, and what it is set to may not."""
    pairs: dict[str, str] = {}
    for word in words:
        if not re.fullmatch(r"(.+?=[^=,]+(,|$))+", word):
            raise ArgumentError(f"--{option} takes NAME=WHAT, not {word!r}")
        pairs |= {n.strip(): w.strip() for n, w in re.findall(r"(.+?)=([^=,]+)(?:,|$)", word)}
    return pairs


def _choices(words: list[str]) -> dict[str, Any]:
    choices: dict[str, Any] = {}
    for item in _items(words):
        name, _, choice = item.partition("=")
        try:
            choices[name] = float(choice)
        except ValueError:
            choice = choice or name
            choices[name] = tuple(choice.split(":")) if choice.count(":") == 1 else choice
    return choices


def _parsed(option: str, given: Any) -> Any:
    if option in ("inputs", "constants"):
        return _choices(given)
    if option == "bins" and len(given) == 1 and "=" not in given[0]:
        return given[0]
    if option in ("errors", "units", "bins"):
        return _pairs(option, given)
    if option == "value" and given.isdecimal():
        return int(given)
    return _items(given) if option == "ignore" else given


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options, which it gets as one dictionary, `reading`."""

    @wraps(command)
    def call(**arguments: Any) -> None:
        given = {option: arguments.pop(option) for option in OPTIONS}
        command(reading={o: _parsed(o, words) for o, words in given.items() if words}, **arguments)

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [parameter for parameter in own if parameter.name != "reading"] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in OPTIONS.items()
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
