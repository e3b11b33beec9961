"""Where a reduced ensemble came from, and how faithful it is to its parent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np

from replicafit.support.display import Displayed, Section
from replicafit.support.settings import Spec
from replicafit.support.typing import Flags, Floats, Integers

if TYPE_CHECKING:
    import pandas as pd

Method = Literal[
    "hessian", "replicas", "compress", "synthesize", "gan", "smpdf", "unweight", "pool"
]

# What passes for faithful: the error of sigma as a fraction, of the mean in sigmas, and of a
# correlation. A random 100 replicas typically miss by 0.07, 0.1 and 0.1.
LIMITS = {"sigma": 0.05, "mean": 0.2, "correlation": 0.1}
# The same for the sigma of what is computed from the values. A subset cannot be tuned to all of
# that, so its noise may be as in a random one. A shortfall, as from too few vectors, may not.
DERIVED_NOISE, DERIVED_BIAS = 0.1, 0.03
# A point this near an edge counts as on it: 1.69 is not quite the square of the knot 1.3.
EDGE = 1e-12


class Miss(Spec):
    """The errors of one quantity over the points."""

    typical: float
    """The root mean square."""
    worst: float
    """With its sign: the reduced value less the parent's."""
    where: str
    average: float | None = None
    """With its sign, so that noise cancels and a shortfall does not."""

    def in_words(self) -> str:
        """For a sigma."""
        return (
            f"typically off by {self.typical:.1%}, and at worst {abs(self.worst):.1%} too "
            f"{'small' if self.worst < 0 else 'large'}, at {self.where}"
        )


class _Report(Displayed, Spec):
    def __str__(self) -> str:
        return repr(self)


class Faithfulness(_Report):
    """A reduced ensemble against its parent, on quantities that the reduction was not given."""

    points: int
    mean: Miss
    """In units of the parent's sigma."""
    sigma: Miss
    """As a fraction of the parent's."""
    correlation: Miss
    derived: dict[str, Miss] = {}  # noqa: RUF012 (pydantic copies it)
    """The error of sigma for what is computed from the values: "differences", "derivatives", ..."""
    full_ratios: Miss | None = None
    """The same for ratios beyond the first order, which no number of eigenvectors need follow."""
    product_sigma: Miss | None = None
    """The same for products of two values, if both ensembles are replicas."""
    product_correlation: Miss | None = None
    negative: float = 0.0
    """The fraction of values that are negative at points where none of the parent's are."""
    clipped: int = 0
    """At how many points `ForcePositive` clips the parent. They count in `clipped_sigma` only."""
    clipped_sigma: Miss | None = None

    @property
    def faithful(self) -> bool:
        """Whether the typical errors are within the limits."""
        return all(getattr(self, name).typical <= limit for name, limit in LIMITS.items()) and all(
            miss.typical <= DERIVED_NOISE and abs(miss.average or 0) <= DERIVED_BIAS
            for miss in self.derived.values()
        )

    @property
    def verdict(self) -> str:
        judged = [(getattr(self, name), limit) for name, limit in LIMITS.items()]
        judged += [(miss, LIMITS["sigma"]) for miss in self.derived.values()]
        everywhere = all(abs(miss.worst) <= limit for miss, limit in judged)
        curved = self.full_ratios and abs(self.full_ratios.worst) > LIMITS["sigma"]
        if not self.faithful:
            judgement = "NOT faithful to its parent"
        elif everywhere and not self.clipped and not curved:
            judgement = "Faithful to its parent at every point tested"
        else:
            judgement = "Faithful to its parent on the whole, but not at every point"
        text = f"{judgement}: sigma is {self.sigma.in_words()}."
        if self.derived:
            name = max(self.derived, key=lambda name: self.derived[name].typical)
            text += f" For {name}, which fare worst of all that is computed from the values, it is "
            text += f"{self.derived[name].in_words()}."
        else:
            text += " Only single values were tested, and no ratios or differences."
        text += (
            f" The mean is typically off by {self.mean.typical:.3f} sigma, and a correlation by "
            f"{self.correlation.typical:.3f}."
        )
        # In a subset, ratios in full have the noise of those to first order, and are no news.
        noise = self.derived["ratios"].typical if "ratios" in self.derived else 0
        if self.full_ratios and curved and (everywhere or self.full_ratios.typical > 2 * noise):
            text += f" Beyond the first order, a ratio's sigma is {self.full_ratios.in_words()}."
        if self.negative:
            text += f" {100 * self.negative:.2g}% of the values are negative where no parent's is."
        if self.clipped_sigma:
            text += (
                f" That leaves out {self.clipped} of {self.points} values, at which ForcePositive "
                f"clips the parent: sigma is off by up to {abs(self.clipped_sigma.worst):.0%} "
                f"there, at {self.clipped_sigma.where}."
            )
        return text

    def table(self) -> pd.DataFrame:
        import pandas as pd

        misses = {
            "mean, in sigmas": self.mean,
            "sigma, relative": self.sigma,
            "correlation": self.correlation,
            **{f"sigma of {name}": miss for name, miss in self.derived.items()},
            "sigma of ratios in full": self.full_ratios,
            "sigma of products": self.product_sigma,
            "correlation of products": self.product_correlation,
        }
        rows = {name: miss.model_dump(exclude={"average"}) for name, miss in misses.items() if miss}
        return pd.DataFrame.from_dict(rows, orient="index")

    def sections(self) -> list[Section]:
        return [self.verdict, self.table()]


class Origin(_Report):
    method: Method
    parent: str
    """The parent, and its own origin if it has one."""
    description: str
    """What the members are."""
    settings: dict[str, int | float | str]
    region: dict[str, tuple[float, float]]
    functions: tuple[str, ...]
    faithfulness: Faithfulness
    fitted: bool
    """Whether every member is one of the original replicas."""
    chosen: tuple[int, ...] = ()
    """The parent's members that were kept, counted from 1."""
    spectrum: tuple[float, ...] = ()
    """The share of the variance in each of the parent's leading principal components."""
    curves: dict[str, tuple[float, ...]] = {}  # noqa: RUF012 (pydantic copies it)
    """The course of a GAN's training."""

    def outside(self, points: Mapping[str, Floats], functions: Iterable[str]) -> Flags:
        """Which points of these functions were not covered. The errors there may be too small."""
        beyond = [
            (points[name] < low - EDGE * abs(low)) | (points[name] > high + EDGE * abs(high))
            for name, (low, high) in self.region.items()
        ]
        return np.logical_or.reduce(beyond) | (not set(functions) <= set(self.functions))

    def part(self, rows: Integers) -> Origin:
        """For some of the members."""
        text = f"{len(rows)} members, taken untested from these: {self.description}"
        chosen = tuple(self.chosen[row] for row in rows) if self.chosen else ()
        return self.model_copy(update={"description": text, "chosen": chosen})

    def lineage(self) -> str:
        return f"{self.description} Made from {self.parent}"

    def scope(self) -> str:
        ranges = " and ".join(f"{a:g} <= {name} <= {b:g}" for name, (a, b) in self.region.items())
        return (
            f"It covers {', '.join(self.functions)} for {ranges}, and was tested there on "
            f"{self.faithfulness.points} values that it did not use."
        )

    def summary(self) -> str:
        return f"{self.lineage()} {self.scope()} {self.faithfulness.verdict}"

    def sections(self) -> list[Section]:
        verdict, table = self.faithfulness.sections()
        if self.method == "smpdf":
            return [self.lineage(), f"As a general set: {verdict}", table, self.scope()]
        return [verdict, self.lineage(), table, self.scope()]
