"""A runcard: the arguments of `fit`, written as YAML."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pydantic import Field, field_validator

from replicafit.ensemble import Ensemble
from replicafit.measurement import Bins
from replicafit.model.choices import Edge, Model, Parameter
from replicafit.model.constraints import Constraint
from replicafit.model.methods import GaussNewton, Method
from replicafit.readers.cells import read_text
from replicafit.runcard.request import DataRequest
from replicafit.support.arguments import parse_replicas
from replicafit.support.errors import ArgumentError, FormatError
from replicafit.support.settings import Settings
from replicafit.support.typing import PathLike
from replicafit.support.yaml_text import parse_documents
from replicafit.training.fit import fit

type Numbers = float | tuple[float, ...]


class BinsCard(Settings):
    low: Edge | tuple[Edge, ...]
    high: Edge | tuple[Edge, ...]
    """`.inf` or null is an open end."""
    total: bool = False

    def build(self) -> Bins:
        low, high = (np.array(ends, dtype=float) for ends in (self.low, self.high))
        return Bins(np.nan_to_num(low, nan=-np.inf), np.nan_to_num(high, nan=np.inf), self.total)


class ConstraintCard(Settings):
    """The arguments of a `Constraint`."""

    inputs: dict[str, Numbers | BinsCard]
    measures: str | None = None
    equals: Numbers | None = None
    at_least: Numbers | None = None
    at_most: Numbers | None = None

    def build(self) -> Constraint:
        inputs = {n: v.build() if isinstance(v, BinsCard) else v for n, v in self.inputs.items()}
        return Constraint(inputs, **self.model_dump(exclude={"inputs"}))


class Runcard(Settings):
    data: DataRequest = Field(default_factory=DataRequest)
    replicas: int | str = 1000
    """How many, or `FIRST-LAST`."""
    seed: int = 1
    training_seed: int | None = None
    fluctuate: bool = True
    scatter: bool = False
    method: Method = Field(default_factory=GaussNewton)
    model: Model | None = None
    models: dict[str, Model] | None = None
    """In place of `model`, one for each function."""

    parameters: dict[str, Parameter] = Field(default_factory=dict)
    constraints: tuple[ConstraintCard, ...] = ()

    @field_validator("method", mode="before")
    @classmethod
    def _by_name(cls, method: Any) -> Any:
        return {"name": method} if isinstance(method, str) else method

    @classmethod
    def read(cls, path: PathLike) -> Runcard:
        text = read_text(Path(path))
        parse_documents(text, str(path))  # It refuses a repeated key, which PyYAML would drop.
        try:
            fields = yaml.safe_load(text) or {}
            if not isinstance(fields, dict):
                raise ArgumentError("a runcard is a mapping of options, such as `replicas: 100`")
            if "dependent_variables" in fields:
                raise ArgumentError(
                    "this is a HEPData table. Name it under `data:` in a runcard, which can also "
                    "say how its errors are correlated."
                )
            return cls(**{str(key): value for key, value in fields.items()})
        except (yaml.YAMLError, ArgumentError) as error:
            raise FormatError(f"{path}: {error}") from None

    def assumptions(self) -> dict[str, Any]:
        """The arguments that a fit and a closure test share."""
        if self.model and self.models:
            raise ArgumentError("a runcard has model or models, not both")
        return {
            "method": self.method,
            "model": self.model or self.models,
            "parameters": self.parameters,
            "constraints": [constraint.build() for constraint in self.constraints],
        }

    def run(self, folder: PathLike = ".", **options: Any) -> Ensemble:
        """Fit, with the data's paths taken from `folder`. The options go to `fit`."""
        replicas = parse_replicas(self.replicas)
        return fit(
            self.data.load(Path(folder)),
            replicas,
            self.seed,
            training_seed=self.training_seed,
            fluctuate=self.fluctuate,
            scatter=self.scatter,
            **self.assumptions(),
            **options,
        )
