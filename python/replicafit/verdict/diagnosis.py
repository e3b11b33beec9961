"""Which faults explain a fit's residuals best.

A fault is an extra variance: along one direction, or on each point of an experiment. Its price is
what chance gains at the limit of significance, allowing for the number of faults of its kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from replicafit.data import counts
from replicafit.data.error_model import ErrorModel, Widening
from replicafit.support.typing import Flags, Floats, Integers
from replicafit.verdict import suspects
from replicafit.verdict.precision import Own, Precision
from replicafit.verdict.scatter import MULTIPLE, Noise, Scatter, forms, typical
from replicafit.verdict.suspects import Axis, Kind, Suspect

# The chance that sound data fail the tests of one kind. There are five kinds, and that of
# scatter, which has the least power, gets up to three times as much.
FALSE_ALARMS = 0.006
MOST_FAULTS, MOST_REVIEWED, MOST_ROUNDS, SETTLED = 20, 10, 6, 0.03
# The data cannot choose between faults whose squared significances are this close.
TIE = 4.0
# Over so many sigmas beyond the limit, a fault's variance grows from nothing to its full size.
FADE = 0.7
# Less than this share of a direction's information is rounding: the fit absorbs the direction.
ABSORBED = 1e-9
# A source that the fit can all but mimic tests nothing. Its fault would be one of dozens of its
# sigmas, which could stand in for the function. So its pull has at least this variance.
LEAST_LEFT = 0.09
# Of a rough first guess at the errors of data that have none, the least that may remain.
LEAST_SCALE = 0.01
# Errors that are too small are common, and a function that is as rough as noise is not.
SCATTER_PRICE = 2.0


class Fault(NamedTuple):
    suspect: Suspect
    sigmas: float
    limit: float
    size: float
    """The multiple of `direction` by which the data are off."""
    direction: Floats
    """With any further shapes that go with it, as rows."""
    rivals: tuple[Fault, ...] = ()
    """Others that explain the same residuals as well."""

    @property
    def variance(self) -> float:
        return self.size**2 * (1 - self.sigmas**-2)


def _belief(sigmas: float, limit: float) -> float:
    return float(np.clip((sigmas - limit) / FADE, 0, 1))


def _price(limit: float) -> float:
    return float(limit**2 - 1 - np.log(limit**2))


def _information(squares: Floats) -> Floats:
    return squares[1] + ABSORBED * squares[0] + 1e-300


def _allowing(precision: Precision, faults: list[Fault]) -> Precision:
    rows = [fault.direction * fault.variance**0.5 for fault in faults]
    return precision.freed(np.vstack(rows)) if rows else precision


class Explanation(NamedTuple):
    faults: list[Fault]
    scatters: list[Scatter]
    scale: Floats
    """Of each point's own error, for the scatter."""
    price: float
    """-2 ln(prior), against a rougher function."""
    cost: float
    """-2 ln(evidence times prior)"""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    errors: ErrorModel
    prediction: Floats
    shapes: Floats
    """(any, points): the moves that the fit's prior allows, each with a standard normal weight."""
    estimated: Flags
    """The experiments whose scatter is estimated in any case, and not tested."""
    guessed: Flags
    """The experiments that came with no errors, and now have a rough guess."""
    false_alarms: float = FALSE_ALARMS
    fitted: Floats | float = 0.0
    """The part of the prediction that is a sum of the shapes. Without it the prior counts as
    centred on the fit, which errs toward silence."""

    @cached_property
    def residuals(self) -> Floats:
        """From the centre of the prior."""
        residuals = self.errors.values - self.prediction
        return counts.normal_residuals(self.errors.contents, residuals) + self.fitted

    @cached_property
    def own(self) -> Own:
        return Own.of(self.errors.errors)

    def _precision(self, scale: Floats) -> Precision:
        own = replace(self.own, errors=self.own.errors * scale)
        return Precision.of(self.errors.errors, own, self.shapes).watching(self._offsets[1])

    @cached_property
    def stated(self) -> Precision:
        return self._precision(np.ones(len(self.prediction)))

    @cached_property
    def _offsets(self) -> tuple[list[Suspect], csr_array]:
        return suspects.offsets(self.errors.contents, self.prediction, self.own.errors)

    @cached_property
    def _axes(self) -> list[Axis]:
        return Axis.all_of(self.errors.contents)

    def _limit(self, trials: float) -> float:
        """The significance that the largest of so many two-sided tests seldom reaches."""
        return float(-ndtri(self.false_alarms / 2 / max(trials, 1)))

    @cached_property
    def _limits(self) -> dict[Kind, float]:
        return {
            "outlier": self._limit(len(self.prediction)),
            "source": self._limit(len(self.errors.contents.sources)),
            "offset": self._limit(int(np.sum(abs(self._offsets[1]).sum(1) > 0))),
            "structure": self._limit(sum(axis.trials for axis in self._axes)),
        }

    def _fault(self, suspect: Suspect, score: float, information: float, rows: Floats) -> Fault:
        sigmas, limit = abs(score) / information**0.5, self._limits[suspect.kind]
        return Fault(suspect, sigmas, limit, score / information, rows)

    def _outliers(self, precision: Precision, scores: Floats) -> Iterator[Fault]:
        information = precision.diagonal.clip(0) + ABSORBED * precision.own.diagonal
        # An experiment of one point disagrees, and has no outlier.
        index = self.errors.contents.experiment_index
        scores = scores * (np.bincount(index)[index] > 1)
        point = int(np.argmax(scores**2 / information))
        row = np.eye(1, len(scores), point)
        yield self._fault(Suspect("outlier", point), scores[point], information[point], row)

    def _shifted(self, precision: Precision, weighed: Floats) -> Iterator[Fault]:
        sources, (offsets, rows) = self.errors.errors.shifts.T, self._offsets
        names = [*(Suspect("source", index) for index in range(len(sources))), *offsets]
        if not names:
            return
        scores, information = precision.along(weighed), _information(precision.of_watched)
        whole = precision.of_watched[0, : len(sources)].clip(1e-12, 1)
        information[: len(sources)] = np.maximum(information[: len(sources)], LEAST_LEFT * whole)
        squares = scores**2 / information
        squares[len(self.errors.contents.sources) : len(sources)] = 0  # A widening's
        least = min(self._limits["source"], self._limits["offset"]) ** 2
        for at in np.flatnonzero(squares > max(least, squares.max() - 3 * TIE)):
            row = sources[[at]] if at < len(sources) else rows[[at - len(sources)]].toarray()
            yield self._fault(names[at], scores[at], information[at], row)

    def _structures(self, precision: Precision, weighed: Floats) -> Iterator[Fault]:
        errors = precision.own.errors
        for axis in self._axes:
            found = axis.patterns(weighed * errors, precision.diagonal * errors**2)
            rows = np.array([table[0, index] * errors for _, table, index in found])
            information, scores = _information(precision.squares(rows)), rows @ weighed
            at = int(np.argmax(scores**2 / information))
            text, table, index = found[at]
            suspect = Suspect("structure", 0, text)
            yield self._fault(suspect, scores[at], information[at], table[:, index] * errors)

    def _likeliest(self, precision: Precision) -> Fault | None:
        weighed = precision(self.residuals)
        tests = (self._outliers, self._shifted, self._structures)
        found = [f for test in tests for f in test(precision, weighed) if f.sigmas > f.limit]
        if not found:
            return None
        best = max(found, key=lambda fault: fault.sigmas**2 - fault.limit**2)
        left = cache(lambda: _allowing(precision, [best])(self.residuals))
        rivals = (
            other
            for other in found
            if other is not best
            and {best.suspect.kind, other.suspect.kind} <= {"source", "offset"}
            and other.sigmas**2 > best.sigmas**2 - TIE
            and other.size * (other.direction[0] @ left()) < other.sigmas**2 / 3
        )
        return best._replace(rivals=tuple(rivals))

    def _faults(self, start: Precision) -> tuple[list[Fault], Precision]:
        """One after another; and then each anew given all the others, which may have misled."""
        faults: list[Fault] = []
        precision, most = start, min(MOST_FAULTS, 2 + len(self.prediction) // 8)
        while len(faults) < most and (fault := self._likeliest(precision)):
            faults.append(fault)
            precision = _allowing(precision, [fault])
        if not 1 < len(faults) <= MOST_REVIEWED:
            return faults, precision
        for _ in range(len(faults)):
            fault = self._likeliest(_allowing(start, faults := faults[1:]))
            faults += [fault] if fault else []
        return sorted(faults, key=lambda fault: -fault.sigmas), _allowing(start, faults)

    @cached_property
    def _least(self) -> Floats:
        return np.where(self.guessed[self.errors.contents.experiment_index], LEAST_SCALE, 1.0)

    def _forms(self, points: Integers) -> dict[str, Floats]:
        """What an extra error may go as. A matrix can only be scaled as a whole."""
        stated = {MULTIPLE: self.own.errors[points]}
        return stated if self.own.dense[points].any() else stated | forms(self.prediction[points])

    def _scatters(self, precision: Precision) -> tuple[list[Scatter], Floats, float]:
        """Each experiment's, then that of all the others together; the scale; and the price."""
        groups, weighed = self.errors.contents.experiment_points, precision(self.residuals)
        squares = weighed * precision.own.colour(weighed) * precision.own.errors**2
        noise = Noise(squares, precision.freedom.clip(1e-12), (self._least * self.own.errors) ** 2)
        # These tests are one-sided. Each experiment's shares a level with the others'.
        alone, together = self._limit(len(groups) / 2), self._limit(1 / 4)
        alone = together if len(groups) == 1 else alone
        chosen = [
            (e,) for e, at in enumerate(groups) if self.estimated[e] or noise.sigmas(at) > alone
        ]
        rest = tuple(e for e in range(len(groups)) if (e,) not in chosen)
        scatters, variances, price = [], noise.stated.copy(), 0.0
        for experiments in [*chosen, *[rest] * (len(rest) > 1)]:
            points, free = np.concatenate([groups[e] for e in experiments]), experiments in chosen
            free = free and bool(self.estimated[experiments[0]])
            limit = alone if len(experiments) == 1 else together
            if free or (sigmas := noise.sigmas(points)) > limit:
                scatters.append(noise.scatter(experiments, points, self._forms(points)))
                variances[points] += scatters[-1].variances * (free or _belief(sigmas, limit))
                price += limit**2 * (not free)
        return scatters, np.sqrt(variances) / self.own.errors, price

    def _settled(self, scale: Floats) -> Explanation:
        """Faults and scatter in turn, each given the other."""
        for _ in range(MOST_ROUNDS):
            start = self.stated if (scale == 1).all() else self._precision(scale)
            faults, precision = self._faults(start)
            before, (scatters, scale, price) = scale, self._scatters(precision)
            if np.allclose(scale, before, SETTLED, 0):
                break
        prices = [(fault.suspect.kind, _price(fault.limit)) for fault in faults]
        cost = float(self.residuals @ precision(self.residuals)) + precision.volume + price
        # Structure is no fault of the data, so only the choice among explanations pays for it.
        price = sum(amount for kind, amount in prices if kind != "structure")
        price += SCATTER_PRICE * (not self.estimated.all()) * len(scatters) ** 0.5
        return Explanation(faults, scatters, scale, price, cost + sum(p for _, p in prices))

    @cached_property
    def explanation(self) -> Explanation:
        """Outliers can pass for scatter, and scatter for outliers, so each gets the first turn."""
        found = [self._settled(np.ones(len(self.prediction)))]
        if found[0].faults and (scale := self._scatters(self.stated)[1]).max() > 1.2:
            found.append(self._settled(scale))
        return min(found, key=lambda explanation: explanation.cost)

    def widening(self) -> Widening:
        """The errors that the faults amount to. Structure is for the model to take up."""
        extra, shifts = np.zeros(len(self.prediction)), []
        for fault in self.explanation.faults:
            share = _belief(fault.sigmas, fault.limit) / (1 + len(fault.rivals))
            for each in (fault, *fault.rivals):
                shift = np.sqrt(share * each.variance) * each.direction[0]
                if each.suspect.kind == "outlier":
                    extra = np.hypot(extra, shift)
                elif each.suspect.kind != "structure":
                    shifts.append(shift)
        columns = np.ascontiguousarray(np.reshape(shifts, (-1, len(extra))).T)
        return Widening(0 * extra, self.explanation.scale, extra, columns)

    def unpredictable(self) -> Floats:
        """The scale of the errors, if all that the other points cannot predict were scatter."""
        information = self.stated.diagonal.clip(ABSORBED * self.own.diagonal)
        misses = np.abs(self.stated(self.residuals)) / information
        scale = np.ones(len(misses))
        for points in self.errors.contents.experiment_points:
            scale[points] = typical(misses[points], self._forms(points)) / self.own.errors[points]
        return scale.clip(1)

    def pull_spreads(self) -> Floats:
        """The standard deviation of each source's pull, if the data are sound."""
        return np.sqrt(self.stated.of_watched[1, : len(self.errors.sources)])
