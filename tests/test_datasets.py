"""The built-in data, against the YAML of nnpdf-data as PyYAML's own loader reads it."""

import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import replicafit as rf
import yaml
from replicafit.readers import inclusive_sets

ROOT = Path(find_spec("nnpdf_data").origin).parent / "commondata"


@cache
def load(file):
    return yaml.load((ROOT / file).read_text(), yaml.CSafeLoader)


def column(file, key):
    cells = [row[key] for row in load(file)["bins"]]
    return np.array([cell["mid"] if isinstance(cell, dict) else cell for cell in cells], float)


def nmc():
    """Its x, y, values and covariance. No other set shares its sources."""
    kinematics = "NMC_NC_NOTFIXED_P/kinematics_EM-SIGMARED.yaml"
    errors = "NMC_NC_NOTFIXED_P/uncertainties_legacy_EM-SIGMARED.yaml"
    values = load("NMC_NC_NOTFIXED_P/data_legacy_EM-SIGMARED.yaml")["data_central"]
    shifts = np.array([column(errors, key) for key in load(errors)["definitions"] if key != "stat"])
    covariance = np.diag(column(errors, "stat") ** 2) + shifts.T @ shifts
    return column(kinematics, "xraw"), column(kinematics, "y"), np.array(values, float), covariance


def test_the_points_of_each_experiment():
    f2, sigma = rf.datasets.proton_f2(), rf.datasets.proton_cross_sections()
    assert (f2.name, [*f2.inputs], [*sigma.inputs]) == ("F2", ["x", "Q2"], ["x", "Q2"])
    assert f2.summary()["points"].to_dict() == {"BCDMS": 301, "NMC": 259, "SLAC": 211, "HERA": 782}
    assert len(sigma) == 2079
    assert f2.inputs["Q2"].max() == 1000


@pytest.mark.parametrize(("ratio", "error", "y_max"), [(0.25, 0.15, 0.6), (0.1, 0.0, 0.4)])
def test_cross_sections_become_f2_through_the_assumed_ratio(ratio, error, y_max):
    x, y, sigma, covariance = nmc()

    def sigma_over_f2(r):
        epsilon = 2 * (1 - y) / (1 + (1 - y) ** 2)  # The photon's polarisation.
        return (1 + epsilon * r) / (1 + r)

    shift = sigma * (1 / sigma_over_f2(ratio + error) - 1 / sigma_over_f2(ratio - error)) / 2
    expected = covariance / np.outer(*[sigma_over_f2(ratio)] * 2) + np.outer(shift, shift)
    data, kept = rf.datasets.proton_f2(R=ratio, R_error=error, y_max=y_max)["NMC"], y < y_max
    np.testing.assert_array_equal(data.inputs["x"], x[kept])
    np.testing.assert_allclose(data.values, (sigma / sigma_over_f2(ratio))[kept], rtol=1e-13)
    np.testing.assert_allclose(data.covariance(), expected[np.ix_(kept, kept)], atol=1e-16)


def test_the_coefficients_follow_the_beam():
    data = rf.datasets.proton_cross_sections()
    _, y, sigma, _ = nmc()
    np.testing.assert_array_equal(data["NMC"].values, sigma)
    np.testing.assert_allclose(data["NMC"].coefficients["FL"], -(y**2) / (2 - 2 * y + y**2))
    assert not data["SLAC"].coefficients["FL"].any()
    assert not data[["BCDMS", "NMC", "SLAC"]].coefficients["xF3"].any()
    # The measured difference between electrons and positrons must give a positive xF3.
    high = data[(data.inputs["Q2"] == 8000) & (data.inputs["x"] == 0.18)]
    slope, _ = np.polyfit(high.coefficients["xF3"], high.values, 1, w=1 / high.errors)
    assert 0.05 < slope < 0.3


def test_hera_sets_share_their_sources():
    names = ["HERA_NC_318GEV_EP-SIGMARED", "HERA_NC_225GEV_EP-SIGMARED"]
    data = rf.read_data(*names, name="sigma")
    assert data.experiments == tuple(names)
    assert np.abs(data.covariance()[:485, 485:]).min() > 0


def test_a_set_by_name():
    x, y, sigma, covariance = nmc()
    data = rf.read_data("NMC_NC_NOTFIXED_P_EM-SIGMARED", variant="legacy", inputs=["x", "y"])
    np.testing.assert_array_equal([data.inputs["x"], data.inputs["y"], data.values], [x, y, sigma])
    np.testing.assert_allclose(data.covariance(), covariance, atol=1e-17)
    assert "E143_NC_NOTFIXED_EP_G1" in inclusive_sets()
    assert len(rf.read_data("E143_NC_NOTFIXED_EP_G1")) == 28


@pytest.mark.parametrize(
    ("name", "variant", "message"),
    [
        ("SLAC_NC_NOTFIXED_P_EM-F2", None, "no errors until a variant.*legacy"),
        ("SLAC_NC_NOTFIXED_P_EM-F2", "old", "no variant 'old'"),
        ("SLAC_NC_NOTFIXED_P_F2", None, "Similar sets: SLAC_NC_NOTFIXED_P_EM-F2"),
        ("ATHENA_NC_140GEV_EP_ALL", None, "lacks its measured values"),
    ],
)
def test_a_set_that_cannot_be_read(name, variant, message):
    with pytest.raises(rf.ReplicafitError, match=message):
        rf.read_data(name, variant=variant)


@pytest.mark.parametrize("arguments", [{"R": -1}, {"R": np.nan}, {"R_error": 2}, {"y_max": "1"}])
def test_arguments_that_make_no_sense(arguments):
    with pytest.raises(rf.ArgumentError, match=next(iter(arguments))):
        rf.datasets.proton_f2(**arguments)


def test_heavy_packages_are_imported_only_when_needed():
    script = (
        "import sys, replicafit as rf\n"
        "assert not {'pandas', 'yaml', 'scipy', 'matplotlib'} & set(sys.modules)\n"
        "rf.read_data('E143_NC_NOTFIXED_EP_G1')\n"
        "assert 'nnpdf_data' not in sys.modules\n"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
