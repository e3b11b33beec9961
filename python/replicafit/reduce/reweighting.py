"""What new data do to an ensemble, without a refit."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel
from replicafit.members.error_kinds import axis_count
from replicafit.members.members import Members
from replicafit.members.prediction import Prediction
from replicafit.reduce import weights as weighting
from replicafit.reduce.ensembles import pick, recorded, sample_replicas
from replicafit.reduce.matrices import as_table
from replicafit.reduce.scope import Scope
from replicafit.support.display import Displayed, Section
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Reweighting[M: Members](Displayed):
    """An ensemble's replicas, weighted by how well each describes new data."""

    ensemble: M
    weights: Floats
    """One for each replica. They sum to one."""
    effective_replicas: float
    """Copies of one replica count as one."""
    points: int
    chi2_before: float
    """Of the ensemble's centre on the new data, per point."""
    chi2_after: float

    def moments(self, prediction: Prediction) -> tuple[Floats, Floats]:
        """The weighted mean and sigma of a prediction of the ensemble that was reweighted."""
        if prediction.family != self.ensemble._family:
            raise ArgumentError("the prediction is not one of the ensemble that was reweighted")
        mean, deviations = weighting.weighted_moments(prediction.rows, self.weights)
        return mean, np.linalg.norm(deviations, axis=0)

    def unweight(self, size: int | None = None, **scope: Unpack[Scope]) -> M:
        """An ordinary ensemble, in which a replica comes as often as its weight deserves.

        By default it is as large as the parent, which keeps nearly all that the weights hold.
        """
        sampling = sample_replicas(self.ensemble, "unweight", scope)
        indices = weighting.resample(self.weights, size)
        text = (
            f"{len(indices)} replicas with repeats, reweighted by {self.points} new points, which "
            f"carry as much as {self.effective_replicas:.0f} independent ones. The comparison is "
            "with the weighted parent."
        )
        settings: dict[str, Any] = {"size": len(indices), "effective": self.effective_replicas}
        reduced, chosen = pick(self.ensemble, indices), (indices + 1).tolist()
        return recorded(reduced, sampling, "unweight", text, settings, self.weights, chosen=chosen)

    def sections(self) -> list[Section]:
        effective = self.effective_replicas
        return [
            f"Reweighting is usable: {effective:.0f} of the {len(self.weights)} replicas survive "
            f"in effect, for a Monte Carlo error of {effective**-0.5:.2f} sigma on a mean and "
            f"{(2 * effective) ** -0.5:.0%} on a sigma. A refit can differ by more, since networks "
            "are not linear. On the new data, chi2 per point goes "
            f"from {self.chi2_before:.2f} to {self.chi2_after:.2f}."
        ]


def _check_independent(old: Dataset, new: Dataset) -> None:
    """A weight is the likelihood of the new data alone, which the old must not bear on."""
    if set(old.inputs) == set(new.inputs):
        names = list(old.inputs)
        fitted, offered = (
            zip(*(d.inputs[n] for n in names), d.values, d.uncorrelated, strict=True)
            for d in (old, new)
        )
        known = set(fitted)
        twice = np.array([point in known for point in offered])
        if twice.any():
            name = new.experiment[np.argmax(twice)]
            raise ArgumentError(f"points of {name} were fitted, and would count twice")
    sources = [set(np.array(d.sources, dtype=object)[d.shifts().any(0)]) for d in (old, new)]
    if shared := sources[0] & sources[1]:
        raise ArgumentError(
            f"the new data share the error {min(shared)} with the fitted data, which weights "
            "cannot express. Refit with both: rf.fit(rf.combine(old, new))."
        )


def reweight[M: Members](
    ensemble: M,
    data: Dataset,
    predictions: ArrayLike | Prediction | None,
    formula: weighting.Formula,
) -> Reweighting[M]:
    if ensemble.kind.first_member:
        axis_count(ensemble.kind, ensemble.row_count)
        raise ArgumentError(
            "cannot reweight a Hessian set: make replicas first, with to_replicas()"
        )
    if ensemble.training is not None:
        _check_independent(ensemble.data, data)
    if data.contents.input_errors:
        raise ArgumentError("reweighting cannot allow for errors on the inputs: fit these data")
    predictions = ensemble.predict_data(data) if predictions is None else predictions
    rows = predictions.rows if isinstance(predictions, Prediction) else predictions
    if (table := as_table(rows, "predictions")).shape != (len(ensemble), len(data)):
        raise ArgumentError(f"the predictions must have the shape {(len(ensemble), len(data))}")
    # Multiplicative errors scale with the prediction, as in a fit, or low replicas would win.
    covariance = ErrorModel(data.contents, table.mean(0)).covariance()
    chi2 = (covariance.whiten(table - data.values) ** 2).sum(1)
    weights = weighting.reweight(chi2, len(data), formula=formula)
    copies = np.unique(table, axis=0, return_inverse=True)[1].ravel()
    effective = weighting.survivors(np.bincount(copies, weights))
    centres = np.stack([table.mean(0), weights @ table])
    before, after = (covariance.whiten(centres - data.values) ** 2).mean(1).tolist()
    return Reweighting(ensemble, weights, effective, len(data), before, after)
