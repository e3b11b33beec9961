"""Measurements that are weighted sums over shared nodes."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from replicafit.support.arrays import numbers
from replicafit.support.errors import DataError
from replicafit.support.typing import Floats, Integers

KERNEL_NODE_LIMIT, WEIGHT_LIMIT = 100_000, 50_000_000


@dataclass(eq=False, init=False)
class Kernel:
    """Point i measures the sum of `weights[function][i, j] * function(node j)`.

    Args:
        nodes: For each input of the functions, its value at each node.
        weights: For each function, (points, nodes). They include any quadrature weights.
    """

    nodes: dict[str, Floats]
    weights: dict[str, Floats]

    def __init__(self, nodes: Mapping[str, ArrayLike], weights: Mapping[str, ArrayLike]) -> None:
        for given in (nodes, weights):
            if not (isinstance(given, Mapping) and given and all(type(k) is str for k in given)):
                raise DataError("write a kernel as Kernel({'w': nodes}, {'rho': weights})")
        self.weights = {
            name: np.atleast_2d(numbers(matrix, f"the kernel's weights of {name}"))
            for name, matrix in weights.items()
        }
        shape = next(iter(self.weights.values())).shape
        for name, matrix in self.weights.items():
            if matrix.ndim != 2 or matrix.shape != shape or matrix.size == 0:
                raise DataError(
                    f"the weights of {name} must be (points, nodes), not {matrix.shape}"
                )
        for count, limit, what in (
            (shape[1], KERNEL_NODE_LIMIT, "nodes"),
            (shape[0] * shape[1] * len(weights), WEIGHT_LIMIT, "weights"),
        ):
            if count > limit:
                raise DataError(f"the kernel has {count} {what}, and the limit is {limit}")
        self.nodes = {}
        for name, given_nodes in nodes.items():
            values = numbers(given_nodes, f"the kernel's nodes in {name}")
            if values.shape not in ((), shape[1:]):
                raise DataError(
                    f"the kernel has {values.size} nodes in {name}, but its weights are {shape}: "
                    "they must be (points, nodes)"
                )
            self.nodes[name] = np.full(shape[1], values)
        for name, array in (*self.nodes.items(), *self.weights.items()):
            if not np.isfinite(array).all():
                raise DataError(f"the kernel's {name} holds NaN or infinity")
            array.flags.writeable = False

    def __len__(self) -> int:
        return len(next(iter(self.weights.values())))

    def rows(self, chosen: Integers) -> Kernel:
        part = copy(self)
        part.weights = {name: matrix[chosen] for name, matrix in self.weights.items()}
        return part

    def centres(self) -> dict[str, Floats]:
        """Where each point's weight lies."""
        sizes = sum(np.abs(matrix) for matrix in self.weights.values()) + np.finfo(float).tiny
        return {name: sizes @ nodes / sizes.sum(1) for name, nodes in self.nodes.items()}
