"""Reading and writing sets, against neopdf as an outside reader."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import replicafit as rf
import yaml
from scipy.integrate import quad
from scipy.stats import norm
from toy_sets import IDS, SUBGRIDS, X, draws, inside, member_text, partons, write_set

OUTSIDE_READER = """
import json, sys
from neopdf.pdf import PDF
name, ids, x, q2 = json.load(sys.stdin)
members = PDF.mkPDFs(name)
print(json.dumps([[[m.xfxQ2(i, *p) for p in zip(x, q2)] for m in members] for i in ids]))
"""


def outside_values(folder, points, ids=IDS):
    """(ids, files, points). neopdf fetches a set that it cannot find, so this one must exist."""
    copy = shutil.copytree(folder, Path(tempfile.mkdtemp(dir=folder.parent), folder.name))
    info = copy / f"{folder.name}.info"
    if "SetIndex" not in (text := info.read_text()):
        info.write_text(f"{text}SetIndex: 0\n")  # Unlike LHAPDF, neopdf insists on one.
    request = [folder.name, ids, points["x"].tolist(), points["Q2"].tolist()]
    run = subprocess.run(
        [sys.executable, "-c", OUTSIDE_READER],
        input=json.dumps(request),
        env=os.environ | {"NEOPDF_DATA_PATH": str(copy.parent)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return np.array(json.loads(run.stdout.splitlines()[-1]))


def outside_errors(folder, values):
    """The centre and the error by the formulas of LHAPDF's manual."""
    info = yaml.safe_load((folder / f"{folder.name}.info").read_text())
    core, *suffixes = info["ErrorType"].split("+")
    members = values[1 : len(values) - 2 * len(suffixes)]
    scale = norm.ppf(0.5 + info["ErrorConfLevel"] / 200) if "ErrorConfLevel" in info else 1
    if core == "replicas":
        return members.mean(0), members.std(0, ddof=1)
    steps = members - values[0] if core == "symmhessian" else (members[::2] - members[1::2]) / 2
    return values[0], np.sqrt((steps**2).sum(0)) / scale


def assert_outside_reader_agrees(ensemble, folder, points=None, ids=IDS):
    points = inside(60) if points is None else points
    for pid, values in zip(ids, outside_values(folder, points, ids), strict=True):
        ours, (central, error) = (
            ensemble.predict(points, function=pid),
            outside_errors(folder, values),
        )
        np.testing.assert_allclose(ours.members, values[1 : len(ensemble) + 1], 1e-9, 1e-14)
        np.testing.assert_allclose(ours.central, central, 1e-9, 1e-14)
        np.testing.assert_allclose(ours.error, error, 1e-9, 1e-14)


@pytest.fixture(scope="module")
def replicas(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("sets") / "Toy", draws(63), "replicas+as")


@pytest.mark.parametrize(
    ("error_type", "keys", "members"),
    [
        ("replicas", {}, 8),
        ("symmhessian", {}, 8),
        ("hessian", {"ErrorConfLevel": 90}, 8),
        ("symmhessian+as", {"ErrorConfLevel": 68}, 6),
        ("hessian+as+mc", {}, 4),
    ],
)
def test_each_kind_agrees_with_the_outside_reader(tmp_path, error_type, keys, members):
    folder = write_set(tmp_path / "Toy", draws(9), error_type, **keys)
    ensemble = rf.load(folder)
    assert len(ensemble) == members
    assert_outside_reader_agrees(ensemble, folder)


def test_members_may_differ_in_knots_and_in_the_order_of_ids(tmp_path):
    styles = [
        {},
        {"x": X[::2]},
        {"order": [4, 2, 0, 1, 3]},
        {"subgrids": [np.geomspace(1.3, 1e3, 9)]},
    ]
    members = [member_text(p, **styles[i % 4]) for i, p in enumerate(draws(9))]
    ensemble = rf.load(folder := write_set(tmp_path / "Mixed", members))
    assert_outside_reader_agrees(ensemble, folder)
    rf.lhapdf.write(ensemble, tmp_path / "Copy")
    assert_outside_reader_agrees(ensemble, tmp_path / "Copy")
    hessian = ensemble.to_hessian(7, region={"x": (1e-4, 0.5)})
    assert 0 < hessian.origin.faithfulness.sigma.typical < 0.05


def test_the_upper_subgrid_counts_on_a_shared_knot(replicas):
    gluon = rf.load(replicas).predict(x=X[3], Q2=[4.5**2 - 1e-9, 4.5**2], function="g").members[0]
    below = partons(draws(63)[1], X[3:4], np.array([4.5]))[0, 0, IDS.index(21)]
    np.testing.assert_allclose(gluon, [below, 1.05 * below], 1e-7)


