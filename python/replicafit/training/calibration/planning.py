"""From data and settings, through the search, to a plan."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from replicafit import _core
from replicafit.data import Dataset, input_errors
from replicafit.data.error_model import ErrorModel
from replicafit.data.scaling import declared, estimate
from replicafit.measurement import Measurement, formulas, maps
from replicafit.members.measuring import Measuring
from replicafit.members.networks import Networks
from replicafit.model.choices import Parameter
from replicafit.model.forms import Function, NetworksSpec, linked
from replicafit.model.plan import FitSettings, Plan
from replicafit.support.errors import DataError
from replicafit.support.linalg import one_blas_thread
from replicafit.support.typing import Floats, Integers, Record
from replicafit.training.calibration import explanations, findings, mixture
from replicafit.training.calibration.explanations import Explainer
from replicafit.training.calibration.guesses import bare, guesses, response
from replicafit.training.calibration.outlines import Options, check_defined
from replicafit.training.calibration.search import Search
from replicafit.training.calibration.trials import Tried
from replicafit.training.linear import Linearised
from replicafit.training.problem import FIRM_SIZE, Problem
from replicafit.training.records import basis_of
from replicafit.training.replicas import Trainer

# Bins are integrated to this fraction of their errors, for a few members that stand for the rest.
QUADRATURE, SCOUTS = 0.005, 16
# A flat parameter moves in steps of so many of the sigmas that it would have alone.
FLAT_STEP = 30.0
# The function ends at this many times the largest edge of the bins.
CUTOFF = 100.0
LOOSE_POINTS, LOOSE_SOURCES = 3000, 1000
# An inequality pulls a member only part of a sigma, so it can be this much softer than an equality.
INEQUALITY = 30.0
# A first fit, from a rough guess, may miss sound constraints by so many times their softness.
FIRST_MISS = 30.0
# Of the errors that follow from a fit, those of counts and of inputs take longest to settle.
ITERATIONS = 4

Tick = Callable[[], object]


def _diagonal(data: Dataset) -> ErrorModel:
    """For a first fit: each point's total error, which no noise can drag down."""
    none = {"sources": (), "sizes": np.zeros((len(data), 0)), "dense": ()}
    errors = data.errors
    if data.contents.input_errors:
        errors = np.hypot(errors, explanations.rough_errors(data))
    return ErrorModel(replace(data.contents, uncorrelated=errors, **none))  # type: ignore[arg-type]


def _cutoff(data: Dataset) -> str:
    """A prefactor that is 1 until far into any open bin. A field returns to its mean at large
    distances, and without it the bin's integral need not exist."""
    factors = []
    for name, edges in data.bins.items():
        if edges.open.any():
            ends = np.abs([edges.low, edges.high])
            far = CUTOFF * (ends[np.isfinite(ends)].max() or 1.0)
            factors.append(f"exp(-({formulas.written(name)} / {far:.2g})^4)")
    return " * ".join(factors) or "1"


def _first_problem(data: Dataset, settings: FitSettings) -> Problem:
    bounds = sum(len(constraint.lower) for constraint in settings.constraints)
    # Few bins are likely to be wide.
    level = 0 if len(data) > 1000 else 1 if len(data) > 100 or len(data.bins) > 1 else 2
    bound_level = 7 if all(len(c.measurement.bins) < 2 for c in settings.constraints) else 4
    steps = np.array([p.width or abs(p.value) or 1.0 for p in settings.parameters.values()])
    levels = np.full(len(data), level), np.full(bounds, bound_level)
    functions = tuple(
        Function(name=name, prefactor=model.prefactor or _cutoff(data), domain=model.ranges())
        for name, model in settings.model.items()
    )
    return Problem(data, settings, functions, _diagonal(data), *levels, np.ones(bounds), steps)


def _with_scales(problem: Problem, linear: Linearised, sizes: list[float]) -> Problem:
    """With the constraints' softness and the flat parameters' steps, from a guess or a fit."""
    data, small = problem.data, linear.problem
    sensitivity = np.linalg.norm(linear.by_parameter[:, : len(small.data)], axis=1)
    steps = np.where(
        problem.flat & (sensitivity > 0), FLAT_STEP / sensitivity.clip(1e-300), problem.steps
    )
    if not problem.bounds:
        return replace(problem, steps=steps)
    values = [
        linked(form.link, outputs)[0] * form.factors(features)
        for form, outputs, features in zip(
            linear.forms, linear.outputs, linear.features, strict=True
        )
    ]
    slopes = bare(small, values).slopes
    reach = sum(
        response(
            small, index, slopes[index][len(small.data) :], np.hypot(values[index], 0.03 * size)
        )
        for index, size in enumerate(sizes)
    )
    reach += np.abs(linear.parameter_slopes[len(small.data) :]) @ steps
    fraction = np.clip(0.3 / (np.linalg.norm(data.values / problem.own) + 1), 1e-5, 3e-3)
    fraction = np.where(np.equal(*problem.ends), fraction, min(INEQUALITY * fraction, 3e-3))
    return replace(problem, steps=steps, softness=fraction * np.where(reach > 0, reach, 1.0))


