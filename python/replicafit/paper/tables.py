"""Tables 2 to 6, and the pull. Table 1 is `Dataset.summary`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from replicafit.data import Dataset
from replicafit.data.error_model import ErrorModel
from replicafit.ensemble import Ensemble
from replicafit.model.methods import GaussNewton, Genetic
from replicafit.paper.estimators import compare_with_data, parts
from replicafit.paper.history import normalisations, snapshots
from replicafit.support.typing import Floats
from replicafit.training.fit import fit


def table2(
    data: Dataset,
    replicas: Sequence[int] = (10, 100, 1000),
    seed: int = 1,
    *,
    by_experiment: bool = False,
) -> pd.DataFrame:
    """How well so many data replicas reproduce the data."""
    tables = {n: pd.DataFrame(compare_with_data(data, data.replicas(n, seed))) for n in replicas}
    table = pd.concat(tables, axis=1, names=["replicas", "experiment"])
    return table if by_experiment else table.xs("total", axis=1, level="experiment")


def _errors(data: Dataset, ensemble: Ensemble) -> pd.DataFrame:
    prediction = ensemble.predict_data(data)
    residuals = prediction.members - data.values
    errors = ErrorModel(data.contents, prediction.central)
    rows = {p.name: (p.e2(residuals), p.e3(residuals)) for p in parts(data, errors)}
    return pd.DataFrame.from_dict(rows, orient="index", columns=["E2", "E3"])


def _central_fit(
    data: Dataset, method: GaussNewton | Genetic | None, options: dict[str, Any]
) -> Ensemble:
    return fit(data, **{"replicas": 1, **options}, method=method or Genetic(), fluctuate=False)


def table3(
    data: Dataset, method: GaussNewton | Genetic | None = None, **options: Any
) -> pd.DataFrame:
    """E2 and E3 of a fit to the central data, (A) after back-propagation and (B) at the end.

    The method is the paper's unless another is given, and the options go to `fit`.
    """
    ensemble, columns = _central_fit(data, method, options), {}
    if isinstance(ensemble.fitted().plan.settings.method, Genetic):
        for earlier in [then for epoch, _, then in snapshots(ensemble) if epoch != "genetic"][-1:]:
            columns["A"] = _errors(data, earlier)
    return pd.concat(columns | {"B": _errors(data, ensemble)}, axis=1)


def table4(
    data: Dataset,
    without: str | Sequence[str],
    method: GaussNewton | Genetic | None = None,
    **options: Any,
) -> pd.DataFrame:
    """E3 of every experiment, for a fit to the central data that leaves some out."""
    fitted = data[~np.isin(data.experiment, data[without].experiments)]
    ensemble = _central_fit(fitted, method, options)
    table = _errors(data, ensemble)
    table.loc["total"] = _errors(fitted, ensemble).loc["total"]
    return table[["E3"]]


def _network_estimators(ensemble: Ensemble) -> pd.DataFrame:
    data, factors = ensemble.data, normalisations(ensemble)
    members, chi2 = ensemble.predict_data(data).members, ensemble.chi2()
    to_replicas = (members - ensemble.fitted().data_replicas()) / factors
    to_data = members / factors - data.values
    columns = compare_with_data(data, members)
    for part in parts(data, ensemble.fitted().plan.errors):
        mean_error = part.e3(to_replicas)
        columns[part.name] = {
            "chi2": chi2.total if part.data is data else chi2.by_experiment[part.name],
            "<E>": mean_error,
            "R": part.e3(to_data) / mean_error,
        } | columns[part.name]
    return pd.DataFrame(columns)


def table5(ensemble: Ensemble) -> pd.DataFrame:
    """The estimators of the networks, on all the data."""
    return _network_estimators(ensemble)[["total"]]


def table6(ensemble: Ensemble) -> pd.DataFrame:
    """The same for each experiment."""
    return _network_estimators(ensemble)[list(ensemble.data.experiments)]


def pull(new: Ensemble, old: Ensemble, **where: Any) -> Floats:
    """Eq. (19), with the arguments of `predict`. It is zero where neither has an error."""
    a, b = new.predict(**where), old.predict(**where)
    error = np.hypot(a.error, b.error)
    return (a.central - b.central) / np.where(error > 0, error, np.inf)