def test_a_subgrid_of_two_knots_is_bilinear(tmp_path):
    q = np.array([2.0, 8.0])
    folder = write_set(tmp_path / "Two", [member_text(draws(1)[0], subgrids=[q])], QMin=2, QMax=8)
    found = rf.load(folder).predict(x=np.sqrt(X[4] * X[5]), Q2=16, function="u").central
    assert found == pytest.approx(partons(draws(1)[0], X[4:6], q)[..., -1].mean(), rel=1e-7)


@pytest.mark.parametrize(("level", "floor"), [(1, 0.0), (2, 1e-10)])
def test_force_positive_clips_replicas_and_not_their_eigenvectors(tmp_path, level, floor):
    members = [member_text(p, shift=-0.3) for p in draws(30)]
    members[1] = member_text(draws(1)[0], shift=-0.3, header="ForcePositive: 0")
    ensemble = rf.load(write_set(tmp_path / "Clipped", members, ForcePositive=level))
    values = ensemble.predict(x=0.9, Q2=10, function="g").members
    assert values[0] < 0 and (values[1:] == floor).all()
    # Between the knots no Hessian member can follow the kink, and the report must say so.
    rf.lhapdf.write(ensemble.to_hessian(28), tmp_path / "Hessian")
    assert "ForcePositive clips" in rf.load(tmp_path / "Hessian").origin.faithfulness.verdict
    at = {"x": X[:, None], "Q2": SUBGRIDS[1] ** 2, "function": "g"}
    hessian = rf.load(tmp_path / "Hessian").predict(**at)
    np.testing.assert_allclose(hessian.error, ensemble.predict(**at).error, 1e-5, 1e-7)
    assert hessian.members.min() < 0


def test_functions_go_by_name_or_id(replicas):
    ensemble, at = rf.load(replicas), {"x": 0.1, "Q2": 10}
    assert len({float(ensemble.predict(at, function=f).central) for f in ("g", 21, "21", 0)}) == 1
    assert ensemble.predict(at, function=6).central == 0
    with pytest.raises(rf.ArgumentError, match="ubar, dbar, g, d, u"):
        ensemble.predict(at, function="gluino")


def test_members_outside_the_statistics_stay_within_reach(replicas):
    ensemble, points = rf.load(replicas), inside(5)
    values = outside_values(replicas, points, [21])[0]
    for number in (0, 7, 61, 62):
        found = rf.lhapdf.member(ensemble, number).predict(points, function="g").central
        np.testing.assert_allclose(found, values[number], 1e-9)


def test_a_set_is_found_by_name(replicas, monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"{replicas / 'nowhere'}{os.pathsep}{replicas.parent}")
    assert len(rf.load("Toy")) == len(rf.load(replicas / "Toy.info")) == 60


@pytest.mark.parametrize("point", [(9e-5, 10), (1.01, 10), (0.1, 1.68), (0.1, 1.1e6), (-1, 10)])
def test_points_outside_the_grid_are_refused(replicas, point):
    ensemble = rf.load(replicas)
    with pytest.raises(rf.ArgumentError, match="outside the grid of Toy"):
        ensemble.predict(x=point[0], Q2=point[1], function="g")
    assert ensemble.predict(x=1e-4, Q2=1.69, function="g").central > 0


@pytest.mark.parametrize(
    "derive",
    [
        lambda e: e,
        lambda e: e.to_hessian(25),
        lambda e: e.compress(45, effort=0.05),
        lambda e: e.synthesize(20, effort=0.05),
        lambda e: e.to_hessian(25).to_replicas(40),
    ],
    ids=["copy", "hessian", "subset", "synthesized", "replicas"],
)
def test_the_outside_reader_finds_our_errors_in_what_we_write(replicas, tmp_path, derive):
    ensemble, folder = derive(rf.load(replicas)), tmp_path / "Derived"
    rf.lhapdf.write(ensemble, folder)
    assert_outside_reader_agrees(ensemble, folder)
    text = (folder / "Derived.info").read_text()
    assert "AlphaS_Qs: [1.3, 4.5, 30, 1e+03]\n" in text and "MCharm: 1.30000E+00\n" in text
    assert "SetIndex" not in text and f"ErrorType: {ensemble.kind.name}+as\n" in text
    roles = [file.read_text().split()[1] for file in sorted(folder.glob("*.dat"))]
    role = "error" if ensemble.kind.first_member else "replica"
    assert roles == ["central", *[role] * len(ensemble), "central", "central"]
    again = rf.load(folder)
    assert again.origin == ensemble.origin
    if ensemble.origin:
        zeroth = rf.lhapdf.member(again, 0).predict(inside(9), function="d").central
        np.testing.assert_allclose(zeroth, ensemble.predict(inside(9), function="d").central, 1e-12)


def test_a_paired_hessian_set_keeps_its_confidence_level(tmp_path):
    ensemble = rf.load(write_set(tmp_path / "Toy", draws(7), "hessian", ErrorConfLevel=90))
    rf.lhapdf.write(ensemble, tmp_path / "Copy")
    assert_outside_reader_agrees(ensemble, tmp_path / "Copy")


