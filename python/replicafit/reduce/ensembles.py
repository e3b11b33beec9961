"""Reductions of ensembles: sample the parent, find the matrix, apply it, and test the result."""

import warnings
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from replicafit import _core
from replicafit.members.basis import CONSTANT
from replicafit.members.error_kinds import ErrorKind, Replicas, SymmetricHessian, axis_count
from replicafit.members.members import Members
from replicafit.members.origin import Method, Origin
from replicafit.members.prediction import Prediction
from replicafit.reduce import matrices
from replicafit.reduce.balance import balanced
from replicafit.reduce.gan import SIZE_LIMIT, train_gan
from replicafit.reduce.matrices import Objective
from replicafit.reduce.report import measure
from replicafit.reduce.scope import Observables, Scope
from replicafit.reduce.target import Target
from replicafit.support.arguments import whole_number
from replicafit.support.errors import ArgumentError, ReplicafitWarning
from replicafit.support.linalg import product
from replicafit.support.typing import Floats, Integers

NOT_FITTED = "They are NOT fitted replicas, and only their statistics have a meaning."
MORE_MEMBERS = "Take more members, or a narrower region."
NOT_LINEAR = (
    "What is missed is not linear in the members, so more eigenvectors do not help. For that, keep "
    "replicas, as compress() does."
)
# How much of the spectrum is recorded beyond the eigenvectors kept.
SPECTRUM_BEYOND = 50


def sample_replicas(parent: Members, action: str, scope: Scope) -> Target:
    if not isinstance(parent.kind, Replicas):
        axis_count(parent.kind, parent.row_count)
        raise ArgumentError(
            f"cannot {action} a Hessian set: that takes replicas. Make some first, with "
            "to_replicas() or `replicafit replicas`."
        )
    if len(parent) < 2:
        raise ArgumentError(f"cannot {action} a set of one member")
    return Target.of(parent, **scope)


def mix(target: Target, mixing: Floats, kind: ErrorKind) -> Members:
    """Grids are combined at their knots, so that what is tested is what will be written."""
    parent, threads = target.parent, target.threads
    mixing = mixing if parent.mixing is None else product(mixing, parent.mixing, threads)
    if combined := parent.basis.mixed(mixing, parent.kind, kind, threads):
        return type(parent)(combined, kind)
    return type(parent)(parent.basis, kind, mixing)


def pick[M: Members](parent: M, indices: Integers) -> M:
    if parent.mixing is None:
        return type(parent)(parent.basis.take(indices))
    return type(parent)(parent.basis, mixing=parent.mixing[indices])


def _hessian_of(target: Target, members: Floats) -> Members:
    centre = np.full(members.shape[1], 1 / members.shape[1])
    return mix(target, np.vstack([centre, members]), SymmetricHessian())


def lineage(parent: Members) -> str:
    named = f"{len(parent)} {parent.kind.noun} of {parent.basis.title()}"
    return f"{named}: {parent.origin.lineage()}" if parent.origin else f"{named}."


def recorded[M: Members](
    reduced: M,
    target: Target,
    method: Method,
    description: str,
    settings: dict[str, Any],
    weights: Floats | None = None,
    advice: str = MORE_MEMBERS,
    **details: Any,
) -> M:
    """The reduced ensemble with its origin. One that is not faithful comes with a warning."""
    parent, earlier = target.parent, target.parent.origin
    fitted = details.pop("fitted", "chosen" in details and (earlier is None or earlier.fitted))
    if isinstance(reduced.kind, Replicas) and not fitted:
        description = f"{description} {NOT_FITTED}"
    origin = Origin(
        method=method,
        parent=details.pop("parent", None) or lineage(parent),
        description=description,
        settings={name: value for name, value in settings.items() if value is not None},
        region=target.ranges,
        functions=target.functions,
        faithfulness=measure(target, reduced, weights),
        fitted=fitted,
        **details,
    )
    if not origin.faithfulness.faithful and method != "smpdf":
        warnings.warn(f"{origin.faithfulness.verdict} {advice}", ReplicafitWarning, stacklevel=4)
    return replace(reduced, origin=origin)


def to_hessian(
    parent: Members, eigenvectors: int | None, tolerance: float | None, **scope: Unpack[Scope]
) -> Members:
    target = sample_replicas(parent, "take the eigenvectors of", scope)
    vectors, count, shares = matrices.components(
        target.given, eigenvectors, tolerance, target.threads, lambda: target.required
    )
    directions, shared = vectors[:count], 0
    if eigenvectors is None and target.tests.safe_pairs.size:
        limit = tolerance or matrices.HESSIAN_TOLERANCE
        directions, shared = balanced(vectors, count, target.tests.safe_pairs, limit)
    count = len(directions)
    text = f"{count} symmetric Hessian eigenvectors round the replicas' mean, found by SVD."
    if shared:
        text += f" For the sake of ratios, {shared} of the largest step to both sides of it."
    return recorded(
        _hessian_of(target, matrices.along(directions)),
        target,
        "hessian",
        text,
        {"eigenvectors": count, "tolerance": tolerance},
        advice=NOT_LINEAR if (eigenvectors, tolerance) == (None, None) else MORE_MEMBERS,
        spectrum=[float(f"{share:.4g}") for share in shares[: count + SPECTRUM_BEYOND]],
    )


