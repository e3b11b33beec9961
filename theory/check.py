"""Compare the tables with a reference theory: python -m theory.check REFERENCE.npz MEMBER.dat"""

import argparse
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from theory import benchmark, evolution, flavours, grids
from theory.grids import KNOTS, NODES
from theory.lhapdf_member import flavours_at_q0
from theory.settings import STANDARD, Floats
from theory.storage import TABLES

Arrays = Mapping[str, Any]


def our_predictions(dis: Arrays, reference: Arrays, xf: Floats, variant: str = "fk") -> Floats:
    """At the reference's points, with the tables named `variant` in the sets that have one."""
    values = np.zeros(len(reference["set"]))
    for number, name in enumerate(reference["names"]):
        ours = np.tensordot(dis.get(f"{name}.{variant}", dis[f"{name}.fk"]), xf, 2)
        if f"{name}.denominator" in dis:
            ours /= np.tensordot(dis[f"{name}.denominator"], xf, 2)
        by_row = dict(zip(dis[f"{name}.rows"], ours, strict=True))
        in_set = reference["set"] == number
        values[in_set] = [by_row[row] for row in reference["index"][in_set]]
    return values


def reference_predictions(reference: Arrays, xf: Floats) -> Floats:
    values = np.tensordot(reference["fk"], xf, 2)
    values[reference["ratios"]] /= np.tensordot(reference["denominators"], xf, 2)
    return values


def chi2_per_point(reference: Arrays, predictions: Floats, points: Any) -> Floats:
    """For each row of `predictions`, with the experimental covariance."""
    shifts = reference["shifts"][:, points].astype(float)
    covariance = np.diag(reference["variance"].sum(0)[points]) + shifts.T @ shifts
    residuals = (predictions - reference["data"])[:, points].T
    return (residuals * np.linalg.solve(covariance, residuals)).mean(0)


def print_comparison(reference: Arrays, ours: Floats, theirs: Floats, pattern: str = "") -> None:
    """A line for each set whose name holds `pattern`, and one for them all."""
    groups = {
        name: reference["set"] == number
        for number, name in enumerate(reference["names"])
        if pattern in name
    }
    print(f"{'':36} points   mean %   RMS %  worst %   chi2  reference's")
    for name, points in (groups | {"all": np.any(list(groups.values()), axis=0)}).items():
        percent = 100 * (ours / theirs - 1)[points]
        chi2 = chi2_per_point(reference, np.array([ours, theirs]), points)
        print(
            f"{name:36} {points.sum():6} {percent.mean():8.2f} {np.mean(percent**2) ** 0.5:7.2f}"
            f" {np.abs(percent).max():8.2f} {chi2[0]:6.3f} {chi2[1]:12.3f}"
        )


def compare_predictions(tables: Path, reference: Arrays, member: Path) -> None:
    xf = flavours_at_q0(member, NODES.x)
    with np.load(tables / "dis.npz") as dis:
        ours, as_f2 = (our_predictions(dis, reference, xf, key) for key in ("fk", "fk_as_F2"))
    theirs = reference_predictions(reference, flavours_at_q0(member, reference["x"]))
    print_comparison(reference, ours, theirs)
    print("\nWith BCDMS taken for F2")
    print_comparison(reference, as_f2, theirs, "BCDMS")
    if "dimuon_factor" in reference:
        print("\nWithout the factor that the reference applies to dimuons")
        print_comparison(reference, ours, theirs / reference["dimuon_factor"], "NUTEV")


def compare_with_direct_evolution(tables: Path, member: Path) -> None:
    """What the flavour structure, the anchors and the rounding lose."""
    xf = flavours_at_q0(member, NODES.x)
    partons = flavours.PARTONS_AT_Q0 @ xf
    evolution.start(STANDARD)
    evolution.evolve(lambda x: partons @ NODES.weights(np.array(x)))
    shown = (KNOTS.x > 1e-7) & (KNOTS.x < 0.7)
    direct = evolution.evolved(evolution.inside(grids.q_knots(STANDARD)), KNOTS.x[shown])
    with np.load(tables / "evolution.npz") as stored:
        at_anchors = np.einsum("opf,aoxf->axp", stored["mixing"], stored["operators"] @ xf.T)
        ours = np.tensordot(stored["anchor_weights"], at_anchors[:, :-1][:, shown], 1)
    worst = (np.abs(ours - direct) / np.abs(direct).max(axis=2, keepdims=True)).max()
    print(f"Stored against direct evolution, over the largest parton at that point: {worst:.1e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="another theory, as docs/theory.md lays out")
    parser.add_argument("member", type=Path, help="the .dat file of an LHAPDF member")
    parser.add_argument("--tables", type=Path, default=TABLES, help="the folder of our tables")
    arguments = parser.parse_args()
    with np.load(arguments.reference) as reference:
        compare_predictions(arguments.tables, dict(reference), arguments.member)
    compare_with_direct_evolution(arguments.tables, arguments.member)
    print("Largest relative deviation from the Les Houches benchmark, for x <= 0.7")
    for name, deviation in benchmark.deviations().items():
        print(f"{name:4} {np.abs(deviation).max():.1e}")


if __name__ == "__main__":
    main()
