"""The base of everything that is written into a runcard or a manifest."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from replicafit.support.errors import ArgumentError


def explain(error: ValidationError) -> str:
    """The first few problems, each with the option that has it."""
    problems = []
    for problem in error.errors()[:5]:
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "there is no such option"
        place = ".".join(map(str, problem["loc"]))
        problems.append(f"{place}: {message}" if place else message)
    return "; ".join(problems)


class Spec(BaseModel):
    """Immutable plain data, with no unknown keys and no NaN."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Settings(Spec):
    """A spec that users construct, and whose mistakes are therefore our own kind of error."""

    def __init__(self, /, **options: Any) -> None:
        try:
            super().__init__(**options)
        except ValidationError as error:
            raise ArgumentError(f"{type(self).__name__}: {explain(error)}") from None
