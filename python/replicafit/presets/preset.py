"""What a fit assumes before its user says anything."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from replicafit.model.choices import Model, Parameter
from replicafit.model.constraints import Constraint


@dataclass(frozen=True)
class Preset:
    """A user's models and parameters override these, and a user's constraints add to them."""

    models: Mapping[str, Model]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    constraints: tuple[Constraint, ...] = ()
    evolved: bool = False
    declared_errors: bool = False
