"""Outliers, offsets and extra scatter compete with a rougher function to explain the data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from replicafit.data import Dataset, counts
from replicafit.data.error_model import Widening
from replicafit.data.scaling import neighbours, places
from replicafit.model.plan import PULL_SPREADS, WIDENING, Plan
from replicafit.support.errors import DataError
from replicafit.support.typing import Flags, Floats
from replicafit.training import fields
from replicafit.training.calibration.evidence import FLAT_STEPS
from replicafit.training.calibration.outlines import Choice
from replicafit.training.calibration.search import Search, sorted_by_score, templates
from replicafit.training.calibration.trials import Tried
from replicafit.training.condensing import CELLS
from replicafit.training.linear import Linearised
from replicafit.training.problem import Problem
from replicafit.training.trainee import LEAST_SEEN
from replicafit.verdict import wording
from replicafit.verdict.diagnosis import FALSE_ALARMS, Diagnosis
from replicafit.verdict.precision import Precision
from replicafit.verdict.scatter import forms, typical

# A fit that chases a fault hides it, so a smoother one is tried on this much weaker a suspicion,
# or when it takes this share of the points to determine the fit.
SUSPICION, CHASING = 0.05, 0.2
# A fit chases no fault if allowing for it changes the determined numbers by less than this share.
UNMOVED = 0.1
# A fit whose typical miss is this share of the values has left the data.
STRAYED = 0.4
# Chi2 per point of a fit that has broken down.
DIVERGED = 1e12
MOST_ROUNDS, LEAST_POINTS = 4, 5
# A change in -2 ln(evidence) that is not worth another round.
SETTLED = 3.0
# The mean change in the logarithms of the errors that calls for another look.
NOTICEABLE = 0.12
# Points times shapes: beyond the first, only those that the data see are kept.
FEW_VALUES, MOST_VALUES, LEAST_SHAPES = 2e5, 5e6, 12


def rough_errors(data: Dataset) -> Floats:
    """For each experiment, from the differences between neighbouring points."""
    errors = np.zeros(len(data))
    for at in data.contents.experiment_points:
        values = data.values[at]
        steps = np.abs(values[neighbours(places(data.contents, at), 2)] - values[:, None])
        found = typical(steps.max(1, initial=0) / 2**0.5, forms(values))
        errors[at] = found if found.all() else values.std() or 1e-3 * np.abs(values).max() or 1.0
    return errors


def with_some_errors(data: Dataset) -> Dataset:
    """With rough errors for the experiments that have none."""
    contents = data.contents
    if not (bare := contents.without_errors[contents.experiment_index]).any():
        return data
    for index in np.flatnonzero(contents.without_errors):
        if len(points := contents.experiment_points[index]) < LEAST_POINTS:
            raise DataError(
                f"experiment {data.experiments[index]!r} has no errors, and its {len(points)} "
                f"points are too few to estimate them from: that takes {LEAST_POINTS}"
            )
    errors = np.where(bare, rough_errors(data), data.uncorrelated)
    power = np.where(bare, np.nan, contents.power)  # The guesses may hold the values' noise.
    return Dataset.from_contents(replace(contents, uncorrelated=errors, power=power))


def differ(before: Problem, after: Problem) -> bool:
    return bool(np.abs(np.log(after.own / before.own)).clip(0, 1).mean() > NOTICEABLE)


def widened(problem: Problem, widening: Widening) -> Problem:
    if not widening.any():
        return problem
    return problem.with_errors(
        problem.errors.widened(widening), problem.size and problem.size.along
    )


def tempered(problem: Problem) -> Problem:
    """For choosing a model. A few counts above a small mean are less rare than their Gaussian
    error says, and must not pass for structure."""
    errors = problem.errors
    if errors.t0 is None or not errors.contents.counted.any():
        return problem
    residuals = errors.values - errors.t0
    excess = residuals - counts.normal_residuals(errors.contents, residuals)
    return widened(problem, Widening.none(len(excess))._replace(bias=excess))


def _shapes(problem: Problem, best: Tried, linear: Linearised) -> Floats:
    """What the prior lets the predictions do. A network stands on a field that is much like it."""
    fitted, count = best.base or best, len(problem.data)
    widths = problem.steps * np.where(problem.flat, FLAT_STEPS, 1.0)
    moves = [linear.parameter_slopes[:count].T * widths[:, None]]
    for index, (form, prior) in enumerate(zip(fitted.forms, fitted.priors, strict=True)):
        features = linear.features[index]
        field = fields.layer(form, "field", prior.field)
        if field and len(field.weights) * len(features) > FEW_VALUES:
            small = linear if problem.small is problem else fitted.member.about(problem.small)
            seen = small.seen(index, field.values(small.features[index]))
            squares, axes = np.linalg.eigh(seen @ seen.T)
            most = max(int(MOST_VALUES / len(features)), LEAST_SHAPES)
            field = field.mixed(axes[:, squares > LEAST_SEEN**2].T[-most:])
        shapes = [prior.trend * features.T, np.full((1, len(features)), prior.level)]
        layers = (field, fields.layer(form, "trend", prior.trend))
        shapes += [layer.values(features) for layer in layers if layer]
        if form.layers:
            shapes.append(prior.height * templates(form, fitted.member.weights[index], features))
        rows = np.vstack(shapes)
        rows = np.linalg.qr(rows, "r") if len(rows) > len(features) else rows
        moves.append((linear.slopes[index][:count] @ rows.T).T)
    if (rows := np.vstack(moves)).size <= FEW_VALUES:
        return rows
    return fields.visible(rows / problem.own, LEAST_SEEN / 3) @ rows


def _fitted(best: Tried, linear: Linearised) -> Floats | float:
    """What a field adds to the centre of its prior, if `_shapes` holds the whole of it."""
    problem = linear.problem
    if problem.small is not problem or any(form.layers for form in best.member.forms):
        return 0.0
    own = zip(linear.slopes, linear.outputs, best.outlines, strict=True)
    moves = sum(slopes @ (outputs - outline.centre) for slopes, outputs, outline in own)
    return (moves + linear.parameter_slopes @ (linear.parameters - problem.start))[
        : len(problem.data)
    ]


class Explained(NamedTuple):
    cost: float
    """-2 ln(evidence times prior), with the terms that depend on the errors."""
    fit: Tried
    widening: Widening


@dataclass(frozen=True, eq=False)
class Explainer:
    problem: Problem
    """With the stated errors."""
    given: Dataset
    """The data before `with_some_errors`."""

    @property
    def guessed(self) -> Flags:
        return self.given.contents.without_errors

    @property
    def estimated(self) -> Flags:
        return self.guessed | self.problem.settings.scatter

    def diagnose(self, best: Tried, false_alarms: float = FALSE_ALARMS) -> Diagnosis:
        problem = self.problem
        linear = best.member.about(problem)
        prediction, shapes = linear.predictions[: len(problem.data)], _shapes(problem, best, linear)
        return Diagnosis(
            problem.errors,
            prediction,
            shapes,
            self.estimated,
            self.guessed,
            false_alarms,
            _fitted(best, linear),
        )

    def _cost(self, fit: Tried, diagnosis: Diagnosis, widening: Widening) -> float:
        errors = self.problem.errors.widened(widening)
        precision = Precision.of(errors.errors)
        residuals = errors.values - diagnosis.prediction
        return fit.score - fit.chi2 + float(residuals @ precision(residuals)) + precision.volume

    def _strayed(self, fit: Tried, diagnosis: Diagnosis) -> bool:
        """Under a curved link, a fit that leaves the data to a fault has a false evidence: the
        smaller the function, the less its prior seems to cost."""
        if all(form.link == "linear" for form in fit.forms):
            return False
        values, errors = self.problem.data.values, self.problem.data.errors
        misses = np.abs(diagnosis.prediction - values) / np.hypot(values, 5 * errors)
        return not np.median(misses) < STRAYED

    def _rounds(
        self, search: Search, start: Tried | Choice, widening: Widening
    ) -> Iterator[Explained]:
        """The field and the faults in turn, each given the other, while some fault remains."""
        choice, fit = (start.choice, start) if isinstance(start, Tried) else (start, None)
        for turn in range(MOST_ROUNDS):
            small = widened(self.problem, widening).small
            if (tried := replace(search, problem=small).field(choice, fit)) is None:
                return
            if tried.chi2 > DIVERGED * len(self.problem.data):
                return
            fit, diagnosis = tried, self.diagnose(tried)
            if widening.shifts.any() and self._strayed(fit, diagnosis):
                return
            if not (following := diagnosis.widening()).any():
                return
            cost = self._cost(fit, diagnosis, widening)
            settled = abs(self._cost(fit, diagnosis, following) - cost) < SETTLED
            # A fault that the fit still follows costs it nothing.
            settled &= bool((following.extra <= 2 * widening.extra).all())
            # The first errors come from a fit that may hold the noise, and so may flatter the data.
            if turn or settled:
                yield Explained(cost + diagnosis.explanation.price, fit, widening)
            if settled:
                return
            widening = following

    def _unmoved(self, search: Search, best: Tried, widening: Widening) -> bool:
        """Whether the field stays as rough as it is when the faults are allowed for."""
        if not widening.any():
            return True
        again = replace(search, problem=widened(self.problem, widening).small).field(
            best.choice, best
        )
        return again is not None and abs(again.determined / best.determined - 1) < UNMOVED

    def _allowing_outliers(
        self, search: Search, found: list[Tried], extra: Floats
    ) -> tuple[Problem, list[Tried]]:
        """What no field chases, a network may yet explain. A narrow unit would chase an outlier."""
        if not extra.any():
            return self.problem, found
        problem = widened(self.problem, Widening.none(len(extra))._replace(extra=extra))
        return problem, replace(search, problem=problem.small).again(found)

    def compete(self, search: Search, found: list[Tried]) -> tuple[Problem, list[Tried]]:
        """The problem with the errors on which to choose the model, and its fields."""
        best, none = found[0], Widening.none(len(self.problem.data))
        given = all(model.field and model.typical for model in search.options.models)
        if given and not self.estimated.any():
            return self.problem, found  # There is no model to choose.
        first = self.diagnose(best, SUSPICION)
        widening = first.widening()
        rough = best.determined > CHASING * min(len(self.problem.data), CELLS)
        if not (rough or self.estimated.any()) and self._unmoved(search, best, widening):
            extra = self.diagnose(best).widening().extra if widening.extra.any() else none.extra
            return self._allowing_outliers(search, found, extra)
        rivals = list(self._rounds(search, best, widening)) if widening.any() else []
        if rough:
            rivals += self._rounds(search, best, none._replace(scale=first.unpredictable()))
        if rivals and best.choice != (plain := search.options.first()):
            # A logarithm may have been chosen to make room for a fault near zero.
            rivals += self._rounds(search, plain, min(rivals, key=attrgetter("cost")).widening)
        if rivals and not self.guessed.any():
            stated, least = self._cost(best, first, none), min(rival.cost for rival in rivals)
            # What a field can follow only by being rough everywhere, a network may find smooth.
            if least < stated and search.beats(best, best.score + least - stated):
                return self.problem, found
            rivals.append(Explained(stated, best, none))
        if not rivals or (winner := min(rivals, key=attrgetter("cost"))).fit is best:
            return self.problem, found
        chased = abs(winner.fit.determined - best.determined) > 1 + CHASING * best.determined
        if not (chased or self.estimated.any()):
            return self._allowing_outliers(search, found, winner.widening.extra)
        problem = widened(self.problem, winner.widening)
        search = replace(search, problem=problem.small)
        # The features and the links may have been chosen by a fit that chased the fault.
        others = [
            t for t in (search.outlines() if chased else found) if t.choice != winner.fit.choice
        ]
        return problem, sorted_by_score([winner.fit, *(search.again(others) if others else ())])

    def _carried(self, diagnosis: Diagnosis) -> Widening:
        """What of the faults goes into the band."""
        found = diagnosis.widening()
        if self.problem.settings.scatter:
            return found
        scale = np.where(self.guessed[self.given.contents.experiment_index], found.scale, 1.0)
        return Widening.none(len(scale))._replace(scale=scale)

    def trained(self, diagnosis: Diagnosis) -> Problem:
        """With the errors that the replicas get."""
        return widened(self.problem, self._carried(diagnosis))

    def recorded(self, plan: Plan, diagnosis: Diagnosis) -> Plan:
        """With the data as they were given, and all that was added to their errors."""
        errors, arrays, posterior = self.trained(diagnosis).errors, {}, plan.posterior
        bare = self.guessed[self.given.contents.experiment_index]
        if plan.scaling:
            powers = np.where(bare, 0.0, plan.scaling.uncorrelated)
            plan = replace(plan, scaling=replace(plan.scaling, uncorrelated=powers))
        if widening := errors.widening:
            widening = widening._replace(
                extra=np.where(bare, errors.errors.uncorrelated, widening.extra)
            )
            arrays = {WIDENING + name: part for name, part in widening._asdict().items()}
        if posterior:
            estimates = wording.estimates(diagnosis) if self.estimated.any() else ""
            words = {"faults": tuple(wording.cautions(diagnosis)), "estimates": estimates}
            posterior = posterior.model_copy(update=words)
        if self.given.sources and not self.estimated.any():
            arrays[PULL_SPREADS] = diagnosis.pull_spreads()
        return replace(plan, data=self.given, posterior=posterior, arrays={**plan.arrays, **arrays})
