"""A measurement as a map from the functions' values at some nodes to its numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from replicafit._core import Expression
from replicafit.measurement import formulas, quadrature
from replicafit.measurement.formulas import Formula, Operation
from replicafit.measurement.kernels import AnyKernel, Kernel, KernelFormula, QuadraticKernel
from replicafit.measurement.measurement import Measurement
from replicafit.measurement.quadrature import Rule
from replicafit.support.errors import ArgumentError, DataError
from replicafit.support.typing import Floats, Integers

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Points = dict[str, Floats]
type Steps = Callable[[str, Floats], Floats]
"""For an input and its values, the step of a derivative."""

# Fourth-order central differences, at this fraction of the distance over which a function changes.
OFFSETS, STENCIL, STEP = np.array([-2, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12, 2.0**-9


class Nodes(NamedTuple):
    """Where a function is needed, and which of the map's variables its values are."""

    points: Points
    variables: Integers


@dataclass(frozen=True, eq=False)
class Map:
    """Its variables are the physical parameters, and then the functions' values at their nodes."""

    expression: Expression
    parameters: tuple[str, ...]
    nodes: dict[str, Nodes]
    size: int
    visited: list[Points]
    """The nodes before any step of a derivative, which may pass the edge of a domain."""
    divisors: list[tuple[str, Expression]]
    differences: bool
    """Whether it takes differences of close values, which single precision cannot."""

    def gather(self, values: Callable[[str, Points], Floats], parameters: Floats) -> Floats:
        """(members, variables), from each function's values and (members, parameters)."""
        variables = np.empty((len(parameters), self.size))
        variables[:, : len(self.parameters)] = parameters
        for name, nodes in self.nodes.items():
            variables[:, nodes.variables] = values(name, nodes.points)
        return variables

    def linearise(self, variables: Floats) -> tuple[Floats, csr_array]:
        from scipy.sparse import csr_array

        values, slopes = self.expression.linearise(variables)
        return values, csr_array(slopes, shape=(len(values), self.size))


def _length(points: Points) -> int:
    return len(next(iter(points.values())))


def _sums(operand: Expression, starts: Integers, weights: Floats) -> Expression:
    """Weighted sums of runs of the operand."""
    return operand.linear(starts, np.arange(len(weights)), weights)


def _weighted(operand: Expression, weights: Floats) -> Expression:
    rows, columns = np.nonzero(weights)
    starts = np.searchsorted(rows, np.arange(len(weights) + 1))
    return operand.linear(starts, columns.copy(), weights[rows, columns])


def _picked(operand: Expression, at: Integers) -> Expression:
    return operand.linear(np.arange(len(at) + 1), at.copy(), np.ones(len(at)))


def _total(terms: list[Expression]) -> Expression:
    while len(terms) > 1:  # In pairs, so that the tree stays shallow.
        pairs = (terms[i : i + 2] for i in range(0, len(terms), 2))
        terms = [reduce(lambda a, b: a.binary("+", b), pair) for pair in pairs]
    return terms[0]


def _placed(operand: Expression, points: Integers, count: int) -> Expression:
    """The operand at these of `count` points, and zero at the others."""
    order = np.argsort(points)
    starts = np.searchsorted(points[order], np.arange(count + 1))
    return operand.linear(starts, order, np.ones(len(points)))


