"""Reductions answer for what is computed from the values."""

import numpy as np
import pytest
import replicafit as rf
from toy_sets import draws, write_set

T = np.linspace(0, 2, 50)
NOISE = np.random.default_rng(3).normal(size=len(T))
TRUTH = 3 + np.cos(2 * T)
MODEL = rf.Model(layers=(5,))
DERIVED = {"differences", "ratios", "derivatives", "integrals"}


def fit(values, error, **options):
    return rf.fit(rf.Dataset({"t": T}, values + error * NOISE, error, **options), 120, model=MODEL)


@pytest.fixture(scope="module", params=["normalisation", "correlated"])
def dominated(request):
    common = 0.08 * TRUTH if request.param == "normalisation" else 0.2 + 0 * T
    return fit(TRUTH, 0.005 * TRUTH, **{request.param: {"common": common}})


def errors(ensemble, function=None):
    at = np.linspace(0.1, 1.3, 7)
    a, b = (ensemble.predict(t=at + shift, function=function) for shift in (0, 0.55))
    slope = ensemble.derivative("t", t=at, function=function)
    return np.concatenate([(a / b).error, (a - b).error, slope.error])


def test_a_common_error_hides_nothing_from_the_default(dominated):
    hessian = dominated.to_hessian()
    np.testing.assert_allclose(errors(hessian), errors(dominated), 0.03)
    assert len(hessian) < 20


def test_steps_to_both_sides_leave_the_covariance_alone():
    parent = fit(TRUTH, 0.005 * TRUTH, correlated={"offset": 0.2 + 0 * T})
    for replicas in (parent, parent.take(slice(4))):
        hessian = replicas.to_hessian(region={"t": (0, 2)})
        old, new = (ensemble.predict(t=T) for ensemble in (replicas, hessian))
        np.testing.assert_allclose(new.covariance(), old.covariance(), 1e-5)
        assert len(hessian) < len(replicas)
    both = parent.to_hessian().predict(t=1).deviations().ravel()[:2]
    assert both[0] * both[1] < 0 and np.hypot(*both) == pytest.approx(
        parent.predict(t=1).error, 0.01
    )


def test_too_few_vectors_are_reported_though_every_value_is_right(dominated):
    with pytest.warns(rf.ReplicafitWarning, match="NOT faithful.*fare worst.*too small"):
        report = dominated.to_hessian(1).origin.faithfulness
    assert abs(report.sigma.worst) < 0.02 and report.derived["derivatives"].worst < -0.8


@pytest.mark.parametrize("method", ["compress", pytest.param("synthesize", marks=pytest.mark.slow)])
def test_subsets_report_on_the_same_quantities(dominated, method):
    reduced = getattr(dominated, method)(80, effort=0.2)
    report = reduced.origin.faithfulness
    assert set(report.derived) == DERIVED | {"the fitted data"}
    misses = [*report.derived.values(), report.full_ratios]
    found = abs(errors(reduced) / errors(dominated) - 1).max()
    assert found < 0.01 + max(abs(miss.worst) for miss in misses) < 0.2


@pytest.mark.slow
def test_a_measured_sum_of_functions_keeps_its_error():
    parent = fit(TRUTH + T**2, 0.01 + 0 * T, coefficients={"A": 1 + 0 * T, "B": T})
    data, scope = parent.data, {"region": {"t": (0, 2)}}
    # Replicas that were taken from a fit no longer know its data.
    for hessian in (parent.to_hessian(), parent.take(slice(None)).to_hessian(**scope)):
        for measure in (lambda e: e.predict_data(data).error, lambda e: errors(e, "B")[7:]):
            np.testing.assert_allclose(measure(hessian), measure(parent), 0.03)


def test_combinations_of_partons_keep_their_errors(tmp_path):
    parameters = 0.03 * draws(61) + np.tile(draws(61, 1)[:, :4, None], 5).reshape(61, -1) / 3
    parent = rf.load(write_set(tmp_path / "Toy", parameters))

    def combinations(ensemble):
        u, d, ubar = (ensemble.predict(x=[1e-3, 0.1], Q2=40, function=f) for f in (2, 1, -2))
        return [(u - ubar).error, (d / u).error, (u + ubar - 2 * d).error]

    np.testing.assert_allclose(combinations(parent.to_hessian()), combinations(parent), 0.03)
    with pytest.warns(rf.ReplicafitWarning, match="NOT faithful"):
        report = parent.to_hessian(4).origin.faithfulness
    assert report.sigma.typical < 0.05 and report.derived["combinations of functions"].typical > 0.5


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_a_plain_array_keeps_the_errors_of_differences(unit):
    rng = np.random.default_rng(0)
    shapes = 0.01 * rng.normal(size=(200, 3)) @ np.cos(np.arange(1, 4)[:, None] * T)
    samples = unit * (10 + rng.normal(size=(200, 1)) + shapes)
    steps = np.diff(rf.reduce.hessian(samples) @ samples - samples.mean(0))
    assert len(steps) == 4
    np.testing.assert_allclose(np.linalg.norm(steps, axis=0), np.diff(samples).std(0, ddof=1), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["bins", "kernel", "parameter"])
def test_other_measurements_and_physical_parameters_are_kept(kind):
    inputs, options, parameters = {"t": T}, {}, {}
    if kind == "bins":
        inputs = {"t": rf.Bins(T, T + 0.3)}
    elif kind == "kernel":
        weights = np.exp(-(((T[:, None] - T[::2]) / 0.3) ** 2))
        kernel = rf.Kernel({"w": 5 + T[::2]}, {"f": weights / weights.sum(1, keepdims=True)})
        options = {"measures": kernel}
    else:
        options, parameters = {"measures": "n + f"}, {"n": rf.Parameter(1.0, 0.03)}
    data = rf.Dataset(inputs, TRUTH + 0.01 * NOISE, 0.01, **options)
    parent = rf.fit(data, 60, model=MODEL, parameters=parameters)
    hessian = parent.to_hessian()
    np.testing.assert_allclose(*(e.predict_data(data).error for e in (hessian, parent)), 0.03)
    for name, prediction in parent.parameters.items():
        assert hessian.parameters[name].error == pytest.approx(prediction.error, rel=0.011)
    expected = {
        "bins": {"t": (0, 2.3)},
        "kernel": {"w": (5, 5 + T[-2])},
        "parameter": {"t": (0, 2)},
    }
    assert hessian.origin.region == expected[kind]


@pytest.mark.slow
def test_data_that_are_far_from_linear_in_the_members_are_reported():
    data = rf.Dataset({"t": T}, TRUTH + 0.01 * NOISE, 0.01, measures="n * f")
    parent = rf.fit(data, 60, model=MODEL, parameters={"n": rf.Parameter(1.0, 0.05)})
    with pytest.warns(rf.ReplicafitWarning, match="NOT faithful.*the fitted data.*keep replicas"):
        hessian = parent.to_hessian()
    errors = hessian.predict_data(data).error / parent.predict_data(data).error - 1
    assert hessian.origin.faithfulness.derived["the fitted data"].worst == pytest.approx(
        errors.max()
    )
