"""Bins, kernels and formulas, predicted for members whose closed form is known."""

import numpy as np
import pytest
import replicafit as rf
from hypothesis import given
from hypothesis import strategies as st
from replicafit.measurement import formulas
from replicafit.measurement.maps import evaluate
from replicafit.members.networks import Networks
from replicafit.model.forms import Feature, Form, Function, NetworksSpec

POWERS, SIZES = np.array([[-5.0], [-4.5], [-0.5]]), np.array([[2.0], [3.0], [1.0]])


def power_laws():
    """a = size x^power exp(y), and b = 2 + x - y."""
    a = Form(features=(Feature(input="x", log=True), Feature(input="y")), link="exp")
    b = Form(features=(Feature(input="x"), Feature(input="y")))
    spec = NetworksSpec(
        inputs=("x", "y"), functions=(Function(name="a"), Function(name="b")), models=((a, b),)
    )
    weights = np.hstack([POWERS, np.ones((3, 1)), np.log(SIZES)]), np.tile([1.0, -1, 2], (3, 1))
    return rf.Ensemble(Networks.alike(spec, weights))


def antiderivative(x):
    return SIZES * x ** (POWERS + 1) / (POWERS + 1)


def test_steep_cells_are_averaged_and_integrated():
    low, high = np.array([1.0, 10, 30]), np.array([10.0, 30, 3000])
    integral = (antiderivative(high) - antiderivative(low)) * (np.e - 1 / np.e)
    for total, size in ((True, 1), (False, 2 * (high - low))):
        cells = {"x": rf.Bins(low, high, total), "y": rf.Bins(-1, 1, total)}
        found = power_laws().predict(cells, function="a").members
        np.testing.assert_allclose(found, integral / size, rtol=1e-6)


def test_integrals_reach_zero_and_infinity_and_take_a_weight():
    steep, shallow = power_laws().take([0, 1]), power_laws().take([2, 2])
    found = steep.integral("x", x=(2, np.inf), y=0, function="a").members
    np.testing.assert_allclose(found, -antiderivative(2.0)[:2, 0], rtol=1e-8)
    np.testing.assert_allclose(
        shallow.integral("x", x=(4, 0), y=0, function="a").members, -4, rtol=1e-8
    )
    for weight in ("exp(-x)", lambda x: np.exp(-x)):
        found = shallow.integral("x", x=(1e-30, 60), y=0, function="a", weight=weight)
        np.testing.assert_allclose(found.members, np.pi**0.5, rtol=1e-7)
    with pytest.raises(rf.ArgumentError, match=r"x=2 to inf.*does not converge"):
        shallow.integral("x", x=(2, np.inf), y=0, function="a")


def test_a_formula_is_averaged_whole_unless_it_says_where():
    ensemble, where = power_laws(), {"x": rf.Bins(1, 2), "y": 2}
    a = (antiderivative(2.0) - antiderivative(1.0))[:, 0] * np.e**2
    apart = ensemble.predict(where, measures="mean(a) / mean(b)")
    whole = ensemble.predict(where, function="a / b")
    np.testing.assert_allclose(apart.members, a / 1.5, rtol=1e-6)
    np.testing.assert_allclose(
        whole.members, (np.e**2 * SIZES * (2**POWERS - 1) / POWERS)[:, 0], rtol=1e-6
    )


