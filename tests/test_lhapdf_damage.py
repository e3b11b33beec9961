"""A damaged set is refused by the name of its file, and never read as other numbers."""

import re
import warnings

import numpy as np
import pytest
import replicafit as rf
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_sets import SUBGRIDS, X, draws, member_text, write_set

SMALL = {"x": X[::5], "subgrids": [SUBGRIDS[0][1:], SUBGRIDS[1][:2]]}


def small_set(folder, **keys):
    keys = {"QMin": 2, "QMax": 9} | keys
    return write_set(folder / "Toy", [member_text(p, **SMALL) for p in draws(4)], **keys)


def without_line(text, number):
    return "".join(line for i, line in enumerate(text.splitlines(True)) if i != number)


def with_value(text, word):
    lines = text.splitlines(True)
    lines[8] = f"{word} {lines[8].split(' ', 1)[1]}"
    return "".join(lines)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "cut off"),
        (lambda text: text[: len(text) // 2], "cut off"),
        (lambda text: text[:-4], "cut off"),
        (lambda text: text[: text.index("---") + 4], "cut off"),
        (lambda text: text[: text.index("---", 50) + 4], "cut off"),
        (lambda text: without_line(text, 9), "cut off after 14 of 15 rows"),
        (lambda text: with_value(text, "nan"), "line 9: 'nan' is not a finite"),
        (lambda text: with_value(text, "1e999"), "not a finite"),
        (lambda text: with_value(text, "1.0D+00"), "not a finite"),
        (lambda text: with_value(text, "1 2"), "6 values for 5 ids"),
        (lambda text: text.replace("-2 -1 21", "-2 -2 21"), "ids"),
        (lambda text: text.replace("-2 -1 21", "-2 -3 21"), "not its Flavors"),
        (lambda text: text.replace("-2 -1 21", "-2 -3 21", 1), "differ in their ids"),
        (lambda text: text.replace("1.00000000e-04 ", "0.5 "), "x knots"),
        (lambda text: text.replace("2.00000000e+00 ", "3.5 ", 1), "Q knots"),
        (lambda text: text.replace("lhagrid1", "lhagrid2"), "only lhagrid1"),
        (lambda text: "Interpolator: spline\n" + text, "not one of logcubic"),
        (lambda text: "A: [1\n" + text, "YAML"),
    ],
)
def test_a_damaged_member_is_refused_by_name(tmp_path, damage, cause):
    file = small_set(tmp_path) / "Toy_0002.dat"
    file.write_text(damage(file.read_text()))
    with pytest.raises(rf.FormatError, match=rf"Toy_0002\.dat.*{cause}"):
        rf.load(file.parent)


def test_a_missing_member_is_refused_by_name(tmp_path):
    (small_set(tmp_path) / "Toy_0001.dat").unlink()
    with pytest.raises(rf.FormatError, match=r"Toy_0001\.dat is missing.*declares 4.*holds 3"):
        rf.load(tmp_path / "Toy")


def test_surplus_members_are_reported(tmp_path):
    with pytest.warns(rf.ReplicafitWarning, match="declares 3 members, and the folder holds 4"):
        assert len(rf.load(small_set(tmp_path, NumMembers=3))) == 2


@pytest.mark.parametrize(
    "keys",
    [
        {"NumMembers": "many"},
        {"NumMembers": 0},
        {"NumMembers": 999_999_999},
        {"Flavors": "[1, 1, 2, 3, 4]"},
        {"Flavors": "g"},
        {"ForcePositive": 3},
        {"Deep": "[" * 10_000},
        {"ReplicafitOrigin": "'{}'"},
    ],
    ids=lambda keys: str(keys)[:40],
)
def test_a_senseless_info_file_is_refused(tmp_path, keys):
    with pytest.raises(rf.FormatError, match=r"Toy\.info"):
        rf.load(small_set(tmp_path, **keys))


def test_windows_line_ends_comments_and_indents_change_nothing(tmp_path):
    file, at = small_set(tmp_path) / "Toy_0001.dat", {"x": 0.1, "Q2": 10, "function": "g"}
    before = rf.load(file.parent).predict(**at).members
    lines = file.read_text().splitlines()
    file.write_bytes(
        "".join(f" {line} \r\n" for line in [*lines[:8], "# a", *lines[8:], ""]).encode()
    )
    np.testing.assert_array_equal(rf.load(file.parent).predict(**at).members, before)


def plain_reading(text):
    """Each block's x, Q, ids and rows, by string splitting alone."""
    lines = [line.strip() for line in text.split(b"\n")]
    lines = lines[lines.index(b"---") + 1 :]
    body = b"\n".join(line for line in lines if line and not line.startswith(b"#")) + b"\n"
    for block in re.split(rb"(?m)^---\n", body)[:-1]:
        x, q, ids, *rows = (
            [float(word) for word in line.split()] for line in block.split(b"\n")[:-1]
        )
        yield np.array(x), np.array(q), ids, np.array(rows).reshape(len(x), len(q), len(ids))


WORDS = [
    b"",
    b"\n",
    b"---\n",
    b"nan",
    b"-",
    b"0",
    b"9",
    b"e9",
    b"#",
    b"\x00",
    b"\xff",
    b": [",
    b" ",
]
EDITS = st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 7, 80, 10**6]), st.sampled_from(WORDS))


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.sampled_from(["Toy.info", "Toy_0002.dat"]), st.lists(EDITS, min_size=1, max_size=2))
def test_random_damage_is_read_correctly_or_refused(tmp_path_factory, name, edits):
    folder = small_set(tmp_path_factory.mktemp("damage"))
    text = (folder / name).read_bytes()
    for place, length, word in edits:
        start = int(place * len(text))
        text = text[:start] + word + text[start + length :]
    (folder / name).write_bytes(text)
    try:
        with warnings.catch_warnings(action="ignore", category=rf.ReplicafitWarning):
            ensemble = rf.load(folder)
    except rf.FormatError as error:
        assert "Toy" in str(error)
        return
    member = rf.lhapdf.member(ensemble, 2)
    for x, q, ids, values in plain_reading((folder / "Toy_0002.dat").read_bytes()):
        for column, pid in enumerate(ids):
            found = member.predict(x=x[:, None], Q2=q[:-1] ** 2, function=int(pid)).central
            expected = values[:, :-1, column]
            np.testing.assert_allclose(found, expected, 1e-12, 1e-12 * abs(values).max())
