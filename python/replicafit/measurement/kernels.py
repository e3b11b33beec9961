"""Measurements that are weighted sums over shared nodes, and formulas of such sums."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from replicafit.measurement import formulas
from replicafit.support.arrays import numbers
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Floats, Integers

KERNEL_NODE_LIMIT, WEIGHT_LIMIT = 100_000, 50_000_000


def _frozen(array: Floats, name: str) -> Floats:
    if not np.isfinite(array).all():
        raise DataError(f"the kernel's {name} holds NaN or infinity")
    array.flags.writeable = False
    return array


def _nodes(nodes: Mapping[str, ArrayLike], shape: tuple[int, ...]) -> dict[str, Floats]:
    """`shape` is that of the weights, and ends with the number of nodes."""
    if not (isinstance(nodes, Mapping) and nodes and all(type(k) is str for k in nodes)):
        raise DataError("write a kernel as Kernel({'w': nodes}, {'rho': weights})")
    if shape[-1] > KERNEL_NODE_LIMIT:
        raise DataError(f"the kernel has {shape[-1]} nodes, and the limit is {KERNEL_NODE_LIMIT}")
    found = {}
    for name, given in nodes.items():
        values = numbers(given, f"the kernel's nodes in {name}")
        if values.shape not in ((), shape[-1:]):
            raise DataError(
                f"the kernel has {values.size} nodes in {name}, but its weights are {shape}: "
                f"they must be (points{', nodes' * (len(shape) - 1)})"
            )
        found[name] = _frozen(np.full(shape[-1], values), name)
    return found


def _check_count(weights: int) -> None:
    if weights > WEIGHT_LIMIT:
        raise DataError(f"the kernel has {weights} weights, and the limit is {WEIGHT_LIMIT}")


def _centres(nodes: Mapping[str, Floats], sizes: Floats) -> dict[str, Floats]:
    sizes = sizes + np.finfo(float).tiny
    return {name: sizes @ values / sizes.sum(1) for name, values in nodes.items()}


@dataclass(eq=False, init=False)
class Kernel:
    """Point i measures the sum of `weights[function][i, j] * function(node j)`.

    Args:
        nodes: For each input of the functions, its value at each node.
        weights: For each function, (points, nodes). They include any quadrature weights. An
            ensemble that has no function of some name, such as "u - ubar", reads it as a formula.
    """

    nodes: dict[str, Floats]
    weights: dict[str, Floats]

    def __init__(self, nodes: Mapping[str, ArrayLike], weights: Mapping[str, ArrayLike]) -> None:
        if not (isinstance(weights, Mapping) and weights and all(type(k) is str for k in weights)):
            raise DataError("write a kernel as Kernel({'w': nodes}, {'rho': weights})")
        self.weights = {
            name: _frozen(np.atleast_2d(numbers(matrix, f"the kernel's weights of {name}")), name)
            for name, matrix in weights.items()
        }
        shape = next(iter(self.weights.values())).shape
        for name, matrix in self.weights.items():
            if matrix.ndim != 2 or matrix.shape != shape or matrix.size == 0:
                raise DataError(
                    f"the weights of {name} must be (points, nodes), not {matrix.shape}"
                )
        self.nodes = _nodes(nodes, shape)
        _check_count(shape[0] * shape[1] * len(weights))

    def __len__(self) -> int:
        return len(next(iter(self.weights.values())))

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(self.weights)

    def arrays(self) -> Iterator[Array]:
        yield from (*self.nodes.values(), *self.weights.values())

    def rows(self, chosen: Integers) -> Self:
        part = copy(self)
        part.weights = {name: matrix[chosen] for name, matrix in self.weights.items()}
        return part

    def centres(self) -> dict[str, Floats]:
        """Where each point's weight lies."""
        return _centres(self.nodes, np.abs([*self.weights.values()]).sum(0))


