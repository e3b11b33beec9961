"""A probability distribution of functions, with all that users ask of one.

Its methods import their modules late, so that loading and predicting start quickly.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Literal, Unpack

from numpy.typing import ArrayLike

from replicafit import archive
from replicafit.data import Dataset
from replicafit.members.members import Members
from replicafit.members.prediction import Prediction
from replicafit.support.display import Displayed, Section
from replicafit.support.typing import PathLike
from replicafit.verdict import cautions

if TYPE_CHECKING:
    import pandas as pd

    from replicafit.reduce.reweighting import Reweighting
    from replicafit.reduce.scope import Observables, Scope
    from replicafit.verdict.tables import Tables


class Ensemble(Displayed, Members):
    """A probability distribution of functions: fitted replicas, an LHAPDF set, or a reduction.

    Each reduction takes `region=`, `functions=` and `threads=`. Its result has an `origin`, which
    names the parent and says how faithful the result is on points that the method did not use.
    """

    def save(self, path: PathLike) -> None:
        """Write an archive. It replaces an earlier file only once it is whole."""
        archive.save(self, path)

    @cached_property
    def _faults(self) -> list[str]:
        return cautions.of_data(self)

    def cautions(self) -> list[str]:
        """What not to trust and why, in sentences. It is empty when all is well."""
        if self.training is not None:
            return [*super().cautions(), *self._faults, *cautions.of_values(self)]
        from replicafit.lhapdf.contradictions import contradictions

        grids = self.basis.header() if self.mixing is None and self.origin is None else None
        found = contradictions(grids, self.kind) if grids and grids is self.basis else []
        return [*super().cautions(), *(f"In {self.basis.title()}, {text}." for text in found)]

    @cached_property
    def _tables(self) -> Tables:
        from replicafit.verdict.tables import Tables

        return Tables(self)

    def nuisances(self) -> pd.DataFrame:
        """For each correlated source: its `pull`, the `constraint` that is left of its error, the
        `spread` that the pull has for sound data, and pull over spread as its `significance`."""
        return self._tables.nuisances()

    def residuals(self) -> pd.DataFrame:
        """For each point: the fit, the value `shifted` by the sources' pulls, and its `pull`."""
        return self._tables.residuals()

    def budget(
        self, quantity: Prediction, by: Literal["source", "experiment"] = "source"
    ) -> pd.DataFrame:
        """The error of one predicted number, split into parts that add in quadrature."""
        return self._tables.budget(quantity, by)

    def sections(self) -> list[Section]:
        what = f"{', '.join(self.functions)}({', '.join(self.inputs)})"
        overview = f"{len(self)} {self.kind.noun} of {what}. {self.basis.describe()}"
        if self.training is None:
            return [*self.cautions(), *(self.origin.sections() if self.origin else ()), overview]
        verdict = " ".join([*self.cautions(), cautions.closing(self, self._faults)]).strip()
        return [verdict, self.chi2().table(), overview, self.training.describe()]

    def to_hessian(
        self,
        eigenvectors: int | None = None,
        *,
        tolerance: float | None = None,
        **scope: Unpack[Scope],
    ) -> Ensemble:
        """Symmetric Hessian eigenvectors round the replicas' mean.

        Give their number, or the fraction by which sigma may fall short, or neither for 1%. That
        holds for values, differences, ratios, derivatives, integrals and the fitted data.
        """
        from replicafit.reduce.ensembles import to_hessian

        return Ensemble.of(to_hessian(self, eigenvectors, tolerance, **scope))

    def to_replicas(self, size: int = 1000, *, seed: int = 1, **scope: Unpack[Scope]) -> Ensemble:
        """Gaussian replicas with exactly the centre and the covariance of this Hessian set."""
        from replicafit.reduce.ensembles import to_replicas

        return Ensemble.of(to_replicas(self, size, seed, **scope))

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

        return Ensemble.of(compress(self, size, objective, gan, effort, seed, **scope))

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

        return Ensemble.of(synthesize(self, size, objective, effort, seed, **scope))

    def generate(
        self, size: int, *, steps: int = 4000, seed: int = 1, **scope: Unpack[Scope]
    ) -> Ensemble:
        """New members from a GAN that is trained on these replicas. It needs JAX."""
        from replicafit.reduce.ensembles import generate

        return Ensemble.of(generate(self, size, steps, seed, **scope))

    def smpdf(
        self, observables: Observables, *, tolerance: float = 0.05, **scope: Unpack[Scope]
    ) -> Ensemble:
        """Few eigenvectors that give the sigma of these observables, and of nothing else.

        `observables` is a prediction, an array (replicas, ...), or a function that makes either
        from an ensemble of replicas. A function is best: it is tried on the result, so that the
        tolerance holds for observables that are not linear too.
        """
        from replicafit.reduce.ensembles import smpdf

        return Ensemble.of(smpdf(self, observables, tolerance, **scope))

    def reweight(
        self,
        data: Dataset,
        predictions: ArrayLike | Prediction | None = None,
        *,
        formula: Literal["likelihood", "nnpdf"] = "likelihood",
    ) -> Reweighting[Ensemble]:
        """Weigh the replicas by data that were not fitted; `.unweight()` then gives an ensemble.

        `predictions`, (replicas, points), is for data that `predict_data` cannot predict.
        """
        from replicafit.reduce.reweighting import reweight

        return reweight(self, data, predictions, formula)
