"""One self-contained HTML page on an ensemble."""

import html
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from replicafit import paper
from replicafit.ensemble import Ensemble
from replicafit.members.error_kinds import Replicas
from replicafit.members.region import ranges_of
from replicafit.model.methods import Genetic
from replicafit.plots.bands import band
from replicafit.plots.data import kinematics
from replicafit.plots.page import picture, write_page
from replicafit.plots.training import history
from replicafit.support.display import to_html
from replicafit.support.typing import Floats, PathLike
from replicafit.validation.distribution import LEAST_REPLICAS, gaussianity

# The paper's estimators compare all pairs of an experiment's points.
ESTIMATOR_POINTS = 3000
SHOWN_FUNCTIONS = 16


def _typical(ensemble: Ensemble, name: str, ends: tuple[float, float]) -> Floats:
    if ensemble.training:
        return np.quantile(ensemble.data.inputs[name], [0.15, 0.5, 0.85], method="nearest")
    space = np.geomspace if ends[0] > 0 else np.linspace
    return np.clip([float(f"{value:.2g}") for value in space(*ends, 5)[1:4]], *ends)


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
    if len(ensemble) > 1 and len(data) <= ESTIMATOR_POINTS:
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
