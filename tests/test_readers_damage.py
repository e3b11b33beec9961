"""Files damaged at random are read correctly, or refused with one of our errors."""

import io
import warnings
import zipfile

import numpy as np
import pytest
import replicafit as rf
from hypothesis import given, settings
from hypothesis import strategies as st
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

seeded = settings(max_examples=200, derandomize=True, database=None, deadline=None)

TABLE = """\
x,Q2,F2,stat,sys_a_plus,sys_a_minus,norm_b,experiment
0.1,10,1.5,0.1,0.2,-0.1,2%,A
0.2,20,2.5,0.2,0.3,-0.3,2%,A
0.3,30,3.5,0.3,0.1,-0.4,3%,B
"""
MATRIX = "#: name: Table 2\nA,B,V\n1,1,4\n1,2,1\n1,3,0\n2,2,9\n2,3,-2\n3,3,16\n"
FILES = {
    "t.csv": (TABLE, {}),
    "h.csv": (HEPDATA_CSV, HEPDATA_OPTIONS),
    "h.yaml": (HEPDATA_YAML, HEPDATA_OPTIONS),
    "x.dat": (XFITTER, {}),
    "h.json": (HEPDATA_JSON, HEPDATA_OPTIONS),
    "u.csv": (",t,y,yerr\n,s,m,%\n0,0.1,5,2\n1,0.2,6,2\n2,0.3,,2\n", {"missing": "drop"}),
    "n.dat": ("# t y dy\n0.1 5 1\n0.2 6 1\n0.3 7 1\n", {}),
    "b.csv": (
        "x_low,x_high,x_total,r,stat,constant_k,measures,error_power\n"
        "1,2,0,5,1,2,k * d / p,1\n2,inf,1,6,1,3,d,\n",
        {},
    ),
}
TOKENS = [*"\n\t ,;.\"'#%-+*/=&!:{}[]0917eD_\0\x1c\xa0é", "nan", "1e999", "1e300", "999999999*"]
junk = st.lists(st.sampled_from(TOKENS), max_size=3).map("".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


def attempt(path, text, read):
    """The data, or None if they were refused in a message that names the file."""
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rf.ReplicafitWarning)
            return read(path)
    except rf.ReplicafitError as error:
        assert path.name in str(error)
        return None


def splice(text, draw, first=0, last=None):
    last = len(text) if last is None else last
    start = draw(st.integers(first, last))
    return text[:start] + draw(junk) + text[min(start + draw(st.integers(0, 12)), last) :]


def points(data):
    return set(zip(*data.inputs.values(), data.values, data.errors.round(12), strict=True))


@pytest.mark.parametrize("name", FILES)
@seeded
@given(st.data())
def test_damage_anywhere_gives_data_or_one_of_our_errors(folder, name, choices):
    text, options = FILES[name]
    for _ in range(choices.draw(st.integers(1, 3))):
        text = splice(text, choices.draw)
    if choices.draw(st.integers(0, 9)) == 0:
        text = text[: choices.draw(st.integers(0, len(text)))]
    data = attempt(folder / name, text, lambda path: rf.read_data(path, **options))
    assert data is None or np.isfinite([data.values, data.errors, *data.inputs.values()]).all()


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("t.csv", "0.1,10,1.5,0.1,0.2,-0.1,2%,A"),
        ("h.csv", "10,10%,-10%,3,-1,-0.5,0.5"),
        ("h.yaml", "{label: stat, symerror: 10%}"),
        ("h.json", '{"label": "stat", "symerror": "10%"}'),
        ("x.dat", "1  0.1  10  2.0     a  3  4  99  0.1   1  2  -2"),
    ],
)
@seeded
@given(st.data())
def test_damage_to_one_point_leaves_the_others_alone(folder, name, row, choices):
    text, options = FILES[name]

    def read(path):
        return rf.read_data(path, **options)

    start, whole = text.index(row), attempt(folder / name, text, read)
    data = attempt(folder / name, splice(text, choices.draw, start, start + len(row)), read)
    assert data is None or points(whole[1:]) <= points(data)


@seeded
@given(
    st.sampled_from([MATRIX, "4 1 0\n1 9 -2\n0 -2 16\n", "3\n4\n1\n0\n1\n9\n-2\n0\n-2\n16"]),
    st.data(),
)
def test_a_damaged_matrix_is_a_covariance_or_refused(folder, text, choices):
    table = folder / "m.table"
    table.write_text("t,f\n0.1,5\n0.2,6\n0.3,7\n")
    damaged = splice(text, choices.draw)
    data = attempt(folder / "m", damaged, lambda path: rf.read_data(table, covariance=path))
    assert data is None or np.linalg.eigvalsh(data.covariance()).min() > 0


