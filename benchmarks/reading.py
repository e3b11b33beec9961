"""Our readers beside pandas and PyYAML: `python benchmarks/reading.py [ROWS...]`.

Ours end with a checked data set. The baselines stop at a DataFrame or at nested lists.
Each case runs in a process of its own, after its imports, so that its peak memory is its own.
The figures are the medians of three runs.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import replicafit as rf
import yaml

REPEATS = 3
SOURCES = 200
YAML_SOURCES = 20
WORLD_FILES = (
    "BCDMS_NC_NOTFIXED_P/*_EM-F2.yaml",
    "NMC_NC_NOTFIXED_P/*_EM-SIGMARED.yaml",
    "SLAC_NC_NOTFIXED_P/*_EM-F2.yaml",
    "HERA_NC_???GEV/[dku]*[!y]_E?-SIGMARED.yaml",
)


def write_table(path, rows, decimal_comma=False):
    rng = np.random.default_rng(1)
    block = np.hstack([rng.uniform(1, 2, (500, 4)), rng.normal(0, 0.01, (500, SOURCES))])
    lines = [",".join(f"{number:.6g}" for number in row) + "\n" for row in block]
    if decimal_comma:
        lines = [line.replace(",", ";").replace(".", ",") for line in lines]
    names = ["x", "Q2", "F2", "stat", *(f"sys_{n}" for n in range(SOURCES))]
    with path.open("w") as file:
        print(*names, sep=";" if decimal_comma else ",", file=file)
        file.writelines(lines[row % len(lines)] for row in range(rows))


def write_hepdata(path, rows):
    errors = "".join(f"    - {{label: sys{n}, symerror: 0.01}}\n" for n in range(YAML_SOURCES))
    path.write_text(
        "independent_variables:\n- header: {name: X}\n  values:\n"
        + "".join(f"  - {{value: {row}}}\n" for row in range(rows))
        + "dependent_variables:\n- header: {name: F}\n  values:\n"
        + f"  - value: 1.5\n    errors:\n{errors}" * rows
    )


def load_yaml(*paths):
    return [yaml.load(path.read_text(), yaml.CSafeLoader) for path in paths]


def timed(call, arguments, options):
    start = time.process_time()
    call(*arguments, **options)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


def report(case, reader, call, *arguments, **options):
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = [pool.submit(timed, call, arguments, options).result() for _ in range(REPEATS)]
    seconds, megabytes = np.median(runs, axis=0)
    print(f"{case:38} {reader:24} {seconds:8.3f} s {megabytes:6.0f} MB", flush=True)


def main(sizes, folder):
    root = Path(find_spec("nnpdf_data").origin).parent / "commondata"
    world = [path for glob in WORLD_FILES for path in root.glob(glob) if "_dw_" not in path.name]
    report("the proton's F2", "proton_f2", rf.datasets.proton_f2)
    report("the proton's F2", "PyYAML, C loader", load_yaml, *world)
    table, hepdata = folder / "table.csv", folder / "table.yaml"
    for rows in sizes:
        write_table(table, rows)
        case = f"CSV, {rows} x {SOURCES}"
        report(case, "read_data", rf.read_data, table)
        report(case, "pandas", pd.read_csv, table)
        write_table(table, rows, decimal_comma=True)
        report(f"{case}, decimal commas", "read_data", rf.read_data, table)
        report(f"{case}, decimal commas", "pandas", pd.read_csv, table, sep=";", decimal=",")
    columns = np.random.default_rng(1).uniform(1, 2, (max(sizes), 3))
    np.savetxt(table, columns, "%.6g", ",", header="x,y,stat", comments="")
    report(f"CSV, {max(sizes)} x 3", "read_data", rf.read_data, table)
    report(f"CSV, {max(sizes)} x 3", "pandas", pd.read_csv, table)
    for rows in (100, 5000):
        write_hepdata(hepdata, rows)
        case = f"HEPData YAML, {rows} x {YAML_SOURCES}"
        report(case, "read_data", rf.read_data, hepdata, errors={"*": "correlated"})
        report(case, "PyYAML, C loader", load_yaml, hepdata)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main([int(rows) for rows in sys.argv[1:]] or [1500, 15_000, 150_000], Path(scratch))
