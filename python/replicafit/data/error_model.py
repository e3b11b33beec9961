"""A data set's errors as absolute numbers, for drawing replicas and for chi2."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from replicafit import _core
from replicafit.data import counts
from replicafit.data.contents import ADDITIVE, Contents, DenseBlock
from replicafit.data.scaling import Scaling, noise_logs
from replicafit.support.errors import SingularCovarianceError
from replicafit.support.typing import Flags, Floats


class Errors(NamedTuple):
    """The covariance is `diag(uncorrelated^2) + shifts shifts^T + dense`."""

    uncorrelated: Floats
    shifts: Floats
    dense: tuple[DenseBlock, ...]

    @property
    def correlated(self) -> Floats:
        """Each point's error from the sources."""
        return np.sqrt(np.einsum("ij,ij->i", self.shifts, self.shifts))

    def without(self, sources: Flags) -> Errors:
        return self._replace(shifts=self.shifts[:, ~sources]) if sources.any() else self


class Widening(NamedTuple):
    """What a fit adds to the stated errors, for errors on the inputs or for faults of the data."""

    bias: Floats
    """Is taken off the values."""
    scale: Floats
    """Of each point's uncorrelated error, and of its row in a matrix."""
    extra: Floats
    """Then adds to the uncorrelated error, in quadrature."""
    shifts: Floats
    """(points, further sources)"""

    @classmethod
    def none(cls, points: int) -> Widening:
        return cls(np.zeros(points), np.ones(points), np.zeros(points), np.zeros((points, 0)))

    def any(self) -> bool:
        return bool(
            self.bias.any() or (self.scale != 1).any() or self.extra.any() or self.shifts.any()
        )

    def then(self, other: Widening) -> Widening:
        extra = np.hypot(self.extra * other.scale, other.extra)
        shifts = np.hstack([self.shifts, other.shifts])
        return Widening(self.bias + other.bias, self.scale * other.scale, extra, shifts)

    def of(self, errors: Errors) -> Errors:
        dense = (
            DenseBlock(at, matrix * np.outer(self.scale[at], self.scale[at]))
            for at, matrix in errors.dense
        )
        shifts = np.hstack([errors.shifts, self.shifts]) if self.shifts.size else errors.shifts
        return Errors(np.hypot(errors.uncorrelated * self.scale, self.extra), shifts, tuple(dense))


class SizeConstraint(NamedTuple):
    """Keeps a prior from changing the size of a fit, where correlated errors leave it loose."""

    along: Floats
    precision: float


@dataclass(frozen=True, eq=False)
class ErrorModel:
    contents: Contents
    t0: Floats | None = None
    """The prediction with which errors scale. With none they are as published."""
    scaling: Scaling | None = None
    """With none, only the multiplicative sources scale."""
    widening: Widening | None = None

    def widened(self, more: Widening) -> ErrorModel:
        return replace(self, widening=self.widening.then(more) if self.widening else more)

    @cached_property
    def values(self) -> Floats:
        return self.contents.values - self.widening.bias if self.widening else self.contents.values

    @property
    def sources(self) -> tuple[str, ...]:
        """The stated ones, and then the widening's."""
        more = self.widening.shifts.shape[1] if self.widening else 0
        return (*self.contents.sources, *(f"tension {number + 1}" for number in range(more)))

    @property
    def _overall(self) -> Flags:
        return np.pad(self.contents.overall, (0, len(self.sources) - len(self.contents.sources)))

    def _rescaled(self, index: int, powers: Floats, logs: Floats) -> DenseBlock:
        block, own = self.contents.dense[index], self.contents.dense_variances[index]
        whole = block.whole(self.contents.uncorrelated)
        apart, together = np.exp(-np.outer(powers, logs[block.points]))
        matrix = whole * np.outer(together, together) + np.diag(own * (apart**2 - together**2))
        return DenseBlock(block.points, matrix)

    @cached_property
    def errors(self) -> Errors:
        return self.widening.of(self._stated()) if self.widening else self._stated()

    def _stated(self) -> Errors:
        contents, scaling = self.contents, self.scaling
        own = contents.uncorrelated if self.t0 is None else counts.errors(contents, self.t0)
        scale = contents.values if self.t0 is None else self.t0
        shifts = contents.sizes
        if contents.multiplicative.any() or (scaling and scaling.sources.any()):
            shifts = shifts.copy()
            np.multiply(shifts, scale[:, None], shifts, where=contents.multiplicative)
        if scaling is None:
            return Errors(own, shifts, contents.dense)
        logs = noise_logs(contents, scale)
        for source in np.flatnonzero(scaling.sources.any(0)):
            shifts[:, source] *= np.exp(-scaling.sources[contents.experiment_index, source] * logs)
        uncorrelated, dense = own * np.exp(-scaling.uncorrelated * logs), []
        for index, (block, powers) in enumerate(zip(contents.dense, scaling.dense, strict=True)):
            dense.append(self._rescaled(index, powers, logs) if powers.any() else block)
            if powers.any():
                uncorrelated[block.points] = 0  # They are in the matrix now.
        return Errors(uncorrelated, shifts, tuple(dense))

    @cached_property
    def own(self) -> Floats:
        """Each point's error without the sources, or with them if it has no other."""
        errors = self.errors.uncorrelated.copy()
        for points, matrix in self.errors.dense:
            errors[points] = np.hypot(errors[points], np.sqrt(np.diag(matrix)))
        return errors if errors.all() else np.where(errors, errors, self.errors.correlated)

    def without_overall(self) -> Contents:
        """The same data with these errors as fixed numbers, less the overall normalisations."""
        kept = ~self._overall
        uncorrelated, shifts, dense = self.errors.without(~kept)
        sources = tuple(ADDITIVE + s for s, keep in zip(self.sources, kept, strict=True) if keep)
        return replace(
            self.contents,
            values=self.values,
            uncorrelated=uncorrelated,
            sources=sources,
            sizes=shifts,
            dense=dense,
            details={},
        )

    @contextmanager
    def _naming_singular_point(self) -> Iterator[None]:
        try:
            yield
        except SingularCovarianceError as error:
            problem = "the covariance is singular or not positive definite here"
            advice = "Each point needs some error that the others do not determine."
            if self.contents.values[error.point] == self.own[error.point] == 0:
                problem, advice = "use Dataset.from_counts for counts", f"Here {problem}."
            raise SingularCovarianceError(
                f"{self.contents.place(error.point)}: {problem}. {advice}",
                error.point,
            ) from None

    def sampler(self, *, additive: bool) -> _core.Sampler:
        """Draws by eq. (9), or with the overall normalisations added like any other source."""
        contents = self.contents
        apart = self._overall & (not additive)
        sources = np.array(self.sources, dtype=object)
        with self._naming_singular_point():
            return _core.Sampler(
                self.values,
                self.errors.without(apart),
                contents.sizes[:, apart[: len(contents.sources)]],
                [*sources[~apart], *sources[apart]],
                contents.experiment_index.tolist(),
                list(contents.experiments),
            )

    def covariance(
        self, *, size: SizeConstraint | None = None, floor: Floats | None = None
    ) -> _core.Covariance:
        """Ready for solving. No uncorrelated error counts as less than `floor`, unless it is 0."""
        errors = self.errors
        if floor is not None:
            raised = np.maximum(errors.uncorrelated, floor * (errors.uncorrelated > 0))
            errors = errors._replace(uncorrelated=raised)
        with self._naming_singular_point():
            return _core.Covariance(errors, size)