@seeded
@given(junk, st.sampled_from(["", "2", "2.5"]), junk)
def test_a_cell_is_read_as_python_reads_it_or_refused(folder, before, number, after):
    cell = (before + number + after).translate(dict.fromkeys(map(ord, "\n#,")))
    data = attempt(folder / "t.csv", f"x,f,stat\n0.5,{cell},1\n", rf.read_data)
    if data is not None:
        bare = cell.replace('"', "").replace("D", "e")
        assert data.values.tolist() == [float(bare.strip())]


@seeded
@given(
    st.lists(
        st.tuples(*[st.floats(1e-30, 1e30)] * 3, st.floats(-1e30, 1e30)), min_size=1, max_size=4
    ),
    st.sampled_from([",", ", ", ";", "\t", "  "]),
    st.sampled_from(["{!r}", '"{!r}"', "{:.17E}"]),
    st.sampled_from(["", "\ufeff", "A title, with stat errors\n", "# 1 2 3\n\n"]),
    st.sampled_from(["\n", "\r\n", "\n\n", "\n# A comment\n"]),
    st.sets(st.sampled_from([("-", "\N{MINUS SIGN}"), ("E", "D"), (".", ",")])),
)
def test_any_mix_of_forms_gives_the_exact_numbers(folder, rows, separator, form, top, end, swaps):
    lines = [separator.join(map(form.format, row)) for row in rows]
    for old, new in swaps:
        lines = [line if new in separator else line.replace(old, new) for line in lines]
    text = top + end.join([separator.join(["x", "f", "stat", "sys_a"]), *lines])
    (folder / "t.csv").write_bytes(text.encode())
    data = rf.read_data(folder / "t.csv")
    read = [data.inputs["x"], data.values, data.uncorrelated, data.shifts()[:, 0]]
    np.testing.assert_array_equal(np.transpose(read), rows)


@seeded
@given(st.data())
def test_a_damaged_correlation_file_is_a_covariance_or_refused(folder, choices):
    (table := folder / "c.dat").write_text(XFITTER_BINS)
    damaged = splice(XFITTER_CORRELATIONS, choices.draw)
    data = attempt(folder / "c", damaged, lambda path: rf.read_data(table, correlation=path))
    assert data is None or np.allclose(data.errors**2, [30, 26, 26])


def workbook():
    book, buffer = pytest.importorskip("openpyxl").Workbook(), io.BytesIO()
    for row in (["x", "y", "dy"], [1, 11, 1], [2, 19, 3], [3, 31.5, 4]):
        book.active.append(row)
    book.save(buffer)
    with zipfile.ZipFile(buffer) as archive:
        return {
            name: archive.read(name).decode() for name in archive.namelist() if "docP" not in name
        }


@pytest.mark.slow
@pytest.mark.parametrize("name", ["r.zip", "r.tar.gz", "r.xlsx"])
@seeded
@given(st.data())
def test_a_damaged_archive_is_read_rightly_or_refused(folder, name, choices):
    files = {"submission.yaml": SUBMISSION, "data1.yaml": HEPDATA_YAML}
    options, inner = HEPDATA_OPTIONS | {"table": "Table 1"}, "submission.yaml"
    if name == "r.xlsx":
        files, options, inner = workbook(), {}, "xl/workbook.xml"
    if within := choices.draw(st.booleans()):
        files[inner] = splice(files[inner], choices.draw).encode("ascii", "ignore").decode()
    content = record(files, "tar.gz" if "tar" in name else "zip")
    if not within:
        at, length = choices.draw(st.integers(0, len(content))), choices.draw(st.integers(0, 3))
        content = content[:at] + choices.draw(st.binary(max_size=3)) + content[at + length :]
    data = attempt(folder / name, content, lambda path: rf.read_data(path, **options))
    assert data is None or data.values.tolist() == [11, 19, 31.5]


@pytest.mark.slow
@seeded
@given(st.data())
def test_a_damaged_formula_is_what_python_makes_of_it_or_refused(fitted, choices):
    text = "2.5 * f^2 / (3 + t) - exp(-t) * f"
    start = choices.draw(st.integers(0, len(text)))
    piece = choices.draw(
        st.lists(st.sampled_from([*TOKENS, *"()^ft", "exp", "f(", "()"]), max_size=2)
    )
    text = text[:start] + "".join(piece) + text[start + choices.draw(st.integers(0, 4)) :]
    with warnings.catch_warnings(action="ignore"):
        try:
            found = fitted.predict(t=0.7, function=text).members
        except rf.ReplicafitError:
            return
        names = {"f": fitted.predict(t=0.7).members, "t": np.float64(0.7), "exp": np.exp}
        code = " ".join(text.replace("^", "**").split())
        np.testing.assert_allclose(found, eval(code, names), rtol=1e-9)
