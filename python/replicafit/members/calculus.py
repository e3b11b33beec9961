"""Derivatives and integrals, member by member, of any ensemble."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from replicafit.members.prediction import Prediction
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

Predict = Callable[..., Prediction]

# Sixth-order central differences.
OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
STENCIL = np.array([-1, 9, -45, 45, -9, 1]) / 60
GAUSS_ORDER = 16
PANEL_LIMIT = 4096
TOLERANCE = 1e-7


def _given(where: dict[str, Any], name: str) -> Any:
    if name not in where:
        raise ArgumentError(f"the call needs {name}=...")
    return where[name]


def derivative(
    predict: Predict, by: str, unit: float | None, log: bool, where: dict[str, Any]
) -> Prediction:
    """Central differences, at the step where two neighbouring steps agree best.

    The inputs may be in any units, so no one step would do. Steps start from `unit`.
    """
    _given(where, by)
    centre = predict(**where)
    at = centre.inputs[by]
    if log and (at <= 0).any():
        raise ArgumentError(f"a derivative by log({by}) needs {by} > 0")
    # With powers of two, the stencil's points are exact however far they are from zero.
    units = 2.0 ** np.round(np.log2(unit or np.where(at == 0, 1.0, np.abs(at)))) + 0 * at
    finest = np.spacing(2 * np.abs(at))
    best, doubt = np.full(centre.rows.shape, np.nan), np.full(at.shape, np.inf)
    previous: Floats | None = None
    for power in range(6, 28, 3):
        step = np.maximum(units / 2**power, finest)
        offsets = OFFSETS.reshape(-1, *[1] * at.ndim) * step
        try:
            rows = predict(**{**where, by: at + offsets}).rows
        except ArgumentError:
            continue  # The stencil reaches past the function's domain.
        slopes = np.tensordot(rows, STENCIL, (1, 0)) / step
        if previous is not None:
            change = np.abs(slopes - previous).max(0)
            best, doubt = np.where(change < doubt, slopes, best), np.minimum(change, doubt)
            if (doubt <= TOLERANCE * np.abs(best).max(0)).all():
                break
        previous = slopes
    if np.isnan(best).any():
        raise ArgumentError(f"there is no derivative by {by} on the edge of its allowed range")
    name = f"d{centre.name}/d{'ln' if log else ''}{by}"
    result = centre.derived(name, best * at if log else best, centre.outside)
    return replace(result, inputs=centre.inputs)


def integral(predict: Predict, over: str, power: float, where: dict[str, Any]) -> Prediction:
    """Gauss-Legendre panels, doubled until every member has settled."""
    given = _given(where, over)
    try:
        limits = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        limits = np.zeros(0)
    if limits.shape != (2,) or not np.isfinite(limits).all():
        raise ArgumentError(f"give the two finite limits of the integral as {over}=(low, high)")
    others = {key: v for key, v in where.items() if key not in (over, "function", "threads")}
    axes = max((np.ndim(values) for values in others.values()), default=0)
    logarithmic = limits.min() > 0
    low, high = np.log(limits) if logarithmic else limits
    nodes, weights = np.polynomial.legendre.leggauss(GAUSS_ORDER)
    previous, panels = None, 8
    while panels <= PANEL_LIMIT:
        edges = np.linspace(low, high, panels + 1)
        half = (edges[1] - edges[0]) / 2
        at = (edges[:-1, None] + half * (nodes + 1)).ravel()
        at = np.exp(at) if logarithmic else at
        measure = np.tile(half * weights, panels) * at ** (power + logarithmic)
        integrand = predict(**{**where, over: at.reshape(-1, *[1] * axes)})
        rows = np.tensordot(integrand.rows, measure, (1, 0))
        scale = np.tensordot(np.abs(integrand.rows), np.abs(measure), (1, 0)).max(0)
        # Rounding noise, as a heavy quark's below its threshold, never settles to the tolerance.
        allowed = TOLERANCE * scale + (panels == PANEL_LIMIT) * 0.01 * rows.std(0)
        if previous is not None and (np.abs(rows - previous) <= allowed).all():
            name = f"integral of {f'{over}^{power:g} ' if power else ''}{integrand.name} d{over}"
            inputs = {key: v[0] for key, v in integrand.inputs.items() if key != over}
            return replace(integrand.derived(name, rows, integrand.outside.any(0)), inputs=inputs)
        previous, panels = rows, 2 * panels
    raise ArgumentError(f"the integral over {over} does not converge; try a limit away from 0")