def test_points_bins_derivatives_and_kernels_mix_in_one_data_set():
    x, nodes, weights = (
        np.array([1.0, 2]),
        np.array([1.0, 3, 4]),
        np.array([[1.0, 0, 2], [0, -1, 1]]),
    )
    kernel = rf.Kernel({"x": nodes, "y": 0}, {"a": weights, "b": 2 * weights})
    data = rf.combine(
        rf.Dataset({"x": x, "y": 0}, [1, 2], 1, name="a"),
        rf.Dataset({"t": x}, [3, 4], 1, measures=kernel),
        rf.Dataset({"x": rf.Bins(x, 2 * x), "y": 0}, [5, 6], 1, name="b"),
        rf.Dataset(
            {"x": x, "y": 0}, [7, 8], 1, measures="k * diff(log(a), x)", constants={"k": [2, 3]}
        ),
    )
    through = (SIZES * nodes**POWERS + 2 * (2 + nodes)) @ weights.T
    expected = np.hstack([SIZES * x**POWERS, through, [2 + 1.5 * x] * 3, [2, 3] * POWERS / x])
    np.testing.assert_allclose(power_laws().predict_data(data).members, expected, rtol=1e-8)
    some = [7, 2, 4, 3]
    np.testing.assert_allclose(
        power_laws().predict_data(data[some]).members, expected[:, some], rtol=1e-8
    )


def test_a_divisor_that_crosses_zero_is_named():
    with pytest.warns(rf.ReplicafitWarning, match=r"divisor \(a - 2.5\) crosses zero"):
        power_laws().predict(x=1, y=0, function="b / (a - 2.5)")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rf.Bins([1, 3], [2, 2]), "bin 1.*reversed"),
        (lambda: rf.Bins([1, 2], [2, 2]), "bin 1.*empty"),
        (lambda: rf.Bins(1, np.inf), "open.*total=True"),
        (lambda: rf.Bins([1, 2], [2, 3, 4]), "a low and a high edge"),
        (lambda: rf.Kernel({"w": [1, 2]}, {"f": np.ones((2, 3))}), "2 nodes in w"),
        (lambda: rf.Kernel({"w": 0}, {"f": np.ones((1, 100_001))}), "limit"),
        (
            lambda: rf.Dataset({"x": [1]}, [1], 1, measures="diff(f, z)"),
            "'z' is not one of the inputs",
        ),
        (lambda: rf.Dataset({"x": [1]}, [1], 1, measures="2 * x"), "holds no function"),
        (lambda: rf.Dataset({"x": [1]}, [1], 1, measures="f.real"), "not arithmetic"),
        (lambda: rf.Dataset({"x": [1]}, [1], 1, measures="open(f)"), "open is none of"),
        (lambda: rf.Dataset({"x": [1]}, [1], 1, measures="f" + "+f" * 2000), "limit"),
        (lambda: power_laws().predict(x=1, y=0, function="a / c"), "holds a, b: not 'c'"),
        (lambda: power_laws().predict(x=1, y=0, function="log(-a)"), "x=1, y=0.*not finite"),
        (lambda: power_laws().predict(x=rf.Bins(-1, 1), y=0, function="a"), "needs 0 < x"),
    ],
)
def test_a_mistake_is_refused_by_its_cause(call, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        call()


FORMULAS = st.recursive(
    st.sampled_from(["x", "y", "2", "0.5", "pi"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner)
        | st.builds("{}({})".format, st.sampled_from([*formulas.ELEMENTARY, "-"]), inner)
    ),
    max_leaves=6,
)


@given(FORMULAS)
def test_formulas_mean_what_they_do_in_numpy(text):
    points = {"x": np.array([0.3, 1.7]), "y": np.array([0.9, -0.4])}
    as_arrays = (
        text.replace("2", "float64(2)").replace("0.5", "float64(0.5)").replace("pi", "float64(pi)")
    )
    with np.errstate(all="ignore"):
        expected = eval(as_arrays, vars(np) | points)
    np.testing.assert_allclose(evaluate(text, points), expected, rtol=1e-9, atol=1e-12)


@given(st.text("xf()+-*/^., 019e_diffmean[]'\\\n\0", max_size=14))
def test_any_text_is_a_formula_or_is_refused(text):
    try:
        parsed = formulas.parse(text)
    except rf.ArgumentError as error:
        assert "formula" in str(error)
    else:
        assert formulas.names(formulas.parse(formulas.written(parsed))) == formulas.names(parsed)
