"""What a data set holds, and the conditions that it must meet."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from replicafit import _core
from replicafit.measurement import Measurement
from replicafit.support.errors import DataError, ReplicafitWarning
from replicafit.support.typing import Array, Flags, Floats, Integers

POINT_LIMIT = 2_000_000
SOURCE_LIMIT = 5000
SHIFT_LIMIT = 200_000_000
INPUT_LIMIT = 64
NAME_LIMIT = 256
MAGNITUDE_LIMIT = 1e100
# A dense matrix is checked in strips, which need little memory and let Ctrl-C in.
ROWS_AT_ONCE = 64
# Tables round their errors, so an overall normalisation is constant only this far.
ROUNDING = 0.05
ADDITIVE, MULTIPLICATIVE = "sys_", "norm_"
type Missing = Literal["refuse", "drop"]
MISSING_HINT = "To leave out such points, give missing='drop'."
# The names of the details. An input's error is named by the prefix and the input.
EXPOSURE, BACKGROUND, MOVED, INPUT_ERROR = "exposure", "background", "move", "error of "


class DenseBlock(NamedTuple):
    """A covariance matrix that adds to the other errors of some points."""

    points: Integers
    matrix: Floats

    def whole(self, uncorrelated: Floats) -> Floats:
        """With its points' other errors."""
        return self.matrix + np.diag(uncorrelated[self.points] ** 2)

    def own_variances(self, uncorrelated: Floats) -> Floats:
        """What can be taken out of `whole` as the points' own: in proportion to the variances that
        remain when all the other points are known."""
        from scipy.linalg import lapack

        whole = self.whole(uncorrelated)
        scale = np.sqrt(np.diag(whole))
        inverse = np.tril(
            lapack.dpotri(lapack.dpotrf(whole / np.outer(scale, scale), lower=1)[0], lower=1)[0]
        )
        inverse += np.tril(inverse, -1).T
        own = 1 / np.diag(inverse)
        # By power iteration, the largest share of them that leaves the rest a covariance.
        vector = np.cos(np.arange(len(own)) ** 2.0)
        for _ in range(60):
            vector = own * (inverse @ (vector / np.linalg.norm(vector)))
        return own * scale**2 / (1.001 * max(float(np.linalg.norm(vector)), 1.0))


def check_size(points: int, sources: int, dense: int = 0) -> None:
    if points == 0:
        raise DataError("the data set is empty: it has no points")
    for count, limit, what in (
        (points, POINT_LIMIT, "points"),
        (sources, SOURCE_LIMIT, "correlated sources"),
        (points * sources, SHIFT_LIMIT, "points times correlated sources"),
        (dense, _core.DENSE_LIMIT, "points in a dense covariance matrix"),
    ):
        if count > limit:
            raise DataError(f"there are {count} {what}, and the limit is {limit}")


def report_left_out(kept: Flags, reason: str, place: Callable[[int], str]) -> None:
    first = place(int(np.argmin(kept)))
    if not kept.any():
        raise DataError(f"{first}: no point is left without those with {reason}")
    if not kept.all():
        count = f"{np.count_nonzero(~kept)} of {len(kept)} points"
        message = f"{first}: left out {count} with {reason}, of which this is the first"
        warnings.warn(message, ReplicafitWarning, stacklevel=4)


def check_names(experiments: Iterable[str]) -> None:
    """Each point holds its experiment's name."""
    if any(len(name) > NAME_LIMIT for name in experiments):
        raise DataError(f"an experiment's name is longer than {NAME_LIMIT} characters")


