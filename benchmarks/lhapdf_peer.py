"""One job for one library, in a process of its own. Run by the other LHAPDF benchmarks.

Usage: PYTHON lhapdf_peer.py {lhapdf,neopdf,replicafit} {values,speed} SET POINTS.npz OUT.npz
"""

import math
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

library, job, folder, request, answer = sys.argv[1:]
folder, request = Path(folder).resolve(), np.load(request)
ids, x, q2 = (request[name].tolist() for name in ("ids", "x", "q2"))
if not (folder / f"{folder.name}.info").is_file():
    sys.exit(f"{folder} is no set")  # neopdf would try to download it.
os.environ["LHAPDF_DATA_PATH"] = os.environ["NEOPDF_DATA_PATH"] = str(folder.parent)
os.environ["RAYON_NUM_THREADS"] = "1"

if library == "lhapdf":
    import lhapdf

    lhapdf.setVerbosity(0)
    load = lhapdf.mkPDFs

    def on_grid(members):
        xs, q2s = (axis.ravel().tolist() for axis in np.meshgrid(x, q2, indexing="ij"))
        return [member.xfxQ2(ids, xs, q2s) for member in members]

elif library == "neopdf":
    from neopdf.pdf import PDF

    load = PDF.mkPDFs

    def on_grid(members):
        return [member.xfxQ2s(ids, x, q2) for member in members]

else:
    from replicafit import load

    def on_grid(ensemble):
        points = {"x": np.array(x)[:, None], "Q2": q2}
        return [ensemble.predict(points, function=pid).members for pid in ids]


def timed(call, argument):
    start = time.process_time()
    return call(argument), time.process_time() - start


members, loading = timed(load, folder.name)
if job == "speed":
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    np.savez(answer, load=loading, megabytes=megabytes, evaluate=timed(on_grid, members)[1])
else:
    values = np.array(
        [[[m.xfxQ2(i, *p) for m in members] for p in zip(x, q2, strict=True)] for i in ids]
    )
    whole, rows = lhapdf.getPDFSet(folder.name), values.reshape(-1, len(members))
    found = [
        whole.uncertainty(row.tolist(), 100 * math.erf(0.5**0.5)) for row in rows if len(row) > 1
    ]
    moments = np.array([(u.central, u.errsymm_pdf) for u in found])
    np.savez(answer, values=values, moments=moments)
