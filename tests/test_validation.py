import math

import numpy as np
import pytest
import replicafit as rf
from replicafit.validation import kde
from replicafit.validation.closure_statistics import ClosureStatistics
from replicafit.validation.distribution import _divergences
from samples import QUICK, SHORT, structure_function, wave, wave_data
from scipy import stats


@pytest.mark.parametrize("true_error", [0.5, 1, 2])
def test_closure_figures_of_gaussian_ensembles(true_error):
    rng = np.random.default_rng(0)
    misses = true_error * rng.normal(size=(400, 1, 20)) + rng.normal(size=(400, 30, 20))
    found = ClosureStatistics(misses * np.geomspace(1, 1e6, 20))
    assert found.ratio.value == pytest.approx(true_error, rel=0.03)
    assert found.ratio.error == pytest.approx(true_error / math.sqrt(2 * 400 * 20), rel=0.3)
    assert found.normalised_bias.value == pytest.approx(true_error, rel=0.04)
    assert found.coverage().value == pytest.approx(math.erf(1 / (2**0.5 * true_error)), abs=0.025)
    assert found.expected_coverage(2) == pytest.approx(math.erf(2**0.5 / true_error), abs=0.02)


def test_the_default_fit_closes_on_the_proton_data(world):
    result = rf.closure_test(world, structure_function, runs=16, replicas=10)
    assert result.passed and 0.85 < result.ratio < 1.15 and 0.58 < result.coverage < 0.78
    assert result.replica_chi2 == pytest.approx(2, abs=0.15)
    assert result.mean_chi2 == pytest.approx(1, abs=0.08)
    assert list(result.by_experiment().index) == ["BCDMS", "NMC", "SLAC", "HERA"]
    assert repr(result).startswith("The level-2 closure test passes")
    fractions = result.split().fractions
    assert fractions.sum() == pytest.approx(1) and fractions.idxmax() == "data"


@pytest.mark.parametrize(("level", "chi2"), [(0, 0), (1, 1)])
def test_chi2_at_the_lower_levels(world, level, chi2):
    result = rf.closure_test(world, structure_function, level, runs=3, replicas=4)
    assert result.passed and result.mean_chi2 == pytest.approx(chi2, abs=0.1)


@pytest.mark.parametrize(
    "fault", [{"error_scale": 0.5}, {"model": rf.Model(layers=(2,))}, {"shift": {"NMC": 0.15}}]
)
def test_a_closure_test_can_fail(world, fault):
    result = rf.closure_test(world, structure_function, runs=6, replicas=8, **fault)
    assert "FAILS" in result.verdict and not result.passed
    assert ("more than their errors" if "error_scale" in fault else "too small") in result.verdict


def test_errors_that_are_too_large_fail_too():
    result = rf.closure_test(wave_data(), wave, runs=10, replicas=10, error_scale=3, model=QUICK)
    assert "too large" in result.verdict


def test_any_method_any_truth_and_several_functions(fitted):
    genetic = rf.closure_test(wave_data(), fitted.member(2), runs=2, replicas=3, method=SHORT)
    np.testing.assert_allclose(
        genetic.universe.truth.values, fitted.predict_data(fitted.data).members[1]
    )
    t = np.linspace(0, 2, 120)
    data = rf.Dataset({"t": t}, 0 * t, 0.02, coefficients={"a": 1, "b": np.cos(40 * t)})
    result = rf.closure_test(
        data, {"a": np.exp, "b": lambda s: 1 - s}, runs=12, replicas=10, model=QUICK
    )
    assert all(0.6 < space.ratio.value < 1.3 for space in result.function_space.values())
    with pytest.raises(rf.ArgumentError, match="a function for each"):
        rf.closure_test(data, np.exp)


