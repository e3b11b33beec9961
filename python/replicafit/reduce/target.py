"""All that a reduction must keep: values, and what is computed from them."""

from functools import cached_property

import numpy as np

from replicafit.reduce.probes import Probes
from replicafit.reduce.sampling import Sampling
from replicafit.support.typing import Floats

# Of each kind of quantity, how many a reduction is given, and on how many others it is tested.
SEEN, UNSEEN = 100, 600
# A quantity is given only if its sigma is this far above its rounding.
CLEAR = 3


class Target(Sampling):
    @cached_property
    def given(self) -> Floats:
        """The parent's rows that a method works on."""
        rows, resolution = Probes(self, SEEN, 4).linear
        clear = np.ptp(rows, axis=0) > 4 * CLEAR * resolution
        return np.hstack([self.seen, rows.compress(clear, axis=1)])

    @cached_property
    def tests(self) -> Probes:
        return Probes(self, UNSEEN, 5)

    @property
    def required(self) -> list[tuple[Floats, Floats]]:
        """The parent's rows at which a tolerance must be met, with their resolutions."""
        smooth = ~self.clipped(self.unseen)
        values = self.unseen.compress(smooth, axis=1), self.unseen_resolution[smooth]
        return [values, self.tests.linear]