def _balanced(problem: Problem, guess: Linearised) -> Problem:
    """A prior prefers small functions, and would push a loose normalisation up to get them. So
    the prefactors undo what the parameters do to the overall size."""
    own, count = guess.problem.own, len(guess.problem.data)
    moves = [slopes @ z for slopes, z in zip(guess.slopes, guess.outputs, strict=True)]
    along = np.sum(moves, axis=0)[:count] / own
    effects = along @ (guess.parameter_slopes[:count] / own[:, None]) / (along @ along)
    terms = [
        f"{-effect:.4g} * ({name} - {p.value!r})"
        for (name, p), effect in zip(problem.settings.parameters.items(), effects, strict=True)
        if p.width and abs(effect) * p.width > FIRM_SIZE
    ]
    if not terms or problem.sized:
        return problem
    factor = f"exp({' + '.join(terms)})"
    texts = (
        factor if f.prefactor == "1" else f"({f.prefactor}) * {factor}" for f in problem.functions
    )
    pairs = zip(problem.functions, texts, strict=True)
    return replace(
        problem, functions=tuple(f.model_copy(update={"prefactor": t}) for f, t in pairs)
    )


def _measuring(basis: Networks) -> Measuring:
    return Measuring(basis, None, {name: name for name in basis.functions}, quiet=True)


def _refined(problem: Problem, basis: Networks) -> Problem:
    """With bins that are fine enough for these members."""

    def levels(measurement: Measurement, first: Integers, allowed: Floats) -> Integers:
        return maps.refined(
            measurement, first, _measuring(basis).values, lambda at, *_: allowed[at]
        )

    if problem.data.bins:
        problem = replace(
            problem,
            levels=levels(problem.data.measurement, problem.levels, QUADRATURE * problem.own),
        )
    if problem.bounds and problem.bounds.bins:
        lower, upper = problem.ends
        allowed = problem.softness * np.where(lower == upper, _core.ALLOWED_MISS / 10, 1e-2)
        problem = replace(
            problem, bound_levels=levels(problem.bounds, problem.bound_levels, allowed)
        )
    return problem


def _alone(problem: Problem, best: Tried) -> Networks:
    spec = NetworksSpec(
        inputs=tuple(problem.coverage),
        parameters=problem.parameters,
        functions=problem.functions,
        models=(best.member.forms,),
    )
    basis = Networks.alike(spec, tuple(row[None] for row in best.member.weights))
    return replace(basis, values=best.member.parameters[None].copy())


