"""What not to trust in a fit, and why."""

import numpy as np

from replicafit.data import asymmetric
from replicafit.data.error_model import ErrorModel
from replicafit.members.members import Members


def _undiagnosed(fit: Members) -> list[str]:
    """For a method that keeps no linearised model. Its fit counts as fixed, so a poor one must
    not have its own misfit blamed on an experiment."""
    from replicafit.verdict import wording
    from replicafit.verdict.diagnosis import Diagnosis

    plan = fit.fitted().plan
    prediction = fit.predict_data(plan.data).central
    errors = plan.errors if plan.t0 is not None else ErrorModel(plan.data.contents, prediction)
    none = np.zeros(len(plan.data.experiments), bool)
    diagnosis = Diagnosis(errors, prediction, np.empty((0, len(prediction))), none, none)
    if fit.chi2().good or plan.settings.scatter:
        return list(wording.cautions(diagnosis))
    return [*wording.outliers(diagnosis), fit.chi2().verdict]


def of_data(fit: Members) -> list[str]:
    """Where the data disagree with the fit, with each other or with their errors."""
    plan = fit.fitted().plan
    found = list(plan.posterior.faults) if plan.posterior else _undiagnosed(fit)
    if not (found or plan.settings.scatter or fit.chi2().good):
        found.append(fit.chi2().verdict)
    return found


def of_values(fit: Members) -> list[str]:
    return asymmetric.moves(fit.data.contents, fit.data.errors)


def closing(fit: Members, faults: list[str]) -> str:
    """The last sentence of the verdict. A good chi2 does not clear data in which a test failed."""
    plan, chi2 = fit.fitted().plan, fit.chi2()
    estimates = plan.posterior.estimates if plan.posterior else ""
    if plan.settings.scatter or plan.data.contents.without_errors.all():
        stated = (
            "With them" if plan.data.contents.without_errors.all() else "With the stated errors"
        )
        return f"{estimates} {stated}, {chi2.figure}.".strip()
    if not faults:
        return f"{chi2.verdict} {estimates}".strip()
    if chi2.verdict in faults:
        return estimates
    return f"{f'On the whole, {chi2.figure}.' if chi2.good else chi2.verdict} {estimates}".strip()
