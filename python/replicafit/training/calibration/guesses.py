"""What the data say of each function before any fit."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from replicafit.data.scaling import ranks
from replicafit.model.forms import Feature, Form
from replicafit.support.errors import DataError
from replicafit.support.typing import Flags, Floats, Integers
from replicafit.training.linear import Linearised
from replicafit.training.problem import Problem

# A point whose error is this many times all that the values do says nothing of their scales.
USELESS = 30
# The share of a datum above which it measures a function alone.
ALONE = 0.7
SOLVING_STEPS = 40


@dataclass(frozen=True, eq=False)
class Guess:
    """Of a function without its prefactor."""

    values: Floats
    errors: Floats
    nodes: Integers
    """Where those were measured, if the data measure the function alone anywhere."""
    size: float
    everywhere: Floats
    """At each node, a value to start from, and its error."""


def useful(problem: Problem) -> Flags:
    values, own = problem.data.values, problem.own
    reach = abs((values - 2 * own).max() - (values + 2 * own).min())
    return own <= USELESS * (reach + np.median(own))


def bare(problem: Problem, outputs: list[Floats]) -> Linearised:
    """With these values of the functions, apart from their prefactors."""
    form = Form(features=tuple(Feature(input=name) for name in problem.coverage))
    return Linearised(problem, [form] * len(outputs), outputs, problem.start)


def response(problem: Problem, function: int, slopes: csr_array, sizes: Floats) -> Floats:
    """How far each row moves when a function changes by `sizes`, slowly over the inputs."""
    squares = (slopes @ sizes) ** 2
    for name, values in problem.points[function].items():
        covered = problem.coverage[name]
        place = 3 * np.tanh((values - covered.mean()) / (3 * np.ptp(covered) or 1.0))
        squares += (slopes @ (sizes * place)) ** 2 + (slopes @ (sizes * place**2)) ** 2
    return np.sqrt(squares)


def _spread_out(problem: Problem, function: int, nodes: Integers, values: Floats) -> Floats:
    """Each node takes the nearest of these values."""
    from scipy.spatial import KDTree

    places = np.column_stack([ranks(v) for v in problem.points[function].values()])
    return values[:, KDTree(places[nodes]).query(places)[1]]


def _constant(problem: Problem, outputs: list[Floats], function: int) -> float:
    """For a function that only formulas hold: the constant that suits the data best."""
    factors = np.geomspace(1e-12, 1e12, 49)
    factors = factors[np.argsort(np.abs(np.log(factors)))]
    # In any units, it is within those decades of another function, of the data, or of 1.
    known = np.abs([*(np.abs(z).max() for z in outputs), np.abs(problem.data.values).max(), 1])
    decades = dict.fromkeys(np.round(np.log10(known[known > 0]) / 12) * 12)
    sizes = np.concatenate([10.0**decade * factors for decade in decades])
    tried, misses = np.r_[sizes, -sizes], []
    for value in tried:
        at = [0 * z + value if index == function else z for index, z in enumerate(outputs)]
        pulls = bare(problem, at).misses[: len(problem.data)] / problem.own
        misses.append(np.sum(np.log1p(np.nan_to_num(pulls, nan=1e150).clip(-1e150, 1e150) ** 2)))
    return float(tried[np.argmin(np.round(misses, 6))])


def _solved(problem: Problem, outputs: list[Floats], function: int) -> Guess:
    """For a function that only formulas hold: what each datum says of it, given the others."""
    value, count, none = _constant(problem, outputs, function), len(problem.data), np.empty(0)
    flat = np.full(len(outputs[function]), value)

    def linear(own: Floats) -> Linearised:
        return bare(problem, [own if index == function else z for index, z in enumerate(outputs)])

    slopes, own = linear(flat).slopes[function][:count], flat
    owner, rows = np.asarray(abs(slopes).argmax(0)).ravel(), np.flatnonzero(abs(slopes).sum(1))
    for _ in range(SOLVING_STEPS):
        # Newton's steps in the logarithm, all the nodes of a datum together.
        misses, moves = (here := linear(own)).misses[:count], here.slopes[function][:count] @ own
        met = np.abs(misses[rows]) < problem.own[rows]
        if met.all():
            break
        own = own * np.exp(np.nan_to_num(misses / moves).clip(-1, 1))[owner]
    rows = rows[met & (moves[rows] != 0)]
    if 2 * len(rows) <= len(met):
        return Guess(
            none, none, none.astype(np.int64), abs(value), np.array([flat, abs(flat) / 10])
        )
    nodes = np.asarray(abs(slopes[rows]).argmax(1)).ravel()
    # The others' guesses are rough too.
    shares = np.hypot(problem.data.errors[rows] / moves[rows], 0.1)
    known = np.array([own[nodes], shares * np.abs(own[nodes])])
    size = float(np.sqrt(np.mean(known[0] ** 2)))
    return Guess(known[0], known[1], nodes, size, _spread_out(problem, function, nodes, known))


def _with_tails(problem: Problem, function: int, slopes: csr_array, guess: Floats) -> Floats:
    """In an open bin it falls as a power from the edge, so as to have about the bin's total."""
    data = problem.data
    for name, edges in data.bins.items():
        for row in np.flatnonzero(edges.open):
            nodes = slopes[[row]].indices
            edge = edges.high[row] if np.isinf(edges.low[row]) else edges.low[row]
            reach = 2 * np.hypot(data.values[row], problem.own[row]) / np.hypot(*guess[:, nodes])
            guess[:, nodes] /= (
                1 + np.abs(problem.points[function][name][nodes] - edge) / reach
            ) ** 3
    return guess


