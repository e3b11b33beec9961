"""Many data as fewer that say the same."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from replicafit import _core
from replicafit.data import Dataset
from replicafit.data.contents import ADDITIVE, Contents, DenseBlock
from replicafit.data.error_model import ErrorModel
from replicafit.data.scaling import ranks
from replicafit.measurement import Bins, Kernel, Measurement
from replicafit.measurement.maps import Map
from replicafit.measurement.measurement import KernelBlock
from replicafit.support.typing import Floats, Integers
from replicafit.training import fields

CELLS, DENSE_CELLS = 2500, 800
# Of the largest singular value, with the nodes' columns scaled alike.
NEGLIGIBLE = 1e-11
# The same in sigmas, for nodes of a known size.
LEAST_SEEN = 0.03
# A tangent may miss by this share of the members' variance, which is 1% of their sigma.
CURVATURE = 0.02


class Condensed(NamedTuple):
    data: Dataset
    levels: Integers
    of: Callable[[Floats], Floats]
    """The same of any other values."""


def _averaged(measurement: Measurement, cell: Integers, average: csr_array) -> Measurement:
    first = np.unique(cell, return_index=True)[1]
    kept = measurement[first]

    def bins(edges: Bins) -> Bins:
        return Bins.unchecked(average @ edges.low, average @ edges.high, edges.total[first])

    return replace(
        kept,
        inputs={name: average @ measurement.inputs[name] for name in kept.inputs},
        bins={name: bins(measurement.bins[name]) for name in kept.bins},
        coefficients={name: average @ c for name, c in measurement.coefficients.items()},
        constants={name: average @ c for name, c in measurement.constants.items()},
    )


def averages(data: Dataset, errors: ErrorModel, own: Floats, levels: Integers) -> Condensed | None:
    """Neighbours of one experiment that measure the same thing, averaged with exact errors."""
    measurement, count = data.measurement, DENSE_CELLS if data.contents.dense else CELLS
    if len(data) <= count:
        return None
    kinds = [data.contents.experiment_index, np.where(measurement.local, -1, np.arange(len(data)))]
    for parts in (measurement.formulas.values(), (block.points for block in errors.errors.dense)):
        kinds.append(np.zeros(len(data), np.int64))
        for index, points in enumerate(parts, 1):
            kinds[-1][points] = index
    kinds += [(b.low < b.high) + 2 * b.total + 4 * b.open for b in measurement.bins.values()]
    groups = np.zeros(len(data), np.int64)
    for kind in kinds:
        groups = np.unique(groups * (len(data) + 9) + kind, return_inverse=True)[1]
    columns = [
        measurement.inputs[name] for name in measurement.variables if name in measurement.inputs
    ]
    columns += [*measurement.coefficients.values(), *measurement.constants.values()]
    places = np.column_stack([np.zeros(len(data)), *(ranks(np.nan_to_num(c)) for c in columns)])
    cell = _core.cells(places, np.ones(len(data)), groups, count)
    weights = (own / np.exp(np.bincount(cell, np.log(own)) / np.bincount(cell))[cell]) ** -2
    weights /= np.bincount(cell, weights)[cell]
    average = csr_array((weights, (cell, np.arange(len(data)))))
    uncorrelated, shifts, blocks = errors.errors
    dense = []
    for points, matrix in blocks:
        within = average[np.unique(cell[points])][:, points]
        dense.append(
            DenseBlock(np.unique(cell[points]), np.ascontiguousarray(within @ (within @ matrix).T))
        )
    first, finest = np.unique(cell, return_index=True)[1], np.zeros(cell.max() + 1, np.int64)
    np.maximum.at(finest, cell, levels)
    contents = Contents(
        name=data.name,
        measurement=_averaged(measurement, cell, average),
        values=average @ errors.values,
        experiment=data.experiment[first],
        uncorrelated=np.sqrt(np.bincount(cell, (weights * uncorrelated) ** 2)),
        power=np.zeros(len(first)),
        sources=tuple(ADDITIVE + source for source in errors.sources),
        sizes=average @ shifts,
        dense=tuple(dense),
    )
    return Condensed(Dataset.from_contents(contents), finest, average.__matmul__)


@dataclass(frozen=True, eq=False)
class Directions:
    """With `W A = U S V^T` for the whitened map, the pseudo-observations `U^T W data`.

    They measure `S V^T f` with errors of 1, and the rest of the data knows nothing of f.
    A map that is not linear is replaced by its tangent, `constants + A f`.
    """

    condensed: Condensed
    leftover: float
    """The chi2 that no function can change."""
    found: Map
    constants: Floats
    slopes: Floats
    """(variables, data)"""

    def holds(self, variables: Floats) -> bool:
        """Whether the tangent is as good as the map for these members, (members, variables)."""
        misses = self.found.expression.apply(variables, None) - variables @ self.slopes
        moves = self.condensed.of((variables - variables.mean(0)) @ self.slopes)
        wrong = np.sum(self.condensed.of(misses - self.constants) ** 2)
        return self.found.expression.affine or bool(wrong <= CURVATURE * np.sum(moves**2))


def directions(
    measured: Floats, found: Map, covariance: _core.Covariance, about: Floats, sizes: Floats | None
) -> Directions:
    """`sizes` says how large each variable can be. With them, what no function of that size could
    show in the data is dropped."""
    values, sparse = found.linearise(about)
    slopes = np.ascontiguousarray(sparse.toarray().T)
    constants, whitened = values - about @ slopes, covariance.whiten(slopes)
    if sizes is None:
        scales = np.linalg.norm(whitened, axis=1, keepdims=True) + np.finfo(float).tiny
        _, singular, right = np.linalg.svd(whitened / scales, full_matrices=False)
        right = right[singular > NEGLIGIBLE * singular[0]]
    else:
        right = fields.visible((whitened * sizes[:, None]).T, LEAST_SEEN)
    rows, everywhere = right @ whitened.T, np.arange(len(right))

    def of(values: Floats) -> Floats:
        return covariance.whiten(np.atleast_2d(values)).reshape(values.shape) @ right.T

    kernels = [
        Kernel(nodes.points, {name: rows[:, nodes.variables]})
        for name, nodes in found.nodes.items()
    ]
    observed = of(measured - constants)
    plain = Dataset({"direction": everywhere}, observed, 1.0, experiment="directions")
    measurement = Measurement(
        dict(plain.inputs), kernels=tuple(KernelBlock(everywhere, k) for k in kernels)
    )
    pseudo = Dataset.from_contents(replace(plain.contents, measurement=measurement))
    misses = covariance.whiten((measured - values)[None])[0]
    leftover = max(float(misses @ misses - np.sum((right @ misses) ** 2)), 0.0)
    return Directions(Condensed(pseudo, 0 * everywhere, of), leftover, found, constants, slopes)