def _loose(errors: ErrorModel, along: Floats, determined: float) -> Floats:
    """`along`, or the sources' likeness of it where the fit's noise is all that tells them apart.
    They would take up a change in size that follows their own shape."""
    at = np.argsort(along, kind="stable")[:: 1 + len(along) // LOOSE_POINTS]
    shifts, own = errors.errors.shifts, errors.own[at]
    if not (0 < shifts.shape[1] <= LOOSE_SOURCES and own.all()):
        return along
    sources, target = shifts[at] / own[:, None], along[at] / own
    ridge = np.eye(shifts.shape[1]) + sources.T @ sources
    likeness = shifts @ np.linalg.solve(ridge, sources.T @ target)
    seen = likeness[at] / own
    likeness *= (scale := (seen @ target) / (seen @ seen + 1e-300))
    chi2 = np.sum((scale * seen - target) ** 2) * len(along) / len(at)
    return along + np.exp(-((chi2 / (4 * determined + 8)) ** 4)) * (likeness - along)


def _after(problem: Problem, best: Tried, sizes: list[float]) -> Problem:
    """With what a fit says: t0, how the errors scale, and how fine the bins must be."""
    basis = _alone(problem, best)
    scaled = _with_scales(problem, best.member.about(problem.small), sizes)
    refined = _refined(scaled, basis)
    measuring, contents, found = _measuring(basis), problem.data.contents, refined.maps[0]
    variables = measuring.variables(found)[0]
    t0, slopes = found.linearise(variables)
    if not np.isfinite(t0).all():
        raise DataError(f"{contents.place(int(np.argmin(np.isfinite(t0))))}: the fit is not finite")
    if refined.condensable and not refined.data.bins:
        refined = replace(refined, about=variables.copy())
    variables[: len(problem.parameters)] = 0
    along = slopes @ variables
    # What is left of a ratio's is rounding.
    along[np.abs(along) < 1e-9 * np.abs(t0)] = 0
    scaling = declared(contents) if problem.settings.declared_errors else estimate(contents, t0)
    smearing = input_errors.smearing(contents, lambda m: measuring.values(m, refined.levels)[0])
    errors = ErrorModel(contents, t0, scaling, smearing)
    return refined.with_errors(errors, _loose(errors, along, best.determined))


def _fields(
    given: Dataset, settings: FitSettings, threads: int | None, tick: Tick
) -> tuple[Search, Problem, list[Tried]]:
    """A field in each promising outline, and the problem as the best of them leaves it."""
    data = explanations.with_some_errors(given)
    ErrorModel(data.contents).covariance()  # A singular one is refused before any training.
    problem = _first_problem(data, settings)
    check_defined(problem)
    first = guesses(problem.small)
    sizes = [guess.size for guess in first]
    if settings.parameters or settings.constraints:
        guess = bare(problem.small, [g.everywhere[0] for g in first])
        problem = _balanced(_with_scales(problem, guess, sizes), guess)
    search = Search(problem.small, Options(problem.small, first), threads, tick)
    found = search.outlines()
    iterated = data.contents.counted.any() or bool(data.contents.input_errors)
    for _ in range(ITERATIONS if iterated else 2):
        findings.check_constraints(problem, found, FIRST_MISS)
        before, problem = problem, _after(problem, found[0], sizes)
        search = replace(search, problem=explanations.tempered(problem).small)
        same = (
            before.plain and not data.correlated and np.allclose(problem.own, before.own, 0.05, 0)
        )
        if same or (before.errors.t0 is not None and not explanations.differ(before, problem)):
            break
        found = search.again(found)
    return search, problem, found


def _explained(
    data: Dataset, settings: FitSettings, threads: int | None, tick: Tick
) -> tuple[Search, Problem, list[Tried]]:
    """The same, with a search on errors that allow for faults of the data."""
    search, problem, found = _fields(data, settings, threads, tick)
    lenient, found = Explainer(problem, data).compete(search, found)
    return replace(search, problem=explanations.tempered(lenient).small), problem, found


def survey(data: Dataset, settings: FitSettings, threads: int | None) -> Plan:
    """A plan with t0, the errors' scaling and the markers, for a method with models of its own."""
    with one_blas_thread(), np.errstate(all="ignore"):
        _, problem, found = _explained(data, settings, threads, lambda: None)
        explainer = Explainer(problem, data)
        diagnosis = explainer.diagnose(found[0])
        problem = explainer.trained(diagnosis)
        return explainer.recorded(mixture.plan(problem, found[:1]), diagnosis)


def _scouts(plan: Plan, problem: Problem, threads: int | None) -> Networks:
    """A few members, with random numbers of their own."""
    seeds = {"seed": 0, "training_seed": 0, "fluctuate": True}
    plan = replace(plan, settings=plan.settings.model_copy(update=seeds))
    records: list[Record] = []
    Trainer(plan, problem)(list(range(SCOUTS)), threads, records.extend)
    return basis_of(plan, sorted(records, key=lambda record: record["number"]))


def calibrate(data: Dataset, settings: FitSettings, threads: int | None, tick: Tick) -> Plan:
    with one_blas_thread(), np.errstate(all="ignore"):
        search, problem, found = _explained(data, settings, threads, tick)
        earlier, sizes = found, [guess.size for guess in search.options.guesses]
        for last in (False, True):
            found = search.models(earlier)
            findings.check_constraints(problem, found)
            problem = _after(problem, found[0], sizes)
            explainer = Explainer(problem, data)
            diagnosis = explainer.diagnose(found[0])
            # A peak or a wave may have explained what the fields took for scatter.
            lenient = explanations.widened(problem, diagnosis.widening())
            if last or not explanations.differ(search.problem.parent or search.problem, lenient):
                break
            search = replace(search, problem=explanations.tempered(lenient).small)
            earlier = search.again(earlier)
        problem = explainer.trained(diagnosis)
        inseparable, notes = findings.degeneracies(problem, found[0])
        plan = mixture.plan(problem, found, inseparable)
        curved = data.measurement.formulas or not problem.maps[0].expression.affine
        if data.bins or curved or settings.constraints:
            scouts = _scouts(plan, problem, threads)
            problem = _refined(problem, scouts)
            notes += findings.divisors(problem, _measuring(scouts))
            if problem.directions and not problem.directions.holds(
                _measuring(scouts).variables(problem.maps[0])
            ):
                problem = replace(problem, exact=True)
        if settings.constraints:
            # A flat parameter may have needed the constraints, and so stays where they put it.
            placed = zip(
                settings.parameters.items(), found[0].member.parameters, problem.steps, strict=True
            )
            held = {
                name: p if p.width else Parameter(value, step) for (name, p), value, step in placed
            }
            free = settings.model_copy(update={"constraints": (), "parameters": held})
            _, unbound, (best, *_) = _fields(data, free, threads, tick)
            notes += findings.tensions(replace(problem, functions=unbound.functions), best)
        return explainer.recorded(mixture.finished(plan, problem, notes), diagnosis)
