"""Sets are found where LHAPDF finds them, and those that it loads are loaded."""

import io
import os
import sys
import tarfile

import numpy as np
import pytest
import replicafit as rf
from scipy.interpolate import CubicHermiteSpline
from toy_sets import IDS, SUBGRIDS, X, draws, member_text, partons, write_set

AT = {"x": 0.15, "Q2": 50.0, "function": "g"}


def gluon(ensemble):
    return ensemble.predict(**AT).rows


@pytest.fixture
def plain(tmp_path):
    return write_set(tmp_path / "plain" / "Toy", draws(4))


def test_the_search_goes_in_lhapdfs_order(tmp_path, monkeypatch):
    places = ["first", "python/share/LHAPDF", "other/share/LHAPDF", "old"]
    folders = [write_set(tmp_path / p / "Toy", draws(3 + k)) for k, p in enumerate(places)]
    (tmp_path / "other/bin").mkdir()
    (tmp_path / "other/bin/lhapdf-config").touch(0o755)
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "python"))
    monkeypatch.setenv("PATH", str(tmp_path / "other/bin"))
    monkeypatch.setenv("LHAPATH", str(tmp_path / "old"))
    monkeypatch.delenv("LHAPDF_DATA_PATH", raising=False)
    assert len(rf.load("Toy")) == 5
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"{tmp_path}{2 * os.pathsep}")
    with pytest.raises(rf.ArgumentError, match="no such set"):
        rf.load("Toy")
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(tmp_path / "first"))
    for count, folder in enumerate(folders, 2):
        assert len(rf.load("Toy")) == count
        (folder / "Toy.info").unlink()


def test_a_member_goes_by_its_number(plain, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", str(plain.parent))
    assert gluon(rf.load("Toy/2")) == gluon(rf.load(plain / "2")) == gluon(rf.load(plain))[1]
    with pytest.raises(rf.ArgumentError, match="from 0 to 3"):
        rf.load("Toy/4")


def test_a_member_needs_no_other_members_file(tmp_path):
    folder = write_set(tmp_path / "Part", draws(4))
    expected = gluon(rf.load(folder))[1]
    (folder / "Part_0001.dat").unlink()
    assert gluon(rf.load(folder / "2")) == expected
    with pytest.raises(rf.FormatError, match=r"Part_0001\.dat is missing"):
        rf.load(folder / "1")


def packed(folder, path, *extra):
    with tarfile.open(path, f"w:{path.suffix[1:]}") as archive:
        archive.add(folder, folder.name)
        for name, kind in extra:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, "../elsewhere"
            archive.addfile(entry, io.BytesIO())
    return path


@pytest.mark.parametrize("ending", ["gz", "xz"])
def test_a_download_is_read_as_it_is(plain, tmp_path, ending):
    path = packed(plain, tmp_path / f"download.tar.{ending}")
    assert (gluon(rf.load(path)) == gluon(rf.load(plain))).all()
    assert rf.load(path).basis.name == "Toy"
    path.write_bytes(path.read_bytes()[:-400])
    with pytest.raises(rf.FormatError, match=r"download.tar.*cut off"):
        rf.load(path)


def test_a_download_writes_nothing_outside_its_folder(plain, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    strays = [(name, tarfile.REGTYPE) for name in ("../A_0000.dat", f"{tmp_path}/B_0000.dat")]
    path = packed(plain, tmp_path / "a.tar.gz", *strays, ("Toy/Toy_0004.dat", tarfile.SYMTYPE))
    before = sorted(tmp_path.rglob("*"))
    assert len(rf.load(path)) == 3 and sorted(tmp_path.rglob("*")) == before


def test_a_bad_download_is_refused_by_its_own_name(plain, tmp_path, monkeypatch):
    with pytest.raises(rf.FormatError, match="one LHAPDF set, and holds More, Toy"):
        rf.load(packed(plain, tmp_path / "two.tar.gz", ("More/More.info", tarfile.REGTYPE)))
    (plain / "Toy_0002.dat").unlink()
    with pytest.raises(rf.FormatError, match=r"gap.tar.gz/Toy_0002.dat is missing"):
        rf.load(packed(plain, tmp_path / "gap.tar.gz"))
    monkeypatch.setattr("replicafit.lhapdf.unpacking.SIZE_LIMIT", 1000)
    with pytest.raises(rf.FormatError, match="too much"):
        rf.load(tmp_path / "gap.tar.gz")


@pytest.mark.parametrize(
    "keys",
    [
        {"Flavors": "-2,-1, 1,2,21"},
        {"Flavors": [-2, -1, 0, 1, 2, 21]},
        {"NumMembers": "4.0"},
        {"ForcePositive": "False"},
        {"Format": "other"},
        {"Extra": "{a: 1, b: [2, 3]}", "Alias": "&a [1]", "Again": "[*a, *a]"},
        {"Note": "a\x01b\nNote: twice"},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_unusual_info_files_change_nothing(plain, tmp_path, keys):
    odd = rf.load(write_set(tmp_path / "Odd", draws(4), **keys))
    assert (gluon(odd) == gluon(rf.load(plain))).all() and len(odd.functions) == 5


def test_members_may_differ_in_their_flavours(plain, tmp_path):
    texts = [member_text(p) for p in draws(4)]
    texts[1] = member_text(draws(4)[1], header="Flavors: [0, -1, 21, 1, 2]")
    texts[2] = member_text(draws(4)[2], header="Flavors: [22, -1, 21, 1, 2]")
    texts[1:3] = [
        t.replace("\n-2 -1", f"\n{n} -1") for t, n in zip(texts[1:], (0, 22), strict=False)
    ]
    odd, at = rf.load(write_set(tmp_path / "Odd", texts)), {"x": 0.1, "Q2": 9}
    ubar = rf.load(plain).predict(at, function="ubar").rows
    assert (gluon(odd) == gluon(rf.load(plain))).all()
    assert odd.predict(at, function="ubar").rows.tolist() == [0, 0, ubar[2]]
    assert odd.predict(at, function="photon").rows.tolist() == [0, ubar[1], 0]


def along(knots, values, at, cubic):
    """By SciPy, with the slopes of LHAPDF's manual. `values` is (knots, any)."""
    if not cubic:
        return np.array([np.interp(at, knots, column) for column in values.T])
    chords = np.diff(values, axis=0) / np.diff(knots)[:, None]
    slopes = (np.r_[chords[:1], chords] + np.r_[chords, chords[-1:]]) / 2
    return CubicHermiteSpline(knots, values, slopes)(at)


@pytest.mark.parametrize(
    ("name", "x"),
    [("linear", X), ("log", X[::20]), ("log", X[::10]), ("cubic", X), ("LogCubic", X)],
)
def test_each_interpolator_is_followed_member_by_member(tmp_path, name, x):
    q, (first, second) = SUBGRIDS[1], draws(2)
    texts = [member_text(first, x=x), member_text(second, x=x, header=f"Interpolator: {name}")]
    ensemble = rf.load(write_set(tmp_path / "Toy", [*texts, texts[0]]))
    scale, cubic = np.log if "log" in name.lower() else np.array, "cubic" in name.lower()
    at_each_q = along(
        scale(x), 1.05 * partons(second, x, q)[..., IDS.index(21)].T, scale(0.15), cubic
    )
    expected = along(scale(q**2), at_each_q[:, None], scale(50.0), cubic)
    assert gluon(ensemble)[0] == pytest.approx(expected[0], rel=1e-7)


@pytest.mark.parametrize("declared", [None, "none", "custom+as"])
def test_a_set_without_an_error_rule_gives_members_and_no_band(plain, tmp_path, declared):
    ensemble = rf.load(write_set(tmp_path / "Odd", draws(4), declared))
    rf.lhapdf.write(ensemble, tmp_path / "Copy")
    ensemble.save(tmp_path / "saved")
    for found in (ensemble, rf.load(tmp_path / "Copy"), rf.load(tmp_path / "saved")):
        prediction = found.predict(**AT)
        assert (prediction.members == gluon(rf.load(plain))).all()
        assert prediction.central == gluon(rf.load(plain / "0")) and "nan" in repr(prediction)
        for refused in (lambda p=prediction: p.error, prediction.interval, found.to_replicas):
            with pytest.raises(rf.ArgumentError, match=r"no error band.*ErrorType"):
                refused()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"error_type": "hessian"}, "4 members do not fit"),
        ({"error_type": "replicas+as+mc"}, "4 members do not fit"),
        ({"error_type": "symmhessian", "ErrorConfLevel": 100}, "not a percentage"),
    ],
)
def test_an_error_rule_that_cannot_hold_gives_no_band(tmp_path, keys, cause):
    with pytest.warns(rf.ReplicafitWarning, match=cause):
        prediction = rf.load(write_set(tmp_path / "Odd", draws(4), **keys)).predict(**AT)
    with pytest.raises(rf.ArgumentError, match=cause):
        prediction.covariance()


