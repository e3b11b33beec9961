"""One self-contained HTML page on an ensemble."""

import html
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from replicafit import paper
from replicafit.ensemble import Ensemble
from replicafit.members.error_kinds import Replicas
from replicafit.members.prediction import Prediction
from replicafit.members.region import ranges_of
from replicafit.model.methods import Genetic
from replicafit.plots.bands import band
from replicafit.plots.data import kinematics
from replicafit.plots.page import picture, write_page
from replicafit.plots.training import history
from replicafit.plots.verdict import data_over_fit, impacts, nuisances
from replicafit.support.display import to_html
from replicafit.support.typing import Floats, PathLike
from replicafit.validation.distribution import LEAST_REPLICAS, gaussianity

# The paper's estimators compare all pairs of an experiment's points.
ESTIMATOR_POINTS = 3000
SHOWN_FUNCTIONS, SHOWN_ROWS, SHOWN_IMPACTS = 16, 10, 4


def _typical(ensemble: Ensemble, name: str, ends: tuple[float, float]) -> Floats:
    if ensemble.training:
        return np.quantile(ensemble.data.inputs[name], [0.15, 0.5, 0.85], method="nearest")
    even = np.geomspace(*ends, 5) if ends[0] > 0 else np.linspace(*ends, 5)
    return np.clip([float(f"{value:.2g}") for value in even[1:4]], *ends)


def _bands(ensemble: Ensemble) -> Iterator[str]:
    ranges = ranges_of(ensemble, None)
    if left_out := ensemble.functions[SHOWN_FUNCTIONS:]:
        yield f"<p>Not shown: {html.escape(', '.join(left_out))}.</p>"
    for function in ensemble.functions[:SHOWN_FUNCTIONS]:
        for along in [name for name, (low, high) in ranges.items() if low < high][:2]:
            inputs: dict[str, Any] = {
                n: ends if n == along else _typical(ensemble, n, ends) for n, ends in ranges.items()
            }
            others = [name for name in inputs if name != along]
            if others and all(np.ptp(inputs[name]) == 0 for name in others):
                inputs |= {name: inputs[name][0] for name in others}
            draw = partial(band, ensemble, along=along, function=function, **inputs)
            yield picture(draw, f"{function} along {along}")


def _numbers(ensemble: Ensemble) -> Iterator[tuple[str, Prediction]]:
    """The physical parameters, and each function amid the data."""
    yield from ensemble.parameters.items()
    covered = ensemble.data.measurement.coverage()
    where = {name: np.quantile(values, 0.5, method="nearest") for name, values in covered.items()}
    place = ", ".join(f"{name} = {value:.4g}" for name, value in where.items())
    for function in ensemble.functions:
        yield f"{function} at {place}", ensemble.predict(where, function=function)


def _verdict(ensemble: Ensemble) -> Iterator[str]:
    data = ensemble.data
    yield "<h2>Residuals</h2>"
    for along in list(data.inputs)[:2]:
        yield picture(partial(data_over_fit, ensemble, along), f"data over fit along {along}")
    worst = ensemble.residuals().sort_values("pull", key=abs, ascending=False)[:SHOWN_ROWS]
    yield to_html(["The points that lie furthest from the fit:", worst])
    if data.sources:
        table = ensemble.nuisances().sort_values("pull", key=abs, ascending=False)[:SHOWN_ROWS]
        yield "<h2>Pulls</h2>" + picture(partial(nuisances, ensemble), "the sources' pulls")
        yield to_html([table])
    if len(ensemble) >= LEAST_REPLICAS and ensemble.fitted().plan.settings.fluctuate:
        yield "<h2>Error budgets</h2>"
        for name, number in islice(_numbers(ensemble), SHOWN_IMPACTS):
            yield to_html([f"Of {name}:", ensemble.budget(number, "experiment")])
            yield picture(partial(impacts, ensemble, number), f"impacts on {name}")


def _parts(ensemble: Ensemble) -> Iterator[str]:
    yield ensemble._repr_html_()
    if ensemble.row_count > 1:
        yield "<h2>The function</h2><p>Bands hold 68%, and are paler outside the data.</p>"
        yield from _bands(ensemble)
    if not ensemble.training:
        return
    data = ensemble.data
    yield "<h2>The data</h2>" + data._repr_html_()
    yield picture(partial(kinematics, data), "the points of each experiment")
    yield from _verdict(ensemble)
    if len(ensemble) > 1 and len(data) <= ESTIMATOR_POINTS and data.errors.all():
        yield "<h2>The estimators of hep-ph/0501067</h2>" + to_html([paper.table6(ensemble)])
    if isinstance(ensemble.training.plan.settings.method, Genetic):
        yield "<h2>Training</h2>" + picture(partial(history, ensemble), "chi2 in training")
    if isinstance(ensemble.kind, Replicas) and len(ensemble) >= LEAST_REPLICAS:
        result = gaussianity(ensemble, function=ensemble.functions[0])
        yield "<h2>Gaussianity</h2>" + result._repr_html_()
        yield picture(result.plot, "where each reduced form is closer to the replicas")


def write_report(ensemble: Ensemble, path: PathLike, title: str = "Ensemble report") -> None:
    """The verdict, the bands, the data and the statistics, with no script and no outside link."""
    write_page(path, title, _parts(ensemble))