class Compiler:
    """Turns formulas at points into expressions, and keeps the nodes that they need."""

    def __init__(
        self,
        functions: Mapping[str, str],
        parameters: Sequence[str],
        steps: Steps | None = None,
        weight: Callable[[Points], Floats] | None = None,
    ) -> None:
        """`functions` gives the function that each name stands for. `weight` acts inside bins."""
        self.weight = weight
        self.functions, self.parameters, self.steps = functions, tuple(parameters), steps
        self.size = len(parameters)
        self._nodes: dict[str, list[Nodes]] = {}
        self._known: dict[tuple[str, int], Expression] = {}
        self._shared: dict[Kernel | QuadraticKernel, tuple[Points, Integers]] = {}
        self._visited: list[Points] = []
        self._divisors: list[tuple[str, Expression]] = []
        self._differences = False

    def function(self, name: str, points: Points) -> Expression:
        key = self.functions[name], id(points)
        if key not in self._known:
            variables = self.size + np.arange(_length(points))
            self.size += len(variables)
            if self.size > quadrature.NODE_LIMIT:
                raise DataError(
                    f"the measurement needs over {quadrature.NODE_LIMIT} nodes, the limit"
                )
            self._nodes.setdefault(key[0], []).append(Nodes(points, variables))
            self._known[key] = Expression.variables(variables)
        return self._known[key]

    def _name(self, name: str, points: Points) -> Expression:
        if name in points:
            return Expression.constant(points[name])
        if name in self.parameters:
            return Expression.variables(np.full(_length(points), self.parameters.index(name)))
        if name in self.functions:
            return self.function(name, points)
        if name in formulas.NUMBERS:
            return self.formula(formulas.NUMBERS[name], points)
        known = ", ".join([*points, *self.parameters, *self.functions])
        raise ArgumentError(f"a formula has the unknown name {name!r}. The names are {known}")

    def _derivative(self, operand: Formula, by: str, points: Points) -> Expression:
        if self.steps is None:
            raise ArgumentError("diff has no meaning in a prefactor")
        self._differences = True
        # With powers of two, the stencil's points are exact however far they are from zero.
        steps = 2.0 ** np.round(np.log2(self.steps(by, points[by])))
        steps = np.maximum(steps, np.spacing(2 * np.abs(points[by])))[:, None]
        moved = {name: np.repeat(values, len(OFFSETS)) for name, values in points.items()}
        moved[by] = (points[by][:, None] + steps * OFFSETS).ravel()
        starts = len(OFFSETS) * np.arange(len(steps) + 1)
        return _sums(self.formula(operand, moved), starts, (STENCIL / steps).ravel())

    def formula(
        self,
        formula: Formula,
        points: Points,
        mean: Callable[[Formula], Expression] | None = None,
        terms: Mapping[str, Expression] | None = None,
    ) -> Expression:
        """`points` holds the inputs and the constants, and `terms` what other names stand for."""
        if isinstance(formula, str):
            return terms[formula] if terms and formula in terms else self._name(formula, points)
        if not isinstance(formula, Operation):
            return Expression.constant(np.full(_length(points), formula))
        operator, operands = formula
        if operator == "mean":
            if mean is None:
                raise ArgumentError("mean has no meaning in a prefactor")
            return mean(operands[0])
        if operator == "diff":
            return self._derivative(operands[0], str(operands[1]), points)
        first, *others = (self.formula(operand, points, mean, terms) for operand in operands)
        if operator == "/" and set(formulas.names(operands[1])) & {*self.functions, *(terms or ())}:
            self._divisors.append((formulas.written(operands[1]), others[0]))
        return first.binary(operator, others[0]) if others else first.call(operator)

    def _rule(
        self, measurement: Measurement, at: Integers, levels: Integers, centres: Points
    ) -> Rule:
        bins = {name: edges[at] for name, edges in measurement.bins.items() if name in centres}
        rule = quadrature.rule(centres, bins, levels[at])
        self._visited.append(rule.points)
        return (
            rule._replace(weights=rule.weights * self.weight(rule.points)) if self.weight else rule
        )

    def _averaged(self, formula: Formula, centres: Points, rule: Rule) -> Expression:
        """Over bins, all of the formula is averaged unless it says where."""

        def mean(operand: Formula) -> Expression:
            return _sums(self.formula(operand, rule.points), rule.starts, rule.weights)

        if not formulas.uses(formula, "mean"):
            return mean(formula)
        if loose := _outside_means(formula) & set(self.functions):
            raise ArgumentError(f"beside a mean(...), {loose.pop()} must stand inside one too")
        return self.formula(formula, centres, mean)

    def _share_nodes(self, kernels: Iterable[AnyKernel]) -> None:
        """Kernels of the same functions share the variables of their common nodes."""
        groups: dict[frozenset[str], list[Kernel | QuadraticKernel]] = {}
        for kernel in kernels:
            for term in kernel.terms.values() if isinstance(kernel, KernelFormula) else [kernel]:
                groups.setdefault(frozenset(term.functions), []).append(term)
        for terms in groups.values():
            names = [*terms[0].nodes]
            listed = [np.column_stack([term.nodes[name] for name in names]) for term in terms]
            nodes, places = np.unique(np.vstack(listed), axis=0, return_inverse=True)
            self._visited.append(points := dict(zip(names, nodes.T.copy(), strict=True)))
            parts = np.split(places.ravel(), np.cumsum([len(own) for own in listed]))
            self._shared |= {term: (points, at) for term, at in zip(terms, parts, strict=False)}

    def _kernel(self, kernel: AnyKernel) -> Expression:
        if isinstance(kernel, KernelFormula):
            terms = {name: self._kernel(term) for name, term in kernel.terms.items()}
            points = {"": np.empty(len(kernel))}
            return self.formula(formulas.parse(kernel.text), points, None, terms)
        nodes, own = self._shared[kernel]
        values = [
            _picked(self.formula(n if n in self.functions else formulas.parse(n), nodes), own)
            for n in kernel.functions
        ]
        if isinstance(kernel, Kernel):
            return _total([*map(_weighted, values, kernel.weights.values(), strict=True)])
        places = np.arange(len(own) * len(values)).reshape(len(values), -1)
        joined = _total([_placed(v, at, places.size) for v, at in zip(values, places, strict=True)])
        first, second = (_picked(joined, at) for at in kernel.pairs)
        return _weighted(first.binary("*", second), kernel.weights)

    def _parts(
        self, measurement: Measurement, levels: Integers
    ) -> list[tuple[Integers, Expression]]:
        parts, inputs = [], measurement.inputs
        for name, factors in measurement.coefficients.items():
            if len(at := np.flatnonzero(factors)):
                centres = {key: inputs[key][at] for key in measurement.variables}
                rule = self._rule(measurement, at, levels, centres)
                weights = rule.weights * factors[at][rule.owner]
                parts.append((at, _sums(self.function(name, rule.points), rule.starts, weights)))
        for text, at in measurement.formulas.items():
            centres = {key: inputs[key][at] for key in measurement.variables}
            centres |= {key: values[at] for key, values in measurement.constants.items()}
            rule = self._rule(measurement, at, levels, centres)
            parts.append((at, self._averaged(formulas.parse(text), centres, rule)))
        self._share_nodes(block.kernel for block in measurement.kernels)
        return parts + [(at, self._kernel(kernel)) for at, kernel in measurement.kernels]

    def map(self, measurement: Measurement, levels: Integers) -> Map:
        """`levels` sets how finely each bin is integrated."""
        count, inputs = len(measurement), measurement.variables
        terms = [_placed(term, at, count) for at, term in self._parts(measurement, levels)]
        total = _total(terms or [Expression.constant(np.zeros(count))])
        nodes = {
            name: Nodes(
                {key: np.concatenate([part.points[key] for part in parts]) for key in inputs},
                np.concatenate([part.variables for part in parts]),
            )
            for name, parts in self._nodes.items()
        }
        visited = [{name: points[name] for name in inputs} for points in self._visited]
        return Map(
            total, self.parameters, nodes, self.size, visited, self._divisors, self._differences
        )