def test_a_set_survives_an_archive_and_a_pickle(replicas, tmp_path):
    rf.load(replicas).save(tmp_path / "toy.ensemble")
    rf.lhapdf.write(
        pickle.loads(pickle.dumps(rf.load(tmp_path / "toy.ensemble"))), tmp_path / "Back"
    )
    points = inside(10)
    np.testing.assert_array_equal(
        *(outside_values(f, points) for f in (replicas, tmp_path / "Back"))
    )


def test_text_in_the_info_file_stays_text(tmp_path):
    hostile = 'a"\n---\nNumMembers: 1 # \\ \u2028 é \U0001f600'
    folder = write_set(tmp_path / "Toy", draws(4), Note=yaml.dump(hostile, default_style='"'))
    rf.lhapdf.write(rf.load(folder), tmp_path / "Copy")
    info = yaml.safe_load((tmp_path / "Copy" / "Copy.info").read_text())
    assert (info["Note"], info["NumMembers"]) == (hostile, 4)


def test_writing_never_overwrites_and_leaves_no_half_set(replicas, tmp_path, monkeypatch):
    ensemble = rf.load(replicas)
    with pytest.raises(rf.ArgumentError, match="never overwritten"):
        rf.lhapdf.write(ensemble, replicas)
    with pytest.raises(rf.ArgumentError, match="cannot name"):
        rf.lhapdf.write(ensemble, tmp_path / "a/b c")

    def full_disk(descriptor, calls=iter(range(20))):  # noqa: B008
        if next(calls, None) is None:
            raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        rf.lhapdf.write(ensemble, tmp_path / "Half")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("channel", ["gg", "qqbar"])
def test_luminosities_agree_with_quadrature(replicas, channel):
    member, mass, energy = rf.lhapdf.member(rf.load(replicas), 1), 200.0, 13600.0
    pairs = [(21, 21)] if channel == "gg" else [(q, -q) for q in (-2, -1, 1, 2)]

    def f(pid, x):
        return float(member.predict(x=x, Q2=mass**2, function=pid).central) / x

    def integrand(log_x):
        return sum(f(a, np.exp(log_x)) * f(b, tau / np.exp(log_x)) for a, b in pairs)

    tau = (mass / energy) ** 2
    expected = quad(integrand, np.log(tau), 0, epsrel=1e-4)[0] / energy**2
    assert rf.lhapdf.luminosity(member, channel, mass).central == pytest.approx(expected, rel=1e-3)


@pytest.fixture(scope="module")
def networks():
    x, q2 = (axis.ravel() for axis in np.meshgrid(np.geomspace(1e-3, 0.7, 12), [2, 6, 20, 90]))
    truth = x**-0.2 * (1 - x) ** 3 * (1 + 0.1 * np.log(q2))
    data = rf.Dataset(inputs={"x": x, "Q2": q2}, values=truth, uncorrelated=0.03 * truth, name="F2")
    return rf.fit(data, replicas=12, seed=1)


@pytest.mark.parametrize("hessian", [False, True])
def test_networks_become_a_grid_within_the_tolerance(networks, tmp_path, hessian):
    ensemble = networks.to_hessian(11) if hessian else networks
    rf.lhapdf.write(ensemble, tmp_path / "Fit")
    grid, rng = rf.load(tmp_path / "Fit"), np.random.default_rng(0)
    points = {"x": np.geomspace(1e-3, 0.7, 200), "Q2": 2 * 45 ** rng.random(200)}
    exact, found = ensemble.predict(points), grid.predict(points)
    assert grid.functions == ("F2",) and grid.kind == ensemble.kind
    assert (abs(found.central - exact.central) < 0.02 * exact.error).all()
    np.testing.assert_allclose(found.error, exact.error, 0.02)
    assert grid.basis.ids == (908,)
    assert {"AlphaS_Qs", "AlphaS_Vals"} <= set(grid.basis.info), "LHAPDF loads no set without them"
    # neopdf gives zero for any id but a parton's.
    for file in (tmp_path / "Fit").iterdir():
        file.write_text(file.read_text().replace("\n908\n", "\n21\n").replace("[908]", "[21]"))
    assert_outside_reader_agrees(rf.load(tmp_path / "Fit"), tmp_path / "Fit", points, [21])


def test_only_functions_of_x_and_q2_become_a_grid(tmp_path):
    t = np.linspace(0, 1, 20)
    ensemble = rf.fit(rf.Dataset(inputs={"t": t}, values=t, uncorrelated=0.1 + 0 * t), replicas=3)
    with pytest.raises(rf.ArgumentError, match="function of x and Q2"):
        rf.lhapdf.write(ensemble, tmp_path / "Fit")
