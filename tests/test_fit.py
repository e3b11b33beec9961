from dataclasses import replace

import numpy as np
import pytest
import replicafit as rf
from replicafit.training import engine
from replicafit.training.records import gather
from samples import QUICK, SHORT, members, wave, wave_data

LINEAR = rf.Model(layers=())


def pulls(ensemble, truth, at):
    prediction = ensemble.predict(t=at)
    return (prediction.central - truth(at)) / prediction.error


@pytest.mark.parametrize("points", [12, 900])
def test_a_linear_model_samples_the_exact_posterior(points):
    rng, count = np.random.default_rng(1), 4000
    t, u = rng.random((2, points))
    sources = {f"s{k}": 0.1 / (k + 1) * np.cos(k * t + u) for k in range(20)}
    data = rf.Dataset({"t": t, "u": u}, 1 + t - 2 * u + 0.1 * rng.normal(size=points), 0.1, sources)
    ensemble = rf.fit(data, count, model=rf.Model(layers=(), features=("t", "u")))
    design = np.column_stack([np.ones(points), t, u])
    precision = design.T @ np.linalg.solve(data.covariance(), design)
    best = np.linalg.solve(precision, design.T @ np.linalg.solve(data.covariance(), data.values))
    corners = ensemble.predict(t=[0, 1, 0], u=[0, 0, 1]).members
    whitened = (corners - corners[:, :1] * [0, 1, 1] - best) @ np.linalg.cholesky(precision)
    assert np.abs(whitened.mean(0)).max() < 4 / np.sqrt(count)
    assert np.abs(np.cov(whitened.T) - np.eye(3)).max() < 5 / np.sqrt(count)


@pytest.mark.parametrize("model", [None, LINEAR])
def test_two_normalisations_give_an_unbiased_number(model):
    """Errors that scaled with the measured values would pull the mean down to 0.94."""
    y, first = np.array([0.8, 1.2]), np.array([True, False])
    fractions = {"a": 0.10 * y * first, "b": 0.12 * y * ~first}
    data = rf.Dataset({"t": 0}, y, normalisation=fractions, experiment=["A", "B"])
    found, weights = rf.fit(data, 4000, model=model).predict(t=0), np.array([0.10, 0.12]) ** -2
    mean = np.average(y, weights=weights)
    assert found.central == pytest.approx(mean, abs=0.005)
    assert found.error == pytest.approx(mean / np.sqrt(weights.sum()), rel=0.04)


@pytest.mark.parametrize("form", ["normalisation", "correlated", "covariance", "unknown to noise"])
@pytest.mark.parametrize("points", [40, 700])
def test_a_large_common_error_does_not_pull_the_fit_down(form, points):
    """The data know the shape, so the answer is the truth with the common error, 15%."""
    t = np.linspace(0, 4, points)
    y = wave(t) * (1 + 0.02 * np.random.default_rng(0).normal(size=points))
    stat, common = 0.02 * wave(t), 0.15 * y
    errors = {
        "normalisation": {"uncorrelated": stat, "normalisation": {"n": common}},
        "correlated": {"uncorrelated": stat, "correlated": {"n": common}},
        "covariance": {"covariance": np.diag(stat**2) + np.outer(common, common)},
        "unknown to noise": {"uncorrelated": stat, "correlated": {"n": 0.15 * wave(t)}},
    }
    ensemble = rf.fit(rf.Dataset({"t": t}, y, **errors[form]), 300, model=QUICK)
    found, text = ensemble.predict(t=t), " ".join(repr(ensemble).split())
    assert np.mean(found.central / wave(t)) == pytest.approx(1, abs=0.2 * 0.15)
    assert np.mean(found.error / wave(t)) == pytest.approx(0.15, abs=0.02)
    assert ("worked out from the measured" in text) == (form in ("correlated", "covariance"))
    assert text.startswith("The fit describes")


def test_a_common_error_that_follows_the_values_of_one_experiment_does_not_pull_the_fit_down():
    t, y = np.linspace(0, 4, 400), 2 + 0.1 * np.random.default_rng(0).normal(size=400)
    first = np.arange(400) % 4 < 2
    data = rf.Dataset(
        {"t": t}, y, 0.1, {"n": 0.1 * np.where(first, y, 2)}, experiment=np.where(first, "A", "B")
    )
    ensemble = rf.fit(data, 300, model=LINEAR)
    found = ensemble.predict(t=2)
    assert found.central == pytest.approx(2, abs=0.04) and found.error == pytest.approx(0.2, 0.15)
    assert "sys_n of A (1.0)." in " ".join(repr(ensemble).split()) and not ensemble.cautions()


@pytest.mark.parametrize("power", [0.5, 1])
def test_errors_worked_out_from_counts_do_not_pull_the_fit_down(power):
    """Weighted by its own count, each bin would come out one count low: 5 sigma in all."""
    t = np.linspace(0, 1, 1000)
    y = np.random.default_rng(0).poisson(30 + 20 * t)
    data = rf.Dataset({"t": t}, y, 40**0.5 * (y / 40) ** power)
    found = rf.fit(data, 300, model=LINEAR).predict(t=0.5)
    assert found.central == pytest.approx(y.mean(), abs=0.1)
    assert found.error == pytest.approx(0.2, rel=0.15)


