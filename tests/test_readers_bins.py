"""Bins, formulas and declared percentages, from every kind of file."""

from pathlib import Path

import numpy as np
import pytest
import replicafit as rf
from replicafit.runcard import DataRequest


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, name="t.csv", /, **options):
    Path(name).write_text(text)
    return rf.read_data(name, **options)


def edges(data, name):
    return np.array(data.bins[name].arrays, float).tolist()


def hepdata(bins, header="{name: N, units: PB/GEV}"):
    return (
        f"independent_variables:\n- {{header: {{name: E}}, values: [{bins}]}}\n"
        f"dependent_variables:\n- header: {header}\n  values:\n"
        + "  - {value: 5, errors: [{symerror: 4%}]}\n  - {value: 7, errors: [{symerror: 4%}]}\n"
    )


OWN = {"errors": {"*": "uncorrelated"}}
XFITTER = (
    "&Data NData=2 NColumn=4 ColumnType=2*'Bin','Sigma','Error' Percent=T\n"
    "ColumnName={},'ds/dE','stat' /\n1 2 5 4\n2 6 7 4\n"
)
ROWS = "\n1,2,5,4%\n2,6,7,4%\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        *((f"{pair},f,stat{ROWS}", {}) for pair in ("E_low,E_high", "Emin,Emax", "lo_E,hi_E")),
        ("E_low,E_high,f,stat" + ROWS, {"inputs": ["E"]}),
        ("a,b,f,stat" + ROWS, {"inputs": {"E": ("a", "b")}}),
        ("E,E_low,E_high,f,stat\n1.5,1,2,5,4%\n4,2,6,7,4%\n", {}),
        *((XFITTER.format(pair), {}) for pair in ("'Emin','Emax'", "'E1','E2'", "2*'E'")),
        (hepdata("{low: 1, high: 2}, {low: 2, high: 6}"), OWN),
        (hepdata("{value: 1 TO 2}, {value: 2-6}"), OWN),
        (hepdata("{value: 1.5, low: 1, high: 2}, {value: 4, low: 2, high: 6}"), OWN),
    ],
)
def test_bins_are_bins(text, options):
    data = read(text, **options)
    assert (edges(data, "E"), [*data.inputs]) == ([[1, 2], [2, 6], [0, 0]], ["E"])
    assert data.contents.power.tolist() == [1, 1]
    for total in ("total", {"e": "total"}):
        assert edges(read(text, bins=total, **options), "E") == [[1, 2], [2, 6], [1, 1]]
    points = read(text, bins="midpoint", **options)
    assert (points.inputs["E"].tolist(), dict(points.bins)) == ([1.5, 4], {})


def test_a_centre_of_the_experiments_own():
    bins = "{value: 1.3, low: 1, high: 2}, {value: 3, low: 2, high: 6}"
    for data in (
        read(hepdata(bins, "{name: F2}"), **OWN),
        read(hepdata(bins), bins="centre", **OWN),
    ):
        assert (data.inputs["E"].tolist(), dict(data.bins)) == ([1.3, 3], {})
    with pytest.warns(rf.ReplicafitWarning, match="both edges and centres"):
        assert not read(hepdata(bins), **OWN).bins
    assert edges(read(hepdata(bins), bins="average", **OWN), "E")[1] == [2, 6]


def test_a_cross_section_that_may_be_a_total():
    with pytest.warns(rf.ReplicafitWarning, match="bins='total'"):
        read(hepdata("{low: 1, high: 2}, {low: 2, high: 6}", "{name: SIG, units: PB}"), **OWN)


def test_a_reversed_bin_is_refused():
    with pytest.raises(rf.DataError, match="line 3: the bin of E is reversed"):
        read("E_low,E_high,f,stat\n1,2,5,1\n6,2,7,1\n")


@pytest.mark.parametrize("rows", ["1,5,2%,0\n2,7,3%,0\n", "1,5,2%,1\n2,7,2%,1\n"])
def test_other_errors_have_no_declared_power(rows):
    assert np.isnan(read("x,f,stat,uncorr_a\n" + rows).contents.power).all()


def test_a_formula_with_constants_from_a_call_or_a_runcard():
    options = {"measures": "k * d / p + c", "constants": {"k": "weight", "c": [3, 4]}}
    data = read("x,weight,r,stat\n1,0.5,5,1\n2,0.25,7,1\n", **options)
    assert ([*data.inputs], data.measurement.unknowns) == (["x"], ("d", "p"))
    np.testing.assert_equal(data.measurement.constants, {"k": [0.5, 0.25], "c": [3, 4]})
    assert DataRequest(files=[{"file": "t.csv"} | options]).load().fingerprint == data.fingerprint


def test_a_kernel_is_read_with_a_table_but_not_written():
    kernel = rf.Kernel({"w": [1, 2, 3]}, {"rho": np.ones((2, 3))})
    data = read("t,c,stat\n1,5,1\n2,7,1\n", measures=kernel)
    assert data.measurement.variables == ("w",)
    with pytest.raises(rf.ArgumentError, match="kernel"):
        data.to_csv("out.csv")


def test_bins_and_formulas_survive_being_written():
    data = rf.combine(
        rf.Dataset({"x": [1, 2]}, [3, 4], 0.1, name="p", error_power=0.5),
        rf.Dataset({"x": rf.Bins([1, 2], [2, 5], [True, False])}, [5, 6], 0.2, measures="d"),
        rf.Dataset({"x": [7, 8]}, [1, 2], 0.3, measures="-k * d / p", constants={"k": [2, 3]}),
    )
    data.to_csv("out.csv")
    back = rf.read_data("out.csv")
    assert edges(back, "x") == edges(data, "x")
    np.testing.assert_equal(back.contents.power, data.contents.power)
    for part in ("formulas", "coefficients"):
        np.testing.assert_equal(getattr(back.measurement, part), getattr(data.measurement, part))
    assert back.measurement.constants["k"][4:].tolist() == [2, 3]


def test_a_collider_set_has_its_bins():
    data = rf.read_data("CMS_TTBAR_13TEV_2L_DIF_PTT")
    assert [*data.inputs] == ["pT_t"]
    assert edges(data, "pT_t")[:2] == [[0, 65, 125, 200, 290, 400], [65, 125, 200, 290, 400, 550]]


def test_a_set_whose_rows_spell_an_error_differently():
    data = rf.read_data("ATLAS_Z0_13TEV_TOT")
    lumi = data.shifts()[:, data.sources.index("norm_ATLASLUMI15PART")]
    np.testing.assert_allclose(lumi / data.values, 0.021, atol=1e-3)


def test_parentheses_in_hepdata_are_part_of_the_name():
    text = hepdata("{value: 1}, {value: 2}", "{name: R (P)}").replace("name: E", "name: E (JET)")
    data = read(text, **OWN)
    assert (data.name, [*data.inputs], dict(data.units)) == ("R (P)", ["E (JET)"], {})
