import pickle

import numpy as np
import pytest
import replicafit as rf
from replicafit.support.display import with_error
from samples import QUICK, wave_data
from scipy.integrate import quad_vec


@pytest.fixture(scope="module")
def f2p():
    return rf.load("f2p")


def test_statistics_agree_with_numpy(f2p):
    p = f2p.predict(x=[[0.01], [0.3]], Q2=[5, 20, 80])
    flat = p.members.reshape(1000, 6)
    assert p.members.shape == (1000, 2, 3) and not p.outside.any()
    np.testing.assert_allclose(p.central, p.members.mean(0))
    np.testing.assert_allclose(p.error, p.members.std(0, ddof=1))
    np.testing.assert_allclose(p.covariance(), np.cov(flat.T))
    np.testing.assert_allclose(p.correlation(), np.corrcoef(flat.T))
    np.testing.assert_allclose(p.interval(0.9), np.percentile(p.members, [5, 95], axis=0))


def test_many_points_give_the_same_as_few(f2p):
    x = np.geomspace(1e-7, 1, 5000)
    many, few = f2p.predict(x=x, Q2=10), f2p.predict(x=x[::500], Q2=10)
    np.testing.assert_allclose(many.central[::500], few.central, rtol=1e-13)
    np.testing.assert_allclose(many.error[::500], few.error, rtol=1e-11)
    assert np.array_equal(many.members[:, ::500], few.members)
    assert f2p.predict(x=[], Q2=10).error.shape == (0,)


def test_chi2_agrees_with_dense_algebra(f2p, world):
    residual, matrix = f2p.predict_data(world).central - world.values, world.covariance()
    chi2 = f2p.chi2(world)
    assert chi2.total == pytest.approx(residual @ np.linalg.solve(matrix, residual) / 1553)
    at = world.experiment == "HERA"
    hera = residual[at] @ np.linalg.solve(matrix[np.ix_(at, at)], residual[at]) / at.sum()
    assert chi2.by_experiment["HERA"] == pytest.approx(hera)


def test_points_outside_the_data_are_marked(f2p, world):
    assert not f2p.predict_data(world).outside.any()
    assert f2p.predict(x=[1e-5, 0.1, 0.95, 0.5], Q2=[500, 1e4, 20, 0.2]).outside.all()
    assert "outside the region" in repr(f2p.predict(x=1e-5, Q2=500))


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": 0, "Q2": 10}, "0 < x <= 1, and x is 0"),
        ({"x": [0.5, 1.5], "Q2": 10}, "x is 1.5"),
        ({"x": 0.1, "Q2": 0}, "0 < Q2"),
        ({"x": np.nan, "Q2": 10}, "x must be finite"),
        ({"x": 0.1, "Q": 10}, "inputs are x, Q2"),
        ({"x": [0.1, 0.2], "Q2": [1, 2, 3]}, "broadcast"),
        ({"x": 0.1, "Q2": 10, "function": "FL"}, "holds F2"),
    ],
)
def test_bad_points_are_refused(f2p, inputs, message):
    with pytest.raises(rf.ArgumentError, match=message):
        f2p.predict(**inputs)


def test_one_replica_has_no_error(f2p):
    member = f2p.member(3).predict(x=0.1, Q2=10)
    assert member.central == f2p.predict(x=0.1, Q2=10).members[2]
    with pytest.raises(rf.ArgumentError, match="at least two"):
        member.error  # noqa: B018


def test_derived_quantities_keep_the_correlations(f2p, fitted):
    low, high = f2p.predict(x=0.1, Q2=10), f2p.predict(x=0.1, Q2=[11, 12])
    ratio = high.members / low.members[:, None]
    np.testing.assert_allclose((high / low).error, ratio.std(0, ddof=1))
    np.testing.assert_allclose(np.log(high / low * [1, 2]).members, np.log(ratio * [1, 2]))
    np.testing.assert_allclose(high.apply(lambda a, b: a.max() / b, low).members, ratio.max(1))
    doubled = low
    doubled *= 2
    assert doubled.central == 2 * low.central
    with pytest.raises(rf.ArgumentError, match="different ensembles"):
        low + fitted.predict(t=1)


