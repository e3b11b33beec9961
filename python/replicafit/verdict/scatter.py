"""An extra error for each experiment."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtri

from replicafit.support.typing import Floats, Integers

# Tables round their errors, so chi2 per point is known no better than this however many the points.
LEAST_SPREAD = 0.02
SIZES, REFINEMENTS = 15, 3
# In -2 ln(likelihood), what a form pays for not being a multiple of the stated errors.
FORM_PRICE = 2.0
MULTIPLE, CONSTANT, FRACTION = "multiple", "constant", "fraction"


def forms(values: Floats) -> dict[str, Floats]:
    sizes = np.hypot(values, np.median(np.abs(values)) / 1e3 + 1e-150)
    return {CONSTANT: np.ones(len(values)), FRACTION: sizes}


def typical(misses: Floats, shapes: dict[str, Floats]) -> Floats:
    """Errors of the likeliest shape for these sizes of misses, whatever a few of them are."""
    found = [shape * (np.median(misses / shape) / ndtri(0.75)) for shape in shapes.values()]
    if not found[0].all():
        return found[0]
    return min(
        found, key=lambda errors: np.sum(np.log(errors) + 2 * np.log1p((misses / errors) ** 2 / 3))
    )


class Scatter(NamedTuple):
    experiments: tuple[int, ...]
    points: Integers
    form: str
    size: float
    variances: Floats
    """The extra variance of each of the points."""
    ratio: float
    """Of the scatter to the stated errors."""
    sigmas: float


class Noise(NamedTuple):
    """What the sources and the fit leave of the residuals, for each point."""

    squares: Floats
    freedom: Floats
    stated: Floats
    """The variances that the squares should have."""

    def _cost(self, points: Integers, extra: Floats, share: float) -> Floats:
        total = self.stated[points] + extra
        return (1 / total) @ self.squares[points] + share * np.log(total) @ self.freedom[points]

    def _sizes(
        self, points: Integers, forms: dict[str, Floats], share: float
    ) -> Iterator[tuple[float, str, float]]:
        """For each form: the least cost, and the square of the size that gives it."""
        for index, (form, shape) in enumerate(forms.items()):
            squares = shape**2
            most = np.sum(np.abs(self.squares[points]) / squares) / self.freedom[points].sum()
            centre, reach = np.log(most / share + 1e-300) - 7, 7.0
            for _ in range(REFINEMENTS):
                sizes = np.exp(centre + np.linspace(-reach, reach, SIZES))
                costs = np.array([self._cost(points, size * squares, share) for size in sizes])
                centre, reach = np.log(sizes[np.argmin(costs)]), 2 * reach / (SIZES - 1)
            yield costs.min() + FORM_PRICE * (index > 0), form, float(np.exp(centre))

    def sigmas(self, points: Integers) -> float:
        """How far chi2 is above its degrees of freedom."""
        chi2, freedom = (
            np.sum(self.squares[points] / self.stated[points]),
            self.freedom[points].sum(),
        )
        if freedom < 1 or chi2 < freedom:
            return 0.0
        chance = chdtrc(freedom, chi2)
        sigmas = -ndtri(chance) if chance > 1e-300 else np.sqrt(chi2 - freedom)
        return float(min(sigmas, (chi2 / freedom - 1) / LEAST_SPREAD))

    def scatter(
        self, experiments: tuple[int, ...], points: Integers, forms: dict[str, Floats]
    ) -> Scatter:
        """By the likelihood. Two degrees of freedom are taken off, which gives the variance of
        Student's t, since the size is itself uncertain."""
        freedom = self.freedom[points].sum()
        _, form, square = min(self._sizes(points, forms, max(1 - 2 / freedom, 0.5)))
        ratio = np.sqrt(abs(np.sum(self.squares[points] / self.stated[points])) / freedom)
        extra = square * forms[form] ** 2
        return Scatter(experiments, points, form, square**0.5, extra, ratio, self.sigmas(points))