def test_each_function_has_its_own_edge():
    t = np.linspace(0, 1, 100)
    share = np.where(t < 0.4, np.arange(100) % 2, 0)
    y = 1 + t + share * (1 + 3 * t**2) + 0.02 * np.random.default_rng(0).normal(size=100)
    data = rf.Dataset({"t": t}, y, 0.02, coefficients={"a": 1, "b": share})
    ensemble = rf.fit(data, 100, model=QUICK)
    a, b = (ensemble.predict(t=[0.2, 1], function=name) for name in "ab")
    assert b.outside.tolist() == [False, True] and abs(b.central[1] - 4) < 2 * b.error[1]
    assert not a.outside.any() and not ensemble.predict_data(data).outside.any()


def test_a_failed_genetic_replica_is_named():
    ensemble = rf.fit(wave_data(), 20, method=SHORT)
    chi2 = ensemble.training.records["chi2"] * np.where(np.arange(20) == 6, 100, 1)
    training = replace(ensemble.training, records={**ensemble.training.records, "chi2": chi2})
    assert "Replicas 7 ended far above" in replace(ensemble, training=training).cautions()[0]


def test_the_error_grows_in_a_gap_and_the_gap_is_marked(tmp_path):
    def truth(t):
        return 1 + 0.1 * t + 0.3 * np.sin(2 * t)

    t = np.r_[np.linspace(0, 1, 20), np.linspace(4, 5, 20)]
    y = truth(t) + 0.02 * np.random.default_rng(1).normal(size=40)
    rf.fit(rf.Dataset({"t": t}, y, 0.02), 100).save(tmp_path / "gap.ensemble")
    ensemble = rf.load(tmp_path / "gap.ensemble")
    assert np.abs(pulls(ensemble, truth, np.linspace(1, 4, 13))).max() < 3
    assert ensemble.predict(t=[1.2, 2.5, 3.8]).outside.all()
    at_data = ensemble.predict(t=t)
    assert not at_data.outside.any() and at_data.error.max() < 0.02
    assert ensemble.predict(t=2.5).error > 0.1


@pytest.mark.parametrize("method", [None, SHORT])
def test_members_do_not_depend_on_threads_range_or_saving(method, tmp_path):
    data = wave_data(700 if method is None else 40)
    options = {"seed": 5, "method": method, "model": QUICK if method is None else None}
    whole = rf.fit(data, 70, threads=1, **options)
    assert np.array_equal(members(rf.fit(data, 70, threads=3, **options)), members(whole))
    assert np.array_equal(members(rf.fit(data, range(17, 40), **options)), members(whole)[16:39])
    assert np.array_equal(members(rf.fit(data, [9], threads=4, **options)), members(whole)[8:9])
    whole.save(tmp_path / "a.ensemble")
    assert np.array_equal(members(rf.load(tmp_path / "a.ensemble")), members(whole))


def test_the_proton_fit_agrees_with_an_independent_one(world):
    ensemble = rf.fit(world, 60)
    assert ensemble.chi2().total < 1.03
    found = ensemble.predict(x=[0.001, 0.1, 0.55], Q2=[15, 10, 50])
    assert (np.abs(found.central - [1.049, 0.389, 0.0773]) < found.error).all()
    np.testing.assert_allclose(found.error, [0.009, 0.004, 0.001], rtol=0.3)
    assert not ensemble.predict(x=1, Q2=[0.2, 10, 1e5]).members.any()


def test_cross_sections_give_three_functions():
    data = rf.datasets.proton_cross_sections()
    ensemble, at = rf.fit(data, 30), {"x": [1e-4, 3e-4, 1e-3, 3e-3], "Q2": [5, 12, 35, 90]}
    fl, f2 = (ensemble.predict(at, function=name) for name in ("FL", "F2"))
    assert ensemble.chi2().total < 1.03
    np.testing.assert_allclose((fl / (f2 - fl)).central, [0.27, 0.25, 0.19, 0.18], atol=0.05)
    other = rf.load("f2p").predict(at)
    assert (np.abs(f2.central - other.central) < 2 * np.hypot(f2.error, other.error)).all()
    with pytest.raises(rf.ArgumentError, match="function="):
        ensemble.predict(at)


CURVES = {
    "signed": (lambda t: np.sin(5 * t), lambda t: 0.05 + 0 * t),
    "peak": (lambda t: 1 + 30 / (1 + ((t - 2.2) / 0.08) ** 2), lambda t: 0.3 + 0 * t),
    "ten decades": (
        lambda t: 1e6 * np.exp(-t * (4 + t / 2)),
        lambda t: 5e4 * np.exp(-t * (4 + t / 2)),
    ),
    "signed decades": (lambda t: np.cos(3 * t) * np.exp(-5 * t), lambda t: 0.03 * np.exp(-5 * t)),
    "precise": (wave, lambda t: 1e-6 * wave(t)),
    "tiny units": (lambda t: 1e-38 * wave(t), lambda t: 1e-40 + 0 * t),
}