def test_derivatives_and_integrals_of_a_closed_form():
    """Each member is (a + b ln t) t^1.5, whose two numbers its values give."""
    t = np.geomspace(1e-6, 1e-3, 20)
    model = rf.Model(layers=(), features=("log(t)",), prefactor="t^1.5")
    ensemble = rf.fit(rf.Dataset({"t": t}, -np.log(t) * t**1.5, 0.1 * t**1.5), 10, model=model)
    a, at_e = ensemble.predict(t=[1, np.e]).members.T
    b, s = at_e / np.e**1.5 - a, 2e-4
    slope = s**0.5 * (1.5 * (a + b * np.log(s)) + b)
    np.testing.assert_allclose(ensemble.derivative("t", t=s).members, slope, rtol=1e-8)
    np.testing.assert_allclose(
        ensemble.derivative("t", t=s, log=True).members, s * slope, rtol=1e-8
    )
    moment = s**3.5 / 3.5 * (a + b * (np.log(s) - 1 / 3.5))
    np.testing.assert_allclose(ensemble.integral("t", t=(0, s), power=1).members, moment, rtol=1e-7)


@pytest.mark.parametrize(("start", "extent"), [(5e-17, 1), (0, 1e-9), (1.7e9, 10)])
def test_a_derivative_is_right_in_any_units(start, extent):
    s = np.linspace(-1, 1, 30)
    data = rf.Dataset({"t": start + extent * s}, np.sin(3 * s), 0.001)
    slope = rf.fit(data, 20, model=QUICK).derivative("t", t=start)
    assert slope.central * extent == pytest.approx(3, abs=0.03) and slope.error * extent < 0.03


def test_a_divergent_integral_is_refused(f2p):
    with pytest.raises(rf.ArgumentError, match="does not converge"):
        f2p.take(slice(5)).integral("x", power=-1, x=(0, 1), Q2=10)


def test_mistakes_with_predictions_are_explained(fitted):
    with pytest.raises(TypeError, match=r"\.apply"):
        np.mean(fitted.predict(t=[1, 2]))
    with pytest.raises(rf.ArgumentError, match=r"predict\(t=...\)"):
        fitted.predict([1, 2])
    with pytest.raises(rf.ArgumentError, match="from 0 to 59"):
        fitted.take([60])


def test_a_moment_agrees_with_scipy(f2p):
    few = f2p.take(range(5))
    expected, _ = quad_vec(
        lambda x: x * few.predict(x=x, Q2=[10, 90]).members, 0.01, 1, epsrel=1e-8
    )
    np.testing.assert_allclose(
        few.integral("x", power=1, x=(0.01, 1), Q2=[10, 90]).members, expected, rtol=1e-6
    )
    at_edge = few.derivative("x", x=1, Q2=10).members
    np.testing.assert_allclose(at_edge, -few.predict(x=1 - 1e-9, Q2=10).members * 1e9, rtol=1e-5)


def test_tables_and_pickles(fitted):
    p = fitted.predict(t=[1, 9])
    table = p.to_dataframe(members=True)
    assert list(table.columns[:5]) == ["t", "central", "error", "outside", "member_1"]
    assert table["outside"].tolist() == [False, True] and table["member_60"][1] == p.members[59, 1]
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(t=[1, 9]).members, p.members)
    assert np.array_equal(pickle.loads(pickle.dumps(p)).error, p.error)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.04923, 0.00871, "1.0492 +- 0.0087"),
        (12345, 678, "12340 +- 680"),
        (2.5e-9, 1e-10, "(2.50 +- 0.10)e-9"),
    ],
)
def test_rounding_to_the_error(value, error, text):
    assert with_error(value, error) == text


def test_names_stay_text(tmp_path):
    hostile, data = '=1"<script>$x^{\n-->', wave_data(20)
    data = rf.Dataset(
        {hostile: data.inputs["t"]}, data.values, 0.1, experiment=hostile, name=hostile
    )
    ensemble = rf.fit(data, 20, model=QUICK)
    prediction = ensemble.predict({hostile: 1.0})
    rf.write_report(ensemble, tmp_path / "a.html", hostile)
    for page in (
        (tmp_path / "a.html").read_text(),
        ensemble._repr_html_(),
        prediction._repr_html_(),
    ):
        assert "<script" not in page and "&lt;script&gt;" in page
    assert prediction.to_csv().startswith("\"'=1")
