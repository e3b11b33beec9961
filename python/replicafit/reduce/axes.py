"""The range of one input, as a scale from 0 to 1 on which the functions change evenly."""

from dataclasses import dataclass

import numpy as np

from replicafit.support.typing import Floats

MARKS = 1000


@dataclass(frozen=True, eq=False)
class Axis:
    marks: Floats
    fractions: Floats
    """Where each mark stands on the scale."""
    logarithmic: bool = False

    @classmethod
    def spread_out(cls, low: float, high: float) -> Axis:
        """A range of several decades is taken mostly in the logarithm."""
        if not 0 < 30 * low < high:
            return cls(np.array([low, high]), np.array([0.0, 1.0]))
        marks = np.geomspace(low, high, MARKS)
        distance = np.log(marks / low) + 3 * (marks - low) / high
        return cls(marks, distance / distance[-1])

    @classmethod
    def along_knots(cls, low: float, high: float, knots: Floats) -> Axis:
        """Even in the count of knots, which are dense where the functions change."""
        marks = np.unique(np.r_[low, knots[(knots > low) & (knots < high)], high])
        return cls(marks, np.linspace(0, 1, len(marks)), logarithmic=True)

    @property
    def is_point(self) -> bool:
        return bool(self.marks[0] == self.marks[-1])

    def at(self, fractions: Floats) -> Floats:
        if not self.logarithmic:
            return np.interp(fractions, self.fractions, self.marks)
        logs = np.interp(fractions, self.fractions, np.log(self.marks))
        return np.exp(logs).clip(self.marks[0], self.marks[-1])

    def fraction(self, values: Floats) -> Floats:
        scale = np.log if self.logarithmic else np.asarray
        return np.interp(scale(values), scale(self.marks), self.fractions)
