"""What a user can say about a file that the file does not say itself."""

import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf

from replicafit.data import AsymmetricRule
from replicafit.data.columns import Role
from replicafit.data.contents import Missing
from replicafit.data.layout import Said
from replicafit.measurement import Kernel
from replicafit.support.naming import matches, without_units
from replicafit.support.settings import Settings

type BinRule = Literal["average", "total", "centre", "midpoint", "geometric"]
type InputChoice = str | tuple[str, str] | float


def as_list(given: Any) -> list[Any]:
    """One item need not be written as a list."""
    items = given if isinstance(given, list | tuple) else [given]
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


def _as_constants(given: Any) -> Any:
    """A list names columns, and an array becomes plain data."""
    if not isinstance(given, Mapping):
        return {name: name for name in as_list(given or [])}
    return {name: c.tolist() if hasattr(c, "tolist") else c for name, c in given.items()}


type Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]


class ReadOptions(Settings):
    """The options of `read_data`, which explains them."""

    inputs: dict[str, InputChoice] | Names | None = None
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
    percent: bool | None = None
    table: Names = ()
    missing: Missing = "refuse"
    units: dict[str, str] = Field(default_factory=dict)
    encoding: str = "utf-8"

    def chosen_inputs(self) -> dict[str, InputChoice] | None:
        if isinstance(self.inputs, tuple):
            return {name: name for name in self.inputs}
        return self.inputs

    def said(self, matrix: bool) -> Said:
        """What they say about a table's columns."""
        choices = [c for c in (self.chosen_inputs() or {}).values() if not isinstance(c, float)]
        inputs = [column for c in choices for column in ([c] if isinstance(c, str) else c)]
        return Said(
            None if self.inputs is None else inputs,
            None if self.value is None else str(self.value),
            self.errors,
            self.ignore,
            [column for column in self.constants.values() if isinstance(column, str)],
            matrix,
        )

    def role(self, label: str, labels: Collection[str]) -> Role | None:
        """An entry for the label itself counts first, then the first pattern that matches.

        An entry for another of the labels is no pattern, though only letter case may differ.
        """
        roles = (role for p, role in self.errors.items() if p not in labels and fits(p, label))
        return self.errors.get(label) or next(roles, None)


def fits(pattern: str, label: str) -> bool:
    return matches(pattern, label) or matches(without_units(pattern), label)