def guesses(problem: Problem) -> list[Guess]:
    count, sizes = len(problem.data), [len(next(iter(p.values()))) for p in problem.points]
    first, second = (
        bare(problem, [np.full(size, base ** (1 + index / 7)) for index, size in enumerate(sizes)])
        for base in (1.1, 2.3)
    )
    slopes = [matrix[:count] for matrix in first.slopes]
    sums, spans = np.array([[m.sum(1), abs(m).sum(1)] for m in slopes]).transpose(1, 0, 2)
    changes = sum(abs(a - b[:count]).sum(1) for a, b in zip(slopes, second.slopes, strict=True))
    linear = (changes <= 1e-9 * spans.sum(0)) & useful(problem)
    moves = sum(matrix @ z for matrix, z in zip(slopes, first.outputs, strict=True))
    constants = first.predictions[:count] - moves
    # Their rounding could swamp values that are small in their units.
    own = problem.data.values - constants * (np.abs(constants) > 1e-12 * spans.sum(0))
    opened = np.any([np.zeros(count), *(edges.open for edges in problem.data.bins.values())], 0)
    found: list[Guess | None] = []
    for index, (name, matrix) in enumerate(zip(problem.settings.model, slopes, strict=True)):
        if (typical := problem.typical(name)) is not None:
            everywhere, none = np.outer(typical, np.ones(sizes[index])), np.empty(0)
            found.append(Guess(none, none, none.astype(np.int64), np.hypot(*typical), everywhere))
            continue
        if not (spans[index] != 0).any():
            raise DataError(f"no point measures {name}: its coefficients or its prefactor are zero")
        moved = response(problem, index, matrix, np.ones(sizes[index]))
        rows = np.flatnonzero(linear & (moved > 0))
        if not len(rows):
            found.append(None)
            continue
        strong = rows[moved[rows] >= 0.3 * np.quantile(moved[rows], 0.9)]
        size = float(np.sqrt(np.mean((np.hypot(own, problem.own)[strong] / moved[strong]) ** 2)))
        alone = rows[np.abs(sums[index, rows]) > ALONE * spans[:, rows].sum(0)]
        closed = alone[~opened[alone]]
        alone = closed if len(closed) else alone
        nodes = np.asarray(abs(matrix[alone]).argmax(1)).ravel() if len(alone) else alone
        values = own[alone] / sums[index, alone]
        errors = problem.data.errors[alone] / np.abs(sums[index, alone])
        everywhere = np.full((2, sizes[index]), size) * [[1 + index / 7], [1]]
        if len(alone):
            everywhere = _spread_out(problem, index, nodes, np.array([values, errors]))
            single = np.diff(matrix.indptr)[alone] == 1
            everywhere[:, nodes[single]] = values[single], errors[single]
        if len(closed) and not problem.settings.model[name].prefactor:
            everywhere = _with_tails(problem, index, matrix, everywhere)
        found.append(Guess(values, errors, nodes, size, everywhere))
    outputs = [
        z if guess is None else guess.everywhere[0]
        for z, guess in zip(first.outputs, found, strict=True)
    ]
    for index in [index for index, guess in enumerate(found) if guess is None]:
        found[index] = guess = _solved(problem, outputs, index)
        outputs[index] = guess.everywhere[0]
    return [guess for guess in found if guess is not None]
