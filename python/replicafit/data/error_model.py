"""A data set's errors as absolute numbers, for drawing replicas and for chi2."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from replicafit import _core
from replicafit.data.contents import ADDITIVE, Contents, DenseBlock
from replicafit.data.scaling import Scaling, noise_logs, split
from replicafit.support.errors import SingularCovarianceError
from replicafit.support.typing import Flags, Floats


class Errors(NamedTuple):
    """The covariance is `diag(uncorrelated^2) + shifts shifts^T + dense`."""

    uncorrelated: Floats
    shifts: Floats
    dense: tuple[DenseBlock, ...]

    def without(self, sources: Flags) -> Errors:
        return self._replace(shifts=self.shifts[:, ~sources]) if sources.any() else self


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

    def _rescaled(self, block: DenseBlock, powers: Floats, logs: Floats) -> DenseBlock:
        whole, own = split(block, self.contents.uncorrelated)
        apart, together = np.exp(-np.outer(powers, logs[block.points]))
        matrix = whole * np.outer(together, together) + np.diag(own * (apart**2 - together**2))
        return DenseBlock(block.points, matrix)

    @cached_property
    def errors(self) -> Errors:
        contents, scaling = self.contents, self.scaling
        scale = contents.values if self.t0 is None else self.t0
        shifts = contents.sizes.copy()
        np.multiply(shifts, scale[:, None], shifts, where=contents.multiplicative)
        if scaling is None:
            return Errors(contents.uncorrelated, shifts, contents.dense)
        logs = noise_logs(contents, scale)
        for source in np.flatnonzero(scaling.sources.any(0)):
            shifts[:, source] *= np.exp(-scaling.sources[contents.experiment_index, source] * logs)
        uncorrelated, dense = contents.uncorrelated * np.exp(-scaling.uncorrelated * logs), []
        for block, powers in zip(contents.dense, scaling.dense, strict=True):
            dense.append(self._rescaled(block, powers, logs) if powers.any() else block)
            if powers.any():
                uncorrelated[block.points] = 0  # They are in the matrix now.
        return Errors(uncorrelated, shifts, tuple(dense))

    @cached_property
    def own(self) -> Floats:
        """Each point's error without the sources, or with them if it has no other."""
        errors = self.errors.uncorrelated.copy()
        for points, matrix in self.errors.dense:
            errors[points] = np.hypot(errors[points], np.sqrt(np.diag(matrix)))
        errors[errors == 0] = np.linalg.norm(self.errors.shifts[errors == 0], axis=1)
        return errors

    def without_overall(self) -> Contents:
        """The same data with these errors as fixed numbers, less the overall normalisations."""
        kept = ~self.contents.overall
        uncorrelated, shifts, dense = self.errors.without(~kept)
        sources = tuple(
            ADDITIVE + s for s, keep in zip(self.contents.sources, kept, strict=True) if keep
        )
        return replace(
            self.contents, uncorrelated=uncorrelated, sources=sources, sizes=shifts, dense=dense
        )

    @contextmanager
    def _naming_singular_point(self) -> Iterator[None]:
        try:
            yield
        except SingularCovarianceError as error:
            raise SingularCovarianceError(
                f"{self.contents.place(error.point)}: the covariance is singular or not positive "
                "definite here. Each point needs some error that the others do not determine.",
                error.point,
            ) from None

    def sampler(self, *, additive: bool) -> _core.Sampler:
        """Draws by eq. (9), or with the overall normalisations added like any other source."""
        contents = self.contents
        apart = np.zeros(len(contents.sources), bool) if additive else contents.overall
        sources = np.array(contents.sources, dtype=object)
        with self._naming_singular_point():
            return _core.Sampler(
                contents.values,
                self.errors.without(apart),
                contents.sizes[:, apart],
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
