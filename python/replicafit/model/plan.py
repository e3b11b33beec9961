"""Everything that training needs, so that any process can train any replica."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from pydantic import Field, InstanceOf
from pydantic.json_schema import SkipJsonSchema

from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel, Widening
from replicafit.data.scaling import Scaling
from replicafit.model.choices import Model, Parameter
from replicafit.model.constraints import Constraint
from replicafit.model.forms import NetworksSpec
from replicafit.model.methods import Method
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, Floats

WIDENING, PULL_SPREADS = "widening_", "pull_spreads"


class FitSettings(Spec):
    """What the user chose."""

    method: Method
    model: dict[str, Model]
    """For each function."""
    parameters: dict[str, Parameter] = {}  # noqa: RUF012 (pydantic copies it)
    constraints: SkipJsonSchema[tuple[InstanceOf[Constraint], ...]] = Field(
        default=(), exclude=True
    )
    evolved: bool = False
    """Whether the functions are the partons at Q0, which the ensemble presents at any scale."""
    declared_errors: bool = False
    """Whether errors scale with the fit only as the data declare, and no power is estimated."""
    seed: int = Field(ge=0, lt=2**63)
    training_seed: int = Field(ge=0, lt=2**63)
    fluctuate: bool
    """Whether each replica has its own Monte Carlo data, or all have the data themselves."""
    scatter: bool = False
    """Whether an extra error is estimated for each experiment, and carried into the band."""

    @property
    def seeds(self) -> tuple[int | None, int]:
        return self.seed if self.fluctuate else None, self.training_seed


class Prior(Spec):
    """Of one function's output before its link. Each width is a standard deviation."""

    centre: float
    level: float
    """The width of the constant."""
    trend: float = 0.0
    """The width of each linear or quadratic term."""
    field: float = 0.0
    height: float = 0.0
    """The width of a network's output."""
    roughness: tuple[float, ...] = ()
    """For each feature, the width of the first layer's weights."""
    unseen: float = 0.0

    def scaled(self, faster: float, higher: float) -> Prior:
        roughness = tuple(float(faster) * width for width in self.roughness)
        return self.model_copy(
            update={"roughness": roughness, "height": float(higher) * self.height}
        )


class Candidate(Spec):
    """One of the models that members follow."""

    trial: int = Field(ge=0)
    share: float = Field(ge=0, le=1)
    priors: tuple[Prior, ...]
    about: int = Field(ge=0)
    """The model whose fit to the central data this one is linearised about."""
    searched: bool
    """Whether a replica starts from its anchor, and not from that fit."""
    limit: float | None
    """A replica whose chi2 against the central data ends above this is trained again."""


class Trial(Spec):
    """A kind of model that was tried."""

    model: str
    chi2: float | None
    determined: float | None
    """The effective number of parameters. None for a model that was scored without a fit."""
    score: float
    """-2 ln(evidence times prior), from the best trial's."""
    share: float


class Posterior(Spec):
    """What the data chose for the Gauss-Newton method."""

    candidates: tuple[Candidate, ...] = Field(min_length=1)
    trials: tuple[Trial, ...]
    steps: tuple[float, ...]
    """For each physical parameter, the size of a step."""
    condensed: bool = False
    """Whether the replicas are drawn and trained in the space of a kernel's nodes."""
    findings: tuple[str, ...] = ()
    """Cautions that the calibration came upon."""
    faults: tuple[str, ...] = ()
    """Those on data that disagree with each other, with their errors or with the model."""
    estimates: str = ""
    """The extra errors that were estimated, in words."""


@dataclass(frozen=True, eq=False)
class Plan:
    data: Dataset
    settings: FitSettings
    networks: NetworksSpec
    t0: Floats | None = None
    """The prediction with which errors scale."""
    scaling: Scaling | None = None
    posterior: Posterior | None = None
    arrays: Mapping[str, Array] = field(default_factory=dict)
    """`markers_F`, and with a posterior: `levels`, `softness`, `bound_levels` and `centre_M`.
    Where they apply: `about` for kernels, `pull_spreads`, and a `Widening` as `widening_*`."""
    frozen: bool = False
    """Whether it was made by a method that this release no longer has."""

    @cached_property
    def errors(self) -> ErrorModel:
        parts = [self.arrays.get(WIDENING + name) for name in Widening._fields]
        widening = None if parts[0] is None else Widening._make(parts)
        return ErrorModel(self.data.contents, self.t0, self.scaling, widening)

    @property
    def condensed(self) -> bool:
        return self.posterior is not None and self.posterior.condensed

    def conflict(self, data: Dataset, settings: FitSettings) -> str | None:
        """What keeps this plan's replicas from standing beside those of another fit."""
        if self.data.fingerprint != data.fingerprint:
            return "data"
        differing = [key for key, value in self.settings if getattr(settings, key) != value]
        return f"settings ({', '.join(differing)})" if differing else None
