"""Everything that training needs, so that any process can train any replica."""

from dataclasses import dataclass

from pydantic import Field

from replicafit import _core
from replicafit.data import Dataset
from replicafit.model.choices import Model
from replicafit.model.forms import NetworksSpec
from replicafit.model.methods import GaussNewton, Method
from replicafit.support.settings import Spec
from replicafit.support.typing import Floats


class FitSettings(Spec):
    """What the user chose."""

    method: Method
    model: dict[str, Model]
    seed: int = Field(ge=0, lt=2**63)
    training_seed: int = Field(ge=0, lt=2**63)
    fluctuate: bool
    """Whether each replica has its own Monte Carlo data, or all have the data themselves."""

    @property
    def seeds(self) -> tuple[int | None, int]:
        return self.seed if self.fluctuate else None, self.training_seed


class Prior(Spec):
    """What the data chose for the Gauss-Newton method."""

    mean: tuple[float, ...]
    width: tuple[float, ...]
    """Of each weight of each network, in order."""
    frontier: tuple[float, ...]
    """For each function, the width of its frontier units' weights."""
    roughness: tuple[float, ...]
    """For each function, the scale of its first layer's widths."""
    determined: float
    """The effective number of parameters."""
    limit: float
    """A replica whose chi2 against the central data ends above this is trained again."""
    plain_size: bool = False
    """Whether the fit's overall size is set as if there were no correlations."""


@dataclass(frozen=True, eq=False)
class Plan:
    data: Dataset
    settings: FitSettings
    networks: NetworksSpec
    prior: Prior | None = None
    t0: Floats | None = None
    """The prediction with which multiplicative errors scale."""

    def sampler(self) -> _core.Sampler:
        return self.data.sampler(self.t0, additive=isinstance(self.settings.method, GaussNewton))

    def conflict(self, data: Dataset, settings: FitSettings) -> str | None:
        """What keeps this plan's replicas from standing beside those of another fit."""
        if self.data.fingerprint != data.fingerprint:
            return "data"
        differing = [key for key, value in self.settings if getattr(settings, key) != value]
        return f"settings ({', '.join(differing)})" if differing else None
