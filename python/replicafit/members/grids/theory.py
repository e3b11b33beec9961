"""alpha_s and the masses, in which the members of a set may differ."""

from collections.abc import Sequence

import numpy as np

from replicafit.members.grids import metadata
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.stack import squared
from replicafit.support.linalg import product
from replicafit.support.typing import Floats

QUARKS = ("Down", "Up", "Strange", "Charm", "Bottom", "Top")
# What a reduction keeps faithful, where the members differ in it.
PARAMETERS = ("AlphaS_MZ", "MCharm", "MBottom")
# Keys that combine as the members do.
LINEAR_KEYS = (
    "MZ",
    *(f"{kind}{quark}" for kind in ("M", "Threshold") for quark in QUARKS),
    *(f"AlphaS_{key}" for key in ("MZ", "Vals", "Reference", "Lambda3", "Lambda4", "Lambda5")),
)
# The key that lists those which hold nothing true, and are there for programs that insist.
PLACEHOLDERS = "Placeholders"
MZ = 91.1876


def known(keys: Metadata) -> Metadata:
    """Without the placeholders."""
    unknown = (PLACEHOLDERS, *metadata.items(keys, PLACEHOLDERS))
    return {key: value for key, value in keys.items() if key not in unknown}


def coupling(keys: Metadata) -> Metadata:
    """The keys that define alpha_s."""
    return {key: value for key, value in keys.items() if key.startswith("AlphaS_")}


def _table(keys: Metadata) -> tuple[Floats, Floats] | None:
    q, values = (np.array(metadata.numbers(keys, f"AlphaS_{key}")) for key in ("Qs", "Vals"))
    usable = 1 < len(q) == len(values) and min(q.min(), values.min()) > 0
    return (q, values) if usable else None


def _running(table: tuple[Floats, Floats], q: Floats) -> Floats:
    """1 / alpha_s is all but linear in ln Q."""
    knots, q2 = squared(table[0]), squared(q)
    below = (np.searchsorted(knots, q2, side="right") - 1).clip(0, len(knots) - 2)
    span = np.log(knots[below + 1] / knots[below]).clip(np.finfo(float).tiny)
    fraction = np.log(q2 / knots[below]) / span
    return 1 / ((1 - fraction) / table[1][below] + fraction / table[1][below + 1])


def tabulated_alpha_s(keys: Metadata) -> float | None:
    """At the mass of the Z, if the table reaches it."""
    table, mass = _table(keys), (metadata.numbers(keys, "MZ") or [MZ])[0]
    if table is None or not table[0][0] <= mass <= table[0][-1]:
        return None
    return float(_running(table, np.array([mass]))[0])


def _texts(values: Floats) -> tuple[str, ...]:
    return tuple(f"{value:.12g}" for value in values.tolist())


def _on_one_table(members: Sequence[Metadata]) -> Sequence[Metadata]:
    """With alpha_s at the same scales for all: the finest choice, as far as all tables reach."""
    if len({keys.get("AlphaS_Qs") for keys in members}) == 1:
        return members
    tables = [table for table in map(_table, members) if table]
    if len(tables) < len(members):
        return [{k: v for k, v in keys.items() if k != "AlphaS_Vals"} for keys in members]
    low, high = max(q[0] for q, _ in tables), min(q[-1] for q, _ in tables)
    inner = (q[(q > low) & (q < high)].tolist() for q, _ in tables)
    q = np.r_[low, max(inner, key=lambda knots: (len(knots), knots)), high]
    return [
        keys | {"AlphaS_Qs": _texts(q), "AlphaS_Vals": _texts(_running(table, q))}
        for keys, table in zip(members, tables, strict=True)
    ]


def mixed_headers(info: Metadata, headers: Sequence[Metadata], mixing: Floats) -> list[Metadata]:
    """The headers of linear combinations of members, whose weights sum to one.

    They keep what all members share. Of the rest, they keep only what is linear.
    """
    places: dict[tuple[object, ...], int] = {}
    index = [places.setdefault(tuple(header.items()), len(places)) for header in headers]
    distinct = _on_one_table([info | headers[index.index(i)] for i in range(len(places))])
    results: list[Metadata] = [{} for _ in mixing]
    for key, first in distinct[0].items():
        column: Sequence[str | tuple[str, ...]] = []
        if all(keys.get(key) == first for keys in distinct):
            column = [first] * len(mixing) if first != info.get(key) else []
        elif key in LINEAR_KEYS:
            values = [metadata.numbers(keys, key) for keys in distinct]
            if values[0] and len(set(map(len, values))) == 1:
                rows = map(_texts, product(mixing, np.array(values)[index]))
                column = [row if key == "AlphaS_Vals" else row[0] for row in rows]
        for result, value in zip(results, column, strict=False):
            result[key] = value
    return results
