"""Users' FK tables, against pineappl's own convolution."""

import json

import numpy as np
import pytest
import replicafit as rf
from pineappl import boc, convolutions, fk_table, grid, interpolation, pids, subgrid
from replicafit.members.grids.basis import Grids
from replicafit.members.grids.names import names_of
from replicafit.members.grids.stack import Stack
from replicafit.readers.commondata import read_commondata

X = np.array([0.01, 0.05, 0.2, 0.5, 0.8, 1.0])
Q2 = 1.65**2
PIDS = (-4, -3, -2, -1, 21, 1, 2, 3, 4)
E866, SLAC = "DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO", "SLAC_NC_NOTFIXED_P_EM-F2"
EVOLUTION = (100, 21, 200, 203, 208, 215, 224, 103, 108, 115, 124)


def xf(pid, x, q2=Q2):
    """Every parton differs, but for charm and anticharm."""
    pid = abs(pid) if abs(pid) == 4 else pid
    return (pid in PIDS) * x ** (0.3 + pid / 50) * (1 - x) ** (3 + pid % 5)


@pytest.fixture(scope="module")
def partons():
    values = np.array([[[xf(pid, X)] * 2 for pid in PIDS]])
    stack = Stack.on_knots(X, np.array([1.65, 10.0]), values)
    return rf.Ensemble(Grids("toy", PIDS, names_of(PIDS), {}, stack))


def write(folder, name, bins, hadrons=(2212,), q2=Q2, order=0, basis="Pdg", x=X, **keys):
    """A table of random weights. Returns what pineappl makes of it."""
    rng, ids = np.random.default_rng([*name.encode()]), PIDS if basis == "Pdg" else EVOLUTION
    channels = [(a,) for a in ids] if len(hadrons) == 1 else [(a, b) for a in ids for b in ids[::2]]
    kind = convolutions.ConvType(False, False)
    beams = [convolutions.Conv(kind, pid) for pid in hadrons]
    scale = boc.ScaleFuncForm.Scale(0)
    table = grid.Grid(
        getattr(pids.PidBasis, basis),
        [boc.Channel([(list(channel), 1.0)]) for channel in channels],
        [boc.Order(order, 0, 0, 0, 0)],
        boc.BinsWithFillLimits.from_fill_limits(list(np.cumsum(rng.uniform(1, 2, bins + 1)))),
        beams,
        [interpolation.Interp(1, 1e4), *(interpolation.Interp(1e-3, 1) for _ in hadrons)],
        [boc.Kinematics.Scale(0), *map(boc.Kinematics.X, range(len(hadrons)))],
        boc.Scales(scale, scale, boc.ScaleFuncForm.NoScale(0)),
    )
    for row, channel in np.ndindex(bins, len(channels)):
        weights = rng.random((1, *[len(x)] * len(hadrons)))
        nodes = [[q2], *[list(x)] * len(hadrons)]
        table.set_subgrid(0, row, channel, subgrid.ImportSubgridV1(weights, nodes).into())
    for key, value in keys.items():
        table.set_metadata(key, value)
    table.write_lz4(str(folder / f"{name}.pineappl.lz4"))
    if not order and abs(hadrons[0]) == 2212:
        return fk_table.FkTable(table).convolve([convolutions.Conv(kind, 2212)], [xf])


def predicted(partons, name, folder, **options):
    return partons.predict_data(rf.datasets.from_fk_tables(name, folder, **options)).central


@pytest.mark.parametrize("basis", ["Pdg", "Evol"])
def test_a_linear_table_with_its_own_factors(partons, tmp_path, basis):
    expected, k = write(tmp_path, "SLAC_NC_EM_P_F2", 211, basis=basis), np.linspace(1, 2, 211)
    found = predicted(partons, SLAC, tmp_path, factors={"SLAC_NC_EM_P_F2": k})
    np.testing.assert_allclose(found, k * expected, rtol=1e-9)


