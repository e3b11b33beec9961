"""Fits of bins, kernels and formulas, with physical parameters and constraints."""

import numpy as np
import pytest
import replicafit as rf
from samples import QUICK, SHORT, members, noise, rms_pull
from scipy.special import ndtr

LINEAR = rf.Model(layers=())
EDGES = np.geomspace(20, 2000, 11)
PT = rf.Bins(EDGES[:-1], EDGES[1:])


def spectrum(pT):
    return 1e9 * pT**-5


def spectrum_data(seed=0):
    exact = 1e9 * np.diff(EDGES**-4) / -4 / np.diff(EDGES)
    return rf.Dataset({"pT": PT}, exact * (1 + 0.02 * noise(10, seed)), 0.02 * exact)


def line_data(points=30):
    x = np.linspace(0.05, 1, points)
    return rf.Dataset({"x": x}, 1 + x + 0.05 * noise(points), 0.05)


def test_a_linear_model_with_bins_a_parameter_and_a_constraint_is_the_exact_posterior():
    """f = a + b x + c y. The second experiment has an offset, and f(0, 0) is 1."""
    count, (low, y) = 4000, np.random.default_rng(1).random((2, 24))
    high, second = low + 0.3, np.arange(24) % 2
    design = np.column_stack([(low + high) / 2, y, second])
    values = 1 + design @ [2, -1, 0.1] + 0.1 * noise(24)
    data = rf.Dataset(
        {"x": rf.Bins(low, high), "y": y},
        values,
        0.1,
        {"tilt": 0.1 * y**2},
        measures="f + k * shift",
        constants={"k": second},
    )
    ensemble = rf.fit(
        data,
        count,
        model=rf.Model(layers=(), features=("x", "y")),
        parameters={"shift": rf.Parameter(0.05, 0.03)},
        constraints=[rf.Constraint({"x": 0, "y": 0}, equals=1)],
    )
    weighted = np.linalg.solve(data.covariance(), design)
    precision = design.T @ weighted + np.diag([0, 0, 0.03**-2])
    best = np.linalg.solve(precision, weighted.T @ (values - 1) + [0, 0, 0.05 / 0.03**2])
    slopes = ensemble.predict(x=[1, 0], y=[0, 1]).members - 1
    found = np.column_stack([slopes, ensemble.parameters["shift"].members])
    whitened = (found - best) @ np.linalg.cholesky(precision)
    assert np.abs(whitened.mean(0)).max() < 4 / np.sqrt(count)
    assert np.abs(np.cov(whitened.T) - np.eye(3)).max() < 5 / np.sqrt(count)


def test_a_steep_spectrum_in_wide_bins_is_right_in_them_and_between_them():
    at = np.geomspace(20, 2000, 50)
    fits = [rf.fit(spectrum_data(seed), 40) for seed in range(12)]
    pulls = [rms_pull(ensemble.predict(pT=at), spectrum(at)) for ensemble in fits]
    assert 0.7 < np.sqrt(np.mean(np.square(pulls))) < 1.2
    total = fits[0].integral("pT", pT=(20, 2000))
    assert abs(total.central - fits[0].data.values @ np.diff(EDGES)) < 2 * total.error
    assert not total.outside and fits[0].predict(pT=rf.Bins(3000, 9000)).outside


def test_a_moment_over_the_range_of_wide_bins_is_not_outside():
    edges = np.array([1, 1.2, 1.5, 2, 3, 9])
    exact = -np.diff(edges**-2.0)
    data = rf.Dataset({"m": rf.Bins(edges[:-1], edges[1:], total=True)}, exact, 0.03 * exact)
    ensemble = rf.fit(data, 20)
    assert not ensemble.integral("m", m=(1, 9), power=2).outside
    assert ensemble.integral("m", m=(1, 30), power=2).outside


def test_an_open_last_bin_is_an_integral_to_infinity():
    edges = np.append(EDGES[:6], np.inf)
    exact = 1e9 * np.diff(edges**-4) / -4
    data = rf.Dataset({"pT": rf.Bins(edges[:-1], edges[1:], total=True)}, exact, 0.01 * exact)
    ensemble = rf.fit(data, 30)
    assert rms_pull(ensemble.predict_data(data), exact) < 0.5
    assert ensemble.predict(pT=EDGES[5]).central == pytest.approx(spectrum(EDGES[5]), rel=0.05)


