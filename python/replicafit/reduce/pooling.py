"""Equal shares of several ensembles as one, as PDF4LHC combines its sets."""

import warnings
from collections.abc import Sequence
from typing import Unpack

import numpy as np

from replicafit.members.basis import Basis
from replicafit.members.error_kinds import Replicas, axis_count
from replicafit.members.grids import joining
from replicafit.members.members import Members
from replicafit.members.pooled import Pooled
from replicafit.members.region import common_ranges
from replicafit.reduce import matrices
from replicafit.reduce.ensembles import gaussian_mixing, lineage, mix, pick, recorded
from replicafit.reduce.gan import SIZE_LIMIT
from replicafit.reduce.scope import Scope
from replicafit.reduce.target import Target
from replicafit.support.arguments import whole_number
from replicafit.support.errors import ArgumentError, ReplicafitWarning
from replicafit.support.typing import Integers

# Each share by default, if all the ensembles are Hessian. It is PDF4LHC's.
HESSIAN_SHARE = 300
# Of the search for each share. A large subset needs little.
EFFORT = 0.1


def _warn(message: str) -> None:
    warnings.warn(message, ReplicafitWarning, stacklevel=5)


def _functions(ensembles: Sequence[Members]) -> tuple[str, ...]:
    """Those that every ensemble can give. A parton that a set lacks is zero in it."""
    held = dict.fromkeys(name for ensemble in ensembles for name in ensemble.functions)
    shared = tuple(name for name in held if all(e.basis.resolve(name) for e in ensembles))
    if not shared:
        listed = "; ".join(", ".join(ensemble.functions) for ensemble in ensembles)
        raise ArgumentError(f"the ensembles have no function in common: they hold {listed}")
    if left_out := [name for name in held if name not in shared]:
        _warn(f"the pool leaves out {', '.join(left_out)}, which not every ensemble holds")
    for ensemble in ensembles:
        lacking = [
            name for name in shared if ensemble.basis.resolve(name) not in ensemble.functions
        ]
        others = [(e, name) for e in ensembles for name in lacking if name in e.functions]
        if missed := sorted({name for e, name in others if e.basis.at_knots(name).any()}):
            _warn(f"{ensemble.basis.title()} has no {', '.join(missed)}: its members count as zero")
    return shared


def _check_theory(ensembles: Sequence[Members], mixed_theory: bool) -> None:
    sets = [grids for ensemble in ensembles if (grids := ensemble.basis.header())]
    joining.check_particle(sets)
    if not mixed_theory and (differences := list(joining.theory_differences(sets))):
        raise ArgumentError(
            f"the sets differ in their theory: {'; '.join(differences)}. A pool of them fits no "
            "one alpha_s. Take sets that agree, or give mixed_theory=True (--mixed-theory) and "
            "compute with each member's own alpha_s."
        )