@pytest.mark.parametrize("unseen", ["HERA", "low Q2", "high Q2"])
def test_the_default_fit_foresees_unseen_data(world, unseen):
    q2 = world.inputs["Q2"]
    mask = {"HERA": world.experiment == "HERA", "low Q2": q2 < 2, "high Q2": q2 > 200}[unseen]
    result = rf.future_test(world[~mask], world[mask], replicas=200)
    assert result.passed and result.chi2 < 1.2 and result.coverage(2) >= 0.9
    residual = result.prediction.central - world.values[mask]
    matrix = world[mask].covariance() + result.prediction.covariance()
    assert result.chi2 == pytest.approx(residual @ np.linalg.solve(matrix, residual) / mask.sum())


def test_a_future_test_can_fail(fitted):
    news = wave_data(seed=5)
    assert "band misses" in rf.future_test(fitted, news.with_values(news.values * 1.2)).verdict


def test_correlations_between_ensembles(fitted):
    other = rf.fit(fitted.data, 60, model=rf.Model(layers=(7,), activation="sin"))
    result = rf.correlate(fitted, other, t=[1, 2])
    expected = np.corrcoef(np.hstack([e.predict(t=[1, 2]).members for e in (fitted, other)]).T)
    np.testing.assert_allclose(result.matrix(), expected[:2, 2:])
    np.testing.assert_allclose(result.values, np.diag(expected, 2))
    inside, beyond = rf.self_correlation(fitted, t=[2, 12]).values
    assert inside > 0.9 and abs(beyond) < 0.4
    for options in ({"replicas": 60, "seed": 2}, {"replicas": range(2, 62)}):
        with pytest.raises(rf.ArgumentError, match="do not share their data replicas"):
            rf.correlate(fitted, rf.fit(fitted.data, model=QUICK, **options))
    data = fitted.data
    dense = rf.Dataset(
        data.inputs, data.values, covariance=data.covariance(), experiment=data.experiment
    )
    with pytest.raises(rf.ArgumentError, match="another form"):
        rf.correlate(fitted, rf.fit(dense, 60, model=QUICK))


def test_the_kernel_estimate_is_scipys():
    values, at = np.random.default_rng(0).gamma(2, size=200), np.linspace(-1, 9, 20)
    np.testing.assert_allclose(kde(values, at), stats.gaussian_kde(values, "silverman")(at))


def test_divergences_of_known_distributions():
    values = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    same, shifted, _ = _divergences(values, (0.5, 1), values[::40])
    assert same < 1e-4 and shifted == pytest.approx(0.5**2 / 2 / (1 + (4 / 6000) ** 0.4), rel=0.02)
    skewed = np.exp(values / 2)
    gaussian, _, subset = _divergences(skewed, (skewed.mean(), skewed.std()), skewed[19::20])
    assert gaussian > 0.1 > subset


def test_replicas_are_gaussian_within_the_data_and_not_far_outside():
    few = rf.load("f2p").take(range(300))
    forms = {"hessian": rf.load("f2p").to_hessian(), "compressed": few.take(range(50))}
    result = rf.gaussianity(few, x=[0.1, 1e-7], Q2=[10, 1e4], **forms)
    assert (result.divergences["gaussian"] < result.threshold).tolist() == [True, False]


def test_resampling_errors_of_a_mean(fitted):
    p = fitted.predict(t=[1, 3])
    exact = p.error / np.sqrt(60)
    np.testing.assert_allclose(rf.jackknife(p, lambda m: m.mean(0)).error, exact)
    estimate = rf.bootstrap(fitted, lambda e: e.predict(t=[1, 3]).central)
    np.testing.assert_allclose(estimate.value, p.central)
    np.testing.assert_allclose(estimate.error, exact, rtol=0.12)
    with pytest.raises(rf.ArgumentError, match="only replicas"):
        rf.bootstrap(fitted.to_hessian(), len)


def test_the_band_covers_a_power_law_far_beyond_the_data(world):
    exact = world.with_values(structure_function(**world.inputs))
    ensemble = rf.fit(exact.with_values(exact.replicas(1)[0]), 100)
    at = {"x": np.array([2e-5, 1e-6, 1e-5, 0.1, 0.95]), "Q2": np.array([15, 15, 90, 1e4, 10])}
    far = ensemble.predict(at)
    assert far.outside.all() and (abs(far.central - structure_function(**at)) < 3 * far.error).all()
