"""Agreement with LHAPDF itself, and the speed of loading and evaluating beside it and neopdf.

python benchmarks/lhapdf_sets.py agreement PYTHON_WITH_LHAPDF SET...
python benchmarks/lhapdf_sets.py written PYTHON_WITH_LHAPDF REPLICAS...
python benchmarks/lhapdf_sets.py speed PYTHON_WITH_LHAPDF SET
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import replicafit as rf


def ask(python, library, job, folder, ids, x, q2):
    with tempfile.TemporaryDirectory() as scratch:
        request, answer = Path(scratch, "request.npz"), Path(scratch, "answer.npz")
        np.savez(request, ids=ids, x=x, q2=q2)
        peer = Path(__file__).with_name("lhapdf_peer.py")
        subprocess.run([python, peer, library, job, folder, request, answer], check=True)
        return dict(np.load(answer))


def difference(ours, theirs, scale):
    return np.max(abs(ours - theirs) / np.maximum(scale, 1e-300))


def agreement(python, folder, ensemble=None):
    """At random points, at knots and at the corners. Differences are relative to the largest
    member at that point, or to 1e-6 of the function's largest if that is more."""
    stored, rng = rf.load(folder), np.random.default_rng(0)
    grids, ensemble = stored.basis, ensemble or stored
    x, q2 = (
        np.r_[
            knots[corners],
            rng.choice(knots, 40),
            np.interp(rng.uniform(0, len(knots) - 1, 156), np.arange(len(knots)), knots),
        ]
        for knots, corners in (
            (grids.axes[0], [0, 0, -1, -1]),
            (grids.axes[1] ** 2, [0, -1, 0, -1]),
        )
    )
    answer = ask(python, "lhapdf", "values", folder, grids.ids, x, q2)
    ours = [ensemble.predict(x=x, Q2=q2, function=name) for name in grids.functions]
    values = answer["values"]
    scale = np.maximum(abs(values).max(2), 1e-6 * abs(values).max((1, 2))[:, None])
    first = int(values.shape[2] > 1)
    theirs = values[..., first : first + len(ensemble)]
    worst = difference(np.array([p.members.T for p in ours]), theirs, scale[..., None])
    text = f"{Path(folder).name:28} {len(ensemble):5} {ensemble.kind.name:12} values {worst:.0e}"
    if first:
        for column, name in enumerate(("central", "error")):
            found = np.array([getattr(p, name) for p in ours])
            theirs = answer["moments"][:, column].reshape(found.shape)
            text += f"  {name} {difference(found, theirs, scale):.0e}"
    print(text, flush=True)


def written(python, folder):
    parent = rf.load(folder)
    hessian = parent.to_hessian()
    sets = {
        "Copy": parent,
        "Hessian": hessian,
        "Subset": parent.compress(100),
        "Synthesized": parent.synthesize(50),
        "Replicas": hessian.to_replicas(len(hessian) + 50),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, ensemble in sets.items():
            rf.lhapdf.write(ensemble, Path(scratch, name))
            # Networks agree with their grids only within the tolerance.
            exact = ensemble.basis.tabulated()
            agreement(python, Path(scratch, name), ensemble if exact else None)


def speed(python, folder):
    """CPU seconds on one thread, the best of three, for all members on 50 x by 10 Q."""
    grids = rf.load(folder).basis
    x, q2 = (np.geomspace(*grids.rows.ranges[n], c + 2)[1:-1] for n, c in (("x", 50), ("Q2", 10)))
    for library in ("replicafit", "lhapdf", "neopdf"):
        interpreter = python if library == "lhapdf" else sys.executable
        runs = [ask(interpreter, library, "speed", folder, grids.ids, x, q2) for _ in range(3)]
        print(f"{library:11}", *(f"{key} {min(run[key] for run in runs):.3f} " for key in runs[0]))


if __name__ == "__main__":
    job, python, *folders = sys.argv[1:]
    for folder in folders:
        {"agreement": agreement, "written": written, "speed": speed}[job](python, folder)