@pytest.mark.parametrize("name", CURVES)
def test_the_default_model_follows_unlike_curves(name):
    (truth, error), t = CURVES[name], np.linspace(0, 4, 100)
    y = truth(t) + error(t) * np.random.default_rng(2).normal(size=100)
    ensemble, between = rf.fit(rf.Dataset({"t": t}, y, error(t)), 40), (t[1:] + t[:-1]) / 2
    assert ensemble.chi2().good
    # One draw of a smooth curve has only about ten independent pulls.
    assert 0.35 < np.sqrt(np.mean(pulls(ensemble, truth, between) ** 2)) < 1.6
    assert np.median(ensemble.predict(t=between).error / error(between)) < 0.7


def test_data_whose_only_errors_are_multiplicative():
    t = np.linspace(0, 4, 40)
    y = wave(t) * (1 + 0.02 * np.random.default_rng(0).normal(size=40))
    sources = {str(i): 0.02 * y * (np.arange(40) == i) for i in range(40)}
    ensemble = rf.fit(rf.Dataset({"t": t}, y, normalisation=sources), 40)
    assert ensemble.chi2().good and np.abs(pulls(ensemble, wave, t)).max() < 3.5


def test_the_error_grows_beyond_the_data_and_covers_the_truth(fitted):
    errors = fitted.predict(t=[3.5, 4.5, 6, 9]).error
    assert (np.diff(errors) > 0).all() and errors[-1] > 10 * errors[0]
    assert np.abs(pulls(fitted, wave, np.array([-1, 5, 7]))).max() < 3


def test_a_model_overrides_the_default():
    t = np.linspace(0.05, 0.9, 30)
    model = rf.Model(
        layers=(3, 2, 2),
        activation="softplus",
        features=("t", "log(t)"),
        prefactor="t^0.5 * (1 - t)**3",
        positive=True,
    )
    ensemble = rf.fit(rf.Dataset({"t": t}, 2 * t**0.5 * (1 - t) ** 3, 0.01), 20, model=model)
    assert "2-3-2-2-1 softplus network of t, log(t)" in ensemble.basis.describe()
    assert (ensemble.predict(t=[1e-9, 0.999]).members > 0).all()
    assert not ensemble.predict(t=1).members.any()
    assert ensemble.predict(t=0.25).central == pytest.approx(0.75**3, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prefactor": "__import__('os')"}, "cannot read the formula"),
        ({"prefactor": "t * s + 1"}, "unknown name 's'"),
        ({"features": ("sqrt(t)",)}, "a feature is one of"),
        ({"features": ("log(t)",)}, "point 0.*needs 0 < t"),
        ({"layers": (1000, 1000)}, "over the limit"),
        ({"layers": (0,)}, "layers.0"),
        ({"depth": 3}, "depth: there is no such option"),
    ],
)
def test_a_bad_model_is_refused(options, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        rf.fit(wave_data(), 2, model=rf.Model(**options))


@pytest.mark.parametrize(
    "options",
    [
        {"replicas": 0},
        {"replicas": range(5)},
        {"replicas": 2.5},
        {"replicas": 10**9},
        {"seed": -1},
        {"threads": 0},
        {"method": "genetic"},
        {"executor": 4},
    ],
)
def test_a_bad_argument_is_refused_by_name(options):
    with pytest.raises(rf.ArgumentError, match=next(iter(options))[:7]):
        rf.fit(wave_data(), **options)


def test_the_verdict_says_when_the_fit_fails():
    ensemble = rf.fit(wave_data(), 30, model=LINEAR)
    verdict = " ".join(repr(ensemble).split("\n\n")[0].split())
    assert "Structure is left" in verdict and "The fit does not describe the data" in verdict


def test_the_verdict_says_when_the_fit_follows_every_point():
    noise = rf.Dataset({"t": np.arange(14)}, np.random.default_rng(0).normal(size=14), 0.01)
    assert "Do not rely on it" in " ".join(repr(rf.fit(noise, 5)).split())


def test_replicas_far_above_the_others_are_retrained_and_recorded(fitted, tmp_path):
    first, plan = fitted.training.records["central_chi2"], fitted.training.plan
    limit = float(np.quantile(first, 0.8))
    lowered = tuple(c.model_copy(update={"limit": limit}) for c in plan.posterior.candidates)
    posterior = plan.posterior.model_copy(update={"candidates": lowered})
    plan, records = replace(plan, posterior=posterior), []
    engine.prepare(plan)(list(range(1, 61)), None, records.extend)
    gather(plan, records).save(tmp_path / "a.ensemble")
    training = rf.load(tmp_path / "a.ensemble").training
    again = (first > limit) | (fitted.training.records["attempts"] > 1)
    assert np.array_equal(training.records["attempts"] > 1, again)
    assert (training.records["central_chi2"] <= first).all()
    assert np.array_equal(training.data_replicas(), fitted.training.data_replicas())
    assert "ended far above" in " ".join(rf.load(tmp_path / "a.ensemble").cautions())
