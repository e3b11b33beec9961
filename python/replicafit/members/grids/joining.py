"""Several sets as one, in which each member keeps its knots, its rule and its alpha_s."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from replicafit.members.grids import metadata, theory
from replicafit.members.grids.basis import RANGE_KEYS, Grids
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.stack import Stack
from replicafit.support.errors import ArgumentError

# Values of alpha_s at the Z count as equal within a fifth of the world average's uncertainty.
ALPHA_S_TOLERANCE = 2e-4
# What a member does not take along from the info file of its set.
LEFT_BEHIND = (
    *("SetDesc", "SetIndex", "Authors", "Reference", "Note", "DataVersion", "NumMembers"),
    *("Flavors", "ErrorType", "ErrorConfLevel", "Extrapolator", *RANGE_KEYS),
)


def _stated(grids: Grids, key: str) -> float | None:
    return next(iter(metadata.numbers(theory.known(grids.info), key)), None)


def _differing(sets: Sequence[Grids], values: Sequence[float | None], tolerance: float) -> str:
    known = [(v, grids.name) for v, grids in zip(values, sets, strict=True) if v is not None]
    if not known or max(known)[0] - min(known)[0] <= tolerance:
        return ""
    return ", ".join(f"{value:.10g} in {name}" for value, name in known)


def check_particle(sets: Sequence[Grids]) -> None:
    if found := _differing(sets, [_stated(grids, "Particle") for grids in sets], 0):
        raise ArgumentError(f"the sets describe different particles: Particle is {found}")


def theory_differences(sets: Sequence[Grids]) -> Iterator[str]:
    """LHAPDF takes alpha_s from the table, and other programs from the key, so both count."""
    stated = [_stated(grids, "AlphaS_MZ") for grids in sets]
    tabulated = [theory.tabulated_alpha_s(grids.info) for grids in sets]
    pairs = [(a or b, round(b, 6) if b else a) for a, b in zip(stated, tabulated, strict=True)]
    found = (_differing(sets, values, ALPHA_S_TOLERANCE) for values in zip(*pairs, strict=True))
    if alpha_s := next(filter(None, found), ""):
        yield f"alpha_s(MZ) is {alpha_s}"
    for key in ("OrderQCD", "AlphaS_OrderQCD"):
        if order := _differing(sets, [_stated(grids, key) for grids in sets], 0):
            yield f"{key} is {order}"


def join(sets: Sequence[Grids], functions: Sequence[str]) -> Grids:
    """The rows of each set in turn. The info file gets the mean of the sets' alpha_s and masses."""
    numbers = {name: n for grids in sets for name, n in zip(grids.names, grids.ids, strict=True)}
    ids = tuple(numbers[name] for name in functions)
    infos = [theory.known(grids.info) for grids in sets]
    infos = [{key: v for key, v in info.items() if key not in LEFT_BEHIND} for info in infos]
    info = theory.mixed_headers({}, infos, np.full((1, len(sets)), 1 / len(sets)))[0]
    # The programs that read these keys need one value for the set. Each member has its own too.
    for key in ("AlphaS_Type", "OrderQCD", "AlphaS_OrderQCD", "NumFlavors", "FlavorScheme"):
        if key not in info and (values := [str(own[key]) for own in infos if key in own]):
            info[key] = max(values)
    if "AlphaS_Vals" not in info:
        info |= max(
            (theory.coupling(own) for own in infos), key=lambda keys: (len(keys), str(keys))
        )
    for key in ("Authors", "Reference"):
        if credits := sorted({str(g.info[key]) for g in sets if key in g.info}):
            info[key] = "; ".join(credits)
    rows = Stack()
    for grids, own in zip(sets, infos, strict=True):
        stack = grids.detached(grids.rows).with_functions(
            grids.names, [str(grids.resolve(name)) for name in functions]
        )
        different: Metadata = {key: value for key, value in own.items() if info.get(key) != value}
        rows += replace(stack, headers=tuple(different | header for header in stack.headers))
    name = " + ".join(grids.name for grids in sets)
    return Grids(name, ids, tuple(functions), info | {"ErrorType": "replicas"}, rows)
