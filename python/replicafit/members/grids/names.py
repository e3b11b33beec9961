"""The names of functions, and their numeric ids in a set."""

from collections.abc import Sequence

QUARKS = {name: number for number, name in enumerate("duscbt", 1)}
PARTONS = QUARKS | {f"{name}bar": -n for name, n in QUARKS.items()} | {"g": 21, "photon": 22}
# Jefferson Lab's convention. Polarised sets use the same ids for g1 and g2, so reading a set
# never turns them into these names.
STRUCTURE_FUNCTIONS = {"F2": 908, "FL": 909, "F3": 910}
FIRST_FREE_ID = 2001


def names_of(ids: Sequence[int]) -> tuple[str, ...]:
    partons = {number: name for name, number in PARTONS.items()}
    return tuple(partons.get(number, str(number)) for number in ids)


def ids_of(names: Sequence[str]) -> tuple[int, ...]:
    """Structure functions get their usual ids. No other name is taken to mean anything."""
    return tuple(STRUCTURE_FUNCTIONS.get(n, FIRST_FREE_ID + i) for i, n in enumerate(names))