def gaussian_mixing(parent: Members, size: int, seed: int, threads: int | None) -> Floats:
    """Replicas of a Hessian set, with exactly its centre and its covariance."""
    rows = np.eye(parent.row_count)
    axes = parent.kind.deviations(rows)
    if whole_number("the size", size, 2, SIZE_LIMIT) <= len(axes):
        raise ArgumentError(f"{len(axes)} eigenvectors need {len(axes) + 1} replicas or more")
    numbers, key = list(range(1, size + 1)), ("replica of a Hessian set", "")
    draws = _core.normals(whole_number("seed", seed, 0), numbers, key, len(axes))
    return parent.kind.central(rows) + product(_core.whitened(draws, threads), axes)


def to_replicas(parent: Members, size: int, seed: int, **scope: Unpack[Scope]) -> Members:
    if isinstance(parent.kind, Replicas):
        raise ArgumentError("the ensemble consists of replicas already")
    target = Target.of(parent, **scope)
    return recorded(
        mix(target, gaussian_mixing(parent, size, seed, target.threads), Replicas()),
        target,
        "replicas",
        f"{size} Gaussian replicas with the centre and the covariance of a Hessian set.",
        {"size": size, "seed": seed},
    )


def _seen(target: Target, objective: Objective) -> Floats:
    return target.seen_by_erf() if objective == "erf" else target.given


def compress(
    parent: Members,
    size: int,
    objective: Objective,
    gan: int,
    effort: float,
    seed: int,
    **scope: Unpack[Scope],
) -> Members:
    target = sample_replicas(parent, "compress", scope)
    matrices.check_size("the size", size, 2, len(parent), matrices.SUBSET_LIMIT)
    options: dict[str, Any] = {"objective": objective, "effort": effort, "seed": seed}
    settings, curves = {"size": size, **options}, {}
    if whole_number("gan", gan, 0, SIZE_LIMIT):
        trained = train_gan(target.given, seed=seed, threads=target.threads)
        options |= {"pool": trained.mixing(gan), "guarded": target.guarded()}
        settings["gan"], curves = gan, trained.curves
    samples = _seen(target, objective)
    mixing = matrices.compress(samples, size, threads=target.threads, **options)
    if generated := int((np.count_nonzero(mixing, axis=1) > 1).sum()):
        text = f"{size} members chosen by annealing, of which a GAN made {generated}."
        reduced = mix(target, mixing, Replicas())
        return recorded(reduced, target, "compress", text, settings, curves=curves)
    indices, text = mixing.argmax(1), f"{size} of the parent's replicas, chosen by annealing."
    details = {"chosen": (indices + 1).tolist(), "curves": curves}
    return recorded(pick(parent, indices), target, "compress", text, settings, None, **details)


def synthesize(
    parent: Members,
    size: int,
    objective: Objective,
    effort: float,
    seed: int,
    **scope: Unpack[Scope],
) -> Members:
    target = sample_replicas(parent, "synthesize from", scope)
    options: dict[str, Any] = {"objective": objective, "effort": effort, "seed": seed}
    samples, guarded = _seen(target, objective), target.guarded()
    mixing = matrices.synthesize(samples, size, guarded=guarded, threads=target.threads, **options)
    text = f"{size} synthesized members, each a linear combination of replicas."
    reduced = mix(target, mixing, Replicas())
    return recorded(reduced, target, "synthesize", text, {"size": size, **options})


def generate(parent: Members, size: int, steps: int, seed: int, **scope: Unpack[Scope]) -> Members:
    target = sample_replicas(parent, "train a GAN on", scope)
    whole_number("the size", size, 2, SIZE_LIMIT)
    trained = train_gan(target.given, steps=steps, seed=seed, threads=target.threads)
    return recorded(
        mix(target, trained.mixing(size), Replicas()),
        target,
        "gan",
        f"{size} members from a GAN, each a linear combination of replicas.",
        {"size": size, "steps": steps, "seed": seed},
        curves=trained.curves,
    )


def _observe(observables: Observables, ensemble: Members) -> Floats:
    values = observables(ensemble) if callable(observables) else observables
    table = matrices.as_table(
        values.rows if isinstance(values, Prediction) else values, "observables"
    )
    if len(table) != len(ensemble):
        raise ArgumentError(f"the observables need {len(ensemble)} rows, and have {len(table)}")
    return table


def smpdf(
    parent: Members, observables: Observables, tolerance: float, **scope: Unpack[Scope]
) -> Members:
    target = sample_replicas(parent, "specialise", scope)
    values, tolerance = _observe(observables, parent), matrices.check_tolerance(tolerance)
    sigma = values.std(0, ddof=1)
    varying = np.flatnonzero(sigma > CONSTANT * abs(values.mean(0)))
    # A function can be tried on the result, and asks for more vectors if it is not linear.
    for linear_tolerance in tolerance * 0.5 ** np.arange(6):
        members = matrices.smpdf(
            target.seen, values, tolerance=linear_tolerance, threads=target.threads
        )
        reduced = _hessian_of(target, members)
        if callable(observables):
            rows = _observe(observables, replace(reduced, kind=Replicas()))
        else:
            rows = np.vstack([values.mean(0), product(members, values)])
        errors = np.linalg.norm(reduced.kind.deviations(rows), axis=0)[varying] / sigma[varying] - 1
        if (worst := abs(errors).max()) <= tolerance:
            break
    else:
        raise ArgumentError(
            f"observable {varying[abs(errors).argmax()]} is too far from linear for a Hessian set: "
            f"its sigma stays {worst:.1%} off. Loosen the tolerance, or keep replicas."
        )
    proviso = "" if callable(observables) else ", as far as they are linear in the functions"
    text = (
        f"{len(members)} eigenvectors for {values.shape[1]} observables ONLY, whose sigmas they "
        f"give within {worst:.1%}{proviso}. Other errors come out too small."
    )
    return recorded(reduced, target, "smpdf", text, {"tolerance": tolerance, "worst": worst})
