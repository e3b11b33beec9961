"""What each of some numbers measures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from replicafit.measurement import formulas
from replicafit.measurement.bins import Bins
from replicafit.measurement.kernels import AnyKernel
from replicafit.support.arrays import numbers
from replicafit.support.errors import DataError
from replicafit.support.typing import Array, Flags, Floats, Integers

FORMULA_LIMIT = 1000
type Inputs = Mapping[str, ArrayLike | Bins]
type Measures = str | AnyKernel | Mapping[str, ArrayLike]
"""A formula, a kernel, or the coefficient of each function in a sum."""


class KernelBlock(NamedTuple):
    points: Integers
    kernel: AnyKernel


@dataclass(frozen=True, eq=False)
class Measurement:
    """Each point measures a sum of functions with `coefficients`, or a formula, or a kernel."""

    inputs: dict[str, Floats]
    """Of a bin, its centre. The inputs of a kernel's points are only labels."""
    bins: dict[str, Bins] = field(default_factory=dict)
    coefficients: dict[str, Floats] = field(default_factory=dict)
    formulas: dict[str, Integers] = field(default_factory=dict)
    """The points of each formula."""
    constants: dict[str, Floats] = field(default_factory=dict)
    """Numbers for each point, which formulas use by name."""
    kernels: tuple[KernelBlock, ...] = ()

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        measures: Measures,
        shape: tuple[int, ...],
        constants: Mapping[str, ArrayLike] | None = None,
    ) -> Measurement:
        """From what a user gives, broadcast to `shape` and flattened."""

        def columns(given: Mapping[str, Any], label: str) -> dict[str, Floats]:
            found = {}
            for name, entry in given.items():
                array = entry.centre if isinstance(entry, Bins) else numbers(entry, label + name)
                try:
                    if array.shape == (1,) and shape[-1:] > (1,) and len(shape) == 1:
                        raise ValueError
                    found[name] = np.broadcast_to(array, shape).ravel()
                except ValueError:
                    size = f"length {len(array)}" if array.ndim == 1 else f"shape {array.shape}"
                    count = np.prod(shape, dtype=int)
                    raise DataError(
                        f"{label}{name} has {size}, but there are {count} values"
                    ) from None
            return found

        points, centres = np.arange(np.prod(shape, dtype=int)), columns(inputs, "the input ")
        bins = {n: edges.spread(shape) for n, edges in inputs.items() if isinstance(edges, Bins)}
        own = columns(constants or {}, "the constant ")
        if isinstance(measures, Mapping):
            return cls(centres, bins, columns(measures, "the coefficient of "), constants=own)
        if isinstance(measures, str):
            return cls(centres, bins, formulas={measures: points}, constants=own)
        if not isinstance(measures, AnyKernel):
            raise DataError(f"measures is a formula or an rf.Kernel, not {type(measures).__name__}")
        if len(measures) != len(points):
            raise DataError(f"the kernel has {len(measures)} rows, for {len(points)} values")
        labels = centres or measures.centres()
        return cls(labels, bins, constants=own, kernels=(KernelBlock(points, measures),))

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def local(self) -> Flags:
        """The points whose inputs say where the functions are measured: all but the kernels'."""
        local = np.ones(len(self), bool)
        for block in self.kernels:
            local[block.points] = False
        return local

    @property
    def variables(self) -> tuple[str, ...]:
        """The inputs of the functions."""
        return tuple(self.kernels[0].kernel.nodes if self.kernels else self.inputs)

    @property
    def pointwise(self) -> bool:
        """Whether each number is a sum of functions at one point."""
        return not (self.bins or self.formulas or self.kernels)

    def formula_unknowns(self, text: str) -> list[str]:
        known = {*self.variables, *self.constants, *formulas.NUMBERS}
        return [name for name in formulas.names(formulas.parse(text)) if name not in known]

    @property
    def unknowns(self) -> tuple[str, ...]:
        """The names of the functions, and of any physical parameters."""
        named = (name for text in self.formulas for name in self.formula_unknowns(text))
        summed = (name for block in self.kernels for name in block.kernel.functions)
        return tuple(dict.fromkeys((*self.coefficients, *named, *summed)))

    def coverage(self) -> dict[str, Floats]:
        """For each input of the functions, the finite values at which they are measured."""
        local, found = self.local, {}
        for name in self.variables:
            parts = [block.kernel.nodes[name] for block in self.kernels]
            if name in self.bins:
                parts += [self.bins[name].low[local], self.bins[name].high[local]]
            elif local.any():
                parts.append(self.inputs[name][local])
            found[name] = (values := np.concatenate(parts))[np.isfinite(values)]
        return found

    def arrays(self) -> Iterator[Array]:
        yield from (*self.inputs.values(), *self.coefficients.values())
        yield from (*self.formulas.values(), *self.constants.values())
        yield from (array for edges in self.bins.values() for array in edges.arrays)
        for points, kernel in self.kernels:
            yield from (points, *kernel.arrays())

    def place(self, point: int) -> str:
        def value(name: str) -> str:
            if (edges := self.bins.get(name)) and edges.low[point] < edges.high[point]:
                return f"{edges.low[point]:g} to {edges.high[point]:g}"
            return f"{self.inputs[name][point]:g}"

        return ", ".join(f"{name}={value(name)}" for name in self.inputs)

    def check(self) -> None:
        if len(self.formulas) > FORMULA_LIMIT:
            raise DataError(
                f"there are {len(self.formulas)} formulas; the limit is {FORMULA_LIMIT}"
            )
        if shared := set(self.constants) & set(self.inputs):
            raise DataError(f"{shared.pop()!r} is both an input and a constant")
        for _, kernel in self.kernels:
            if set(kernel.nodes) != set(self.variables):
                raise DataError(
                    f"kernels have different inputs: {[*kernel.nodes]}, {self.variables}"
                )
        for text, points in self.formulas.items():
            formula = formulas.parse(text)
            if not self.formula_unknowns(text):
                raise DataError(f"the formula {text!r} holds no function: all its names are inputs")
            for name in set(formulas.names(formula)) & set(self.constants):
                if np.isnan(self.constants[name][points]).any():
                    raise DataError(f"the constant {name} is missing at some points of {text!r}")
            for derivative in formulas.uses(formula, "diff"):
                if derivative.operands[1] not in self.variables:
                    inputs = ", ".join(self.variables)
                    by = derivative.operands[1]
                    raise DataError(f"in {text!r}, {by!r} is not one of the inputs, {inputs}")

    def __getitem__(self, chosen: Integers | slice) -> Measurement:
        """Some of the points, none of them twice."""
        kept = np.arange(len(self))[chosen]
        new = np.full(len(self), -1)
        new[kept] = np.arange(len(kept))
        moved = {text: np.sort(new[points]) for text, points in self.formulas.items()}
        rows = [np.flatnonzero(new[block.points] >= 0) for block in self.kernels]
        kernels = tuple(
            KernelBlock(new[points[at]], kernel.rows(at))
            for (points, kernel), at in zip(self.kernels, rows, strict=True)
            if len(at)
        )
        names = self.inputs if kernels else self.variables
        bins = {name: edges[chosen] for name, edges in self.bins.items() if name in names}
        return Measurement(
            {name: self.inputs[name][chosen] for name in names if name in self.inputs},
            {name: edges for name, edges in bins.items() if (edges.low < edges.high).any()},
            {name: values[chosen] for name, values in self.coefficients.items()},
            {text: points[points >= 0] for text, points in moved.items() if points[-1] >= 0},
            {name: values[chosen] for name, values in self.constants.items()},
            kernels,
        )

    def renamed(self, inputs: Mapping[str, str], functions: Mapping[str, str]) -> Measurement:
        """With other spellings of the inputs, and of the functions that have coefficients."""
        return Measurement(
            {inputs.get(name, name): values for name, values in self.inputs.items()},
            {inputs.get(name, name): edges for name, edges in self.bins.items()},
            {functions.get(name, name): values for name, values in self.coefficients.items()},
            self.formulas,
            self.constants,
            self.kernels,
        )

    def _column(self, name: str) -> Floats:
        """For an input that these points lack, the centre of their kernel, or else NaN."""
        if name in self.inputs:
            return self.inputs[name]
        values = np.full(len(self), np.nan)
        for points, kernel in self.kernels:
            values[points] = kernel.centres().get(name, np.nan)
        return values

    @staticmethod
    def join(parts: Sequence[Measurement]) -> Measurement:
        starts = [0, *accumulate(map(len, parts))]

        def names(of: str) -> dict[str, None]:
            return dict.fromkeys(name for part in parts for name in getattr(part, of))

        def stacked(of: str, absent: float) -> dict[str, Floats]:
            return {
                name: np.concatenate(
                    [getattr(p, of).get(name, np.full(len(p), absent)) for p in parts]
                )
                for name in names(of)
            }

        def edges(part: Measurement, name: str) -> tuple[Array, ...]:
            if name in part.bins:
                return part.bins[name].arrays
            return *[np.nan_to_num(part._column(name))] * 2, np.zeros(len(part), bool)

        placed = list(zip(starts, parts, strict=False))
        return Measurement(
            {name: np.concatenate([p._column(name) for p in parts]) for name in names("inputs")},
            {
                name: Bins.unchecked(
                    *map(np.concatenate, zip(*(edges(p, name) for p in parts), strict=True))
                )
                for name in names("bins")
            },
            stacked("coefficients", 0.0),
            {
                text: np.concatenate(
                    [s + p.formulas[text] for s, p in placed if text in p.formulas]
                )
                for text in names("formulas")
            },
            stacked("constants", np.nan),
            tuple(KernelBlock(s + at, kernel) for s, p in placed for at, kernel in p.kernels),
        )