@pytest.mark.parametrize("error", [0.02, 0.001])
def test_every_member_fits_wide_bins_under_a_curved_link(error):
    edges = np.array([15, 40, 100, 300, 700, np.inf])
    exact = -np.diff(edges**-3.0)
    data = rf.Dataset({"pT": rf.Bins(edges[:-1], edges[1:], total=True)}, exact, error * exact)
    pulls = (rf.fit(data, 100).predict_data(data).members / exact - 1) / error
    assert np.abs(pulls).max() < 6


def test_an_open_bin_may_hold_a_tail_that_is_no_power():
    edges, name = np.append(np.linspace(0.3, 2.1, 10), np.inf), 'Jet "p^T"'
    exact = -np.diff(np.exp(-(edges**2)))
    data = rf.Dataset({name: rf.Bins(edges[:-1], edges[1:], total=True)}, exact, 0.03 * exact)
    ensemble, at = rf.fit(data, 60), edges[:-1]
    assert np.abs(ensemble.predict_data(data).members / exact - 1).max() < 0.2
    assert rms_pull(ensemble.predict({name: at}), 2 * at * np.exp(-(at**2))) < 1.5


@pytest.mark.parametrize("unit", [1e-36, 1e30])
def test_a_ratio_and_a_steep_spectrum_are_the_same_in_any_units(unit):
    x = np.linspace(0.2, 2, 20)
    p, ratio = np.exp(-9 * x) * (1 + 0.02 * noise(20)), 1 / (1 + x) + 0.01 * noise(20, 1)
    found = []
    for size in (1, unit):
        data = rf.combine(
            rf.Dataset({"x": x}, size * p, 0.02 * size * p, measures="p", experiment="p"),
            rf.Dataset({"x": x}, ratio, 0.01, measures="d / p", experiment="ratio"),
        )
        found.append(rf.fit(data, 30).predict(x=[0.3, 1.9], function="d") / size)
    assert rms_pull(found[1], found[0].central) < 0.3
    assert rms_pull(found[1], np.exp([-2.7, -17.1]) / [1.3, 2.9]) < 2.5


def test_a_bin_from_zero_leaves_the_function_a_value_there():
    edges = np.append(0, np.geomspace(0.05, 50, 14))
    exact = np.diff(-1 / (1 + edges)) / np.diff(edges)
    ensemble = rf.fit(rf.Dataset({"q": rf.Bins(edges[:-1], edges[1:])}, exact, 0.005 * exact), 30)
    assert rms_pull(at_zero := ensemble.predict(q=0), 1) < 2 and at_zero.error < 0.05


def smeared_peak(points, seed=0):
    w, t = np.linspace(0, 1, 61), np.linspace(0, 1, points)
    edges = np.append(w - 1 / 120, 1 + 1 / 120)
    response = np.diff(ndtr((edges - t[:, None]) / 0.05), axis=1)
    truth, error = 1 + 2 * np.exp(-(((w - 0.45) / 0.08) ** 2) / 2), 0.003 * points**0.5
    values = response @ truth + error * noise(points, seed)
    kernel = rf.Kernel({"w": w}, {"rho": response})
    return rf.Dataset({"t": t}, values, error, measures=kernel), w, truth


@pytest.mark.parametrize("points", [40, 3000])
def test_a_smeared_peak_is_unfolded(points, tmp_path):
    data, w, truth = smeared_peak(points)
    rf.fit(data, 40).save(tmp_path / "a.ensemble")
    ensemble = rf.load(tmp_path / "a.ensemble")
    found = ensemble.predict(w=w)
    assert 0.3 < rms_pull(found, truth) < 1.6 and np.median(found.error) < 0.04
    assert ensemble.chi2().good and ensemble.data.fingerprint == data.fingerprint
    central = data.whiten(members(ensemble) - data.values) ** 2
    np.testing.assert_allclose(ensemble.training.records["central_chi2"], central.sum(1), rtol=1e-4)
    assert np.array_equal(members(rf.extend(ensemble, 42))[:40], members(ensemble))


