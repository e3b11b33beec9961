"""Networks as grids, with knots where LHAPDF's interpolation needs them."""

from dataclasses import replace

import numpy as np

from replicafit.members.error_kinds import Replicas
from replicafit.members.grids.basis import Grids
from replicafit.members.grids.metadata import Metadata
from replicafit.members.grids.names import ids_of
from replicafit.members.grids.stack import Stack
from replicafit.members.members import Members
from replicafit.members.region import Ranges, ranges_of
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

TOLERANCE = 0.02
# Where a function falls to zero, as at x = 1, no knots could follow its sigma. So a sigma counts
# as no less than this fraction of the largest value at the same Q.
LEAST_SIGMA = 1e-4
KNOT_LIMIT, ROUNDS = 1000, 20
# The knots are placed for this many replicas, which stand for the rest.
TRIAL_REPLICAS = 100
# Where each interval is tested: the error of a cubic is not largest in the middle.
FRACTIONS = np.array([0.2, 0.5, 0.8])


def _rows(ensemble: Members, x: Floats, q: Floats, threads: int | None) -> Floats:
    """(rows, functions, Q, x)"""
    points = {"x": x, "Q2": q[:, None] ** 2}
    functions = [ensemble.predict(points, function=f, threads=threads) for f in ensemble.functions]
    return np.stack([prediction.rows for prediction in functions], axis=1)


def _grids(ensemble: Members, name: str, x: Floats, q: Floats, threads: int | None) -> Grids:
    info: Metadata = {
        "SetDesc": f"{', '.join(ensemble.functions)} from replicafit, with no factor of x"
    }
    rows = Stack.on_knots(x, q, _rows(ensemble, x, q, threads))
    return Grids(name, ids_of(ensemble.functions), ensemble.functions, info, rows)


def _errors(ensemble: Members, x: Floats, q: Floats, threads: int | None) -> list[Floats]:
    """The largest error in each interval of x and of Q, in sigmas, with the other on its knots."""
    kind = ensemble.kind
    tabulated = Members(_grids(ensemble, "trial", x, q, threads), kind)

    def between(knots: Floats) -> Floats:
        return (knots[:-1, None] * (knots[1:] / knots[:-1])[:, None] ** FRACTIONS).ravel()

    def spread(rows: Floats) -> Floats:
        return np.linalg.norm(kind.deviations(rows), axis=0) if len(rows) > 1 else 0 * rows[0]

    errors = []
    for axis, xs, qs in ((2, between(x), q), (1, x, between(q))):
        exact = _rows(ensemble, xs, qs, threads)
        missed = _rows(tabulated, xs, qs, threads) - exact
        least = LEAST_SIGMA * abs(kind.central(exact)).max(-1, keepdims=True)
        sigma = np.maximum(spread(exact), least + np.finfo(float).tiny)
        error = np.moveaxis(np.hypot(kind.central(missed), spread(missed)) / sigma, axis, 0)
        errors.append(error.reshape(len(error) // len(FRACTIONS), -1).max(1))
    return errors


def _respace(knots: Floats, excess: Floats) -> Floats:
    """Knots that share the error evenly, if it falls as the cube of the spacing."""
    density = np.cbrt(1.5 * excess).clip(1, 3) / np.diff(np.log(knots))
    # The rule for slopes loses an order where the spacing jumps.
    density = np.convolve(np.pad(density, 1, mode="edge"), [0.25, 0.5, 0.25], mode="valid")
    counts = np.r_[0, np.cumsum(density * np.diff(np.log(knots)))]
    steps = np.linspace(0, counts[-1], int(np.ceil(counts[-1])) + 1)
    return np.r_[knots[0], np.exp(np.interp(steps, counts, np.log(knots)))[1:-1], knots[-1]]


def tabulate(
    ensemble: Members, name: str, region: Ranges | None, tolerance: float, threads: int | None
) -> Grids:
    if set(ensemble.inputs) != {"x", "Q2"}:
        inputs = ", ".join(ensemble.inputs)
        raise ArgumentError(f"an LHAPDF set is a function of x and Q2, and this is one of {inputs}")
    if not 1e-4 <= tolerance <= 1:
        raise ArgumentError(f"the tolerance must lie between 1e-4 and 1 sigma, not {tolerance}")
    ranges = ranges_of(ensemble, region)
    (x_low, x_high), (q2_low, q2_high) = ranges["x"], ranges["Q2"]
    # A reduced ensemble is only known to be faithful in its own region.
    if "x" not in (region or {}) and ensemble.origin is None:
        x_high = max(x_high, 1.0)
    if not (0 < x_low < x_high <= 1 and 0 < q2_low < q2_high):
        raise ArgumentError(f"a grid needs ranges with 0 < x <= 1 and 0 < Q2, not {ranges}")
    trial = ensemble
    if isinstance(ensemble.kind, Replicas) and len(ensemble) > TRIAL_REPLICAS:
        if ensemble.mixing is None:
            trial = Members(ensemble.basis.take(np.arange(TRIAL_REPLICAS)))
        else:
            trial = replace(ensemble, mixing=ensemble.mixing[:TRIAL_REPLICAS])
    x, q = np.geomspace(x_low, x_high, 24), np.geomspace(q2_low**0.5, q2_high**0.5, 8)
    for _ in range(ROUNDS):
        # The two directions add up, so each has half the tolerance.
        excesses = [2 * error / tolerance for error in _errors(trial, x, q, threads)]
        if all((excess <= 1).all() for excess in excesses):
            return _grids(ensemble, name, x, q, threads)
        x, q = (_respace(k, e) if e.max() > 1 else k for k, e in zip((x, q), excesses, strict=True))
        if max(len(x), len(q)) > KNOT_LIMIT:
            break
    raise ArgumentError(
        f"no grid of up to {KNOT_LIMIT} knots a side follows these functions within {tolerance} "
        "sigma. Narrow the region or loosen the tolerance."
    )
