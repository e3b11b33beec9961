"""HEPData and xFitter files, against numbers worked out by hand."""

import itertools

import numpy as np
import pytest
import replicafit as rf
from reader_samples import (
    HEPDATA_CSV,
    HEPDATA_JSON,
    HEPDATA_OPTIONS,
    HEPDATA_YAML,
    SUBMISSION,
    XFITTER,
    XFITTER_BINS,
    XFITTER_CORRELATIONS,
    record,
)
from replicafit.readers import documents
from replicafit.runcard import DataRequest

TABLES = {"t.yaml": HEPDATA_YAML, "t.csv": HEPDATA_CSV, "t.json": HEPDATA_JSON}
EDGES = ["low: 1, high: 4", "low: 4, high: 9", "low: 9, high: 16", "low: 16, high: 25"]
CORRELATION = np.array([[1, 0, 0.5, 0.1], [0, 1, 0, 0], [0.5, 0, 1, -0.2], [0.1, 0, -0.2, 1]])
STAT = np.array([1, 7, 3, 4])
MEASURED = np.ix_([0, 2, 3], [0, 2, 3])


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return save


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *TABLES.items(),
        ("t.csv", HEPDATA_CSV.replace("10%,-10%,3,-1,-0.5,0.5", "+10%,-+10%,3,-1,-0.5,--0.5")),
        ("t.csv", HEPDATA_CSV.replace("LOW", "low").replace("HIGH", "high")),
        ("t.csv", HEPDATA_CSV.replace(",", ";").replace(".", ",")),
        ("t.csv", HEPDATA_CSV.replace(",", "\t").replace("X\t\t\t", "X,,,")),
    ],
)
def test_a_hepdata_table(save, name, text):
    data = rf.read_data(save(name, text), **HEPDATA_OPTIONS)
    np.testing.assert_allclose([*data.inputs.values()], [[1e-3] * 3, [2, 12, 20]])
    np.testing.assert_allclose(data.values, [11, 19, 31.5])
    np.testing.assert_allclose(data.uncorrelated, [1, 3, 4])
    np.testing.assert_allclose(data.shifts().T, [[2, 1, 0.5], [-0.5, 0.25, 0]])
    assert (data.name, data.experiments) == ("SIG", ("t",))
    assert dict(data.units) == {"SIG": "PB", "Q2": "GEV**2"}


@pytest.mark.parametrize("name", TABLES)
def test_the_call_in_the_message_works(save, name):
    with pytest.raises(rf.ArgumentError, match="'stat', 'sys_1', 'sys_2'") as refusal:
        rf.read_data(save(name, TABLES[name]), value="SIG", bins="total")
    names = {"read_data": rf.read_data, "ROLE": "uncorrelated"}
    data = eval(str(refusal.value).splitlines()[-1], names)
    np.testing.assert_allclose(data.inputs["Q**2"], [2.5, 12.5, 20.5])


def test_blocks_are_stacked_along_their_qualifier(save):
    block = "#: X,{}\nQ2,R,F2,error +,error -\n1,0.3,{},0.1,-0.1\n2,0.3,-,0,0\n\n"
    blocks = block.format("0.1 TO 0.3", 5) + block.format("-0.5-0.7", 6)
    file, errors = save("t.csv", "#: name: Table 2\n" + blocks), {"error": "uncorrelated"}
    data = rf.read_data(file, inputs=["X", "Q2"], bins="midpoint", errors=errors)
    np.testing.assert_allclose([data.inputs["X"], data.values], [[0.2, 0.1], [5, 6]])
    assert rf.read_data(file, inputs=["Q2"], value=2, errors=errors).values.tolist() == [6]
    with pytest.raises(rf.DataError, match="line 9: another dependent variable"):
        rf.read_data(file, inputs=["Q2"], errors=errors)
    with pytest.raises(rf.DataError, match="line 9: a geometric centre of X"):
        rf.read_data(file, inputs=["X", "Q2"], bins="geometric", errors=errors)