@dataclass(frozen=True, eq=False)
class Contents:
    name: str
    measurement: Measurement
    values: Floats
    experiment: Array
    uncorrelated: Floats
    power: Floats
    """The uncorrelated error goes as this power of the value; NaN where that is not declared."""
    sources: tuple[str, ...]
    """Each starts with ADDITIVE or MULTIPLICATIVE."""
    sizes: Floats
    """(points, sources): absolute for an additive source, else a fraction of the value."""
    dense: tuple[DenseBlock, ...]
    units: dict[str, str] = field(default_factory=dict)
    """Of the inputs and of what is measured, by name, where the data came with them."""
    labels: dict[str, str] = field(default_factory=dict)
    """What to write on an axis in place of a name."""
    details: dict[str, Floats] = field(default_factory=dict)
    """Numbers that only some points have, and that are 0 for the others: a count's exposure and
    background, an input's error, and the move of a value by the rule for asymmetric errors."""
    notes: tuple[str, ...] = ()
    """What was done to a matrix."""

    def detail(self, name: str) -> Floats:
        return self.details.get(name, np.broadcast_to(0.0, len(self.values)))

    @property
    def counted(self) -> Flags:
        return self.detail(EXPOSURE) > 0

    @property
    def input_errors(self) -> dict[str, Floats]:
        named = self.details.items()
        return {n.removeprefix(INPUT_ERROR): e for n, e in named if n.startswith(INPUT_ERROR)}

    def freeze(self) -> None:
        columns = (*self.measurement.arrays(), self.experiment, self.power)
        blocks = (array for block in self.dense for array in block)
        for array in (
            *columns,
            *blocks,
            *self.details.values(),
            self.values,
            self.uncorrelated,
            self.sizes,
        ):
            array.flags.writeable = False

    @property
    def multiplicative(self) -> Flags:
        return np.array([source.startswith(MULTIPLICATIVE) for source in self.sources], bool)

    @cached_property
    def experiments(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.experiment.tolist()))

    @cached_property
    def experiment_index(self) -> Integers:
        """Each point's place in `experiments`."""
        names, indices = np.unique(self.experiment, return_inverse=True)
        places = {name: place for place, name in enumerate(self.experiments)}
        return np.array([places[name] for name in names.tolist()], np.int64)[indices]

    @cached_property
    def experiment_points(self) -> list[Integers]:
        order = np.argsort(self.experiment_index, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.experiment_index))[:-1])

    @cached_property
    def without_errors(self) -> Flags:
        """The experiments whose points have no errors, or only normalisations that they share."""
        bare = np.bincount(self.experiment_index, self.own_errors > 0) == 0
        for index in np.flatnonzero(bare):
            points = self.experiment_points[index]
            used = self.sizes[points].any(0)
            bare[index] = self.overall[used].all() and used.sum() < len(points)
        return bare

    @cached_property
    def overall(self) -> Flags:
        """Which sources are normalisations as in eq. (9): one fraction in each experiment."""
        overall = self.multiplicative
        for experiment in self.experiments:
            sizes = self.sizes[np.ix_(self.experiment == experiment, overall)]
            high = sizes.max(0, where=sizes != 0, initial=-1e300)
            low = sizes.min(0, where=sizes != 0, initial=1e300)
            overall[overall.copy()] = high - low <= ROUNDING * np.abs(high)
        return overall

    @cached_property
    def own_errors(self) -> Floats:
        errors = self.uncorrelated.copy()
        for points, matrix in self.dense:
            errors[points] = np.hypot(errors[points], np.sqrt(np.diag(matrix)))
        errors.flags.writeable = False
        return errors

    @cached_property
    def dense_variances(self) -> list[Floats]:
        return [block.own_variances(self.uncorrelated) for block in self.dense]

    def place(self, point: int) -> str:
        """Where a point is, for an error message."""
        experiment = self.experiment[point]
        within = np.count_nonzero(self.experiment[:point] == experiment)
        inputs = self.measurement.place(point)
        return f"experiment {str(experiment)!r}, point {within} (counting from 0; {inputs})"

    def refuse(self, bad: Flags, problem: str) -> None:
        if bad.any():
            raise DataError(f"{self.place(int(np.argmax(bad)))}: {problem}")

    def check_finite(self, label: str, values: Floats) -> None:
        if values.size and -MAGNITUDE_LIMIT <= values.min() <= values.max() <= MAGNITUDE_LIMIT:
            return
        self.refuse(np.isnan(values), f"{label} is NaN or masked. {MISSING_HINT}")
        self.refuse(np.abs(values) > MAGNITUDE_LIMIT, f"{label} is infinite or beyond 1e100")

    def check(self) -> None:
        points = len(self.values)
        check_size(points, len(self.sources), max((len(b.points) for b in self.dense), default=0))
        measurement = self.measurement
        if not 1 <= len(measurement.inputs) <= INPUT_LIMIT:
            raise DataError(f"a data set needs 1 to {INPUT_LIMIT} inputs, and a function")
        measurement.check()
        if not measurement.unknowns:
            raise DataError("a data set needs a function")
        # Points of different kernels, and the points beside them, lack each other's labels.
        joined = len(measurement.kernels) + measurement.local.any() > 1
        inputs = [n for n in measurement.inputs if not joined or n in measurement.variables]
        for label, values in (
            *((f"the input {name}", measurement.inputs[name]) for name in inputs),
            ("the value", self.values),
            ("the uncorrelated error", self.uncorrelated),
            *((f"the coefficient of {name}", c) for name, c in measurement.coefficients.items()),
        ):
            self.check_finite(label, values)
        largest = np.maximum(self.sizes.max(0), -self.sizes.min(0))
        for index in np.flatnonzero(~(largest <= MAGNITUDE_LIMIT)):
            self.check_finite(f"the error {self.sources[index]}", self.sizes[:, index])
        self.refuse(self.uncorrelated < 0, "the uncorrelated error is negative")
        self.refuse((self.power < 0) | (self.power > 1), "error_power lies between 0 and 1")
        self._check_details()
        for block in self.dense:
            self._check_dense(block)

    def _check_details(self) -> None:
        for name, values in self.details.items():
            self.check_finite(f"the {name}", values)
            self.refuse((values < 0) & (name != MOVED), f"the {name} is negative")
        for name, errors in self.input_errors.items():
            if name not in self.measurement.inputs:
                raise DataError(f"there is an {INPUT_ERROR}{name}, which is no input")
            wide = ~self.measurement.local
            if (bins := self.measurement.bins.get(name)) is not None:
                wide |= bins.low < bins.high
            self.refuse(
                wide & (errors > 0), f"a bin or a kernel cannot have an {INPUT_ERROR}{name}"
            )

    def _check_dense(self, block: DenseBlock) -> None:
        matrix, size = block.matrix, len(block.points)

        def refuse(test: Callable[[slice], Flags], problem: str) -> None:
            for first in range(0, size, ROWS_AT_ONCE):
                if (bad := test(slice(first, first + ROWS_AT_ONCE))).any():
                    i, j = np.argwhere(bad)[0] + (first, 0)
                    place = self.place(block.points[i])
                    raise DataError(f"{place}: the covariance matrix {problem} at [{i}, {j}]")

        refuse(lambda rows: ~(np.abs(matrix[rows]) <= MAGNITUDE_LIMIT**2), "is NaN or infinite")
        negative = np.diag(np.diag(matrix) < 0)
        refuse(lambda rows: negative[rows], "is not positive definite: it is negative")
        root = np.sqrt(np.diag(matrix))
        refuse(
            lambda rows: np.abs(matrix[rows] - matrix.T[rows]) > np.outer(1e-6 * root[rows], root),
            "is not symmetric",
        )
