"""What the data cannot see keeps its prior.

Each member gets a draw of a Gaussian random field, conditioned on the measurements finding it to
be zero within a tenth of their errors. It is next to nothing on the data, and grows in gaps, in
holes, beyond the edges, inside bins, and in sums of functions that no measurement holds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from replicafit import _core
from replicafit.model.forms import Form, Units
from replicafit.model.plan import Prior
from replicafit.support.typing import Floats
from replicafit.training import fields
from replicafit.training.fields import Layer
from replicafit.training.linear import Linearised

NOISE = 0.1
CENTRES, TAMING_DRAWS = 300, 64
# The marker is the same field, as data of one precision would leave it. In units of its amplitude:
# their errors, and the spread above which a point is outside.
MARKER_NOISE, MARKER_EDGE, MARKER_DRAWS = 1e-3, 2e-3, 24


def units(
    linear: Linearised, function: int, lengths: Floats, tolerance: float
) -> tuple[Units, Units]:
    places = linear.cells(function, CENTRES)[2]
    return fields.field_units("unseen", "matern5", lengths, places, tolerance)


class Unseen(NamedTuple):
    drawn: list[Layer | None]
    """For each function, from the same normal numbers."""
    trained: list[Layer | None]
    """The directions that an inequality sees, which a member must be able to change."""


def condition(linear: Linearised, forms: Sequence[Form], priors: Sequence[Prior]) -> Unseen:
    layers = [fields.layer(f, "unseen", p.unseen) for f, p in zip(forms, priors, strict=True)]
    rows = []
    trained: list[Layer | None] = []
    for index, layer in enumerate(layers):
        trained.append(None)
        if layer is None:
            continue
        values = layer.values(linear.features[index])
        seen, bounded = linear.seen(index, values) / NOISE, linear.bounded(index, values)
        rows.append(np.hstack([seen, bounded]))
        if bounded.size:
            root = fields.conditioning(seen)
            trained[-1] = layer.mixed(fields.visible(root @ bounded, 1.0) @ root)
    if not rows:
        return Unseen(layers, trained)
    root = fields.conditioning(np.vstack(rows))
    parts = iter(np.split(root, np.cumsum([len(part) for part in rows]), axis=1))
    return Unseen([layer and layer.mixed(next(parts)) for layer in layers], trained)


def tamed(linear: Linearised, forms: Sequence[Form], priors: Sequence[Prior]) -> list[float]:
    """Factors on the amplitudes. Under a curved link, wiggles that average to nothing in a bin
    still raise it. That rise must stay within the bins' errors."""
    problem, factors = linear.problem, [1.0] * len(forms)
    wide = [edges.low < edges.high for edges in problem.data.bins.values()]
    if not wide or all(form.link == "linear" for form in forms):
        return factors
    rows = np.flatnonzero(np.any(wide, axis=0))
    for index, layer in enumerate(condition(linear, forms, priors).drawn):
        if layer is None or forms[index].link == "linear":
            continue
        normals = _core.normals(0, list(range(TAMING_DRAWS)), ("taming", ""), len(layer.weights))
        draws = layer.mixed(normals).values(linear.features[index]).T
        slopes = csr_array(abs(linear.slopes[index][rows]) / problem.own[rows, None])
        sums = slopes.sum(1)[:, None] + 1e-300
        logs = np.linspace(np.log(1e-3), 0, 15)
        sized = ((size * draws).clip(-50, 50) for size in np.exp(logs))
        rises = [slopes @ np.exp(d) * np.exp(-(slopes @ d) / sums) - sums for d in sized]
        chi2 = np.maximum.accumulate(np.square(rises).sum(1).mean(1))
        factors[index] = float(np.exp(np.interp(0, np.log(chi2 + 1e-300), logs)))
    return factors


def marker(
    linear: Linearised, function: int, lengths: Floats, spreads: Sequence[float]
) -> tuple[Form, Floats]:
    """A form and the weights of its draws, whose root mean square is 1 on the edge of the data."""
    features = tuple(
        f.model_copy(update={"envelope": 0.0}) for f in linear.forms[function].features
    )
    form = Form(features=features, units=units(linear, function, lengths, MARKER_NOISE))
    layer = fields.layer(form, "unseen", 1.0)
    assert layer is not None
    reach = [abs(slopes).sum(1) for slopes in linear.slopes]
    # A point whose error is far above all that the functions do covers nothing.
    with np.errstate(all="ignore"):
        useless = linear.errors / (10 * np.dot(spreads, reach))
        weights = np.nan_to_num(1 / (MARKER_NOISE * reach[function] * (1 + useless**2)), posinf=0)
    seen = (linear.slopes[function] @ layer.values(linear.features[function]).T).T * weights
    root = layer.mixed(fields.conditioning(seen)).weights
    normals = _core.normals(0, list(range(MARKER_DRAWS)), ("marker", ""), len(root))
    return form, np.hstack([np.zeros((MARKER_DRAWS, form.weights)), normals @ root / MARKER_EDGE])


def moved(unseen: Unseen, forms: Sequence[Form], factors: Sequence[float]) -> Unseen:
    """For other forms, which end with the same units, and at a fraction of the amplitude."""

    def at_end(layer: Layer | None, form: Form, factor: float) -> Layer | None:
        if layer is None:
            return None
        span = slice(form.size - layer.weights.shape[1], form.size)
        return Layer(layer.units, span, factor * layer.weights)

    return Unseen(*(list(map(at_end, layers, forms, factors, strict=True)) for layers in unseen))
