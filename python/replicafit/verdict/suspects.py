"""The directions in which data may be wrong."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.sparse import csr_array, vstack

from replicafit.data.contents import Contents
from replicafit.data.scaling import ranks
from replicafit.support.typing import Floats, Integers

type Kind = Literal["outlier", "source", "offset", "structure"]
# Two experiments' shapes are compared up to this power of each input.
DEGREE = 3
# In units of the spacing of the points. A narrower bump is an outlier.
NARROWEST, WIDER = 0.75, 1.7
MOST_SLOTS, PADDING = 4096, 4
# Independent trials among bumps of all widths and waves of all frequencies, for each slot.
TRIALS_PER_SLOT = 25


class Suspect(NamedTuple):
    kind: Kind
    which: int
    """A point, a source or an experiment."""
    how: str = ""


def offsets(data: Contents, prediction: Floats, errors: Floats) -> tuple[list[Suspect], csr_array]:
    """Each experiment's level, scale and shape, with their directions as rows."""
    suspects: list[Suspect] = []
    rows, index = [csr_array((0, len(errors)))], data.experiment_index
    if (count := len(data.experiments)) > 1:
        ways = [("level", np.ones(len(index))), ("scale", prediction)]
        for name, values in data.measurement.inputs.items():
            places = np.zeros(len(index))
            for points in data.experiment_points:
                places[points] = ranks(np.nan_to_num(values[points]))
            terms = np.polynomial.legendre.legvander(places, DEGREE).T[1:]
            ways += [(f"shape along {name}", term * errors * (places != 0)) for term in terms]
        for how, direction in ways:
            suspects += [Suspect("offset", experiment, how) for experiment in range(count)]
            rows.append(csr_array((direction, (index, np.arange(len(index))))))
    return suspects, csr_array(vstack(rows))


def _hermite(away: Floats) -> Floats:
    """A bump; what a step leaves, or a bump that is shifted; and one that is widened."""
    return np.exp(-(away**2) / 2) * np.array([np.ones_like(away), away, away**2 - 1])


class Pattern(NamedTuple):
    """A shape in units of the errors, and its changes under a small shift: `table[:, places]`."""

    text: str
    table: Floats
    places: Integers | slice


class Axis(NamedTuple):
    """An input, along which the residuals may have a bump or a wave."""

    name: str
    values: Floats
    slots: Integers
    """Each point's place among the distinct values."""
    ends: Floats
    """The lowest and the highest value in each slot."""

    @classmethod
    def all_of(cls, data: Contents) -> list[Axis]:
        found = []
        for name, values in data.measurement.inputs.items():
            distinct, slots = np.unique(np.nan_to_num(values), return_inverse=True)
            if len(distinct) > 3:
                merged = np.arange(len(distinct)) * min(len(distinct), MOST_SLOTS) // len(distinct)
                first = np.flatnonzero(np.diff(merged, prepend=-1))
                ends = distinct[[first, np.append(first[1:], len(distinct)) - 1]]
                found.append(cls(name, np.nan_to_num(values), merged[slots], ends))
        return found

    @property
    def trials(self) -> int:
        return TRIALS_PER_SLOT * (int(self.slots.max()) + 1)

    def _bumps(self, pulls: Floats, weights: Floats) -> Iterator[Pattern]:
        """For each width, by a matched filter. Half steps find a bump between two points."""
        count = 2 * int(self.slots.max()) + 1
        size = next_fast_len(2 * count, real=True)
        widths = NARROWEST * WIDER ** np.arange(np.log(count / 6 / NARROWEST) / np.log(WIDER))
        apart = (np.fft.fftfreq(size, 2 / size) / widths[:, None]).clip(-12, 12)
        filters = _hermite(apart)[:2].reshape(-1, size)
        signal, noise = (
            irfft(rfft(np.bincount(2 * self.slots, part), size) * rfft(filters**k), size)[:, :count]
            for k, part in ((1, pulls), (2, weights))
        )
        centres = np.argmax(signal**2 / (np.abs(noise) + 1e-3), axis=1).reshape(2, -1) / 2
        for odd, places in enumerate(centres):
            for centre, width in zip(places, widths, strict=True):
                away = ((np.arange(self.ends.shape[1]) - centre) / width).clip(-12, 12)
                near = self.ends[:, np.abs(away) < 2]
                where = f"between {self.name} = {near.min():.4g} and {near.max():.4g}"
                yield Pattern(where, _hermite(away)[[odd, odd + 1, odd - 1]], self.slots)

    def _wave(self, pulls: Floats) -> Pattern:
        """The highest peak of the periodogram."""
        count, span = int(self.slots.max()) + 1, np.ptp(self.values)
        places = (self.values - self.values.min()) / span
        sums = np.bincount(np.rint(places * PADDING * count).astype(int), pulls)
        spectrum = rfft(sums, PADDING**2 * count)[: PADDING * count // 2]
        peak = PADDING + int(np.argmax(np.abs(spectrum[PADDING:])))
        phase = 2 * np.pi * peak / PADDING * places + np.angle(spectrum[peak])
        return Pattern(
            f"as a wave in {self.name} with a period of {span * PADDING / peak:.3g}",
            np.array([np.cos(phase), np.sin(phase), (2 * places - 1) * np.sin(phase)]),
            slice(None),
        )

    def patterns(self, pulls: Floats, weights: Floats) -> list[Pattern]:
        """The likeliest ones."""
        return [*self._bumps(pulls, weights), self._wave(pulls)]
