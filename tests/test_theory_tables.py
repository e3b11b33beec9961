"""The shipped theory tables obey what QCD demands of them. No program that made them is needed."""

from pathlib import Path

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.interpolate import CubicHermiteSpline, CubicSpline
from scipy.special import beta

TABLES = Path(__file__).parents[1] / "python" / "replicafit" / "partons" / "tables"


def load(name):
    with np.load(TABLES / f"{name}.npz", allow_pickle=False) as arrays:
        return dict(arrays)


BASIS, DIS, EVOLUTION = load("basis"), load("dis"), load("evolution")
PIDS = BASIS["pids"].tolist()
X, Q = EVOLUTION["x_knots"], EVOLUTION["Q_knots"]
BELOW, ABOVE = np.split(np.arange(len(Q)), EVOLUTION["subgrid_sizes"][:1])


def shape(integral, power, fall, moment):
    """x^power (1 - x)^fall at the nodes, with this integral of x^moment f."""
    return (
        integral * BASIS["x"] ** power * (1 - BASIS["x"]) ** fall / beta(power + moment, fall + 1)
    )


def toy_proton():
    """xf[flavour, node], with exact sum rules."""
    up, down = shape(2, 0.8, 3, 0), shape(1, 0.8, 4, 0)
    sea = shape(0.03, -0.1, 7, 1)
    in_quarks = 2 * 0.8 / 4.8 + 0.8 / 5.8 + 5.2 * 0.03
    partons = {2: up + sea, 1: down + sea, -2: sea, -1: sea, 21: shape(1 - in_quarks, -0.1, 5, 1)}
    partons |= {3: sea / 2, -3: sea / 2, 4: sea / 10, -4: sea / 10}
    return np.linalg.pinv(BASIS["partons"]) @ [partons.get(pid, 0 * sea) for pid in PIDS]


def evolve(xf):
    """xf[Q knot, x knot, parton]."""
    at_anchors = np.einsum("opf,aoxf->axp", EVOLUTION["mixing"], EVOLUTION["operators"] @ xf.T)
    return np.tensordot(EVOLUTION["anchor_weights"], at_anchors, 1)


PROTON = toy_proton()
EVOLVED = evolve(PROTON)


def log_cubic(knots, values):
    """LHAPDF's interpolation along the first axis, as a function of the logarithm."""
    logs = np.log(knots)
    quotients = (np.diff(values, axis=0).T / np.diff(logs)).T
    slopes = np.concatenate([quotients[:1], (quotients[1:] + quotients[:-1]) / 2, quotients[-1:]])
    return CubicHermiteSpline(logs, values, slopes)


def at_scale(values, q):
    knots = BELOW if q < EVOLUTION["bottom_mass"] else ABOVE
    return log_cubic(Q[knots], values[knots])(np.log(q))


def moment(xf, power):
    """The integral of x^power f for each column of xf[x knot], as LHAPDF interpolates it."""
    log_x = np.linspace(np.log(X[0]), 0, 20001)
    return np.trapezoid(log_cubic(X, xf)(log_x).T * np.exp(power * log_x), log_x)


def predict(name, key="fk"):
    return np.tensordot(DIS[f"{name}.{key}"], PROTON, 2)


def test_the_files_are_small():
    assert sum(path.stat().st_size for path in TABLES.iterdir()) < 7e6


@pytest.mark.parametrize("name", DIS["names"])
def test_each_set_has_a_table_for_each_of_its_rows(name):
    rows, (x, q2, _) = DIS[f"{name}.rows"], DIS[f"{name}.kinematics"].T
    assert DIS[f"{name}.fk"].shape == (len(rows), 8, len(BASIS["x"]))
    assert (np.diff(rows) > 0).all()
    assert q2.min() >= BASIS["Q0"] ** 2
    assert np.isfinite(predict(name)).all()
    assert (predict(name)[q2 * (1 - x) / x > 12.5] > 0).all()


def test_the_weights_give_the_sum_rules_at_q0():
    flavours = dict(zip(BASIS["flavours"], PROTON, strict=True))
    assert BASIS["momentum"] @ (flavours["Sigma"] + flavours["g"]) == pytest.approx(1, abs=1e-5)
    numbers = [BASIS["number"] @ flavours[name] for name in ("V", "V3", "V8")]
    assert numbers == pytest.approx([3, 1, 3], abs=1e-4)


@pytest.mark.parametrize("q", [1.65, 3.0, 4.92, 100.0, 1e3, 1e4])
def test_the_sum_rules_survive_evolution_and_interpolation(q):
    xf = at_scale(EVOLVED, q)
    assert moment(xf, 1).sum() == pytest.approx(1, abs=5e-4)
    assert moment(xf[:, 6:] - xf[:, 4::-1], 0) == pytest.approx([1, 2, 0, 0, 0], abs=1e-3)


