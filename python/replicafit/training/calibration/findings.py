"""What the calibration can see to be wrong with a problem."""

import numpy as np

from replicafit.members.measuring import Measuring
from replicafit.support.errors import ArgumentError
from replicafit.training import fields, unseen
from replicafit.training.calibration import mixture
from replicafit.training.calibration.trials import Tried
from replicafit.training.problem import Problem

SHOWN = 3
TENSION = 5.0
# With its prior so many times as wide as usual, a field can be anything that is smooth.
FREE = 300.0
# The share of a function's prior width, or of a parameter's effect, that tells a degeneracy.
KEPT_WIDTH, LEFT_EFFECT = 0.3, 0.01


def check_constraints(problem: Problem, found: list[Tried], allowed: float = 1.0) -> None:
    """`allowed` is in units of the softness. A member that misses by less still gets a caution."""
    misses = np.abs(min((trial.misses for trial in found), key=lambda m: np.abs(m).max(initial=0)))
    if not (misses <= allowed).all():
        worst = [
            point
            for point in np.argsort(-misses)[:SHOWN]
            if not misses[point] < 0.05 * misses.max()
        ]
        raise ArgumentError(
            "no function meets the constraints, which contradict each other or the model: "
            + "; ".join(map(problem.describe_bound, sorted(worst)))
        )


def tensions(problem: Problem, best: Tried) -> list[str]:
    """Each constraint beside a fit without any, by linear algebra about that fit."""
    problem = problem.small
    linear, count = best.member.about(problem), len(problem.data)
    if not linear.finite:
        return []
    forms, priors = mixture.with_unseen(best, linear, best.forms, best.priors)
    moves = [linear.parameter_slopes.T * (problem.steps * np.where(problem.flat, FREE, 1))[:, None]]
    for index, (form, prior) in enumerate(zip(forms, priors, strict=True)):
        features = linear.features[index]
        layers = (
            fields.layer(form, "field", prior.field),
            fields.layer(form, "unseen", prior.unseen),
        )
        shapes = [prior.trend * features.T, np.full((1, len(features)), prior.level)]
        shapes += [layer.values(features) for layer in layers if layer]
        moves.append((linear.slopes[index] @ np.vstack(shapes).T).T)
    rows = np.vstack(moves)
    root = fields.conditioning(problem.covariance.whiten(np.ascontiguousarray(rows[:, :count])))
    errors = np.hypot(np.linalg.norm(root @ rows[:, count:], axis=0), problem.softness)
    values = linear.predictions[count:]
    pulls = np.abs(values - values.clip(*problem.ends)) / errors
    return [
        f"The constraint {problem.describe_bound(point)} contradicts the data, which alone give "
        f"{values[point]:.4g} +- {errors[point]:.2g}, {pulls[point]:.0f} sigma away."
        for point in np.argsort(-pulls)[:SHOWN]
        if pulls[point] > TENSION
    ]


def degeneracies(problem: Problem, best: Tried) -> tuple[list[str], list[str]]:
    """The functions that the data cannot tell apart, and cautions on those and on parameters."""
    flat = np.flatnonzero(problem.flat).tolist()
    if len(problem.functions) == 1 and not flat:
        return [], []
    linear = (best.base or best).member.about(problem.small)
    shapes = []
    for index, (outline, model) in enumerate(
        zip(best.outlines, problem.settings.model.values(), strict=True)
    ):
        features = linear.features[index].clip(-30, 30)
        terms = [features.T, np.ones((1, len(features)))]
        if model.layers != ():
            units = unseen.units(
                linear, index, np.full(features.shape[1], mixture.UNSEEN_LENGTH), 0.01
            )
            layer = fields.layer(outline.form.model_copy(update={"units": units}), "unseen", 1.0)
            terms += [layer.values(features)] if layer else []
        shapes.append(FREE * outline.spread * np.vstack(terms))
    rows = [linear.seen(index, part) for index, part in enumerate(shapes)]
    sizes = np.linalg.norm(linear.by_parameter[flat], axis=1, keepdims=True)
    rows.append(linear.by_parameter[flat] / sizes.clip(1e-300) / LEFT_EFFECT**2)
    *roots, rest = np.split(
        fields.conditioning(np.vstack(rows)), np.cumsum([len(s) for s in shapes]), axis=1
    )
    names = [
        name
        for name, root, part in zip(problem.settings.model, roots, shapes, strict=True)
        if (np.linalg.norm(root @ part, axis=0) > KEPT_WIDTH * np.linalg.norm(part, axis=0)).all()
    ]
    loose = [
        problem.parameters[k]
        for k, left in zip(flat, np.linalg.norm(rest, axis=0), strict=True)
        if left > 3 * LEFT_EFFECT
    ]
    notes = [
        f"The data cannot tell the parameter {name} from a change of the functions, so its "
        "value and its error come from their prior. Give it a width, or add a constraint."
        for name in loose
    ]
    if len(names) > 1:
        notes.append(
            f"The data cannot tell {' and '.join(names)} apart: they measure only a combination. "
            "Each alone, with its error, comes from the prior."
        )
    return names if len(names) > 1 else [], notes


def divisors(problem: Problem, measuring: Measuring) -> list[str]:
    found = problem.maps[0]
    variables = measuring.variables(found) if found.divisors else np.empty(0)
    values = {text: divisor.apply(variables, None) for text, divisor in found.divisors}
    return [
        f"A formula divides by {text}, which crosses zero among the data. "
        "The fit is not reliable there."
        for text, at in values.items()
        if at.min() <= 0 <= at.max()
    ]
