"""The methods of `Ensemble` that reduce it. The work is done in `replicafit.reduce`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict, Unpack, cast

from numpy.typing import ArrayLike

from replicafit.prediction import Prediction

if TYPE_CHECKING:
    from replicafit.data import Dataset
    from replicafit.ensemble import Ensemble
    from replicafit.reduce.reweighting import Reweighting

Ranges: TypeAlias = Mapping[str, tuple[float, float]]
Observables: TypeAlias = ArrayLike | Prediction | Callable[["Ensemble"], ArrayLike | Prediction]


class Scope(TypedDict, total=False):
    """What a reduction must be faithful to."""

    region: Ranges | None
    """Such as `{"x": (1e-5, 0.9)}`. By default the whole grid, or the box round the data."""
    functions: Sequence[str | int] | None
    """By default all."""
    threads: int | None


class Reducible:
    """Each method takes the options of `Scope`. Its result has an `origin`, which names the parent
    and says how faithful the result is on points that the method did not use."""

    @property
    def _ensemble(self) -> Ensemble:
        return cast("Ensemble", self)

    def to_hessian(
        self,
        eigenvectors: int | None = None,
        *,
        tolerance: float | None = None,
        **scope: Unpack[Scope],
    ) -> Ensemble:
        """Symmetric Hessian eigenvectors round the replicas' mean.

        Give their number, or the fraction by which sigma may fall short, or neither for 1%.
        """
        from replicafit.reduce.ensembles import to_hessian

        return to_hessian(self._ensemble, eigenvectors, tolerance, **scope)

    def to_replicas(self, size: int = 1000, *, seed: int = 1, **scope: Unpack[Scope]) -> Ensemble:
        """Gaussian replicas with exactly the centre and the covariance of this Hessian set."""
        from replicafit.reduce.ensembles import to_replicas

        return to_replicas(self._ensemble, size, seed, **scope)

    def compress(
        self,
        size: int,
        *,
        objective: Literal["sigma", "erf"] = "sigma",
        gan: int = 0,
        effort: float = 1.0,
        seed: int = 1,
        **scope: Unpack[Scope],
    ) -> Ensemble:
        """The `size` replicas that best keep the moments, the bins and the correlations.

        Args:
            objective: "erf" is pycompressor's score, for comparison.
            gan: How many replicas from a GAN join the candidates. It needs JAX.
            effort: Scales the length of the search.
        """
        from replicafit.reduce.ensembles import compress

        return compress(self._ensemble, size, objective, gan, effort, seed, **scope)

    def synthesize(
        self,
        size: int,
        *,
        objective: Literal["sigma", "erf"] = "sigma",
        effort: float = 1.0,
        seed: int = 1,
        **scope: Unpack[Scope],
    ) -> Ensemble:
        """As `compress`, and more accurate, with members that are combinations of replicas."""
        from replicafit.reduce.ensembles import synthesize

        return synthesize(self._ensemble, size, objective, effort, seed, **scope)

    def generate(
        self, size: int, *, steps: int = 4000, seed: int = 1, **scope: Unpack[Scope]
    ) -> Ensemble:
        """New members from a GAN that is trained on these replicas. It needs JAX."""
        from replicafit.reduce.ensembles import generate

        return generate(self._ensemble, size, steps, seed, **scope)

    def smpdf(
        self, observables: Observables, *, tolerance: float = 0.05, **scope: Unpack[Scope]
    ) -> Ensemble:
        """Few eigenvectors that give the sigma of these observables, and of nothing else.

        `observables` is a prediction, an array (replicas, ...), or a function that makes either
        from an ensemble of replicas. A function is best: it is tried on the result, so that the
        tolerance holds for observables that are not linear too.
        """
        from replicafit.reduce.ensembles import smpdf

        return smpdf(self._ensemble, observables, tolerance, **scope)

    def reweight(
        self,
        data: Dataset,
        predictions: ArrayLike | Prediction | None = None,
        *,
        formula: Literal["likelihood", "nnpdf"] = "likelihood",
    ) -> Reweighting:
        """Weigh the replicas by data that were not fitted; `.unweight()` then gives an ensemble.

        `predictions`, (replicas, points), is for data that `predict_data` cannot predict.
        """
        from replicafit.reduce.reweighting import reweight

        return reweight(self._ensemble, data, predictions, formula)
