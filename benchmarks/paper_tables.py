"""The paper's method on a folder of CSV tables, beside the paper's own figures, as Markdown.

    python benchmarks/paper_tables.py FOLDER [REPLICAS]

Each table is named after its experiment, as in Table 1 of hep-ph/0501067.
"""

import sys
import time
from pathlib import Path

import replicafit as rf
from timing import timed

NOT_FITTED = (None,) * 4
# Points (Table 1), E3 with ZEUS94 in the fit (Table 3), and chi2, <E>, R, <sigma> (Table 6).
PAPER = {
    "NMC": (288, 1.54, (1.47, 2.69, 0.59, 0.008)),
    "BCDMS": (351, 1.26, (1.19, 3.17, 0.50, 0.005)),
    "E665": (91, 1.38, (1.20, 2.29, 0.56, 0.008)),
    "ZEUS94": (188, 2.21, NOT_FITTED),
    "ZEUSBPC95": (34, 1.24, (1.02, 2.07, 0.51, 0.006)),
    "ZEUSSVX95": (44, 2.11, (2.08, 2.03, 0.66, 0.013)),
    "ZEUS97": (240, 1.37, (1.35, 2.24, 0.55, 0.011)),
    "ZEUSBPT97": (70, 1.22, (0.86, 2.08, 0.55, 0.006)),
    "H1SVX95": (44, 1.09, (0.67, 2.03, 0.44, 0.011)),
    "H197": (130, 0.87, (0.71, 1.91, 0.46, 0.008)),
    "H1LX97": (133, 1.18, (1.07, 2.41, 0.53, 0.008)),
    "H199": (126, 1.01, (0.90, 1.93, 0.48, 0.008)),
    "H100": (147, 1.26, (1.11, 2.11, 0.54, 0.009)),
    "total": (1698, 1.36, (1.18, 2.52, 0.54, 0.008)),
}
TABLE_2 = {
    "PE[F] %": (1.88, 0.64, 0.20),
    "r[F]": (0.99919, 0.99992, 0.99999),
    "r[sigma]": (0.945, 0.995, 0.999),
    "<rho>": (0.305, 0.312, 0.292),
    "r[rho]": (0.696, 0.951, 0.995),
    "r[cov]": (0.687, 0.941, 0.994),
}


def markdown(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def pairs(ours, theirs, formats):
    return [f"{a:{f}} / {b:{f}}" for a, b, f in zip(ours, theirs, formats, strict=True)]


if __name__ == "__main__":
    files = {path.stem: path for path in Path(sys.argv[1]).glob("*.csv") if path.stem in PAPER}
    everything = rf.read_data(*(files[name] for name in PAPER if name in files))
    data = everything[everything.experiment != "ZEUS94"]
    print("Missing:", ", ".join(name for name in [*PAPER][:-1] if name not in files) or "none")
    differing = (n for n in everything.experiments if len(everything[n]) != PAPER[n][0])
    print("With another number of points:", ", ".join(differing) or "none", end="\n\n")

    table = rf.paper.table2(data)
    rows = [
        [f"`{r}`", *pairs(table.loc[r], TABLE_2[r], [".5g" if r == "r[F]" else ".3f"] * 3)]
        for r in TABLE_2
    ]
    markdown(["Estimator", "10 replicas", "100", "1000"], rows)

    replicas = int(sys.argv[2]) if len(sys.argv) > 2 else 128
    seconds, ensemble = timed(
        lambda: rf.fit(data, replicas, method=rf.Genetic()), time.process_time
    )
    print(f"{seconds / replicas:.2f} CPU s a replica\n")
    table = rf.paper.table6(ensemble).join(rf.paper.table5(ensemble))
    rows = []
    for name, column in table.items():
        ours = [
            len(data if name == "total" else data[name]),
            *column[["chi2", "<E>", "R", "<sigma>"]],
        ]
        rows.append(
            [
                name,
                *pairs(ours, (PAPER[name][0], *PAPER[name][2]), ["d", ".2f", ".2f", ".2f", ".3f"]),
            ]
        )
    markdown(["Experiment", "Points", "chi2", "`<E>`", "R", "Network error"], rows)

    if "ZEUS94" in files:
        kept = rf.paper.table3(everything, replicas=32)["B", "E3"]
        dropped = rf.paper.table4(everything, "ZEUS94", replicas=32)["E3"]
        rows = [[n, f"{kept[n]:.2f} / {PAPER[n][1]:.2f}", f"{dropped[n]:.2f}"] for n in kept.index]
        markdown(["Experiment", "E3 with ZEUS94", "E3 without"], rows)
