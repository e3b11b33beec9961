"""Measurements with correlated errors."""

from __future__ import annotations

import hashlib
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from replicafit.data import counts
from replicafit.data.assemble import assemble
from replicafit.data.asymmetric import AsymmetricRule, moves
from replicafit.data.contents import (
    BACKGROUND,
    EXPOSURE,
    MOVED,
    Contents,
    DenseBlock,
    Missing,
    check_size,
)
from replicafit.data.error_model import ErrorModel
from replicafit.data.given import Error, gather, without_missing
from replicafit.data.rounding import mended
from replicafit.data.summary import summarise
from replicafit.data.uncertain import uncertain_numbers
from replicafit.measurement import Bins, Measurement
from replicafit.measurement.kernels import AnyKernel
from replicafit.measurement.measurement import Inputs
from replicafit.support.arguments import ReplicaChoice, replica_numbers, whole_number
from replicafit.support.arrays import numbers
from replicafit.support.display import Displayed, Section
from replicafit.support.errors import ArgumentError, DataError, ReplicafitWarning
from replicafit.support.typing import Array, Floats, PathLike

if TYPE_CHECKING:
    import pandas as pd


class Dataset(Displayed):
    """Measurements of one or more functions, with their errors. Immutable.

    Args:
        inputs: The variables that the function depends on, by name: values, or `Bins`. A
            DataFrame will do.
        values: The measured values. Numbers of `uncertainties` or gvar bring their covariance.
        uncorrelated: One error for each point, or several by name, which add in quadrature.
        correlated: For each additive source, the signed shift of each point at one sigma.
        normalisation: The same for sources that scale with the value.
        covariance: A dense matrix, which adds to any other errors.
        experiment: The experiment's name, or one for each point.
        name: What was measured. "F2", with inputs x and Q2, gets a structure function's model.
        measures: What each value is, if not the function `name` itself: a formula such as
            `"d / p"` or `"n * diff(f, x)"`, or a `Kernel`.
        constants: Numbers for each point, which the formula uses by name.
        error_power: The power of the value that the uncorrelated error goes as: 1 for a
            percentage, 0.5 for the root of a count, 0 for neither. By default a fit estimates it.
        input_errors: The standard deviations of the inputs, by name.
        coefficients: Where each value is a sum of several functions, the factor of each.
        asymmetric: The rule for errors that are given as `Asymmetric(plus, minus)`.
        missing: "drop" leaves out the points with a masked or NaN entry, and says how many.
        units: By the name of an input, or of what is measured. Quantities are converted to them,
            and by default keep their own.
        labels: What plots write in place of those names.

    An error is absolute, unless it is `Relative(0.02)` or `"2%"`. Of shape (2, points), it is the
    sizes down and up, as in matplotlib. pandas objects are matched by their labels.
    """

    uncertain: Any = None
    """The values, if they were given as numbers that carry their correlations."""

    def __init__(
        self,
        inputs: Inputs,
        values: ArrayLike | None = None,
        uncorrelated: Error | Mapping[str, Error] | None = None,
        correlated: Mapping[str, Error] | None = None,
        normalisation: Mapping[str, Error] | None = None,
        covariance: ArrayLike | None = None,
        *,
        experiment: ArrayLike = "data",
        name: str | None = None,
        measures: str | AnyKernel | None = None,
        constants: Mapping[str, ArrayLike] | None = None,
        error_power: ArrayLike | None = None,
        input_errors: Mapping[str, Error] | None = None,
        coefficients: Mapping[str, ArrayLike] | None = None,
        asymmetric: AsymmetricRule = "dagostini",
        missing: Missing = "refuse",
        units: Mapping[str, str] | None = None,
        labels: Mapping[str, str] | None = None,
        _counting: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        if measures is not None and coefficients is not None:
            raise DataError("give measures= or coefficients=, and not both")
        if name is None:
            name = measures if isinstance(measures, str) else "f" if measures is None else "data"
        errors = {"correlated": correlated, "normalisation": normalisation}
        try:
            arrays = gather(
                name=str(name),
                inputs=inputs,
                values=values,
                errors={"uncorrelated": uncorrelated} | errors,
                covariance=covariance,
                experiment=experiment,
                measures=measures,
                coefficients=coefficients,
                constants=constants,
                power=error_power,
                chosen_units=units,
                input_errors=input_errors,
                counting=_counting or {},
            )
            contents = assemble(without_missing(arrays, missing), labels, asymmetric)
        except DataError as problem:
            if not isinstance(experiment, str) or str(problem).startswith("experiment"):
                raise
            raise DataError(f"experiment {experiment!r}: {problem}") from None
        self.uncertain = uncertain_numbers(values)
        contents.check()
        if _counting:
            counts.check(contents)
        self.__setstate__(mended(contents))
        for caution in moves(contents, self.errors, 1.0) if MOVED in contents.details else ():
            warnings.warn(caution, ReplicafitWarning, stacklevel=2)

    @classmethod
    def from_counts(
        cls,
        inputs: Inputs,
        counts: ArrayLike,
        exposure: ArrayLike = 1,
        background: ArrayLike = 0,
        **options: Any,
    ) -> Dataset:
        """Counts that are Poisson with the mean `exposure * f + background`. Bins may be empty.

        The values are `(counts - background) / exposure`. The options are those of `Dataset`.
        """
        if own := {"uncorrelated", "covariance", "error_power"} & set(options):
            raise ArgumentError(f"counts bring their own errors, and take no {own.pop()}=")
        counting = {EXPOSURE: exposure, BACKGROUND: background}
        return cls(inputs, counts, error_power=0, _counting=counting, **options)

    @classmethod
    def from_samples(cls, inputs: Inputs, samples: ArrayLike, **options: Any) -> Dataset:
        """The mean of independent samples, (samples, points), as from a simulation.

        Its covariance allows for their number, which may be below that of the points. The options
        are those of `Dataset`.
        """
        from replicafit.data.samples import LEAST_SAMPLES, covariance_of_mean

        if own := {"covariance", "missing", "units"} & set(options):
            raise ArgumentError(f"from_samples takes no {own.pop()}=")
        rows = numbers(samples, "the samples")
        if rows.ndim != 2 or len(rows) < LEAST_SAMPLES:
            raise DataError(
                f"the samples must be an array (samples, points) of {LEAST_SAMPLES} samples or "
                f"more, and have the shape {rows.shape}"
            )
        check_size(rows.shape[1], 0, rows.shape[1])
        contents = cls(inputs, rows.mean(0), **options).contents
        contents.refuse(np.ptp(rows, axis=0) == 0, "all the samples are equal, and give no error")
        matrix, note = covariance_of_mean(rows, contents.measurement.inputs)
        dense = (DenseBlock(np.arange(len(matrix)), matrix),)
        return cls.from_contents(replace(contents, dense=dense, notes=(note,)))

    @classmethod
    def from_contents(cls, contents: Contents) -> Dataset:
        """For contents that have been checked."""
        data = cls.__new__(cls)
        data.__setstate__(contents)
        return data

    def __getstate__(self) -> Contents:
        return self.contents

    def __setstate__(self, contents: Contents) -> None:
        contents.freeze()
        self.contents = contents

    def __len__(self) -> int:
        return len(self.values)

    @property
    def name(self) -> str:
        return self.contents.name

    @property
    def inputs(self) -> Mapping[str, Floats]:
        """Of a bin, its centre."""
        return MappingProxyType(self.measurement.inputs)

    @property
    def bins(self) -> Mapping[str, Bins]:
        """The edges in each input that is binned. For a point among bins, they are equal."""
        return MappingProxyType(self.measurement.bins)

    @property
    def units(self) -> Mapping[str, str]:
        """Of the inputs and of what is measured, by name, where the data came with them."""
        return MappingProxyType(self.contents.units)

    @property
    def labels(self) -> Mapping[str, str]:
        return MappingProxyType(self.contents.labels)

    @property
    def measurement(self) -> Measurement:
        return self.contents.measurement

    @property
    def values(self) -> Floats:
        return self.contents.values

    @property
    def experiment(self) -> Array:
        """The experiment of each point."""
        return self.contents.experiment

    @property
    def experiments(self) -> tuple[str, ...]:
        return self.contents.experiments

    @property
    def coefficients(self) -> Mapping[str, Floats]:
        """The factor with which each function enters each value."""
        return MappingProxyType(self.measurement.coefficients)

    @property
    def uncorrelated(self) -> Floats:
        return self.contents.uncorrelated

    @property
    def sources(self) -> tuple[str, ...]:
        """The correlated sources: `sys_*` are additive and `norm_*` multiplicative."""
        return self.contents.sources

    @property
    def correlated(self) -> bool:
        """Whether there is any source or dense matrix."""
        return bool(self.sources or self.contents.dense)

    @property
    def error_model(self) -> ErrorModel:
        """The errors as published."""
        return ErrorModel(self.contents)

    def shifts(self) -> Floats:
        """Absolute shifts, (points, sources)."""
        return np.require(self.error_model.errors.shifts, requirements="W")

    @property
    def own_errors(self) -> Floats:
        """Each point's error without the correlated sources, but with a dense matrix's diagonal."""
        return self.contents.own_errors

    @cached_property
    def errors(self) -> Floats:
        """The total error of each point, eq. (5)."""
        errors = np.hypot(self.own_errors, self.error_model.errors.correlated)
        errors.flags.writeable = False
        return errors

    def covariance(self) -> Floats:
        """The dense covariance matrix, eq. (2)."""
        shifts = self.shifts()
        covariance = shifts @ shifts.T
        covariance[np.diag_indices(len(self))] += self.uncorrelated**2
        for points, matrix in self.contents.dense:
            covariance[np.ix_(points, points)] += matrix
        return covariance

    def __getitem__(self, selection: Any) -> Dataset:
        """The points chosen by a mask, a slice, indices, or the names of experiments."""
        if np.asarray(selection).dtype.kind == "U":
            if unknown := set(np.atleast_1d(selection).tolist()) - set(self.experiments):
                raise ArgumentError(f"no experiment {unknown.pop()!r} among {self.experiments}")
            selection = np.isin(self.experiment, selection)
        chosen = np.atleast_1d(np.arange(len(self))[selection])
        if len(chosen) == 0:
            raise DataError("the selection is empty: it leaves no points")
        if chosen.ndim != 1 or len(np.unique(chosen)) < len(chosen):
            raise DataError("a selection must be one list of points, with none in it twice")
        old, dense = self.contents, []
        for points, matrix in old.dense:
            within = np.full(len(self), -1)
            within[points] = np.arange(len(points))
            if len(kept := np.flatnonzero(within[chosen] >= 0)):
                dense.append(DenseBlock(kept, matrix[np.ix_(*[within[chosen[kept]]] * 2)]))
        sizes = old.sizes[chosen]
        used = sizes.any(0)
        return self._replace(
            measurement=old.measurement[chosen],
            values=old.values[chosen],
            experiment=old.experiment[chosen],
            power=old.power[chosen],
            uncorrelated=old.uncorrelated[chosen],
            sources=tuple(source for source, use in zip(old.sources, used, strict=True) if use),
            sizes=np.ascontiguousarray(sizes[:, used]),
            dense=tuple(dense),
            details={n: d[chosen] for n, d in old.details.items() if d[chosen].any()},
        )

    def _replace(self, **changes: Any) -> Dataset:
        return Dataset.from_contents(replace(self.contents, **changes))

    def with_values(self, values: ArrayLike) -> Dataset:
        """The same points and errors; a multiplicative error keeps its percentage."""
        new = numbers(values, "the values")
        if new.shape != self.values.shape:
            raise DataError(f"{new.size} values were given for {len(self)} points")
        self.contents.check_finite("the value", new)
        details = {name: d for name, d in self.contents.details.items() if name != MOVED}
        return self._replace(values=new, details=details)

    def with_errors_scaled(self, factor: float) -> Dataset:
        """The same data with every error times `factor`."""
        if not 0 < factor < 1e50:
            raise ArgumentError(f"errors can only be scaled by a positive number, not {factor}")
        old = self.contents
        dense = tuple(DenseBlock(points, matrix * factor**2) for points, matrix in old.dense)
        # Counts have larger errors when they are fewer.
        powers = {EXPOSURE: -2, BACKGROUND: -2, MOVED: 0}
        details = {name: d * factor ** powers.get(name, 1) for name, d in old.details.items()}
        return self._replace(
            uncorrelated=old.uncorrelated * factor,
            sizes=old.sizes * factor,
            dense=dense,
            details=details,
        )

    def replicas(self, replicas: ReplicaChoice, seed: int = 1) -> Floats:
        """Monte Carlo replicas of the values by eq. (9), as an array (replicas, points)."""
        return self.error_model.sampler(additive=False).draw(
            whole_number("seed", seed, 0), replica_numbers(replicas)
        )

    def whiten(self, residuals: ArrayLike) -> Floats:
        """Residuals (..., points), turned so that the sum of their squares is chi2."""
        rows = np.asarray(residuals, dtype=float)
        return self.error_model.covariance().whiten(rows.reshape(-1, len(self))).reshape(rows.shape)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything in the data set."""
        c, m = self.contents, self.measurement
        kernels = (names for _, kernel in m.kernels for names in (kernel.nodes, kernel.functions))
        named: tuple[Iterable[str], ...] = (
            m.inputs,
            m.bins,
            m.coefficients,
            m.formulas,
            m.constants,
            *kernels,
        )
        labels = [c.name, *([*names] for names in named), c.sources, c.experiment.tolist()]
        details = {name: d for name, d in sorted(c.details.items()) if name != MOVED}
        digest = hashlib.sha256(json.dumps([*labels, *details]).encode())
        columns = (*m.arrays(), c.values, c.uncorrelated, c.power, *details.values())
        for array in (*columns, c.sizes, *(array for block in c.dense for array in block)):
            digest.update(np.ascontiguousarray(array).reshape(-1).data)
        return digest.hexdigest()

    def to_csv(self, path: PathLike) -> None:
        """Write one table that `read_data` reads back, with any dense covariance in it."""
        from replicafit.data.write_csv import write_csv

        write_csv(self.contents, self.error_model.errors.shifts, path)

    def summary(self) -> pd.DataFrame:
        """Table 1 of the paper: each experiment's range and its mean errors in per cent."""
        return summarise(self.contents, self.shifts(), self.errors, self.contents.overall)

    def sections(self) -> list[Section]:
        return [
            f"{len(self)} points of {self.name}({', '.join(self.inputs)}), "
            f"with {len(self.sources)} correlated sources. Errors are means, in per cent.",
            self.summary(),
            *self.contents.notes,
            *moves(self.contents, self.errors),
        ]