def test_an_asymmetry_beside_a_sum_gives_both_functions():
    x = np.linspace(0, 1, 30)
    a, b = 2 + np.sin(3 * x), 1 + x**2
    data = rf.combine(
        rf.Dataset({"x": x}, a + b + 0.05 * noise(30, 1), 0.05, measures="a + b"),
        rf.Dataset(
            {"x": x}, (a - b) / (a + b) + 0.01 * noise(30, 2), 0.01, measures="(a - b) / (a + b)"
        ),
    )
    ensemble = rf.fit(data, 40)
    assert rms_pull(ensemble.predict(x=x, function="a"), a) < 1.6
    assert rms_pull(ensemble.predict(x=x, function="b"), b) < 1.6
    assert ensemble.chi2().good and not ensemble.cautions()


def test_slopes_and_one_value_give_the_function():
    x = np.linspace(0, 2, 40)
    data = rf.Dataset({"x": x}, np.cos(2 * x) + 0.02 * noise(40), 0.02, measures="diff(f, x)")
    ensemble = rf.fit(data, 40, constraints=rf.Constraint({"x": 0}, equals=3))
    found = ensemble.predict(x=x[1:])
    assert rms_pull(found, 3 + np.sin(2 * x[1:]) / 2) < 2 and found.error.max() < 0.02


def test_an_exponent_in_a_prefactor_and_a_free_normalisation(tmp_path):
    x = np.linspace(0.2, 4, 40)
    y = 5 * np.exp(-1.3 * x) * (1 + 0.01 * noise(40))
    data = rf.combine(
        rf.Dataset({"E": x[::2]}, y[::2], 0.01 * y[::2]),
        rf.Dataset({"E": x[1::2]}, 700 * y[1::2], 7 * y[1::2], measures="n * f", experiment="B"),
    )
    options = {
        "model": rf.Model(layers=(), prefactor="exp(-k * E)"),
        "parameters": {"n": rf.Parameter(500), "k": rf.Parameter(1)},
        "constraints": [rf.Constraint({"E": 0}, measures="diff(f * exp(k * E), E)", equals=0)],
    }
    rf.fit(data, 200, **options).save(tmp_path / "a.ensemble")
    ensemble = rf.load(tmp_path / "a.ensemble")
    n, k = ensemble.parameters.values()
    assert rms_pull(n, 700) < 3 and n.error == pytest.approx(7 * (2 / 20) ** 0.5, rel=0.2)
    assert rms_pull(k, 1.3) < 3 and k.error == pytest.approx(0.01 / x.std() / 40**0.5, rel=0.2)
    assert k.correlation(ensemble.predict(E=4)) < -0.5
    assert ensemble.to_hessian().parameters["k"].error == pytest.approx(k.error, rel=0.05)


@pytest.mark.parametrize("model", [None, QUICK])
def test_equalities_hold_in_every_member_and_in_every_reduction(model, tmp_path):
    x = np.linspace(0.1, 0.9, 25)
    data = rf.Dataset({"x": x}, 6 * x * (1 - x) + 0.05 * noise(25), 0.05)
    constraints = [
        rf.Constraint({"x": [0, 1]}, equals=0),
        rf.Constraint({"x": rf.Bins(0, 1, total=True)}, measures="x * f", equals=0.5),
    ]
    rf.fit(data, 60, model=model, constraints=constraints).save(tmp_path / "a.ensemble")
    parent = rf.load(tmp_path / "a.ensemble")
    assert not parent.cautions() and parent.predict(x=0.5).error > 0.001
    for ensemble in (parent, parent.to_hessian(), rf.extend(parent, 62)):
        assert np.abs(ensemble.predict(x=[0, 1]).members).max() < 1e-6
        assert np.abs(ensemble.integral("x", x=(0, 1), power=1).members - 0.5).max() < 1e-6


@pytest.mark.parametrize("model", [None, QUICK])
def test_inequalities_hold_in_every_member_also_beyond_the_data(model):
    x, grid = np.linspace(0, 3, 25), np.linspace(0, 4, 41)
    data = rf.Dataset({"x": x}, np.exp(-(x**2)) + 0.03 * noise(25), 0.03)
    constraints = [
        rf.Constraint({"x": grid}, at_least=0),
        rf.Constraint({"x": grid}, measures="diff(f, x)", at_most=0),
    ]
    ensemble = rf.fit(data, 40, model=model, constraints=constraints)
    assert ensemble.predict(x=grid).members.min() > -1e-6
    assert ensemble.derivative("x", x=grid).members.max() < 1e-5
    assert ensemble.chi2().good and not ensemble.cautions()


