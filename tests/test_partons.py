"""The fit of the proton's partons, against sums and integrals that do not use its own weights."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import replicafit as rf
from replicafit.partons import evolution
from replicafit.training.settings import fit_settings

pytestmark = pytest.mark.slow
TABLES = Path(rf.__file__).parent / "partons" / "tables"
Q0_SQUARED = 1.65**2
# The tables' flavours, as docs/theory.md defines them.
U, D, S, C = (f"({q} + {q}bar)" for q in "udsc")
UV, DV, SV = (f"({q} - {q}bar)" for q in "uds")
BASIS = (
    *(f"{U} + {D} + {S} + {C}", "g", f"{UV} + {DV} + {SV}", f"{UV} - {DV}"),
    *(f"{UV} + {DV} - 2 * {SV}", f"{U} - {D}", f"{U} + {D} - 2 * {S}"),
    f"{U} + {D} + {S} - 3 * {C}",
)


@pytest.fixture(scope="module")
def data():
    return rf.datasets.proton_dis()


@pytest.fixture(scope="module")
def partons(data):
    return rf.fit(data, 40)


@pytest.fixture(scope="module")
def at_nodes(partons):
    """(members, the tables' flavours, nodes)"""
    x = np.load(TABLES / "basis.npz")["x"]
    return np.stack([partons.predict(x=x, Q2=Q0_SQUARED, function=f).members for f in BASIS], 1)


def sum_rule_misses(ensemble, q2):
    """By Gauss-Legendre quadrature in ln x, for every row."""
    edges = np.log(np.r_[np.geomspace(1e-9, 0.1, 30), np.linspace(0.13, 1, 30)])
    nodes, weights = np.polynomial.legendre.leggauss(4)
    half = np.diff(edges)[:, None] / 2
    x, weights = np.exp(edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()
    xf = {name: ensemble.predict(x=x, Q2=q2, function=name).rows for name in ensemble.functions}
    numbers = [(xf[q] - xf[f"{q}bar"]) @ weights - n for q, n in (("u", 2), ("d", 1), ("s", 0))]
    return abs(np.array([sum(xf.values()) @ (x * weights) - 1, *numbers]))


def test_the_data_and_their_cuts(data):
    assert len(data) == 3089
    assert len(rf.datasets.proton_dis(Q2_min=2.7225, W2_min=0, charm_Q2_min=0)) == 3541
    with pytest.raises(rf.ArgumentError, match="theory begins at"):
        rf.datasets.proton_dis(Q2_min=1)


def test_the_fit_describes_the_data_and_no_member_strays(partons):
    assert partons.chi2().total < 1.12
    assert partons.training.plan.condensed
    data = partons.data
    chi2 = np.mean(data.whiten(partons.predict_data(data).members - data.values) ** 2, axis=1)
    assert chi2.max() < partons.chi2().total + 0.05


def test_predictions_are_those_of_the_stored_tables(partons, at_nodes):
    stored, expected = np.load(TABLES / "dis.npz"), []
    for name in stored["names"]:
        x, q2, _ = stored[f"{name}.kinematics"].T
        values = np.einsum("pfn,mfn->mp", stored[f"{name}.fk"], at_nodes)
        if f"{name}.denominator" in stored:
            values /= np.einsum("pfn,mfn->mp", stored[f"{name}.denominator"], at_nodes)
        expected.append(values[:, (q2 > (8 if "CHARM" in name else 3.49)) & (q2 / x - q2 > 12.5)])
    misses = partons.predict_data(partons.data).members - np.hstack(expected)
    # The data's kernels leave out the nodes below x = 1e-6.
    assert np.sum(partons.data.whiten(misses) ** 2, axis=1).mean() < 0.01


def test_every_member_obeys_the_sum_rules_and_is_positive(partons, at_nodes):
    basis = np.load(TABLES / "basis.npz")
    np.testing.assert_allclose(at_nodes[:, :2].sum(1) @ basis["momentum"], 1, atol=1e-7)
    np.testing.assert_allclose(at_nodes[:, 2:5] @ basis["number"], [[3, 1, 3]] * 40, atol=1e-7)
    assert sum_rule_misses(partons, Q0_SQUARED).max() < 1e-3
    x, values = basis["positivity_x"], np.einsum("qxfn,mfn->mqx", basis["positivity"], at_nodes)
    assert (values > -2.51e-3 * x**0.65 * (1 - x) ** 3).all()


def test_evolved_partons_are_those_of_the_stored_operators(partons, at_nodes):
    e = np.load(TABLES / "evolution.npz")
    at_anchors = np.einsum("opf,aoxf->axp", e["mixing"], e["operators"] @ at_nodes[3].T)
    expected = np.tensordot(e["anchor_weights"], at_anchors, 1)
    for pid, column in zip(e["pids"].tolist(), expected[30].T, strict=True):
        found = partons.predict(x=e["x_knots"], Q2=e["Q_knots"][30] ** 2, function=pid).members[3]
        np.testing.assert_allclose(found, column, rtol=1e-8, atol=1e-10)
    x = np.geomspace(1e-4, 0.7, 50)
    for name in ("g", "u", "sbar"):
        at, above = (partons.predict(x=x, Q2=Q0_SQUARED * k, function=name) for k in (1, 1 + 1e-9))
        assert np.mean(((at.members - above.members) / at.error) ** 2) < 0.02
    with pytest.raises(rf.ArgumentError, match="outside the grid"):
        partons.predict(x=0.1, Q2=1, function="g")


@pytest.mark.filterwarnings("ignore:NOT faithful")  # Eight members keep the files small.
@pytest.mark.parametrize("form", ["replicas", "hessian", "compressed"])
def test_a_written_set_holds_the_same_partons(partons, tmp_path, form):
    reduce = {"hessian": lambda: partons.to_hessian(8), "compressed": lambda: partons.compress(8)}
    ensemble = reduce.get(form, lambda: partons.take(slice(8)))()
    rf.lhapdf.write(ensemble, tmp_path / "Set")
    written, points = rf.load(tmp_path / "Set"), {"x": np.geomspace(1e-4, 0.6, 9), "Q2": 1e4}
    for name in ("g", "dbar", "b"):
        ours, theirs = (e.predict(points, function=name).rows for e in (ensemble, written))
        np.testing.assert_allclose(theirs, ours, rtol=1e-5, atol=1e-9)
    assert sum_rule_misses(written, 1e6).max() < 2e-3
    info = written.basis.info
    assert (info["AlphaS_MZ"], info["OrderQCD"], info["MBottom"]) == ("0.118", "2", "4.92")
    assert written.basis.ids == (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)
    assert written.chi2(partons.data).total == pytest.approx(
        ensemble.chi2(partons.data).total, abs=2e-3
    )


def test_an_archive_predicts_with_numpy_alone_and_can_be_extended(partons, tmp_path, monkeypatch):
    partons.save(path := tmp_path / "p.ensemble")
    script = (
        "import sys, replicafit as rf\n"
        "print(rf.load(sys.argv[1]).predict(x=0.01, Q2=1e4, function='g').central)\n"
        "assert not {'scipy', 'pandas', 'yaml', 'pineappl', 'nnpdf_data'} & {*sys.modules}"
    )
    central = float(subprocess.check_output([sys.executable, "-c", script, path]))
    assert central == partons.predict(x=0.01, Q2=1e4, function="g").central
    assert 7.6 < central < 8.3  # Global fits give 7.8 to 8.0.
    with ThreadPoolExecutor(1) as pool:
        more = rf.extend(rf.load(path), 42, only_new=True, executor=pool)
    both = rf.merge(partons, more), rf.extend(partons, 42)
    np.testing.assert_array_equal(*(e.predict(x=0.1, Q2=9, function="u").members for e in both))
    monkeypatch.setattr(evolution, "checksum", lambda: "another")
    with pytest.raises(rf.ArchiveError, match="other tables"):
        rf.load(path)


def test_a_user_overrides_parts_of_the_preset(data):
    own = {"g": rf.Model(prefactor="(1 - x)^5", layers=(4,))}
    settings = fit_settings(data, None, own, 1, parameters={"b_uv": rf.Parameter(3, 0.1)})
    assert settings.parameters["b_uv"].width == 0.1
    assert "b_g" not in settings.parameters and settings.model["g"].field is None
    ratio = rf.Dataset({"x": [0.1, 0.2], "Q2": [9, 9]}, [1, 1], 0.1, measures="g / u")
    with pytest.raises(rf.ArgumentError, match="measure 'u' beside the partons"):
        rf.fit(rf.combine(data, ratio))
    at_scale = rf.Constraint({"x": 0.1, "Q2": 100}, measures="g", at_least=0)
    with pytest.raises(rf.DataError, match="Q2 is 100"):
        rf.fit(data, 2, constraints=[at_scale])


def test_closure_at_another_scale(data, partons):
    probes = {"x": np.geomspace(1e-3, 0.5, 12), "Q2": 1e4}
    result = rf.closure_test(
        data, partons.member(7), runs=1, replicas=24, probes=probes, functions=["g", "u", "dbar"]
    )
    assert 0.9 < result.mean_chi2 < 1.1
    assert 0.4 < result.ratio < 1.6
    assert all(abs(part.pulls).max() < 4 for part in result.function_space.values())
