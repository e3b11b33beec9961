"""The partons of an LHAPDF member at Q0, for the checks."""

from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from theory.flavours import PIDS, from_partons
from theory.settings import Q0, Floats


def flavours_at_q0(path: Path, x: Floats) -> Floats:
    """xf[flavour, x], from a member's .dat file."""
    for block in path.read_text().split("---")[1:-1]:
        x_knots, q_knots, pids, *rows = (line.split() for line in block.strip().splitlines())
        log_x, log_q = np.log(np.array(x_knots, float)), np.log(np.array(q_knots, float))
        if log_q[0] - 1e-9 <= np.log(Q0) < log_q[-1]:
            values = np.array(rows, float).reshape(len(log_x), len(log_q), -1)
            at_x = CubicSpline(log_x, CubicSpline(log_q, values, axis=1)(np.log(Q0)))(np.log(x))
            columns = {int(pid) or 21: column for pid, column in zip(pids, at_x.T, strict=True)}
            return from_partons(np.array([columns.get(pid, 0 * x) for pid in PIDS]))
    raise ValueError(f"{path} holds no grid that covers Q = {Q0} GeV")