def test_a_declared_domain_is_kept():
    ensemble = rf.fit(line_data(), 5, model=rf.Model(domain={"x": (0, 2)}))
    assert np.isfinite(ensemble.predict(x=[0, 2]).members).all()
    with pytest.raises(rf.ArgumentError, match="0 <= x <= 2, and x is 3"):
        ensemble.predict(x=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"constraints": [rf.Constraint({"x": 0}, equals=e) for e in (1, 2)]},
            "contradict.*f = 1 at x=0; f = 2",
        ),
        (
            {
                "constraints": [
                    rf.Constraint({"x": 2}, at_least=3),
                    rf.Constraint({"x": 2}, at_most=1),
                ]
            },
            "contradict.*f >= 3 at x=2; f <= 1",
        ),
        (
            {"constraints": rf.Constraint({"x": 0}, equals=-1), "model": rf.Model(positive=True)},
            "contradict",
        ),
        ({"constraints": rf.Constraint({"x": 0}, measures="g", equals=1)}, "unknown name 'g'"),
        ({"constraints": rf.Constraint({"t": 0}, equals=1)}, "needs the inputs x"),
        (
            {
                "constraints": rf.Constraint({"x": 0}, equals=1),
                "model": rf.Model(features=["log(x)"]),
            },
            "0 < x",
        ),
        ({"parameters": {"n": rf.Parameter(1)}}, "no formula.*'n'"),
        ({"parameters": {"x": rf.Parameter(1)}}, "name of an input"),
        ({"parameters": {"n": 1}}, "rf.Parameter"),
        (
            {"constraints": rf.Constraint({"x": 0}, equals=1), "method": SHORT},
            "genetic method fits values",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_its_cause(options, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        rf.fit(line_data(), 5, **options)


def test_an_undeclared_name_is_not_taken_for_a_function():
    data = line_data()
    with pytest.raises(rf.ArgumentError, match=r"unknown name.*'norm'"):
        rf.fit(rf.Dataset(data.inputs, data.values, 0.05, measures="norm * f"), 5)


def test_what_the_data_cannot_support_gets_a_caution():
    data, x = line_data(), line_data().inputs["x"]
    forced = rf.fit(data, 20, constraints=rf.Constraint({"x": 0.5}, equals=2))
    assert "f = 2 at x=0.5 contradicts the data" in " ".join(forced.cautions())
    scaled = rf.Dataset(data.inputs, data.values, 0.05, measures="n * f")
    free = rf.fit(scaled, 20, parameters={"n": rf.Parameter(1)})
    assert "cannot tell the parameter n" in " ".join(free.cautions())
    below = rf.Dataset({"x": x}, x - 0.5, 0.01, name="b")
    ratio = rf.Dataset({"x": x}, 1 / (x - 0.5), 0.05 / np.abs(x - 0.5), measures="a / b")
    assert "divides by b, which crosses zero" in " ".join(
        rf.fit(rf.combine(below, ratio), 20).training.cautions()
    )


def test_a_runcard_has_parameters_and_constraints(tmp_path):
    line_data().to_csv(tmp_path / "line.csv")
    (tmp_path / "card.yaml").write_text(
        "data: line.csv\nreplicas: 5\nmodel: {prefactor: exp(k * x)}\n"
        "parameters: {k: {value: 0, width: 1e-1}}\nconstraints:\n"
        "  - {inputs: {x: {low: 0, high: 1, total: true}}, equals: 1.5}\n"
    )
    ensemble = rf.Runcard.read(tmp_path / "card.yaml").run(tmp_path)
    np.testing.assert_allclose(ensemble.integral("x", x=(0, 1)).members, 1.5, atol=1e-6)
    assert 0 < ensemble.parameters["k"].error < 0.3


@pytest.mark.slow
def test_a_closure_test_takes_cells_and_a_parameter():
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(6) / 6, np.arange(6) / 6))
    cells, second = {"x": rf.Bins(x, x + 1 / 6), "y": rf.Bins(y, y + 1 / 6)}, np.arange(36) % 3 == 0
    data = rf.Dataset(cells, 0 * x, 0.02, measures="f * n^k", constants={"k": second})
    truth = {"f": lambda x, y: 2 + np.sin(3 * x) * np.exp(-y), "n": 1.1}
    result = rf.closure_test(
        data, truth, runs=8, replicas=12, parameters={"n": rf.Parameter(1, 0.02)}
    )
    assert 0.6 < result.function_space["f"].ratio.value < 1.25
    assert 0.5 < result.parameters["n"].ratio.value < 1.6
