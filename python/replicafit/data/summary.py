"""Table 1 of hep-ph/0501067 for any data set."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from replicafit.data.contents import Contents
from replicafit.support.typing import Flags, Floats

if TYPE_CHECKING:
    import pandas as pd


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def _mean_ratio(above: Floats, below: Floats) -> float:
    return float(np.abs(_ratio(above, below))[below != 0].mean()) if below.any() else np.nan


def summarise(data: Contents, shifts: Floats, errors: Floats, overall: Flags) -> pd.DataFrame:
    import pandas as pd

    normalisation = np.linalg.norm(shifts[:, overall], axis=1)
    systematic = np.linalg.norm(shifts[:, ~overall], axis=1)
    for at, matrix in data.dense:
        systematic[at] = np.hypot(systematic[at], np.sqrt(np.diag(matrix)))

    def mean_over_pairs(weights: Floats, count: int) -> float:
        """Of weight_i cov_ij weight_j for i != j, without forming the matrix."""
        total = float(np.sum((weights @ shifts) ** 2) + np.sum((weights * data.uncorrelated) ** 2))
        total += sum(float(weights[at] @ matrix @ weights[at]) for at, matrix in data.dense)
        return (total - np.sum((weights * errors) ** 2)) / max(count * (count - 1), 1)

    rows = {}
    for experiment in dict.fromkeys(data.experiment.tolist()):
        mask = data.experiment == experiment
        count, values = int(mask.sum()), data.values[mask]
        row: dict[str, float] = {"points": count}
        for name, column in data.measurement.inputs.items():
            edges = data.measurement.bins.get(name)
            low, high = (column, column) if edges is None else (edges.low, edges.high)
            row |= {f"{name} min": low[mask].min(), f"{name} max": high[mask].max()}
        rows[experiment] = row | {
            "stat": 100 * _mean_ratio(data.uncorrelated[mask], values),
            "sys": 100 * _mean_ratio(systematic[mask], values),
            "sys/stat": _mean_ratio(systematic[mask], data.uncorrelated[mask]),
            "norm": 100 * _mean_ratio(normalisation[mask], values),
            "total": 100 * _mean_ratio(errors[mask], values),
            "rho": mean_over_pairs(_ratio(mask * 1.0, errors), count),
            "cov": mean_over_pairs(mask * 1.0, count),
        }
    return pd.DataFrame.from_dict(rows, orient="index")