def test_labels_are_shared_only_within_an_experiment(save):
    files = save("a/t.csv", HEPDATA_CSV), save("b/t.csv", HEPDATA_CSV.replace(",30,", ",40,"))
    with pytest.raises(rf.ArgumentError, match="experiment="):
        rf.read_data(*files, **HEPDATA_OPTIONS)
    together = rf.read_data(*files, experiment="H1", **HEPDATA_OPTIONS)
    apart = rf.combine(*(rf.read_data(file, **HEPDATA_OPTIONS) for file in files))
    assert (together.covariance()[0, 3], apart.covariance()[0, 3]) == (4.25, 0)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("t.yaml", "value: 30\n    errors", "value: 30\n    error", "line 25: 'error' is none"),
        ("t.yaml", "value: 30", "value: 3O", "line 25: '3O' is not"),
        ("t.yaml", "value: 30", "value: 30\n    value: 3", "line 25: .* repeats a key"),
        ("t.yaml", "symerror: 4", "symerror: 4,5", "line 27: '5' is none"),
        ("t.yaml", "    - {label: sys, symerror: 0}\n", "", "line 25: .*unclear which"),
        ("t.yaml", "  - value: '-'\n", "", "line 9: 3 values, but Q.* has 4"),
        ("t.yaml", "low: 9, high: 16", "low: 9", "line 20: Q2 is neither"),
        ("t.yaml", "{value: 1}]", "[" * 1000, "line 31: .*nest"),
        ("t.yaml", "{value: 1}]", "", r"line \d+: not valid YAML"),
        ("t.csv", ",30,", ",", "line 12: 9 cells for 10"),
        ("t.csv", "stat -", "stat", "line 8: a HEPData header"),
    ],
)
def test_a_damaged_hepdata_table_is_refused(save, name, old, new, message):
    with pytest.raises(rf.ReplicafitError, match=f"{name}, {message}"):
        rf.read_data(save(name, TABLES[name].replace(old, new)), **HEPDATA_OPTIONS)


def matrix_table(matrix, keys, pairs, name="V"):
    def entries(cells):
        return "[" + ", ".join(f"{{{cell}}}" for cell in cells) + "]"

    return f"""\
independent_variables:
- {{header: {{name: A}}, values: {entries(keys[i] for i, _ in pairs)}}}
- {{header: {{name: B}}, values: {entries(keys[j] for _, j in pairs)}}}
dependent_variables:
- {{header: {{name: {name}}}, values: {entries(f"value: {matrix[pair]}" for pair in pairs)}}}
"""


ALL_PAIRS = list(itertools.product([3, 0, 2, 1], [1, 3, 2, 0]))
TRIANGLE = [(i, j) for i, j in ALL_PAIRS if i <= j and 1 not in (i, j)]
WITH_MATRIX = HEPDATA_OPTIONS | {"errors": {"stat": "matrix", "sys*": "ignore"}}


@pytest.mark.parametrize(
    ("keys", "pairs"),
    [
        (EDGES, ALL_PAIRS),
        (EDGES, TRIANGLE),
        (EDGES, ALL_PAIRS + TRIANGLE),
        ([f"value: {n}" for n in (2.5, 6.5, 12.5, 20.5)], ALL_PAIRS),
        ([f"value: {n}" for n in (1, 2, 3, 4)], ALL_PAIRS),
        ([f"value: {n}" for n in (0, None, 1, 2)], TRIANGLE),
    ],
)
def test_a_matrix_table_in_any_order(save, keys, pairs):
    covariance = CORRELATION * np.outer(STAT, STAT)
    for option, matrix in [
        ("covariance", covariance),
        ("correlation", CORRELATION),
        ("correlation", 100 * CORRELATION),
    ]:
        given = {option: save("m.yaml", matrix_table(matrix, keys, pairs))}
        data = rf.read_data(save("t.yaml", HEPDATA_YAML), **WITH_MATRIX, **given)
        np.testing.assert_allclose(data.covariance(), covariance[MEASURED])


def test_a_matrix_table_as_csv(save):
    rows = "".join(f"{i + 1},{j + 1},{CORRELATION[i, j]}\n" for i, j in ALL_PAIRS)
    matrix = save("m.csv", "#: name: Table 2\nBin,Bin,Correlation\n" + rows)
    data = rf.read_data(table := save("t.csv", HEPDATA_CSV), correlation=matrix, **WITH_MATRIX)
    np.testing.assert_allclose(data.covariance(), (CORRELATION * np.outer(STAT, STAT))[MEASURED])
    with pytest.raises(rf.ArgumentError, match="give it as correlation="):
        rf.read_data(table, covariance=matrix, **WITH_MATRIX)
    relative = save("m.csv", "#: name: Table 2\nBin,Bin,V\n" + rows.replace("\n", "%\n"))
    with pytest.raises(rf.FormatError, match="line 4: a covariance cannot be in per cent"):
        rf.read_data(table, covariance=relative, **WITH_MATRIX)


