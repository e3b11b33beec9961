"""The automatic choice of experiments that section 4 of the paper sketches."""

from typing import Any

import pandas as pd

from replicafit.data import Dataset
from replicafit.paper.estimators import parts
from replicafit.training.fit import fit


def select_experiments(data: Dataset, least_gain: float = 0.01, **options: Any) -> pd.DataFrame:
    """Add, again and again, the experiment whose fit best describes all the data.

    There is one row for each step, with the E3 on all the data. The first step that lowers it by
    less than the fraction `least_gain` is shown as not selected, and ends the search. The
    options go to `fit`, which by default trains 8 networks on the central data.
    """
    options = {"replicas": 8, "fluctuate": False, "progress": False, **options}
    whole = parts(data, None)[0]
    chosen: list[str] = []
    rows: list[tuple[str, float, bool]] = []

    def error_with(experiment: str) -> float:
        ensemble = fit(data[[*chosen, experiment]], **options)
        return whole.e3(ensemble.predict_data(data).central - data.values)

    while len(chosen) < len(data.experiments):
        error, best = min((error_with(e), e) for e in data.experiments if e not in chosen)
        selected = not rows or error < (1 - least_gain) * rows[-1][1]
        rows.append((best, error, selected))
        if not selected:
            break
        chosen.append(best)
    return pd.DataFrame(rows, columns=["experiment", "E3", "selected"]).set_index("experiment")
