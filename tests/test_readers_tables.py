"""Our CSV, DataFrames, plain matrices and tables of points."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import replicafit as rf
from replicafit.readers import read_points
from replicafit.runcard import DataRequest

CLEAN = """\
x,Q2,F2,stat,uncorr_mc,sys_beam,norm_lumi
0.01,2.5,0.4,0.012,0.016,-0.004,0.008
0.1,10,0.25,0.003,0.004,0.005,0.005
0.5,1200,-0.05,0.0005,0.0012,0.001,-0.001
"""
HEADER, *ROWS = CLEAN.splitlines()
BEAM, LUMI = np.array([-0.004, 0.005, 0.001]), np.array([0.008, 0.005, -0.001])
COVARIANCE = np.diag([0.02, 0.005, 0.0013]) ** 2 + np.outer(BEAM, BEAM) + np.outer(LUMI, LUMI)
MATRIX = np.array([[4.0, 1, 0], [1, 9, -2], [0, -2, 16]])


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, name="a.csv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def assert_clean(data):
    assert (data.name, [*data.inputs]) == ("F2", ["x", "Q2"])
    np.testing.assert_array_equal([*data.inputs.values()], [[0.01, 0.1, 0.5], [2.5, 10, 1200]])
    np.testing.assert_array_equal(data.values, [0.4, 0.25, -0.05])
    np.testing.assert_allclose(data.covariance(), COVARIANCE, rtol=1e-13, atol=1e-20)
    assert [source.lower() for source in data.sources] == ["sys_beam", "norm_lumi"]


FORMS = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned tabs": CLEAN.replace(",", "\t").replace("x\t", "x\t\t"),
    "spaces": " " + CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": re.sub(r"([^,\n]+)", r'"\1"', CLEAN).replace(".", ","),
    "capitals": CLEAN.upper(),
    "small letters": CLEAN.lower(),
    "comments": "# 1, 2\n" + CLEAN.replace("\n0.1,", "  # first\n  # 0,0,0\n0.1,"),
    "commented header": "# " + CLEAN.replace(",", " "),
    "title": "F2 with stat errors\nRun 2, 2004,,,,,\nRows,3\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,\n  \n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "per-cent cells": CLEAN.replace("0.012", "3%").replace("0.0005", "1 %").replace("-0.001", "2%"),
    "per-cent column": re.sub(r",[-.\d]+\n", ",2\n", CLEAN).replace("lumi", "lumi (%)"),
    "Unicode minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "Fortran exponents": CLEAN.replace("1200", "1.2D+03").replace("0.016", "1.6d-2"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(form):
    data = rf.read_data(save(FORMS[form], "NMC.csv"))
    assert_clean(data)
    assert data.experiments == ("NMC",)


REFUSED = {
    "line 3, column 'F2': 'n/a'": CLEAN.replace("0.25", "n/a"),
    "line 3, column 'F2': 'nan'": CLEAN.replace("0.25", "nan"),
    "line 3, column 'F2': '1_0'": CLEAN.replace("0.25", "1_0"),
    "line 3, column 'x': '#N/A'": CLEAN.replace("0.1,", "#N/A,"),
    "line 3, column 'F2': the cell is empty": CLEAN.replace("0.25", ""),
    "line 3, column 'F2': only an error": CLEAN.replace("0.25", "25%"),
    "line 3, column 'stat': .* negative": CLEAN.replace("0.003", "-0.003"),
    "line 3: there are 6 cells": CLEAN.replace("0.25,", ""),
    "line 4: there are 8 cells": CLEAN.replace("1200", "1,200"),
    "line 2, column 'x': '1'? ?GeV": CLEAN.replace("\n", "\n1 GeV,a,b,c,d,e,f\n", 1),
    "line 5, column 'x': 'x'": CLEAN + CLEAN,
    "line 1: a header must name": "\n".join(ROWS),
    "line 1: a row of numbers stands above": ROWS[0].replace("0.4", "?") + "\n" + CLEAN,
    "line 2: not UTF-8": b"#\n# \xb5\n" + CLEAN.encode(),
    "'stat' is repeated": CLEAN.replace("uncorr_mc", "STAT"),
    "'x' is repeated": CLEAN.replace("Q2", "x"),
    "'1,200' has a comma.*has a point": CLEAN.replace(",", "\t").replace("1200", "1,200"),
    "'1,200' may hold a decimal comma": "x\tf\tstat\n1,200\t3\t1\n",
    "are: 'sytem_beam'": CLEAN.replace("sys_", "sytem_"),
    "are: 'sys'": CLEAN.replace("sys_beam", "sys"),
    "are: 'error'": "x,f,error,stat\n1,2,3,4\n",
    "are: 'dy'": "x,y,dy,stat\n1,2,3,4\n",
    "are: 'sigma_y'": "x,y,sigma_y,stat\n1,2,3,4\n",
    "are: 'R'": "x,Q2,F2,R,stat\n1,2,3,4,5\n",
    "are: 'FL'": "x,Q2,F2,FL,stat\n1,2,3,4,5\n",
    "are: 'run'": "run,x,f,stat\n1,2,3,4\n",
    "are: ''": ",x,f,stat\n1.5,2,3,4\n",
    "f has no errors": "x,f\n1,2\n",
    "no input stands before": "f,stat\n1,2\n",
    "the pair sys_a_plus and sys_a_minus": "x,f,stat,sys_a_plus\n1,2,3,4\n",
    "look like sizes": "x,f,stat_plus,stat_minus\n1,2,0.1,0.1\n",
    "no rows": HEADER,
    "is empty": "",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_table_is_refused_with_the_place_and_the_cause(message):
    with pytest.raises(rf.ReplicafitError, match=rf"a\.csv.*{message}"):
        rf.read_data(save(REFUSED[message]))


def test_a_third_input_of_f2_is_not_taken_in_silence():
    file = save("x,Q2,y,F2,stat\n0.1,2,0.3,4,5\n")
    with pytest.warns(rf.ReplicafitWarning, match="'x', 'Q2', 'y'"):
        assert len(rf.read_data(file).inputs) == 3
    assert len(rf.read_data(file, inputs=["x", "Q2"]).inputs) == 2


def test_options_say_what_other_columns_are():
    header = "Bjorken,scale,sigma,error,uncorr_mc,sys_beam,norm_lumi,note\n"
    file = save(header + "".join(f"{row},some text\n" for row in ROWS))
    with pytest.raises(rf.FormatError, match=r"errors=\{'error': ROLE\}"):
        rf.read_data(file)
    options = {"inputs": {"x": "Bjorken", "Q2": "scale"}, "name": "F2", "ignore": ["note"]}
    assert_clean(rf.read_data(file, errors={"error": "uncorrelated"}, **options))
    data = rf.read_data(save(CLEAN), inputs={"t": ("x", "Q2"), "s": 7}, bins="midpoint")
    np.testing.assert_allclose([*data.inputs.values()], [[1.255, 5.05, 600.25], [7, 7, 7]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": {"sys_baem": "ignore"}}, "no error 'sys_baem'"),
        ({"errors": {"stat": "maybe"}}, "errors.stat"),
        ({"errors": {"stat": "matrix"}}, "needs covariance="),
        ({"inputs": ["y"]}, "no column 'y'"),
        ({"variant": "legacy"}, "variant= has no meaning"),
        ({"correlation": np.eye(3), "errors": {"*": "ignore"}}, "which errors"),
        ({"covariance": MATRIX}, "'matrix'"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.read_data(save(CLEAN), **options)


@pytest.mark.parametrize(
    ("rule", "value", "variance"), [("dagostini", 11, 4), ("nnpdf", 11, 6), ("xfitter", 10, 4)]
)
def test_the_rules_for_asymmetric_errors(rule, value, variance):
    data = rf.read_data(save("x,f,sys_a_plus,sys_a_minus\n1,10,30%,-1\n"), asymmetric=rule)
    np.testing.assert_allclose([data.values[0], data.covariance()[0, 0]], [value, variance])


def test_files_share_sources_by_name_in_any_letter_case():
    other = save("X;Q2;F2;STAT;SYS_BEAM;SYS_OWN\n0,2;3;1;1;0,5;2\n", "other/a.csv")
    data = rf.read_data(save(CLEAN, "one/a.csv"), other)
    assert data.experiments == ("one/a", "other/a")
    np.testing.assert_allclose(data.covariance()[3], [*(0.5 * BEAM), 5.25])


def test_data_given_twice_are_refused():
    with pytest.raises(rf.DataError, match=r"a\.csv is given twice"):
        rf.read_data(save(CLEAN), Path("a.csv").absolute())
    with pytest.raises(rf.DataError, match="'copy' repeats the points of 'a'"):
        rf.read_data("a.csv", save(FORMS["tabs"], "copy.csv"))
    with pytest.raises(rf.ArgumentError, match=r"cannot read absent\.csv"):
        rf.read_data("absent.csv")


def test_a_dataframe_is_read_as_a_table():
    frame = pd.read_csv(save(CLEAN))
    assert_clean(rf.read_data(frame))
    assert_clean(rf.read_data(frame.set_index(["x", "Q2"]).assign(norm_lumi="2%")))
    with pytest.raises(rf.FormatError, match="row 1, column 'stat'"):
        rf.read_data(frame.assign(stat=[0.1, np.nan, 0.1]))
    with pytest.raises(rf.FormatError, match="'stat' is repeated"):
        rf.read_data(frame.rename(columns={"uncorr_mc": "stat"}))


def test_a_matrix_as_an_array_or_a_file():
    file = save("t,f\n1,5\n2,6\n3,7\n")
    np.save("m.npy", MATRIX)
    np.savetxt("m.txt", MATRIX, header="Covariance", comments="")
    for given in (MATRIX, MATRIX.tolist(), pd.DataFrame(MATRIX), "m.npy", Path("m.txt")):
        np.testing.assert_array_equal(rf.read_data(file, covariance=given).covariance(), MATRIX)
    summed = rf.read_data(file, covariance=["m.npy", "m.txt"])
    np.testing.assert_array_equal(summed.covariance(), 2 * MATRIX)


def test_a_matrix_includes_an_error_or_adds_to_it():
    file, sizes = save("t,f,stat\n1,5,2\n2,6,3\n3,7,4\n"), np.array([2, 3, 4])

    def read(role, **matrix):
        return rf.read_data(file, errors={"stat": role}, **matrix).covariance()

    np.testing.assert_allclose(read("matrix", covariance=MATRIX), MATRIX)
    np.testing.assert_allclose(read("uncorrelated", covariance=MATRIX), MATRIX + np.diag(sizes**2))
    np.testing.assert_allclose(read("matrix", correlation=MATRIX / np.outer(sizes, sizes)), MATRIX)
    with pytest.raises(rf.DataError, match=r"line 2: .*Check its units"):
        read("matrix", covariance=MATRIX * 100)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.triu(MATRIX), r"a\.csv: .*not symmetric at \[0, 1\]"),
        ([[1, 0, 0], [0, 1, 2], [0, 2, 1]], r"a\.csv, line 4: .*not positive definite"),
        (np.eye(2), r"shape \(2, 2\), but a\.csv has 3"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(rf.DataError, match=message):
        rf.read_data(save("t,f\n1,5\n2,6\n3,7\n"), covariance=matrix)


def test_a_matrix_past_the_limit_is_refused_before_it_is_read():
    frame = pd.DataFrame({"t": np.arange(50_000.0), "f": 1.0})
    with pytest.raises(rf.DataError, match="the limit is"):
        rf.read_data(frame, covariance="absent.npy")


def test_a_table_that_several_threads_share_is_read_exactly():
    table = np.random.default_rng(1).uniform(1, 2, (500, 4))
    text = "x,f,stat,sys_a\n" + "".join(",".join(map(repr, row)) + "\n" for row in table.tolist())
    for form in (text, text.replace(",", ";").replace(".", ",")):
        data = rf.read_data(save(form))
        read = [data.inputs["x"], data.values, data.uncorrelated, data.shifts()[:, 0]]
        np.testing.assert_array_equal(np.transpose(read), table)
    with pytest.raises(rf.FormatError, match="line 502, column 'f'"):
        rf.read_data(save(text + "1,?,1,1\n"))
    with pytest.raises(rf.FormatError, match=r"line 502, column 'f': '1,5' has a comma.*line 2,"):
        rf.read_data(save(text + '1,"1,5",1,1\n'))
    Path("latin.csv").write_bytes(f"{text}# é".encode("latin-1"))
    with pytest.raises(rf.FormatError, match="line 502: not UTF-8"):
        rf.read_data("latin.csv")


NAMES = ["=1+1", "+SUM(A1)", "-x", "@a", "'=b", "# c", 'd, "e"; f', " g", "7 TeV", "é µ", "h # i"]


@pytest.mark.parametrize("name", NAMES)
def test_a_data_set_survives_being_written(name):
    def part(experiment, t, **errors):
        coefficients = {name: [1, 2, 3], "g": -0.5}
        return rf.Dataset(
            {name: t}, [1 / 3, 2, -3], experiment=experiment, coefficients=coefficients, **errors
        )

    data = rf.combine(
        part("plain", [1, 2, 3], uncorrelated=0.1, normalisation={name: [0.1, 0.2, 0.3]}),
        part(name, [4, 5, 6], correlated={name: 0.3}, covariance=MATRIX),
    )
    data.to_csv("out.csv")
    back = rf.read_data("out.csv")
    assert (back.name, {*back.sources}) == (data.name, {*data.sources})
    for field in ("experiment", "values"):
        np.testing.assert_array_equal(getattr(back, field), getattr(data, field))
    for field in ("inputs", "coefficients"):
        np.testing.assert_equal(dict(getattr(back, field)), dict(getattr(data, field)))
    np.testing.assert_allclose(back.covariance(), data.covariance(), rtol=1e-15)
    with open("out.csv", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert not any(cell[0] in "=+-@" for cell in [*header, *(row[-1] for row in rows)])


@pytest.mark.parametrize("name", ["stat", "experiment", "sys_a", "two\nlines", "f", "1"])
def test_a_name_that_would_not_survive_is_refused(name):
    with pytest.raises(rf.ArgumentError, match="name"):
        rf.Dataset({name: [1]}, [1], 0.1).to_csv("out.csv")
    assert not Path("out.csv").exists()


def test_points_are_read_by_name():
    points = read_points(save("Points\nlabel;q2;X\na b;10;0,1\nc;20;0,2\n"), ["x", "Q2"])
    np.testing.assert_equal(points, {"x": [0.1, 0.2], "Q2": [10, 20]})
    np.testing.assert_equal(read_points(save("t\n1\n2.5\n"), ["t"]), {"t": [1, 2.5]})
    with pytest.raises(rf.ArgumentError, match="no column 'x'"):
        read_points("a.csv", ["t", "x"])
    with pytest.raises(rf.FormatError, match="repeated"):
        read_points(save("t,t\n1,2\n"), ["t"])


def test_a_request_reads_files_beside_its_runcard():
    save(CLEAN, "card/a.csv")
    save("x,Q2,g\n1e-9,1,5\n0.2,2,6\n0.3,3,7\n", "card/b.csv")
    np.save("card/m.npy", MATRIX)
    assert_clean(DataRequest.model_validate(["a.csv"]).load("card"))
    files = ["a.csv", {"file": "b.csv", "name": "F2", "covariance": "m.npy"}]
    request = DataRequest(files=files, cuts={"x": ["1e-08", 0.3], "Q2": {"min": 2}})
    assert request.load("card").values.tolist() == [0.4, 0.25, 6, 7]
    assert DataRequest.model_validate(request.model_dump(mode="json")) == request
    assert_clean(DataRequest(files=files, without="b").load("card"))
    assert_clean(DataRequest(files=files, experiments=["a"]).load("card"))


def test_a_request_for_built_in_data():
    assert DataRequest().load().fingerprint == rf.datasets.proton_f2().fingerprint
    assert len(DataRequest.model_validate("proton_cross_sections").load()) == 2079
    assert DataRequest(arguments={"Q2_max": "1e1"}).load().inputs["Q2"].max() == 10
    assert len(DataRequest(dataset="proton_f2", files=save(CLEAN)).load()) == 1556
    assert len(DataRequest.model_validate(["E143_NC_NOTFIXED_EP_G1"]).load("elsewhere")) == 28


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"arguments": {"Q2max": 1}}, "no argument 'Q2max'"),
        ({"files": []}, "empty"),
        ({"files": [{"file": "a.csv", "bin": "midpoint"}]}, "bin: there is no such option"),
        ({"cuts": {"W2": [4, None]}}, "no input 'W2'"),
        ({"cuts": {"x": [2, 3]}}, "leave none"),
        ({"without": "ZEUS"}, "no experiment 'ZEUS'"),
    ],
)
def test_a_wrong_request_is_refused(fields, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        DataRequest(**fields).load()