def test_evolution_starts_from_the_partons_at_q0():
    assert Q[0] == BASIS["Q0"]
    nodes = BASIS["x"] < 0.7
    at_nodes = CubicSpline(np.log(X), EVOLVED[0])(np.log(BASIS["x"][nodes]))
    assert at_nodes == pytest.approx((BASIS["partons"] @ PROTON).T[nodes], rel=1e-3, abs=1e-7)


def test_bottom_appears_at_its_mass():
    assert Q[BELOW[-1]] == Q[ABOVE[0]] == EVOLUTION["bottom_mass"]
    bottom = EVOLVED[..., PIDS.index(5)]
    assert np.abs(bottom[BELOW]).max() < 1e-12
    assert (bottom[ABOVE[4:]][:, X < 0.5] > 0).all()


def beta_function(a, flavours):
    """d a / d ln Q2 at three loops, with a = alpha_s / (4 pi)."""
    b2 = 2857 / 2 - 5033 / 18 * flavours + 325 / 54 * flavours**2
    return -(a**2) * (11 - 2 / 3 * flavours + (102 - 38 / 3 * flavours) * a + b2 * a**2)


def test_alphas_at_the_z_mass():
    assert EVOLUTION["alphas_MZ"] == pytest.approx(0.118, abs=1e-7)
    assert at_scale(EVOLUTION["alphas"], EVOLUTION["MZ"]) == pytest.approx(0.118, abs=1e-5)


@pytest.mark.parametrize(("knots", "flavours"), [(BELOW, 4), (ABOVE, 5)])
def test_alphas_runs_at_three_loops(knots, flavours):
    a, log_q2 = EVOLUTION["alphas"][knots] / (4 * np.pi), 2 * np.log(Q[knots])
    solution = solve_ivp(
        lambda _, a: beta_function(a, flavours), log_q2[[0, -1]], a[:1], t_eval=log_q2,
        rtol=1e-10, atol=0,
    )  # fmt: skip
    assert solution.y[0] == pytest.approx(a, rel=1e-6)


@pytest.mark.parametrize(("knots", "flavours"), [(BELOW, 4), (ABOVE, 5)])
def test_non_singlet_momentum_follows_its_three_loop_anomalous_dimension(knots, flavours):
    def rate(a):
        second = 48.32922 - 3.160494 * flavours
        third = 859.4478 - 133.4382 * flavours - 1.229081 * flavours**2
        return -a * (32 / 9 + second * a + third * a**2) / beta_function(a, flavours)

    ends = knots[[0, -1]]
    up_less_down = [(abs(pid) == 2) - (abs(pid) == 1) for pid in PIDS]
    start, end = moment((EVOLVED[ends] @ up_less_down).T, 1)
    expected, _ = quad(rate, *EVOLUTION["alphas"][ends] / (4 * np.pi))
    # The third loop alone is several times this tolerance.
    assert np.log(end / start) == pytest.approx(expected, rel=5e-4)


def test_the_positivity_tables_agree_with_the_evolution():
    tables = dict(zip(BASIS["positivity_names"], BASIS["positivity"], strict=True))
    x = BASIS["positivity_x"]
    evolved = CubicSpline(np.log(X), at_scale(EVOLVED, BASIS["positivity_Q2"] ** 0.5))(np.log(x))
    for name, pid in {"g": 21, "d": 1, "u": 2, "s": 3, "dbar": -1, "ubar": -2, "sbar": -3}.items():
        expected = pytest.approx(evolved[:, PIDS.index(pid)], rel=2e-3, abs=1e-7)
        assert np.tensordot(tables[name], PROTON, 2) == expected
    for name in ("FL", "F2c"):
        assert (np.tensordot(tables[name], PROTON, 2)[x < 0.3] > 0).all()


def test_f2_is_close_to_the_parton_model():
    name = "BCDMS_NC_NOTFIXED_P_EM-F2"
    charges = np.array([0 if pid == 21 else (1 if pid % 2 else 4) / 9 for pid in PIDS])
    for (x, q2, _), f2 in zip(DIS[f"{name}.kinematics"], predict(name, "fk_as_F2"), strict=True):
        if x < 0.3:
            leading = log_cubic(X, at_scale(EVOLVED, q2**0.5) @ charges)(np.log(x))
            assert f2 == pytest.approx(leading, rel=0.12)


def test_the_nmc_ratio_is_deuteron_over_proton():
    name = "NMC_NC_NOTFIXED_EM-F2"
    ratio, x = predict(name) / predict(name, "denominator"), DIS[f"{name}.kinematics"][:, 0]
    assert ((ratio > 5 / 8) & (ratio < 1)).all()
    assert ratio[x < 0.02].min() > 0.95


def test_bottom_is_produced_below_its_threshold_in_the_evolution():
    """A massless theory gives nothing there."""
    name = "HERA_NC_318GEV_EAVG_BOTTOM-SIGMARED"
    below = DIS[f"{name}.kinematics"][:, 1] < EVOLUTION["bottom_mass"] ** 2
    assert below.any()
    assert (predict(name)[below] > 1e-4).all()