@dataclass(eq=False, init=False)
class QuadraticKernel:
    """Point i measures the sum of `weights[f, g][i, j, k] * f(node j) * g(node k)`.

    Args:
        nodes: As for a `Kernel`.
        weights: For each pair of functions, (points, nodes, nodes).
    """

    nodes: dict[str, Floats]
    functions: tuple[str, ...]
    pairs: Integers
    """(2, products), as places among all the functions' values. Each product is held once."""
    weights: Floats
    """(points, products)"""

    def __init__(
        self, nodes: Mapping[str, ArrayLike], weights: Mapping[tuple[str, str], ArrayLike]
    ) -> None:
        keys = [*weights] if isinstance(weights, Mapping) else []
        if not keys or not all(type(k) is tuple and [*map(type, k)] == [str, str] for k in keys):
            raise DataError("write QuadraticKernel({'x': nodes}, {('f', 'g'): weights})")
        functions, shape = tuple(dict.fromkeys(sum(keys, ()))), np.shape(weights[keys[0]])
        places, columns = [], []
        for key in keys:
            block = numbers(weights[key], f"the kernel's weights of {key}")
            if block.shape != shape or block.ndim != 3 or not shape[1] == shape[2] > 0:
                raise DataError(
                    f"the weights of {key} must be (points, nodes, nodes), not {block.shape}"
                )
            used = np.nonzero(block.any(0))
            places.append([functions.index(f) * shape[1] + used[k] for k, f in enumerate(key)])
            columns.append(block[:, used[0], used[1]])
        pairs, product = np.unique(np.sort(np.hstack(places), axis=0), axis=1, return_inverse=True)
        summed = np.zeros((pairs.shape[1], shape[0]))
        np.add.at(summed, product.ravel(), np.hstack(columns).T)
        self._set(_nodes(nodes, shape), functions, pairs, summed.T.copy())

    def _set(
        self, nodes: dict[str, Floats], functions: tuple[str, ...], pairs: Integers, weights: Floats
    ) -> None:
        _check_count(weights.size)
        places = len(functions) * len(next(iter(nodes.values())))
        if weights.size == 0:
            raise DataError("the kernel has no weights but zero")
        if pairs.shape != (2, weights.shape[1]) or pairs.min() < 0 or pairs.max() >= places:
            raise DataError("the kernel's products do not match its weights and its nodes")
        self.nodes, self.functions, self.pairs = nodes, functions, pairs
        self.weights = _frozen(weights, "weights")

    @classmethod
    def of(
        cls,
        nodes: Mapping[str, Floats],
        functions: tuple[str, ...],
        pairs: Integers,
        weights: Floats,
    ) -> Self:
        kernel, count = cls.__new__(cls), max(map(np.size, nodes.values()), default=0)
        kernel._set(_nodes(nodes, (len(weights), count)), functions, pairs, weights)
        return kernel

    def __len__(self) -> int:
        return len(self.weights)

    def arrays(self) -> Iterator[Array]:
        yield from (*self.nodes.values(), self.pairs, self.weights)

    def rows(self, chosen: Integers) -> Self:
        part = copy(self)
        part.weights = self.weights[chosen]
        return part

    def centres(self) -> dict[str, Floats]:
        halfway = {name: v[self.pairs % len(v)].mean(0) for name, v in self.nodes.items()}
        return _centres(halfway, np.abs(self.weights))


@dataclass(eq=False, init=False)
class KernelFormula:
    """A formula of kernels, point by point: `KernelFormula("a / b", a=above, b=below)`."""

    text: str
    terms: dict[str, Kernel | QuadraticKernel]

    def __init__(self, text: str, /, **terms: Kernel | QuadraticKernel) -> None:
        self.text, self.terms, formula = text, dict(sorted(terms.items())), formulas.parse(text)
        if not terms or not all(isinstance(k, Kernel | QuadraticKernel) for k in terms.values()):
            raise DataError("write KernelFormula('a / b', a=Kernel(...), b=Kernel(...))")
        if set(formulas.names(formula)) - set(formulas.NUMBERS) != set(terms):
            raise DataError(f"the names in {text!r} must be the kernels', {', '.join(terms)}")
        if formulas.uses(formula, "mean") or formulas.uses(formula, "diff"):
            raise DataError("mean and diff have no meaning in a formula of kernels")
        if len({(len(kernel), frozenset(kernel.nodes)) for kernel in terms.values()}) > 1:
            raise DataError(f"the kernels of {text!r} differ in their points or their inputs")

    @property
    def _first(self) -> Kernel | QuadraticKernel:
        return next(iter(self.terms.values()))

    def __len__(self) -> int:
        return len(self._first)

    @property
    def nodes(self) -> dict[str, Floats]:
        terms = self.terms.values()
        return {name: np.concatenate([k.nodes[name] for k in terms]) for name in self._first.nodes}

    @property
    def functions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for k in self.terms.values() for name in k.functions))

    def arrays(self) -> Iterator[Array]:
        yield np.frombuffer(" ".join([self.text, *self.terms]).encode(), np.uint8)
        yield from (array for kernel in self.terms.values() for array in kernel.arrays())

    def rows(self, chosen: Integers) -> Self:
        return type(self)(self.text, **{n: kernel.rows(chosen) for n, kernel in self.terms.items()})

    def centres(self) -> dict[str, Floats]:
        return self._first.centres()


AnyKernel = Kernel | QuadraticKernel | KernelFormula
