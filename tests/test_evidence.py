"""A field's evidence and its gradient, against dense algebra and finite differences."""

from types import SimpleNamespace

import numpy as np
import pytest
from replicafit.training.calibration.evidence import Cells, Evidence
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

OUTLINE = SimpleNamespace(spread=1.0, level=2.0)
LOGS = np.array([0.2, -0.5, 0.1, -0.3, -0.4, 0.3, 0.5, 0.0])


def covariance(places, logs):
    amplitude, trend, *lengths = np.exp(logs)
    r = 5**0.5 * cdist(places / lengths, places / lengths)
    return 4 + trend**2 * places @ places.T + amplitude**2 * (1 + r + r**2 / 3) * np.exp(-r)


@pytest.mark.parametrize("rows", [None, 9, 30])
def test_two_fields_and_a_parameter(rows):
    rng = np.random.default_rng(4)
    places, count = [rng.uniform(-1, 1, (n, 2)) for n in (7, 10)], rows or 18
    matrix, values = rows and rng.normal(size=(rows, 18)), rng.normal(size=count)
    cells = Cells((OUTLINE,) * 2, places, [], matrix, values, np.eye(count), np.array([0.7]))
    evidence = Evidence(cells, ["matern5"] * 2)

    def dense(logs):
        prior = block_diag(*map(covariance, places, np.split(logs, 2), strict=True), 0.49)
        whole = np.eye(count) + (matrix @ prior @ matrix.T if rows else prior)
        fit = values @ np.linalg.solve(whole, values) + np.linalg.slogdet(whole)[1]
        return fit + evidence.prior(logs)[0]

    cost, slopes = evidence(LOGS)
    assert cost == pytest.approx(dense(LOGS), 1e-10)
    steps = [(dense(LOGS + step) - dense(LOGS - step)) / 2e-5 for step in 1e-5 * np.eye(8)]
    np.testing.assert_allclose(slopes, steps, atol=1e-6)
