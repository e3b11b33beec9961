"""The ways in which an ensemble's rows encode a centre and an uncertainty.

`rows` has the ensemble's rows along its first axis. For replicas they are the members. For a
Hessian set the first is the centre, and the others are the members.
"""

from statistics import NormalDist
from typing import ClassVar, Literal, NoReturn

import numpy as np
from pydantic import Field

from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Spec
from replicafit.support.typing import Floats

ONE_SIGMA = 2 * NormalDist().cdf(1) - 1


def sigmas(probability: float) -> float:
    """The half-width of a Gaussian's central interval."""
    return NormalDist().inv_cdf((1 + probability) / 2)


class Replicas(Spec):
    """Equally likely members."""

    name: Literal["replicas"] = "replicas"
    first_member: ClassVar[int] = 0
    noun: ClassVar[str] = "replicas"
    reach: ClassVar[float] = 1.0

    def accepts(self, rows: int) -> bool:
        return rows >= 1

    def central(self, rows: Floats) -> Floats:
        return rows.mean(0)

    def median(self, rows: Floats) -> Floats:
        return np.median(rows, axis=0)

    def deviations(self, rows: Floats) -> Floats:
        """Vectors whose outer products sum to the covariance."""
        if len(rows) < 2:
            raise ArgumentError("one replica has no spread: an error needs at least two")
        deviations = rows - rows.mean(0)
        deviations *= (len(rows) - 1) ** -0.5
        return deviations

    def interval(self, rows: Floats, probability: float) -> tuple[Floats, Floats]:
        low, high = np.quantile(rows, [(1 - probability) / 2, (1 + probability) / 2], axis=0)
        return low, high


class _Centred(Spec):
    first_member: ClassVar[int] = 1

    def central(self, rows: Floats) -> Floats:
        return rows[0]

    median = central


class _Hessian(_Centred):
    confidence: float = Field(default=ONE_SIGMA, gt=1e-6, lt=1 - 1e-12)
    """The probability that the members' own distance from the centre stands for."""

    @property
    def reach(self) -> float:
        """The same distance in sigmas."""
        return sigmas(self.confidence)


class SymmetricHessian(_Hessian):
    """A centre, and one member along each eigenvector."""

    name: Literal["symmhessian"] = "symmhessian"
    noun: ClassVar[str] = "symmetric Hessian members"

    def accepts(self, rows: int) -> bool:
        return rows >= 2

    def deviations(self, rows: Floats) -> Floats:
        return (rows[1:] - rows[0]) / self.reach

    def interval(self, rows: Floats, probability: float) -> tuple[Floats, Floats]:
        reach = sigmas(probability) * np.linalg.norm(self.deviations(rows), axis=0)
        return rows[0] - reach, rows[0] + reach


class PairedHessian(_Hessian):
    """A centre, and two members along each eigenvector, one in each direction."""

    name: Literal["hessian"] = "hessian"
    noun: ClassVar[str] = "paired Hessian members"

    def accepts(self, rows: int) -> bool:
        return rows >= 3 and rows % 2 == 1

    def deviations(self, rows: Floats) -> Floats:
        return (rows[1::2] - rows[2::2]) / (2 * self.reach)

    def interval(self, rows: Floats, probability: float) -> tuple[Floats, Floats]:
        pairs = np.stack([rows[1::2], rows[2::2]]) - rows[0]
        scale = sigmas(probability) / self.reach
        down, up = (np.linalg.norm((s * pairs).max(0).clip(0), axis=0) for s in (-scale, scale))
        return rows[0] - down, rows[0] + up


class NoError(_Centred):
    """A centre, and members that no rule turns into an uncertainty."""

    name: Literal["none"] = "none"
    declared: str
    """The set's own `ErrorType`, or nothing."""
    reason: str
    noun: ClassVar[str] = "members without an error rule"
    confidence: ClassVar[float] = ONE_SIGMA
    reach: ClassVar[float] = 1.0

    def accepts(self, rows: int) -> bool:
        return rows >= 2

    def deviations(self, rows: Floats) -> NoReturn:
        raise ArgumentError(
            f"this set has no error band: {self.reason}. Its members can be evaluated, as a "
            "prediction's .members or with rf.lhapdf.member."
        )

    def interval(self, rows: Floats, probability: float) -> NoReturn:
        self.deviations(rows)


type ErrorKind = Replicas | SymmetricHessian | PairedHessian | NoError


def axis_count(kind: ErrorKind, rows: int) -> int:
    """How many `deviations` there are. Rows that give no error are refused, with the reason."""
    return len(kind.deviations(np.zeros(rows)))
