"""Deep-inelastic data from nnpdf-data, each point with its theory in terms of the partons."""

from numbers import Real

import numpy as np

from replicafit.data import Dataset, combine
from replicafit.measurement import Kernel, KernelFormula
from replicafit.measurement.kernels import AnyKernel
from replicafit.partons import flavours, tables
from replicafit.readers.commondata import read_commondata, variants
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Array, Floats, Integers

__all__ = ["proton_dis"]

# Many LHAPDF sets end here. The data begin at 3e-5, and only the spline's tails reach below.
LOWEST_NODE, FOLDED_ONTO = 1e-6, 3
# The first that a set has. "dw" adds the errors of taking a nucleus for free nucleons.
VARIANTS = ("legacy_dw", "legacy")
ERROR_BITS = 16


def _rounded(errors: Floats) -> Floats:
    """To five digits, which halves their size in an archive."""
    fractions, exponents = np.frexp(errors)
    return np.ldexp(np.round(fractions * 2**ERROR_BITS), exponents - ERROR_BITS)


def with_theory(
    name: str,
    variant: str | None,
    rows: Integers,
    labels: dict[str, Floats],
    theory: AnyKernel,
    experiment: str,
) -> Dataset:
    """Some rows of a set, which `labels` and `theory` are already cut to."""
    table = read_commondata(name, variant)
    uncorrelated, correlated, normalisation = (
        {key: _rounded(error[rows]) for key, error in errors.items() if error[rows].any()}
        for errors in (table.uncorrelated, table.correlated, table.normalisation)
    )
    # To first order, a sum of fixed and scaling variances goes as this power of the value.
    squares = {key: error**2 for key, error in uncorrelated.items()}
    power = sum(squares.get(key, 0) for key in sorted(table.scaling)) / np.maximum(
        sum(squares.values()), np.finfo(float).tiny
    )
    return Dataset(
        labels,
        table.values[rows],
        uncorrelated,
        correlated,
        normalisation,
        experiment=experiment,
        name="cross sections",
        measures=theory,
        error_power=np.clip(power, 0, 1) + np.zeros(len(rows)),
    )


def default_variant(name: str) -> str | None:
    return next((variant for variant in VARIANTS if variant in variants(name)), None)


def _shipped(table: Array) -> Kernel:
    """With the weights of the lowest nodes moved up, by extrapolation in ln x."""
    x, weights = tables.load("basis")["x"], tables.rotated(table)
    first = int(np.searchsorted(x, LOWEST_NODE))
    powers = np.vander(np.log(x[: first + FOLDED_ONTO] / x[first]), FOLDED_ONTO)
    moved = weights[..., :first] @ powers[:first] @ np.linalg.inv(powers[first:])
    weights[..., first : first + FOLDED_ONTO] += moved.astype(np.float32)
    return flavours.kernel(x[first:], weights[..., first:])


def _experiment(name: str) -> str:
    first, current = name.split("_")[:2]
    if first != "HERA":
        return first.replace("NUTEV", "NuTeV")
    return "HERA " + next((q for q in ("charm", "bottom") if q.upper() in name), current)


def proton_dis(
    *,
    Q2_min: float = 3.49,
    W2_min: float = 12.5,
    charm_Q2_min: float = 8.0,
    bcdms_as_F2: bool = False,
) -> Dataset:
    """NNPDF4.0's deep-inelastic data with NNLO theory: 3,089 points by default.

    `fit` turns them into the proton's partons, and any set of partons can predict them.

    Args:
        Q2_min: Points are kept above this Q2 in GeV^2. The tables begin at 2.7225.
        W2_min: The same for Q2 (1 - x) / x, below which higher twists matter.
        charm_Q2_min: A further cut on HERA's charm production.
        bcdms_as_F2: Take BCDMS's reduced cross sections for F2, as NNPDF does.
    """
    for label, cut in {"Q2_min": Q2_min, "W2_min": W2_min, "charm_Q2_min": charm_Q2_min}.items():
        if not isinstance(cut, Real) or not cut >= 0:
            raise ArgumentError(f"{label} must be a number that is not negative, not {cut!r}")
    if Q2_min < round(flavours.Q0_SQUARED, 9):
        raise ArgumentError(f"Q2_min is {Q2_min}, but the theory begins at {flavours.Q0_SQUARED:g}")
    stored, parts = tables.load("dis"), []
    for name in stored["names"].tolist():
        x, q2, _ = stored[f"{name}.kinematics"].T
        kept = (q2 > max(Q2_min, charm_Q2_min * ("CHARM" in name))) & (q2 * (1 - x) / x > W2_min)
        if not kept.any():
            continue
        key = f"{name}.fk_as_F2" if bcdms_as_F2 and f"{name}.fk_as_F2" in stored else f"{name}.fk"
        theory: AnyKernel = (above := _shipped(stored[key][kept]))
        if (below := stored.get(f"{name}.denominator")) is not None:
            theory = KernelFormula("d / p", d=above, p=_shipped(below[kept]))
        rows, labels = stored[f"{name}.rows"][kept], {"x": x[kept], "Q2": q2[kept]}
        parts.append(
            with_theory(name, default_variant(name), rows, labels, theory, _experiment(name))
        )
    if not parts:
        raise DataError("the cuts leave no points")
    return combine(*parts)
