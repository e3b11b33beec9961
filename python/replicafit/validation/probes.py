"""Points between the measurements, at which to look at a function."""

import numpy as np

from replicafit.data import Dataset
from replicafit.support.typing import Floats

NEIGHBOURS, LOG_SPAN = 6, 5.0


def between(data: Dataset, count: int = 200) -> dict[str, Floats]:
    """Each lies on the line from a data point to one of its nearest neighbours."""
    rng = np.random.default_rng(0)
    measurement = data.measurement
    inputs = measurement.kernels[0].kernel.nodes if measurement.kernels else data.inputs
    logs = np.array([0 < LOG_SPAN * v.min() < v.max() for v in inputs.values()])
    points = np.unique(np.column_stack([*inputs.values()]), axis=0)
    points[:, logs] = np.log(points[:, logs])
    scaled = points / np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
    probes = []
    for start in rng.integers(len(points), size=count):
        nearest = np.argsort(((scaled - scaled[start]) ** 2).sum(1))[: NEIGHBOURS + 1]
        end = rng.choice(nearest[1:]) if len(nearest) > 1 else start
        probes.append(points[start] + rng.uniform(0.2, 0.8) * (points[end] - points[start]))
    columns = zip(inputs, logs, np.transpose(probes), strict=True)
    return {name: np.exp(column) if log else column for name, log, column in columns}