@pytest.mark.parametrize(
    ("matrix", "keys", "pairs", "message"),
    [
        (CORRELATION, EDGES, TRIANGLE[:-2] + TRIANGLE[-1:], "no entry for the points at"),
        (CORRELATION, [f"value: {n}" for n in (5, 6, 7, 8)], ALL_PAIRS, "bins are neither"),
        (np.triu(CORRELATION), EDGES, ALL_PAIRS, "not symmetric"),
        (2 * CORRELATION, EDGES, ALL_PAIRS, "1 or 100 on its diagonal"),
    ],
)
def test_a_bad_matrix_table_is_refused(save, matrix, keys, pairs, message):
    file = save("m.yaml", matrix_table(matrix, keys, pairs))
    with pytest.raises(rf.ReplicafitError, match=message):
        rf.read_data(save("t.yaml", HEPDATA_YAML), correlation=file, **WITH_MATRIX)


def test_an_xfitter_file(save):
    data = rf.read_data(save("t.dat", XFITTER))
    np.testing.assert_equal(dict(data.inputs), {"x": [0.1, 0.3], "Q2": [10, 30]})
    np.testing.assert_allclose([data.values, data.uncorrelated], [[2, 4.04], [0.1, 0.4]])
    assert data.sources == ("sys_scale", "norm_lumi", "norm_tilt")
    np.testing.assert_allclose(data.shifts().T, [[0.1, -0.2], [0.02, 0.04], [0.04, 0.08]])


def test_a_pattern_does_not_revive_an_ignored_column(save):
    text = "&Data NData=1 NColumn=4 ColumnType='Bin','Sigma',2*'Error' Percent=2*F\n"
    file = save("t.dat", text + "ColumnName='x','s','stat','ignore'\n&End\n0.1 2 0.3 0.4\n")
    for errors, total in (({"*": "uncorrelated"}, 0.3), ({"ignore": "uncorrelated"}, 0.5)):
        assert rf.read_data(file, errors=errors).errors == pytest.approx([total])


def test_xfitter_options_that_change_the_errors(save):
    text = XFITTER.replace("&End\n", "SystScales(5) = 3.  ForceAdditive = True\n&End\n")
    data = rf.read_data(save("t.dat", text))
    assert data.sources == ("sys_scale", "sys_lumi", "sys_tilt")
    np.testing.assert_allclose(data.shifts()[:, 1], [0.06, 0.12])
    with pytest.raises(rf.DataError, match="One source has one role"):
        rf.read_data(save("t.dat", text), save("u.dat", XFITTER))