@pytest.mark.parametrize("basis", ["Pdg", "Evol"])
def test_a_ratio_of_hadronic_tables_on_different_nodes(partons, tmp_path, basis):
    above = write(tmp_path, "DYE866R_D", 15, (2212, -2212), basis=basis)
    below = write(tmp_path, "DYE866R_P", 15, (2212, 2212), basis=basis, x=X[1:])
    np.testing.assert_allclose(predicted(partons, E866, tmp_path), above / below, rtol=1e-9)


@pytest.mark.parametrize(
    ("theory", "bins", "expected", "rows"),
    [
        ({"operation": "ASY"}, (15, 15), lambda a, b: (a - b) / (a + b), range(15)),
        (
            {"operation": "add", "conversion_factor": "3"},
            (15, 15),
            lambda a, b: 3 * (a + b),
            range(15),
        ),
        (
            {"operation": "ratio", "normalization": {"b": "2"}},
            (15, 1),
            lambda a, b: a / b / 2,
            range(15),
        ),
        (
            {"FK_tables": [["a", "b"]], "shifts": {"b": "4"}},
            (5, 6),
            lambda a, b: np.r_[a, b],
            [*range(5), *range(9, 15)],
        ),
    ],
)
def test_operations_factors_and_shifts(
    partons, tmp_path, monkeypatch, theory, bins, expected, rows
):
    theory = {"FK_tables": [["a"], ["b"]]} | theory
    monkeypatch.setattr("replicafit.datasets.user_theory.theory_of", lambda *_: theory)
    a, b = write(tmp_path, "a", bins[0]), write(tmp_path, "b", bins[1], x=X[1:])
    data = rf.datasets.from_fk_tables(E866, tmp_path)
    np.testing.assert_allclose(partons.predict_data(data).central, expected(a, b), rtol=1e-9)
    np.testing.assert_array_equal(data.values, read_commondata(E866).values[rows])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (None, "needs DYE866R_P.pineappl.lz4"),
        ({"order": 1}, "DYE866R_P.pineappl.lz4 is a grid and not an FK table"),
        ({"q2": 1.0}, "DYE866R_D.pineappl.lz4 is at 1.65, DYE866R_P.pineappl.lz4 is at 1$"),
        ({"bins": 14}, "the 14 bins of DYE866R_P.pineappl.lz4 do not match the 15 points"),
        ({"hadrons": (211,)}, "DYE866R_P.pineappl.lz4 is not for one or two unpolarised protons"),
    ],
)
def test_a_wrong_table_is_refused_by_name(tmp_path, options, message):
    write(tmp_path, "DYE866R_D", 15)
    if options:
        write(tmp_path, "DYE866R_P", **{"bins": 15} | options)
    with pytest.raises(rf.ReplicafitError, match=message):
        rf.datasets.from_fk_tables(E866, tmp_path)


def test_bins_at_other_places_and_damaged_files_are_refused(tmp_path):
    write(tmp_path, "SLAC_NC_EM_P_F2", 211, x1_label="Q2")
    with pytest.raises(rf.DataError, match=r"SLAC_NC_EM_P_F2\S+ do not match .* point 0 has Q2"):
        rf.datasets.from_fk_tables(SLAC, tmp_path)
    (tmp_path / "SLAC_NC_EM_P_F2.pineappl.lz4").write_text("no table")
    with pytest.raises(rf.FormatError, match="is damaged"):
        rf.datasets.from_fk_tables(SLAC, tmp_path)


def test_another_theory_than_the_evolution_gets_a_warning(tmp_path):
    write(tmp_path, "SLAC_NC_EM_P_F2", 211, theory=json.dumps({"PTO": 1, "alphas": 0.118}))
    with pytest.warns(rf.ReplicafitWarning, match="made with PTO = 1, but"):
        rf.datasets.from_fk_tables(SLAC, tmp_path)
