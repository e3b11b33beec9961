"""From scored trials to the models that members follow, with their shares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from replicafit.members.networks import outline
from replicafit.model.forms import Form, NetworksSpec
from replicafit.model.plan import Candidate, Plan, Posterior, Prior, Trial
from replicafit.support.typing import Array, Floats
from replicafit.training import unseen
from replicafit.training.calibration import trials
from replicafit.training.calibration.evidence import HIGHEST, LOWEST
from replicafit.training.calibration.outlines import FEATURE_RANGE
from replicafit.training.calibration.trials import Body, Tried
from replicafit.training.linear import Linearised
from replicafit.training.problem import Problem

# The scores are approximate, and none of the models is the truth.
TEMPERATURE = 1.5
LEAST_SHARE, DRAWS, SHOWN_TRIALS = 0.02, 8, 40
# The unseen field's length, in units of the features' spread. Its amplitude is in units of the
# fit's scatter about its linear trend, to which a fraction of its whole spread adds.
UNSEEN_LENGTH, UNSEEN_AMPLITUDE, OF_SPREAD = 4.0, 3.0, 0.3
# A field widens beyond the data by itself, and a polynomial that they chose is likely to go on.
OF_FIELD, OF_POLYNOMIAL = 0.7, 0.6


def shares(found: Sequence[Tried]) -> Floats:
    weights = np.exp(
        (found[0].score - np.array([trial.score for trial in found])) / (2 * TEMPERATURE)
    )
    # A share fades to nothing, so that none jumps as the data change.
    weights = (weights / weights.sum() - LEAST_SHARE / 2).clip(0)
    weights *= np.minimum(weights / LEAST_SHARE, 1) > 0.25
    return weights / weights.sum()


def unseen_lengths(base: Tried, function: int) -> Floats:
    """Longer along the features with which the fit changes more slowly than with the others."""
    assert base.fields is not None
    lengths = base.fields.lengths(function) + 1e-9
    return UNSEEN_LENGTH * lengths / lengths.min()


def with_unseen(
    base: Tried, linear: Linearised, forms: Sequence[Form], priors: Sequence[Prior]
) -> Body:
    joined, widened = [], []
    for index, model in enumerate(linear.problem.settings.model.values()):
        form, prior = forms[index], priors[index]
        if model.layers != () and (model.unseen or not model.field):
            cell, _, places = linear.cells(index, unseen.CENTRES)
            precisions, spread = (
                np.bincount(cell, linear.precisions[index]),
                base.outlines[index].spread,
            )
            weights = np.sqrt(1 - 1 / (1 + 10 * precisions * spread**2)) + 1e-9
            terms = np.column_stack([places, np.ones(len(places))]) * weights[:, None]
            outputs = base.member.outputs(index, places) * weights
            misses = outputs - terms @ np.linalg.lstsq(terms, outputs)[0]
            scatter = np.abs(misses).sum() / weights.sum()
            # Most nodes of an open bin lie where nothing is seen.
            typical = np.quantile(precisions, 0.5, weights=weights, method="inverted_cdf")
            error = min((typical + 1e-300) ** -0.5, spread)
            amplitude = UNSEEN_AMPLITUDE * (model.unseen or 1)
            amplitude *= float(np.linalg.norm([scatter, error, OF_SPREAD * spread]))
            tolerance = unseen.NOISE / np.sqrt(precisions.max() + 1e-300) / amplitude
            # One function of several may be measured over a part of the features' range.
            apart = np.abs(places[:, None] - places) * np.outer(weights, weights)[..., None]
            extent = (apart.max((0, 1)) / weights.max() ** 2 / np.ptp(FEATURE_RANGE)).clip(0.1, 1)
            units = unseen.units(linear, index, extent * unseen_lengths(base, index), tolerance)
            form = form.model_copy(update={"units": (*form.units, *units)})
            prior = prior.model_copy(update={"unseen": amplitude})
        joined.append(form)
        widened.append(prior)
    pairs = zip(widened, unseen.tamed(linear, joined, widened), strict=True)
    return tuple(joined), tuple(p.model_copy(update={"unseen": f * p.unseen}) for p, f in pairs)


def _sharing(body: Body, base: Body, network: bool) -> Body:
    """With the unseen part of the fit that it is linearised about."""
    forms, priors = [], []
    for form, prior, other, its in zip(*body, *base, strict=True):
        units = (*form.units, *(units for units in other.units if units.part == "unseen"))
        fraction = 1 if network else OF_FIELD if prior.field else OF_POLYNOMIAL
        forms.append(form.model_copy(update={"units": units}))
        priors.append(prior.model_copy(update={"unseen": fraction * its.unseen}))
    return tuple(forms), tuple(priors)


def _bodies(trial: Tried, linear: Linearised, count: int) -> Iterator[Body]:
    """Draws of a field's hyperparameters from their posterior, in opposite pairs."""
    peak = trial.fields
    if peak is None:
        yield trial.forms, trial.priors
        return
    size, roles = len(peak.logs), peak.evidence.roles
    steps = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19] * (1 + size // 8))[:size] * (
        1 + np.arange(size) // 8 * 0.37
    )
    for draw in range(count if size else 1):
        shift = (
            peak.axes
            @ ndtri(((1 + draw // 2) * steps % 1).clip(0.05, 0.95))
            * (-1) ** draw
            * (count > 1)
        )
        # Where the posterior is steeper than its peak suggests, the draw moves in.
        while shift.any() and peak.evidence(peak.logs + shift, False)[0] > peak.cost + 2 * size + 3:
            shift = shift / 2 * (np.abs(shift).max() > 0.01)
        body = trials.field_body(
            linear, peak.evidence, (peak.logs + shift).clip(LOWEST[roles], HIGHEST[roles])
        )
        yield trials.with_hidden(body, trial.forms, trial.priors)


def _describe(trial: Tried, names: Sequence[str]) -> str:
    parts = []
    for index, (name, form, prior) in enumerate(zip(names, trial.forms, trial.priors, strict=True)):
        kind = trial.fields.evidence.kinds[index] if trial.fields else None
        text = outline(form, kind)
        if trial.fields and (lengths := trial.fields.lengths(index)).any():
            text += f", length {'/'.join(f'{value:.2g}' for value in lengths)}"
        elif form.layers and not trial.fields:
            text += (
                f", roughness {np.linalg.norm(prior.roughness):.2g} and height {prior.height:.2g}"
            )
        parts.append(text if len(names) == 1 else f"{name}: {text}")
    return "; ".join(parts)


def _padded(member_weights: Sequence[Floats], forms: Sequence[Form], parameters: Floats) -> Floats:
    rows = (
        np.append(row, np.zeros(form.size - len(row)))
        for row, form in zip(member_weights, forms, strict=True)
    )
    return np.concatenate([*rows, parameters])


def plan(problem: Problem, found: Sequence[Tried], inseparable: Sequence[str] = ()) -> Plan:
    """An inseparable function is outside the data everywhere."""
    found = [trial for trial in found if np.isfinite(trial.score)][:SHOWN_TRIALS]
    weights, small = shares(found), problem.small
    models: list[tuple[Form, ...]] = []
    candidates: list[Candidate] = []
    arrays: dict[str, Array] = {}
    bases: dict[Tried, tuple[int, Linearised]] = {}
    for number in np.flatnonzero(weights).tolist():
        trial, base = found[number], found[number].base or found[number]
        if base not in bases:
            bases[base] = len(models), base.member.about(small)
            forms, priors = with_unseen(base, bases[base][1], base.forms, base.priors)
            arrays[f"centre_{len(models)}"] = _padded(
                base.member.weights, forms, base.member.parameters
            )
            candidates.append(
                Candidate(
                    trial=number,
                    share=0.0,
                    priors=priors,
                    about=len(models),
                    searched=False,
                    limit=None,
                )
            )
            models.append(forms)
        about, linear = bases[base]
        limit = None
        if trial.fields is None or (problem.bounds and problem.parameters):
            # The pilots saw other errors, and perhaps fewer data.
            now = problem.chi2(trial.member.about(problem).predictions[: len(problem.data)])
            limit = trials.retraining_limit(
                now + max(trial.chi2 - trial.least_chi2, 0), trial.determined
            )
        bodies = list(_bodies(trial, linear, 2 * round(DRAWS * weights[number] / 2) or 1))
        for forms, priors in bodies:
            forms, priors = _sharing(
                (forms, priors), (models[about], candidates[about].priors), trial.fields is None
            )
            models.append(forms)
            candidates.append(
                Candidate(
                    trial=number,
                    share=weights[number] / len(bodies),
                    priors=priors,
                    about=about,
                    searched=trial.fields is None,
                    limit=limit,
                )
            )
    top = found[0].base or found[0]
    linear, spreads, functions = bases[top][1], [o.spread for o in top.outlines], []
    for index, function in enumerate(problem.functions):
        form, arrays[f"markers_{index}"] = unseen.marker(
            linear, index, unseen_lengths(top, index), spreads
        )
        arrays[f"markers_{index}"][:, form.weights - 1] = 100 * (function.name in inseparable)
        functions.append(function.model_copy(update={"marker": form}))
    names = [*problem.settings.model]
    table = tuple(
        Trial(
            model=_describe(trial, names),
            chi2=trial.chi2 if trial.fields is None or trial.base is None else None,
            determined=trial.determined if trial.fields is None or trial.base is None else None,
            score=trial.score - found[0].score,
            share=share,
        )
        for trial, share in zip(found, weights, strict=True)
    )
    networks = NetworksSpec(
        inputs=tuple(problem.coverage),
        parameters=problem.parameters,
        functions=tuple(functions),
        models=tuple(models),
    )
    posterior = Posterior(
        candidates=tuple(candidates), trials=table, steps=tuple(problem.steps.tolist())
    )
    return Plan(
        problem.data,
        problem.settings,
        networks,
        problem.errors.t0,
        problem.errors.scaling,
        posterior,
        arrays,
    )


def finished(plan: Plan, problem: Problem, findings: list[str]) -> Plan:
    assert plan.posterior is not None
    arrays = {
        "levels": problem.levels,
        "bound_levels": problem.bound_levels,
        "softness": problem.softness,
    }
    arrays |= {"size": problem.size.along} if problem.size else {}
    arrays |= {} if problem.about is None else {"about": problem.about}
    posterior = plan.posterior.model_copy(
        update={"findings": tuple(findings), "condensed": problem.directions is not None}
    )
    return replace(plan, posterior=posterior, arrays={**plan.arrays, **arrays})