def test_the_user_is_told_of_a_header_that_disagrees_with_the_rows(save):
    file = save("t.dat", XFITTER.replace("NData = 3", "NData = 2"))
    with pytest.warns(rf.ReplicafitWarning, match="NData = 2 but holds 3 rows"):
        assert len(rf.read_data(file)) == 2
    assert len(rf.read_data(file, rows=2)) == 1
    short = "&Data NData=1 NColumn=4 ColumnType='Bin','Sigma',2*'Error' Percent=T\n"
    short += "ColumnName='x','f','stat','a' /\n1 0.5 1 {}\n"
    with pytest.warns(rf.ReplicafitWarning, match="'a' is read in per cent"):
        assert rf.read_data(save("t.dat", short.format(4))).shifts().item() == pytest.approx(0.02)
    with pytest.raises(rf.FormatError, match=r"whether 'a' and .*percent=True"):
        rf.read_data(save("t.dat", short.format(0.4)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NData = 3", "NData = 4", "may be cut off"),
        ("7*'Error'", "6*'Error'", "ColumnType has 11 entries"),
        ("'Dummy'", "'Text'", "'Text' is none of"),
        ("'tilt-'", "'twist-'", "the pair tilt"),
        ("'total'", "'lumi'", "'lumi' is repeated"),
        ("'total'", "'Stat'", "'Stat': ROLE"),
        ("4.0D+0", "four", "line 18, column 'reduced x-section'"),
        ("-0.2", "", "line 18: there are 11 cells"),
        ("\n/\n", "\n", "namelist is damaged"),
    ],
)
def test_a_damaged_xfitter_file_is_refused(save, old, new, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        rf.read_data(save("t.dat", XFITTER.replace(old, new)))


def test_an_xfitter_file_beside_a_table(save):
    files = save("t.dat", XFITTER), save("u.csv", "x,Q2,F2,stat,norm_lumi\n0.5,5,1,0.1,0.03\n")
    with pytest.raises(rf.DataError, match="give both the same name"):
        rf.read_data(*files)
    data = rf.read_data(*files, inputs=["x", "Q2"], name="F2")
    assert (data.name, [*data.coefficients]) == ("F2", ["F2"])
    np.testing.assert_allclose(data.covariance()[2, :2], [0.0006, 0.0012])


@pytest.mark.parametrize("cell", ["'---'", "''", "'<0.5'", "not seen"])
def test_a_value_that_is_no_measurement_is_left_out(save, cell):
    with pytest.warns(rf.ReplicafitWarning, match="line 25: left out 1 of 3"):
        file = save("t.yaml", HEPDATA_YAML.replace("value: 30", f"value: {cell}"))
        assert rf.read_data(file, **HEPDATA_OPTIONS).values.tolist() == [11, 19]


@pytest.mark.parametrize(
    "last", ["low: 16, high: .inf", "value: '> 16'", "low: 16, high: '>16'", "value: 16-inf"]
)
def test_an_open_bin_is_an_integral_or_is_left_out(save, last):
    file = save("t.yaml", HEPDATA_YAML.replace(EDGES[-1], last))
    bins = rf.read_data(file, **HEPDATA_OPTIONS | {"bins": "total"}).bins["Q2"]
    assert (bins.low[-1], bins.high[-1]) == (16, np.inf)
    for rule in ("average", "midpoint"):
        with pytest.warns(rf.ReplicafitWarning, match="1 of 3 points with an open bin"):
            assert len(rf.read_data(file, **HEPDATA_OPTIONS | {"bins": rule})) == 2


def test_a_repeated_entry_must_agree(save):
    text = matrix_table(CORRELATION, EDGES, [*ALL_PAIRS, (0, 2)]).replace("0.5}]}", "0.4}]}")
    with pytest.raises(rf.FormatError, match="has another entry"):
        rf.read_data(save("t.yaml", HEPDATA_YAML), correlation=save("m.yaml", text), **WITH_MATRIX)


@pytest.mark.parametrize("keys", [EDGES, [f"value: {n}" for n in (1, 2, 3, 4)]])
def test_a_matrix_that_covers_some_of_the_bins(save, keys):
    covariance, pairs = CORRELATION * np.outer(STAT, STAT), [p for p in ALL_PAIRS if 3 not in p]
    expected = covariance * [[1, 1, 1, 0], [1, 1, 1, 0], [1, 1, 1, 0], [0, 0, 0, 1]]
    table = save("t.csv", "Q_low,Q_high,f,stat\n1,4,9,1\n4,9,8,7\n9,16,7,3\n16,25,6,4\n")
    for option, matrix in (("covariance", covariance), ("correlation", CORRELATION)):
        given = {option: save("m.yaml", matrix_table(matrix, keys, pairs))}
        with pytest.warns(rf.ReplicafitWarning, match="covers 3 of the 4 points"):
            data = rf.read_data(table, errors={"stat": "matrix"}, **given)
        np.testing.assert_allclose(data.covariance(), expected)
    normalised = "Q_low,Q_high,f\n1,4,0.1\n4,9,0.08\n9,16,0.03\n16,25,0.01\n"
    given = save("m.yaml", matrix_table(covariance, keys, pairs))
    with pytest.warns(rf.ReplicafitWarning, match="line 5: left out 1 of 4 .* normalised"):
        data = rf.read_data(save("n.csv", normalised), covariance=given)
    np.testing.assert_allclose(data.covariance(), covariance[:3, :3])


@pytest.mark.parametrize("form", ["zip", "tar.gz", "folder", "submission.yaml"])
def test_a_whole_record(save, tmp_path, form):
    matrix = matrix_table(CORRELATION, EDGES, ALL_PAIRS)
    files = {"submission.yaml": SUBMISSION, "data1.yaml": HEPDATA_YAML, "data2.yaml": matrix}
    if form in ("zip", "tar.gz"):
        path = tmp_path / f"r.{form}"
        path.write_bytes(record({f"ins1/{name}": text for name, text in files.items()}, form))
    else:
        path, *_ = [save(f"r/{name}", text) for name, text in files.items()]
        path = path.parent if form == "folder" else path
    options = WITH_MATRIX | {"table": "table1", "correlation": "Table 2"}
    request = DataRequest(files=[{"file": path} | options])
    for data in (rf.read_data(path, **options), request.load("elsewhere")):
        np.testing.assert_allclose(
            data.covariance(), (CORRELATION * np.outer(STAT, STAT))[MEASURED]
        )
    with pytest.raises(rf.ArgumentError, match="'Table 1', 'Table 2'"):
        rf.read_data(path)


@pytest.mark.parametrize("form", ["zip", "tar.gz"])
def test_a_record_is_never_unpacked_and_has_a_limit(save, tmp_path, form, monkeypatch):
    monkeypatch.chdir(save("in/empty", "").parent)
    outside, path = save("data1.yaml", HEPDATA_YAML), tmp_path / "in" / f"r.{form}"
    path.write_bytes(record({"../Table1.csv": HEPDATA_CSV}, form))
    assert len(rf.read_data(path, **HEPDATA_OPTIONS)) == 3
    assert {file.name for file in tmp_path.rglob("*")} == {"in", "empty", outside.name, path.name}
    path.write_bytes(record({"submission.yaml": SUBMISSION.replace("data1", "../data1")}, form))
    with pytest.raises(rf.FormatError, match="lacks the file"):
        rf.read_data(path, table="Table 1")
    monkeypatch.setattr(documents, "UNPACKED_LIMIT", 10**6)
    path.write_bytes(record({"Table1.csv": " " * (10**6 + 1)}, form))
    with pytest.raises(rf.FormatError, match="more than the limit, 1 MB"):
        rf.read_data(path)


def test_xfitter_errors_and_cells(save):
    text = XFITTER_BINS.replace("'stat','uncor'", "'uncor+','uncor-'").replace(" 1 5\n", " -1 5\n")
    data = rf.read_data(save("t.dat", text))
    np.testing.assert_allclose([data.values, data.uncorrelated**2], [[50, 40, 30], [5, 10, 17]])
    with pytest.warns(rf.ReplicafitWarning, match="line 4: cells past the 6 columns"):
        longer = rf.read_data(save("t.dat", text.replace("1 4\n", "1 4 9 text\n")))
    assert longer.fingerprint == data.fingerprint
    short = save("t.dat", XFITTER_BINS.replace("3*F", "F"))
    for percent, shift in ((True, 2.5), (False, 5)):
        assert rf.read_data(short, percent=percent).shifts()[0, 0] == shift


def test_letter_case_tells_xfitter_sources_apart(save):
    other = XFITTER_BINS.replace("Lumi", "lumi").replace("50", "60")
    files = save("a.dat", XFITTER_BINS), save("b.dat", other)
    assert not rf.read_data(*files).covariance()[:3, 3:].any()
    both = save("c.dat", XFITTER_BINS.replace("'uncor'", "'lumi'"))
    assert rf.read_data(both, errors={"lumi": "ignore"}).sources == ("norm_Lumi",)


def test_xfitter_correlation_files(save):
    table, lumi = save("t.dat", XFITTER_BINS), np.outer([5, 4, 3], [5, 4, 3])
    stat = np.array([[4, 3, 0], [3, 9, -3], [0, -3, 16]])
    head = XFITTER_CORRELATIONS.partition("&End")[0]
    grid = "MatrixFormatIsTable=true &End\n0 0 0 1 2\n0 0 1 2 4\n"
    grid += "0 1 1 .5 0\n1 2 .5 1 -.25\n2 4 0 -.25 1\n"
    for text in (XFITTER_CORRELATIONS, head + grid):
        data = rf.read_data(table, correlation=save("t.corr", text))
        np.testing.assert_allclose(data.covariance(), stat + np.eye(3) + lumi)
    second = head.replace("Statistical correlations", "Systematic covariance matrix") + grid
    data = rf.read_data(table, correlation=table.with_suffix(".corr"), covariance=save("v", second))
    own = np.array([[1, 0.5, 0], [0.5, 1, -0.25], [0, -0.25, 1]])
    np.testing.assert_allclose(data.covariance(), stat + own + lumi)
    for old, new, message in (
        ("Statistical correlations", "Full correlation matrix", "'Lumi': ROLE"),
        ("Name2='a'", "Name2='b'", "two different data sets"),
        ("2 4  1 2", "2 5  1 2", "no point at 2 to 5"),
        ("NCorr=2", "NCorr=3", "holds 2 rows"),
    ):
        with pytest.raises(rf.ReplicafitError, match=message):
            rf.read_data(table, correlation=save("t.corr", XFITTER_CORRELATIONS.replace(old, new)))
