"""What people hand to a data set or to predict: units, masks, dates, labels and other objects."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import replicafit as rf
from replicafit.support.files import claimed

X, Y = np.array([1.0, 2, 3, 4]), np.array([10.0, -20, 30, 40])
LINE = rf.Model(layers=())


def line(inputs, **options):
    return rf.fit(rf.Dataset(inputs, 2 * X + 1, 0.1, **options), 5, model=LINE)


@pytest.fixture(scope="module", params=["astropy", "pint"])
def quantity(request):
    if request.param == "pint":
        return pytest.importorskip("pint").UnitRegistry().Quantity
    return pytest.importorskip("astropy.units").Quantity


@pytest.mark.slow
def test_units_are_converted(quantity):
    data = rf.Dataset(
        {"r": rf.Bins(quantity(X, "m"), quantity(100 * X + 50, "cm")), "t": quantity(X, "s")},
        quantity(Y, "kg"),
        quantity(300, "g"),
        {"a": quantity(10, "percent")},
        covariance=quantity(160_000 * np.eye(4), "g**2"),
        units={"t": "ms"},
    )
    assert dict(data.units) == {"f": "kg", "r": "m", "t": "ms"}
    np.testing.assert_allclose([data.bins["r"].high, data.inputs["t"]], [X + 0.5, 1000 * X])
    np.testing.assert_allclose(data.covariance(), 0.25 * np.eye(4) + np.outer(Y, Y) / 100)


@pytest.mark.slow
def test_units_that_cannot_be_converted_are_refused(quantity):
    for values, error in ((quantity(Y, "kg"), quantity(1, "s")), (Y, quantity(1, "g"))):
        with pytest.raises(rf.DataError, match="uncorrelated error is in"):
            rf.Dataset({"x": X}, values, error)
    parts = [rf.Dataset({"x": quantity(X, unit)}, Y + len(unit), 1) for unit in ("m", "km")]
    with pytest.raises(rf.DataError, match="x is in m in some of the data, and in km"):
        rf.combine(*parts)
    with pytest.raises(rf.ArgumentError, match="no unit is known"):
        line({"x": X}).predict(x=quantity(1, "m"))
    with pytest.raises(rf.DataError, match="no unit is known"):
        rf.Kernel({"w": quantity(X, "m")}, {"f": np.eye(4)})


@pytest.mark.slow
def test_predictions_convert_their_inputs(quantity, tmp_path):
    line({"x": quantity(X, "km")}).save(tmp_path / "a")
    fit = rf.load(tmp_path / "a")
    near, far = quantity(1500, "m"), quantity(3, "km")
    for converted, plain in (
        (fit.predict(x=near), fit.predict(x=1.5)),
        (fit.predict(x=[near, far]), fit.predict(x=[1.5, 3])),
        (fit.predict(x=rf.Bins(near, far, True)), fit.integral("x", x=(1.5, 3))),
        (fit.integral("x", x=(near, far)), fit.integral("x", x=(1.5, 3))),
        (fit.derivative("x", x=near), fit.derivative("x", x=1.5)),
    ):
        np.testing.assert_allclose(converted.members, plain.members, rtol=1e-6)
    with pytest.raises(rf.DataError, match="x is in km"):
        fit.chi2(rf.Dataset({"x": quantity(X, "m")}, Y, 1))


@pytest.mark.slow
def test_an_error_in_kelvin_is_not_shifted_to_celsius():
    quantity = pytest.importorskip("pint").UnitRegistry().Quantity
    with pytest.raises(rf.DataError, match="is a difference"):
        rf.Dataset({"x": X}, quantity(Y, "degC"), quantity(300, "K"))


def hidden(kind):
    mask = np.array([False, True, False, False])
    if kind == "numpy":
        return np.ma.array(X, mask=mask)
    if kind == "pandas":
        return pd.Series([1, pd.NA, 3, 4], dtype="Int64")
    if kind == "list":
        return [1, None, 3, 4]
    if kind == "column":
        return pytest.importorskip("astropy.table").MaskedColumn(X, mask=mask)
    return pytest.importorskip("astropy.utils.masked").Masked(X, mask=mask)


@pytest.mark.parametrize("where", ["inputs", "values", "uncorrelated", "correlated"])
@pytest.mark.parametrize("kind", ["numpy", "pandas", "list", "column", "astropy"])
def test_a_masked_entry_is_refused_or_left_out(kind, where):
    given = {"inputs": {"x": X}, "values": X, "uncorrelated": X, "correlated": {"x": X}}
    given[where] = {"x": hidden(kind)} if isinstance(given[where], dict) else hidden(kind)
    with pytest.raises(rf.DataError, match=r"point 1.*missing='drop'"):
        rf.Dataset(**given)
    with pytest.warns(rf.ReplicafitWarning, match="left out 1 of 4"):
        data = rf.Dataset(**given, covariance=np.diag(X**2), missing="drop")
    np.testing.assert_allclose([data.inputs["x"], data.errors / 3**0.5], [[1, 3, 4]] * 2)


def test_dates_mean_the_same_in_any_resolution():
    fit = line({"t": pd.date_range("1970-01-02", periods=4)})
    assert fit.data.inputs["t"].tolist() == X.tolist()
    for at in (
        np.datetime64("1970-01-03"),
        np.datetime64("1970-01-03T00:00:00.000000000"),
        datetime.date(1970, 1, 3),
        pd.Timestamp("1970-01-03 01:00+01:00"),
        pd.Series(pd.to_datetime(["1970-01-03 02:00+02:00"])),
    ):
        assert fit.predict(t=at).central.item() == fit.predict(t=2).central
    with pytest.raises(rf.ArgumentError, match="t is in days since 1970"):
        line({"t": X}).predict(t=np.datetime64("2024"))
    lasting = rf.Dataset({"t": pd.to_timedelta(12 * X, "h")}, Y, 1)
    assert lasting.inputs["t"].tolist() == (X / 2).tolist()


def test_pandas_objects_are_matched_by_their_labels():
    frame = pd.DataFrame({"x": X, "hi": X + 1, "y": Y, "e": X / 10}, index=[*"cadb"])
    matrix = pd.DataFrame(np.diag(X) + 0.5, frame.index, frame.index)
    shuffled = matrix.sort_index().iloc[:, ::-1]
    for inputs in (frame[["x"]], {"x": rf.Bins(frame.x, frame.hi.sort_index())}):
        data = rf.Dataset(inputs, frame.y.sort_values(), frame.e[::-1], covariance=shuffled)
        assert data.values.tolist() == Y.tolist()
        np.testing.assert_allclose(data.covariance(), matrix + np.diag(X**2 / 100))
    assert data.bins["x"].high.tolist() == (X + 1).tolist()
    read = rf.read_data(frame[["x", "y"]], covariance=shuffled)
    np.testing.assert_allclose(read.covariance(), matrix)
    with pytest.raises(rf.DataError, match="labels of the values disagree"):
        rf.Dataset({"x": frame.x}, frame.y.reset_index(drop=True), 1)
    with pytest.raises(rf.DataError, match="which order the plain arrays are in"):
        rf.Dataset({"x": frame.x}, frame.y.sort_values(), X)


@pytest.mark.parametrize(
    "share", ["2%", " 2 % ", ["2%"] * 4, pd.Series(["2%"] * 4), rf.Relative(0.02)]
)
def test_relative_errors(share):
    data = rf.Dataset({"x": X}, Y, share, {"a": share}, {"b": share})
    np.testing.assert_allclose([data.uncorrelated, *data.shifts().T], [abs(Y) / 50, Y / 50, Y / 50])
    assert data.contents.power.tolist() == [1] * 4


def test_a_fraction_where_an_absolute_error_belongs():
    with pytest.warns(rf.ReplicafitWarning, match=r"0\.0006% .* write '3%'"):
        rf.Dataset({"x": X}, 4996 + X, 10, normalisation={"lumi": 0.03})


def test_sizes_down_and_up_as_in_matplotlib():
    data = rf.Dataset({"x": X}, Y, [X, 3 * X])
    np.testing.assert_allclose([data.values, data.errors], [Y + X, 2 * X])
    with pytest.raises(rf.DataError, match="Asymmetric"):
        rf.Dataset({"x": X}, Y, [X, -X])


@pytest.mark.slow
@pytest.mark.parametrize(("package", "maker"), [("uncertainties", "ufloat"), ("gvar", "gvar")])
def test_numbers_that_carry_their_correlations(package, maker):
    number = getattr(pytest.importorskip(package), maker)
    own = np.array([number(y, x) for x, y in zip(X, Y, strict=True)])
    assert rf.Dataset({"x": X}, list(own)).uncorrelated.tolist() == X.tolist()
    scaled = own * number(1, 0.1)
    data = rf.Dataset({"x": X}, scaled)
    np.testing.assert_allclose(data.values, Y)
    np.testing.assert_allclose(data.covariance(), np.diag(X**2) + np.outer(Y, Y) / 100)
    with pytest.raises(rf.DataError, match="correlated with each other"):
        rf.combine(rf.Dataset({"x": X[:2]}, scaled[:2]), rf.Dataset({"x": X[2:]}, scaled[2:]))
    with pytest.raises(rf.DataError, match="only the values"):
        rf.Dataset({"x": own}, Y, 1)


@pytest.mark.slow
def test_histograms(tmp_path):
    hist, uproot = pytest.importorskip("hist"), pytest.importorskip("uproot")
    axes = hist.axis.Variable([0, 1, 3], name="m", label="$m$ [GeV]"), hist.axis.Regular(2, 0, 4)
    cells = np.repeat([[0.5, 0.5, 2, 2], [1, 3, 1, 3]], [9, 16, 25, 36], axis=1)
    weighted = hist.Hist(*axes, storage=hist.storage.Weight()).fill(*cells, weight=2)
    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = weighted
    with uproot.open(tmp_path / "h.root") as file:
        for source in (weighted, file["h"]):
            data = rf.read_data(source)
            assert [data.values.tolist(), data.errors.tolist()] == [
                [18, 32, 50, 72],
                [6, 8, 10, 12],
            ]
            mass, other = data.bins.values()
            assert (mass.high.tolist(), other.low.tolist()) == ([1, 1, 3, 3], [0, 2, 0, 2])
            assert mass.total.all() and (data.units[name := next(iter(data.inputs))]) == "GeV"
            assert data.labels[name] == "$m$"
    with pytest.warns(rf.ReplicafitWarning, match="1 of its 2 bins have fewer"):
        counts = rf.read_data(hist.Hist(axes[0]).fill([0.5] * 9))
    assert (counts.errors.tolist(), counts.contents.power.tolist()) == ([3, 1], [0.5, 0.5])
    with pytest.raises(rf.DataError, match="Weight storage"):
        rf.read_data(hist.Hist(axes[0]).fill([0.5], weight=2))
    profile = hist.Hist(axes[0], storage=hist.storage.Mean()).fill([0.5] * 4, sample=X)
    with pytest.warns(rf.ReplicafitWarning, match="left out 1 of 2"):
        means = rf.read_data(profile, missing="drop")
    np.testing.assert_allclose([means.values, means.errors], [[2.5], [X.std(ddof=1) / 2]])
    assert not means.bins["m"].total.any()


@pytest.mark.slow
def test_an_astropy_table_keeps_its_units():
    table = pytest.importorskip("astropy.table").QTable
    unit = pytest.importorskip("astropy.units").Unit
    data = rf.read_data(table({"w": X * unit("um"), "S": Y * unit("Jy"), "S_err": X * unit("Jy")}))
    assert (dict(data.units), data.errors.tolist()) == ({"w": "um", "S": "Jy"}, X.tolist())


def test_units_and_labels_reach_the_plots():
    fit = line({"m": X}, units={"m": "GeV", "f": "pb"}, labels={"m": "$m_T$", "f": r"$\oops$"})
    for ax in (
        rf.plots.band(fit),
        rf.plots.kinematics(fit.data),
        rf.plots.compare({"a": fit}, m=(1, 4)),
    ):
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("$m_T$ [GeV]", r"\$\oops\$ [pb]")


def test_two_fits_cannot_share_a_checkpoint_at_once(tmp_path):
    data = rf.Dataset({"x": X}, Y, 1)
    with claimed(tmp_path / "run"), pytest.raises(rf.ArgumentError, match="another run"):
        rf.fit(data, 2, model=LINE, checkpoint=tmp_path / "run")
    rf.fit(data, 2, model=LINE, checkpoint=tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


@pytest.mark.slow
def test_no_such_package_is_imported_unasked():
    script = (
        "import sys, replicafit as rf; rf.read_data; rf.Dataset({'x': [1]}, [1], '2%');"
        "rf.load('f2p-100').predict(x=0.1, Q2=10).central;"
        "print({'astropy', 'pint', 'gvar', 'uncertainties', 'hist', 'openpyxl'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize("name", ["function", "threads", "measures", "power", "weight", "log"])
def test_an_input_named_like_an_argument(name):
    fit, plain = line({name: X}), line({"x": X})
    for ours, theirs in (
        (fit.predict(**{name: 2.5}), plain.predict(x=2.5)),
        (fit.derivative(name, **{name: 2.5}), plain.derivative("x", x=2.5)),
        (fit.integral(name, **{name: (1, 2)}), plain.integral("x", x=(1, 2))),
        (fit.integral(name, {name: (1, 2)}, power=1), plain.integral("x", x=(1, 2), power=1)),
    ):
        assert ours.central == pytest.approx(theirs.central, rel=1e-3)


def test_an_integral_from_a_singular_end():
    x = np.linspace(0.1, 1, 8)
    model = rf.Model(prefactor="x^0.25", features=("x",), layers=())
    fit = rf.fit(rf.Dataset({"x": x}, 3 * x**0.25, 1e-4), 5, model=model)
    assert fit.integral("x", x=(0, 1), power=-1).central == pytest.approx(12, rel=1e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda: rf.Dataset({"x": X}),
        lambda: rf.Dataset(X, Y, 1),
        lambda: rf.Dataset({"x": {1: 2}}, Y, 1),
        lambda: rf.Dataset({"x": X}, "Y", 1),
        lambda: rf.Dataset({"x": X}, Y, "two%"),
        lambda: rf.Dataset({"x": X}, Y, [[1], [1, 2]]),
        lambda: rf.Dataset({"x": X}, Y, 1, X),
        lambda: rf.Dataset({"x": X}, Y, 1, experiment=[["a"], "b"]),
        lambda: rf.Dataset({"x": X}, Y, 1, missing=True),
        lambda: rf.Dataset({"x": X}, Y, 1, units="m"),
        lambda: rf.Dataset({"x": X}, Y, 1, units={"y": "m"}),
        lambda: rf.Dataset({"x": X}, Y, 1).to_csv(None),
        lambda: rf.read_data(np.ones((3, 3))),
        lambda: rf.read_data("a.csv", errors="stat"),
        lambda: rf.read_data("a\0.csv"),
        lambda: line({"x": X}).chi2("a.csv"),
        lambda: line({"x": X}).predict(x="one"),
        lambda: line({"x": X}).predict(2),
        lambda: line({"x": X}).integral("x", x=(1, 2), power="2"),
        lambda: line({"x": X}).save(3),
    ],
)
def test_a_wrong_type_gets_one_of_our_errors(call):
    with pytest.raises(rf.ReplicafitError):
        call()
