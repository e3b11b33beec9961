"""A set that is made from another means the same to LHAPDF."""

import numpy as np
import pytest
import replicafit as rf
import yaml
from scipy.stats import norm
from toy_sets import X, draws, member_text, write_set

AT = {"x": 0.02, "Q2": 30.0, "function": "u"}
INSISTED_ON = {"Authors", "OrderQCD", "FlavorScheme", "NumFlavors", "AlphaS_MZ", "AlphaS_OrderQCD"}


def info_of(folder):
    return yaml.safe_load((folder / f"{folder.name}.info").read_text())


def headers_of(folder):
    """Each member's keys, as LHAPDF looks them up."""
    texts = (file.read_text().split("---")[0] for file in sorted(folder.glob("*.dat")))
    return [info_of(folder) | yaml.safe_load(text) for text in texts]


def with_alpha_s(values, seed=0):
    return [
        member_text(p, header=f"AlphaS_MZ: {a}\nAlphaS_Vals: {[3 * a, 2 * a, 1.2 * a, 0.7 * a]}")
        for p, a in zip(draws(len(values), seed), map(float, values), strict=True)
    ]


@pytest.mark.parametrize(("core", "level"), [("hessian", 90), ("symmhessian", 95)])
def test_variations_follow_the_confidence_level(tmp_path, core, level):
    members = with_alpha_s([0.118] * 5 + [0.116, 0.121])
    parent = rf.load(write_set(tmp_path / "P", members, f"{core}+as", ErrorConfLevel=level))
    replicas = parent.to_replicas(20)
    for name, derived in {"R": replicas, "H": replicas.to_hessian()}.items():
        rf.lhapdf.write(derived, folder := tmp_path / name)
        old = [rf.lhapdf.member(parent, n).predict(**AT).central for n in (0, 5, 6)]
        new = [rf.load(folder / str(len(derived) + n)).predict(**AT).central for n in (1, 2)]
        sigmas = norm.ppf(0.5 + level / 200)
        np.testing.assert_allclose(new - old[0], (old[1:] - old[0]) / sigmas, 1e-9)
        couplings = [header["AlphaS_MZ"] - 0.118 for header in headers_of(folder)[-2:]]
        np.testing.assert_allclose(couplings, np.array([-0.002, 0.003]) / sigmas, 1e-8)


def test_each_member_gets_its_own_alpha_s(tmp_path):
    steps = np.array([0.0015, -0.001, 0.0005, 0.002])
    parent = rf.load(
        write_set(tmp_path / "P", with_alpha_s(0.117 + np.r_[0, steps]), "symmhessian")
    )
    rf.lhapdf.write(parent.to_replicas(30), tmp_path / "R")
    centre, *headers = headers_of(tmp_path / "R")
    drawn, values = [h["AlphaS_MZ"] for h in headers], rf.load(tmp_path / "R").predict(**AT).members
    rows = parent.predict(**AT).rows
    np.testing.assert_allclose(
        np.cov(drawn, values)[0], [steps @ steps, steps @ (rows[1:] - rows[0])]
    )
    np.testing.assert_allclose([h["AlphaS_Vals"][1] / 2 for h in headers], drawn, 1e-10)
    assert centre["AlphaS_MZ"] == pytest.approx(0.117)


def test_eigenvectors_keep_an_alpha_s_that_the_functions_do_not_show(tmp_path):
    couplings = np.random.default_rng(1).normal(0.118, 0.002, 81)
    hessian = rf.load(write_set(tmp_path / "P", with_alpha_s(couplings))).to_hessian()
    rf.lhapdf.write(hessian, tmp_path / "H")
    centre, *members = (header["AlphaS_MZ"] for header in headers_of(tmp_path / "H"))
    assert np.linalg.norm(np.subtract(members, centre)) == pytest.approx(
        couplings[1:].std(ddof=1), 0.01
    )


def test_no_member_keeps_its_parents_role(tmp_path):
    roles = ["central", *["error"] * 3]
    members = [member_text(p, header=f"MemType: {r}") for p, r in zip(draws(4), roles, strict=True)]
    parent = rf.load(write_set(tmp_path / "P", members, "symmhessian", role="replica"))
    rf.lhapdf.write(parent.to_replicas(5), tmp_path / "R")
    found = [(header["MemType"], header["PdfType"]) for header in headers_of(tmp_path / "R")]
    assert found == [("central", "central")] + [("replica", "replica")] * 5


def test_written_sets_have_the_keys_that_programs_insist_on(tmp_path):
    parent = rf.load(write_set(tmp_path / "P", draws(3), AlphaS_Qs=[1.3, 4.5, 91.1876, 1000]))
    rf.lhapdf.write(parent, tmp_path / "Copy")
    info = info_of(tmp_path / "Copy")
    assert set(info) >= INSISTED_ON and info["Extrapolator"] == "error"
    assert (info["AlphaS_MZ"], info["AlphaS_OrderQCD"], info["NumFlavors"]) == (0.14, 1, 2)
    own = {"Authors": "A: B\nNumMembers: 1", "Extrapolator": "continuation", "SetIndex": 7}
    rf.lhapdf.write(parent, tmp_path / "Own", info=own)
    assert info_of(tmp_path / "Own").items() >= (own | {"NumMembers": 3}).items()
    with pytest.raises(rf.ArgumentError, match="ErrorType follows from the ensemble"):
        rf.lhapdf.write(parent, tmp_path / "Bad", info={"ErrorType": "hessian"})


def test_a_fit_says_which_of_its_keys_are_placeholders(tmp_path):
    few, region = rf.load("f2p-100").take(slice(3)), {"x": (0.01, 0.1), "Q2": (10, 20)}
    rf.lhapdf.write(few, tmp_path / "Fit", region=region)
    info = info_of(tmp_path / "Fit")
    assert set(info["Placeholders"]) > INSISTED_ON - {"Authors"} and set(info) > INSISTED_ON
    assert info["Extrapolator"] == "error"


def test_a_set_is_written_through_a_link(tmp_path):
    parent = rf.load(write_set(tmp_path / "P", draws(3)))
    (tmp_path / "disk").mkdir()
    (tmp_path / "Linked").symlink_to("disk")
    rf.lhapdf.write(parent, tmp_path / "Linked")
    assert (tmp_path / "Linked").is_symlink() and (tmp_path / "disk/Linked_0002.dat").is_file()
    for name in ("Linked", "disk"):
        assert rf.load(tmp_path / name).predict(**AT).error == parent.predict(**AT).error


def test_luminosities_on_a_grid_that_ends_below_one(tmp_path):
    def luminosity(top, mass):
        members = [member_text(p, x=np.r_[X[top > X], top]) for p in draws(3)]
        ensemble = rf.load(write_set(tmp_path / f"{top}_{mass}", members, XMax=top))
        return rf.lhapdf.luminosity(ensemble, "qg", mass, 2000)

    nearly = luminosity(0.98, 300)
    np.testing.assert_allclose(nearly.members, luminosity(1, 300).members, 1e-3)
    with pytest.warns(rf.ReplicafitWarning, match="ends at x = 0.35.*mass of 400"):
        assert luminosity(0.35, 400).outside and not nearly.outside
