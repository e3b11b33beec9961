"""Matrix products whose last digits, unlike NumPy's, do not depend on the number of threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from replicafit import _core
from replicafit.support.typing import Floats


def product(a: Floats, b: Floats, threads: int | None = None) -> Floats:
    return _core.product(np.ascontiguousarray(a, float), np.ascontiguousarray(b, float), threads)


class _OneThread:
    """BLAS's setting belongs to the process, so it is restored when the last user leaves."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401 (it brings a BLAS of its own)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._users == 0:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


one_blas_thread = _OneThread()
"""Within it, NumPy's and SciPy's last digits do not depend on the machine's threads."""
