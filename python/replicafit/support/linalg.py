"""Matrix products whose last digits, unlike NumPy's, do not depend on the number of threads."""

import numpy as np

from replicafit import _core
from replicafit.support.typing import Floats


def product(a: Floats, b: Floats, threads: int | None = None) -> Floats:
    return _core.product(np.ascontiguousarray(a, float), np.ascontiguousarray(b, float), threads)