def _outside_means(formula: Formula) -> set[str]:
    if not isinstance(formula, Operation):
        return {formula} if isinstance(formula, str) else set()
    operands = () if formula.operator == "mean" else formula.operands
    return {name for operand in operands for name in _outside_means(operand)}


def evaluate(text: str, points: Mapping[str, Floats]) -> Floats:
    """A formula of the inputs alone."""
    expression = Compiler({}, ()).formula(formulas.parse(text), dict(points))
    return expression.apply(np.empty((1, 0)), None)[0]


def refined(
    measurement: Measurement,
    levels: Integers,
    values: Callable[[Measurement, Integers], Floats],
    tolerance: Callable[[Integers, Floats, bool], Floats],
) -> Integers:
    """The lowest levels, from these up, at which finer ones change no value by its tolerance.

    `values` gives (members, points). `tolerance` takes some points, their values, and whether
    this is the last level.
    """
    levels, pending = levels.copy(), np.zeros(len(measurement), bool)
    for edges in measurement.bins.values():
        pending |= (edges.low < edges.high) & measurement.local
        levels = np.maximum(levels, quadrature.LEAST_OPEN_LEVEL * edges.open)
    at, coarse = np.flatnonzero(pending), None
    highest = int(np.searchsorted(quadrature.ORDERS ** float(len(measurement.bins)), 2**16))
    highest = min(highest, len(quadrature.ORDERS) - 1)
    while len(at):
        part = measurement[at]
        coarse = values(part, levels[at]) if coarse is None else coarse
        fine, last = values(part, levels[at] + 1), bool(levels[at].max() + 1 >= highest)
        unsettled = ~(np.abs(fine - coarse) <= tolerance(at, fine, last)).all(0)
        if (hopeless := unsettled & (levels[at] + 1 >= highest)).any():
            place = measurement.place(int(at[np.argmax(hopeless)]))
            raise ArgumentError(f"the integral over {place} does not converge")
        at, coarse = at[unsettled], fine[:, unsettled]
        levels[at] += 1
    return levels
