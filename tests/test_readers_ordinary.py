"""Tables as people make them, with no options."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import replicafit as rf
from replicafit.readers import read_points

X, Y, E = [0.5, 1.5, 4.0], [20.0, 35.0, 12.5], [1.0, 1.75, 0.625]
OTHERS = {"id": [7, 8, 9], "": [0, 1, 2], "note": ["a", "b", "c"], "sys_a": [0, 0, 0]}


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    return rf.read_data("t.csv", **options)


def table(header, **columns):
    known = {"x": X, "t": X, "y": Y, "V": Y} | OTHERS | columns
    cells = zip(*(known.get(name.split(" [")[0], E) for name in header.split(",")), strict=True)
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in cells)])


def assert_right(data):
    np.testing.assert_allclose([*data.inputs.values(), data.values, data.errors], [X, Y, E])


ERRORS = "yerr dy sigma error y_err err Error unc std se e ey sigma_y err_y y_unc err_tot"
ORDERS = "y,x,yerr yerr,y,x stat,x,y x,stat,y y,dy,x V,dV,t t,V,sigma t,V,V_error"
EXTRAS = [
    "x,y,stat_err",
    ",x,y,yerr",
    "id,x,y,stat,note",
    "x,y,sigma,sys_a",
    "x,note,y,Stat. error",
]


@pytest.mark.parametrize(
    "header", [*(f"x,y,{error}" for error in ERRORS.split()), *ORDERS.split(), *EXTRAS]
)
def test_the_names_settle_it(header):
    assert_right(read(table(header)))


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("x,y,model,stat", "which column is the value: 'y', 'model'"),
        ("x,y,sigma,stat", "which column is the value: 'y', 'sigma'"),
        ("t,V,sigma,sys_a", "which column is the value: 'V', 'sigma'"),
        ("stat,a,b", "which column is the value"),
        ("x,y_low,y_high,stat", "which column is the value"),
        ("x,y,xerr,yerr", "'xerr'.*error of an input"),
        ("t,dt,V", "are: 'V'"),
        ("x,y,err,unc", "are: 'err', 'unc'"),
        ("x,y,yerr,sys", "are: 'sys'"),
        ("x,fit,y,yerr", "are: 'fit'"),
        ("x,y,ci_low,ci_high,stat", "which column is the value: 'y', 'ci'"),
        ("x,y,u,norm_a", "which column is the value: 'y', 'u'"),
        ("x,y,variance,sys_a", "are: 'variance'"),
        ("x,y,total_error,sys_a", "are: 'total_error'"),
        ("x,yerr", "no input"),
        ("x,Q2,sigma", "has no errors"),
        ("x,y [pb],yerr [fb]", "different units"),
    ],
)
def test_doubt_is_named(header, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        read(table(header))


@pytest.mark.parametrize("header", ["x,y,other,stat", "t,V,other,err", "t,V,other,sys_a"])
def test_a_value_that_only_its_place_speaks_for(header):
    with pytest.warns(rf.ReplicafitWarning, match="taken to be 'other'"):
        assert len(read(table(header)).inputs) == 2


@pytest.mark.parametrize("header", ["x,sigma,stat", "x,Q2,sigma,sys_a", "x,Q2,y,sigma,stat"])
def test_sigma_may_be_a_cross_section(header):
    assert read(table(header, sys_a=E)).name == "sigma"


def test_other_columns_do_not_matter_once_all_are_named():
    text = table("junk,V,model,junk,t,dt,old_err,w", junk=["?", "", "n/a"])
    assert_right(read(text, inputs="t", value="V", errors={"w": "uncorrelated"}))
    assert_right(read(table("model,V,dV,t,dt,junk"), inputs=["t"], value="V"))
    with pytest.raises(rf.FormatError, match="are: 'syst'"):
        read(table("V,dV,t,syst"), inputs=["t"], value="V")


def test_bins_after_the_value():
    data = read("stat,rate,E_high,E_low\n1,5,3,2\n")
    assert (data.name, data.bins["E"].low.tolist()) == ("rate", [2])


def test_an_error_that_is_called_relative():
    with pytest.warns(rf.ReplicafitWarning, match="taken for an absolute error"):
        assert_right(read(table("x,y,rel_err"), errors={"rel_err": "uncorrelated"}))


def test_an_empty_column_with_no_name():
    assert_right(read(table("x,y,,dy", **{"": [""] * 3})))


def test_sizes_up_and_down():
    data = read("x,y,err_low,err_high\n1,10,1,3\n")
    assert (data.values.tolist(), data.errors.tolist()) == ([11], [2])


BODY = table("x,y,err").partition("\n")[2]


@pytest.mark.parametrize(
    "text",
    [
        "x,y,err\nGeV,pb,pb\n" + BODY,
        "x,y,err\n[GeV],(pb),\n" + BODY,
        "x [GeV],y (pb),err [pb]\n" + BODY,
        "x [GeV] y [pb] err [pb]\n" + BODY.replace(",", " "),
        "# Run 2\n# x y err\n# GeV pb pb\n" + BODY.replace(",", " "),
        "A title\nx;y;err\nGeV;pb;%\n0,5;20;5\n1,5;35;5\n4;12,5;5\n",
    ],
)
def test_units_are_kept(text):
    assert_right(data := read(text))
    data.to_csv("out.csv")
    assert dict(data.units) == dict(rf.read_data("out.csv").units) == {"x": "GeV", "y": "pb"}


def test_three_columns_need_no_header():
    for text in (
        BODY,
        "x,y,err\n-,-,-\n" + BODY,
        "# My run\n" + BODY.replace(",", "\t"),
        BODY.replace(",", ", "),
    ):
        assert_right(read(text))
    wide = BODY.replace("\n", ",9\n")
    with pytest.raises(rf.FormatError, match="by their numbers"):
        read(wide)
    assert_right(read(wide, inputs={"x": "1"}, value=2, errors={"3": "uncorrelated"}))
    with pytest.raises(rf.DataError, match="z has no errors"):
        read("# x y z\n" + BODY.replace(",", " "))


def test_a_header_that_names_more_columns_than_there_are():
    with pytest.warns(rf.ReplicafitWarning, match="names 4 columns, but each row has 3"):
        assert_right(read("#x y dy more\n" + BODY.replace(",", " "), inputs="x", value="y"))


@pytest.mark.parametrize("cell", ["", "nan", "NA", "-", "#N/A"])
def test_missing_cells(cell):
    text = f"x,y,err,experiment\n{cell},1,1,A\n" + BODY.replace("\n", ",B\n") + f"9,1,{cell},C\n"
    with pytest.raises(rf.FormatError, match=r"line 2, column 'x'.*missing='drop'"):
        read(text)
    with pytest.warns(rf.ReplicafitWarning, match="line 2: left out 2 of 5"):
        assert_right(data := read(text, missing="drop"))
    assert data.experiments == ("B",)
    with pytest.warns(rf.ReplicafitWarning, match="left out 2 of 5"):
        given = {"covariance": np.diag([1, *np.square(E), 1]), "errors": {"err": "matrix"}}
        assert_right(read(text, missing="drop", **given))


def test_an_open_bin_in_a_table():
    text = "E_low,E_high,N,stat\n1,2,5,1\n2,inf,7,1\n"
    read(text, bins="total").to_csv("out.csv")
    assert rf.read_data("out.csv").bins["E"].open.tolist() == [False, True]
    with pytest.warns(rf.ReplicafitWarning, match="line 3: left out 1 of 2 points with an open"):
        assert len(read(text)) == 1


def test_dates():
    frame = pd.DataFrame({"day": pd.Timestamp("1970") + pd.to_timedelta(X, "D"), "y": Y, "dy": E})
    assert_right(rf.read_data(frame))
    assert_right(read(frame.to_csv(index=False)))
    with pytest.raises(rf.FormatError, match="line 3, column 'day': '02/01/1970'"):
        read("day,y,dy\n1970-01-01,1,1\n02/01/1970,1,1\n")


def test_an_encoding_is_named_and_never_guessed():
    text = "x [µm],y,err\n" + BODY
    for encoding in ("cp1252", "utf-16"):
        Path("t.csv").write_text(text, encoding=encoding)
        with pytest.raises(rf.FormatError, match="encoding="):
            rf.read_data("t.csv")
        assert rf.read_data("t.csv", encoding=encoding).units["x"] == "µm"
    with pytest.raises(rf.ArgumentError, match="klingon"):
        rf.read_data("t.csv", encoding="klingon")


@pytest.mark.slow
def test_a_workbook():
    book = pytest.importorskip("openpyxl").Workbook()
    sheet = book.active
    for row in (["Run 2, final"], [], ["x", "y", "rel. error, all", "note"], ["GeV", "pb"]):
        sheet.append(row)
    for x, y in zip(X, Y, strict=True):
        sheet.append([x, y, 0.05, 'a, "b"'])
        sheet.cell(sheet.max_row, 3).number_format = "0.0%"
    book.create_sheet("notes").append(["Taken in May"])
    book.save("b.xlsx")
    own = {"errors": {"rel*": "uncorrelated"}}
    assert_right(rf.read_data("b.xlsx", **own))
    matrix = book.create_sheet("V")
    for row in np.diag(np.square(E)).tolist():
        matrix.append(row)
    book.save("b.xlsx")
    assert_right(rf.read_data("b.xlsx", table="sheet", covariance="V", errors={"rel*": "matrix"}))
    with pytest.raises(rf.ArgumentError, match="'Sheet', 'V'"):
        rf.read_data("b.xlsx")
    sheet["B6"] = "=1+1"
    book.save("b.xlsx")
    with pytest.raises(rf.FormatError, match=r"sheet 'Sheet', line 6, column 'y \[pb\]'"):
        rf.read_data("b.xlsx", table="Sheet", **own)


@pytest.mark.parametrize("start", ["", "3\n"])
@pytest.mark.parametrize("separator", ["\n", " ", ","])
def test_a_matrix_as_a_flat_list(start, separator):
    matrix = np.array([[4, 1, 0], [1, 9, -2], [0, -2, 16.5]])
    Path("m.txt").write_text(start + separator.join(map(str, matrix.ravel())))
    data = read(table("x,y"), covariance="m.txt")
    np.testing.assert_array_equal(data.covariance(), matrix)
    Path("m.txt").write_text(start + separator.join(map(str, matrix.ravel()[2:])))
    with pytest.raises(rf.DataError, match="fill no square"):
        rf.read_data("t.csv", covariance="m.txt")


def test_points_may_be_bins():
    Path("p.csv").write_text("E_low,E_high,y\n1,2,5\n2,inf,6\n")
    points = read_points("p.csv", ["E", "y"], total=True)
    assert (points["E"].high.tolist(), points["y"].tolist()) == ([2, np.inf], [5, 6])
