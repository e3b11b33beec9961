"""NNLO evolution from Q0, as ten operators on the flavours' values at the tables' nodes."""

import hashlib
from functools import cache

import numpy as np

from replicafit.partons import tables
from replicafit.support.typing import Floats


@cache
def checksum() -> str:
    """Of all that an evolved parton depends on, so that an archive need not hold it."""
    digest = hashlib.sha256(tables.load("basis")["x"].tobytes())
    for name, array in sorted(tables.load("evolution").items()):
        digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()


def knots() -> tuple[Floats, Floats]:
    """In x and in Q. The bottom threshold comes twice."""
    stored = tables.load("evolution")
    return stored["x_knots"], stored["Q_knots"]


@cache
def operators() -> Floats:
    """(nodes, operators, Q, x)"""
    stored = tables.load("evolution")
    at_knots = np.tensordot(stored["anchor_weights"], stored["operators"].astype(float), 1)
    return np.ascontiguousarray(at_knots.transpose(3, 1, 0, 2))


def sources(pid: int, values: Floats) -> dict[int, Floats]:
    """From (members, flavours, nodes): what each operator turns into a part of this parton."""
    stored = tables.load("evolution")
    mixing = stored["mixing"][:, stored["pids"].tolist().index(pid)] @ tables.rotation()
    return {index: row @ values for index, row in enumerate(mixing) if abs(row).max() > 1e-12}


def number(quark: int, q: float) -> Floats:
    """(flavours, nodes): weights for a valence number on the grid, at the first knot above q."""
    from scipy.interpolate import CubicSpline

    (x, scales), count = knots(), len(tables.rotation())
    spline = CubicSpline(np.log(x), operators()[:, :, np.searchsorted(scales, q)], axis=-1)
    integrals, units = spline.integrate(np.log(x[0]), 0), np.eye(count)[:, :, None]
    parts = [
        sign * shares * integrals[:, index]
        for sign in (1, -1)
        for index, shares in sources(sign * quark, units).items()
    ]
    return np.sum(parts, axis=0)


def info() -> dict[str, str | tuple[str, ...]]:
    """The keys of an LHAPDF info file that state this theory."""
    stored = tables.load("evolution")
    keys = {"Particle": 2212, "FlavorScheme": "variable", "NumFlavors": 5, "AlphaS_Type": "ipol"}
    keys |= dict.fromkeys(("OrderQCD", "AlphaS_OrderQCD"), int(stored["order"]))
    keys |= {"MZ": float(stored["MZ"]), "AlphaS_MZ": round(float(stored["alphas_MZ"]), 9)}
    keys |= dict.fromkeys(("MDown", "MUp", "MStrange"), 0)
    keys |= {f"M{q}": float(stored[f"{q.lower()}_mass"]) for q in ("Charm", "Bottom", "Top")}
    lists = {"AlphaS_Qs": stored["Q_knots"], "AlphaS_Vals": stored["alphas"]}
    return {key: str(value) for key, value in keys.items()} | {
        key: tuple(f"{value:.9g}" for value in values) for key, values in lists.items()
    }