@pytest.mark.parametrize(
    ("keys", "last", "cause"),
    [
        (
            {"role": "error"},
            "",
            "PdfType disagree: ErrorType is replicas, but members 1-3 say 'error'",
        ),
        ({"error_type": "symmhessian"}, "MemType: central", "MemType disagree.*members 3 say"),
        ({"XMin": 1e-6}, "", "XMin is 1e-06, but the knots end at 0.0001"),
        ({"AlphaS_Vals": [0.3, 0.2]}, "", "AlphaS_Qs has 4 entries and AlphaS_Vals has 2"),
        ({}, "AlphaS_Qs: [1, 2, 3]", "AlphaS_Qs has 3 entries"),
    ],
)
def test_contradictions_are_reported(tmp_path, keys, last, cause):
    members = [*draws(3), member_text(draws(1)[0], header=last)]
    with pytest.warns(rf.ReplicafitWarning, match=cause):
        ensemble = rf.load(write_set(tmp_path / "Odd", members, **keys))
    assert len(ensemble.cautions()) == 1 and repr(ensemble).startswith("In Odd, ")


def test_numbers_are_read_to_the_last_bit(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(size=len(X) * 2 * 5) * 10.0 ** rng.integers(-30, 30, len(X) * 2 * 5)
    words = [f"{value:.{rng.integers(12)}{rng.choice(['e', 'E'])}}" for value in values]
    rows = [" ".join(map(str, row)) for row in (X, [1.3, 1000], IDS, *np.reshape(words, (-1, 5)))]
    ensemble = rf.load(write_set(tmp_path / "Toy", ["\n".join(["---", *rows, "---\n"])]))
    found = [ensemble.predict(x=X[:, None], Q2=[1.3**2, 1e6], function=n).central for n in IDS]
    assert np.stack(found, axis=-1).ravel().tolist() == list(map(float, words))
