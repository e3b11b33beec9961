"""Small parton sets, written without the package's own writer."""

from pathlib import Path

import numpy as np

IDS = (-2, -1, 21, 1, 2)
X = np.r_[np.geomspace(1e-4, 0.1, 12), np.linspace(0.2, 1, 9)]
SUBGRIDS = (np.array([1.3, 2.0, 3.1, 4.5]), np.array([4.5, 9.0, 30.0, 100.0, 1000.0]))
INFO = {
    "SetDesc": '"A toy: for tests"',
    "SetIndex": "12345",
    "Authors": "Nobody",
    "Format": "lhagrid1",
    "DataVersion": "1",
    "Particle": "2212",
    "OrderQCD": "1",
    "XMin": "1e-04",
    "XMax": "1",
    "QMin": "1.3",
    "QMax": "1000",
    "MCharm": "1.30000E+00",
    "AlphaS_Type": "ipol",
    "AlphaS_Qs": "[1.3, 4.5, 30, 1e+03]",
    "AlphaS_Vals": "[0.38, 0.22, 0.14, 0.088]",
}


def partons(parameters, x, q):
    """(Q, x, ids), from four standard normal numbers for each id."""
    size, small, large, growth = parameters.reshape(4, -1)
    x, scale = x[None, :, None], np.log(q)[:, None, None]
    power = -0.2 + 0.03 * small - (0.02 + 0.003 * growth) * scale
    return np.exp(0.1 * size) * x**power * (1 - x) ** (4 + 0.25 * large + 0.2 * np.sqrt(scale))


def draws(count, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 4 * len(IDS)))


def member_text(parameters, *, x=X, subgrids=SUBGRIDS, order=None, header="", shift=0.0):
    order = range(len(IDS)) if order is None else order
    lines = ["Format: lhagrid1", *header.splitlines(), "---"]
    for index, q in enumerate(subgrids):
        # Each subgrid starts with a step, as at a quark's threshold.
        values = (1 + 0.05 * index) * partons(parameters, x, q)[:, :, order] + shift
        lines += [" ".join(f"{knot:.8e}" for knot in knots) for knots in (x, q)]
        lines.append(" ".join(str(IDS[i]) for i in order))
        rows = values.swapaxes(0, 1).reshape(-1, len(IDS))
        lines += [" ".join(f"{value:.8e}" for value in row) for row in rows] + ["---"]
    return "\n".join(lines) + "\n"


def write_set(folder: Path, members, error_type="replicas", role=None, **keys) -> Path:
    """`members` holds each member's parameters, or its text. A key that is None is left out."""
    role = role or ("error" if "hessian" in str(error_type) else "replica")
    folder.mkdir(parents=True)
    info = INFO | {"Flavors": list(IDS), "NumMembers": len(members), "ErrorType": error_type} | keys
    text = "".join(f"{key}: {value}\n" for key, value in info.items() if value is not None)
    (folder / f"{folder.name}.info").write_text(text)
    for number, member in enumerate(members):
        text = member if isinstance(member, str) else member_text(member)
        label = "central" if number == 0 else role
        (folder / f"{folder.name}_{number:04d}.dat").write_text(f"PdfType: {label}\n{text}")
    return folder


def inside(count, seed=0):
    """Random points of the grid."""
    rng = np.random.default_rng(seed)
    x = np.r_[10 ** rng.uniform(-4, 0, count // 2), rng.uniform(0.1, 1, count - count // 2)]
    return {"x": x, "Q2": np.exp(rng.uniform(np.log(1.7), np.log(1e6), count))}