def _share(ensembles: Sequence[Members], size: int | None) -> int:
    count, replicas = len(ensembles), [e for e in ensembles if isinstance(e.kind, Replicas)]
    if size is None:
        return min(min(map(len, replicas), default=HESSIAN_SHARE), SIZE_LIMIT // count)
    share, rest = divmod(whole_number("the size", size, 2 * count, SIZE_LIMIT), count)
    if rest:
        raise ArgumentError(
            f"{size} members make no {count} equal shares: take {size - rest} or "
            f"{size - rest + count}"
        )
    if replicas and share > len(smallest := min(replicas, key=len)):
        raise ArgumentError(
            f"a share of {share} is more than the {len(smallest)} replicas of "
            f"{smallest.basis.title()}: the size can be at most {count * len(smallest)}"
        )
    return share


def _as_replicas(target: Target, share: int, seed: int) -> Members:
    parent = target.parent
    if isinstance(parent.kind, Replicas):
        return parent
    axes = axis_count(parent.kind, parent.row_count)
    # A share too small for the exact covariance is chosen from many replicas that have it.
    size = share if share > axes else 10 * axes
    return mix(target, gaussian_mixing(parent, size, seed, target.threads), Replicas())


def _chosen(target: Target, share: int, seed: int) -> Integers:
    """The replicas that stand best for all, which leaves less noise than a random choice."""
    if share == len(target.parent):
        return np.arange(share)
    if share > matrices.SUBSET_LIMIT:
        return np.random.default_rng(seed).permutation(len(target.parent))[:share]
    options = {"effort": EFFORT, "seed": seed, "threads": target.threads}
    return matrices.compress(target.given, share, **options).argmax(1)  # type: ignore[arg-type]


def _joined(parts: Sequence[Members], functions: tuple[str, ...]) -> Members:
    sets = [grids for part in parts if (grids := part.basis.tabulated())]
    size = sum(part.basis.size for part in parts)
    basis: Basis = (
        joining.join(sets, functions)
        if len(sets) == len(parts)
        else Pooled(tuple(part.basis for part in parts), functions, np.arange(size))
    )
    if all(part.mixing is None for part in parts):
        return Members(basis)
    from scipy.linalg import block_diag

    blocks = (np.eye(len(part)) if part.mixing is None else part.mixing for part in parts)
    return Members(basis, mixing=block_diag(*blocks))


def _covered(ensembles: Sequence[Members], functions: tuple[str, ...]) -> list[str]:
    """Without those that some reduction among the ensembles did not keep."""
    dropped = {f for e in ensembles if e.origin for f in e.functions if f not in e.origin.functions}
    return [name for name in functions if name not in dropped]


def pool(
    ensembles: Sequence[Members],
    size: int | None,
    seed: int,
    mixed_theory: bool,
    **scope: Unpack[Scope],
) -> Members:
    if len(ensembles) < 2 or not all(isinstance(ensemble, Members) for ensemble in ensembles):
        raise ArgumentError("pool takes two or more ensembles: pool(a, b) or pool(*sets)")
    for ensemble in ensembles:
        axis_count(ensemble.kind, ensemble.row_count)
    region, threads = common_ranges(ensembles, scope.get("region")), scope.get("threads")
    _check_theory(ensembles, mixed_theory)
    functions, share = _functions(ensembles), _share(ensembles, size)
    wanted = (
        _covered(ensembles, functions) if scope.get("functions") is None else scope["functions"]
    )
    seed = whole_number("seed", seed, 0)

    parts = [_as_replicas(Target.of(e, region, None, threads), share, seed) for e in ensembles]
    whole = Target.of(_joined(parts, functions), region, wanted, threads)
    chosen = []
    for part, start in zip(parts, np.cumsum([0, *map(len, parts)]), strict=False):
        own = [
            name for name in part.functions if whole.parent.basis.resolve(name) in whole.functions
        ]
        chosen.append(start + _chosen(Target.of(part, region, own, threads), share, seed))
    # The ensembles take turns, so that the first few members are a fair sample too.
    pooled = pick(whole.parent, np.transpose(chosen).ravel())
    weights = np.concatenate([np.full(len(part), 1 / len(part) / len(parts)) for part in parts])
    text = (
        f"{len(pooled)} members, {share} from each of {len(parts)} ensembles in turn. The "
        "comparison is with the equal mixture of the whole ensembles."
    )
    if any(len(grids.variations) for e in ensembles if (grids := e.basis.header())):
        text += " The members that vary parameters, such as those of +as, are left out."
        _warn("the pool leaves out the members that vary parameters, such as those of +as")
    return recorded(
        pooled,
        whole,
        "pool",
        text,
        {"size": len(pooled), "seed": seed},
        weights,
        parent=" ".join(f"({k}) {lineage(e)}" for k, e in enumerate(ensembles, 1)),
        fitted=all(
            isinstance(e.kind, Replicas) and (e.origin is None or e.origin.fitted)
            for e in ensembles
        ),
    )
