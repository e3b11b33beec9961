"""What a user can say about a file that the file does not say itself."""

import os
import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, InstanceOf

from replicafit.data import AsymmetricRule
from replicafit.measurement import Kernel
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Settings

Role: TypeAlias = Literal["uncorrelated", "correlated", "normalisation", "matrix", "ignore"]
BinRule: TypeAlias = Literal["average", "total", "centre", "midpoint", "geometric"]
InputChoice: TypeAlias = str | tuple[str, str] | float


def as_list(given: Any) -> list[Any]:
    """One item need not be written as a list."""
    items = given if isinstance(given, list | tuple) else [given]
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


def _as_constants(given: Any) -> Any:
    """A list names columns, and an array becomes plain data."""
    if not isinstance(given, Mapping):
        return {name: name for name in as_list(given or [])}
    return {name: c.tolist() if hasattr(c, "tolist") else c for name, c in given.items()}


Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class ReadOptions(Settings):
    """The options of `read_data`, which explains them."""

    inputs: dict[str, InputChoice] | tuple[str, ...] | None = None
    value: str | int | None = None
    name: str | None = Field(default=None, min_length=1)
    errors: dict[str, Role] = Field(default_factory=dict)
    ignore: Names = ()
    experiment: str | None = Field(default=None, min_length=1)
    asymmetric: AsymmetricRule = "dagostini"
    bins: BinRule | dict[str, BinRule] | None = None
    measures: str | InstanceOf[Kernel] | None = None
    constants: Annotated[
        dict[str, str | float | tuple[float, ...]], BeforeValidator(_as_constants)
    ] = Field(default_factory=dict)
    variant: str | None = None
    rows: int | None = Field(default=None, ge=1)

    def chosen_inputs(self) -> dict[str, InputChoice] | None:
        if isinstance(self.inputs, tuple):
            return {name: name for name in self.inputs}
        return self.inputs

    def input_columns(self) -> list[str]:
        choices = [c for c in (self.chosen_inputs() or {}).values() if not isinstance(c, float)]
        return [column for c in choices for column in ([c] if isinstance(c, str) else c)]

    def constant_columns(self) -> list[str]:
        return [column for column in self.constants.values() if isinstance(column, str)]

    def role(self, label: str) -> Role | None:
        """An entry for the label itself counts first, then the first pattern that matches."""
        matching = (role for pattern, role in self.errors.items() if matches(pattern, label))
        return self.errors.get(label) or next(matching, None)


def matches(pattern: str, label: str) -> bool:
    """Letter case does not count, and * stands for any text."""
    return fnmatchcase(label.casefold(), re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold()))


def without_units(label: str) -> str:
    return re.sub(r" \[[^\[\]]*\]$", "", label)


def find(wanted: str, labels: Collection[str], where: str, what: str) -> str:
    """The label that a user means, who may leave out its units or change its letter case."""
    for form in (str, str.casefold, lambda label: without_units(label).casefold()):
        if len(found := [label for label in labels if form(label) == form(wanted)]) == 1:
            return found[0]
    raise ArgumentError(f"{where} has no {what} {wanted!r}, only {listing(labels)}")


def listing(labels: Collection[str], most: int = 20) -> str:
    shown = ", ".join(map(repr, list(labels)[:most])) or "none"
    return shown + (f" and {len(labels) - most} more" if len(labels) > most else "")
