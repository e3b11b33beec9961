"""What a closure test found."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from replicafit import presets
from replicafit.data.chi2 import acceptable
from replicafit.support.display import Displayed, Section, with_error
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Flags, Floats
from replicafit.validation.closure_statistics import ClosureStatistics
from replicafit.validation.resampling import Estimate
from replicafit.validation.universe import Run, Universe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FAITHFUL_RATIO = (0.85, 1.10)
LEAST_COVERAGE, HIGHEST_NORMALISED_BIAS = 0.6, 1.3
LEVEL_0_CHI2 = 0.2


def _reach(estimate: Estimate) -> tuple[float, float]:
    margin = 2 * np.nan_to_num(estimate.error)
    return float(estimate.value - margin), float(estimate.value + margin)


def _text(estimate: Estimate) -> str:
    value, error = float(estimate.value), float(estimate.error)
    return with_error(value, error) if error > 0 else f"{value:.3g}"


def _table(groups: Mapping[str, ClosureStatistics]) -> pd.DataFrame:
    rows = {
        name: {
            "points": group.points,
            "bias": float(group.bias.value),
            "variance": float(group.variance.value),
            "sqrt(b/v)": _text(group.ratio),
            "1 sigma": _text(group.coverage(1)),
            "Gaussian": group.expected_coverage(1),
            "2 sigma": _text(group.coverage(2)),
            "normalised bias": _text(group.normalised_bias),
        }
        for name, group in groups.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index")


@dataclass(frozen=True, eq=False, repr=False)
class UncertaintySplit(Displayed):
    """The variance at each data point, by the level of closure test at which it appears."""

    variances: Floats
    """(level, points)"""
    inputs: Mapping[str, Floats]

    @property
    def fractions(self) -> pd.Series:
        """Of the level-2 variance, averaged over the points. They sum to one."""
        used = self.variances[2] > 0
        reached = np.minimum((self.variances[:, used] / self.variances[2, used]).mean(1), 1)
        parts = np.diff(np.maximum.accumulate(reached), prepend=0)
        return pd.Series(parts, ["interpolation", "functional form", "data"], name="fraction")

    def sections(self) -> list[Section]:
        largest = self.fractions.idxmax()
        return [
            f"The largest part of the variance comes from the {largest}.",
            self.fractions.to_frame(),
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        from replicafit.plots.validation import uncertainty_split

        return uncertainty_split(self, ax=ax)


@dataclass(frozen=True, eq=False, repr=False)
class ClosureResult(Displayed):
    """In data space, bias and variance are per point, in units of the data's covariance."""

    universe: Universe
    runs: list[Run]

    def _in_data_space(self, mask: Flags) -> ClosureStatistics:
        if not mask.any():
            raise ArgumentError("this closure test held no points out")
        truth = self.universe.truth[mask]
        members = np.array([run.at_data[:, mask] for run in self.runs])
        return ClosureStatistics(members - truth.values, truth.whiten)

    @cached_property
    def out_of_sample(self) -> ClosureStatistics:
        return self._in_data_space(self.universe.held_out)

    @cached_property
    def in_sample(self) -> ClosureStatistics:
        return self._in_data_space(~self.universe.held_out)

    @cached_property
    def parameters(self) -> dict[str, ClosureStatistics]:
        """For each physical parameter."""
        found, truths = (
            np.array([run.parameters for run in self.runs]),
            self.universe.true_parameters,
        )
        return {n: ClosureStatistics(found[..., [k]] - truths[n]) for k, n in enumerate(truths)}

    @cached_property
    def function_space(self) -> dict[str, ClosureStatistics]:
        """For each function, at points between the data."""
        members = np.stack([run.at_probes for run in self.runs], axis=1)
        parts = zip(self.universe.true_functions.items(), members, strict=True)
        return {name: ClosureStatistics(values - truth) for (name, truth), values in parts}

    @property
    def headline(self) -> ClosureStatistics:
        """Out of sample, if any points were held out."""
        return self.out_of_sample if self.universe.held_out.any() else self.in_sample

    @property
    def ratio(self) -> float:
        return float(self.headline.ratio.value)

    @property
    def coverage(self) -> float:
        return float(self.headline.coverage().value)

    @property
    def mean_chi2(self) -> float:
        return float(np.mean([run.mean_chi2 for run in self.runs]))

    @property
    def replica_chi2(self) -> float:
        return float(np.mean([run.replica_chi2 for run in self.runs]))

    def by_experiment(self, out_of_sample: bool = True) -> pd.DataFrame:
        truth, side = self.universe.truth, self.universe.held_out == out_of_sample
        masks = {name: side & (truth.experiment == name) for name in truth.experiments}
        return _table(
            {name: self._in_data_space(mask) for name, mask in masks.items() if mask.any()}
        )

    def table(self) -> pd.DataFrame:
        groups = {"out of sample": self.out_of_sample} if self.universe.held_out.any() else {}
        groups["in sample"] = self.in_sample
        groups |= {f"{name} between points": own for name, own in self.function_space.items()}
        # A preset's parameters only shape its prior, and the truth need have none.
        hidden = presets.find(self.universe.truth, False).parameters
        return _table(groups | {n: s for n, s in self.parameters.items() if n not in hidden})

    def split(self, threads: int | None = None) -> UncertaintySplit:
        """Where the uncertainty comes from. It fits the first run again at the other levels."""
        universe = self.universe
        runs = (
            self.runs[0]
            if level == universe.level
            else replace(universe, level=level).run((0, threads))
            for level in range(3)
        )
        return UncertaintySplit(
            np.array([r.at_data.var(0, ddof=1) for r in runs]), universe.truth.inputs
        )

    def faults(self) -> list[str]:
        """What went wrong, beyond twice the test's own error."""
        universe, faults = self.universe, []
        fitted = int(np.sum(~universe.held_out)) * len(self.runs)
        if self.mean_chi2 > (acceptable(fitted) if universe.level else LEVEL_0_CHI2):
            faults.append("the fits miss the pseudo-data by more than their errors")
        if universe.level < 2:
            return faults
        (ratio_low, ratio_high), coverage = (
            _reach(self.headline.ratio),
            _reach(self.headline.coverage()),
        )
        # A shifted experiment moves many points together, which the ratio barely sees.
        shifted = _reach(self.headline.normalised_bias)[0] > HIGHEST_NORMALISED_BIAS
        if ratio_low > FAITHFUL_RATIO[1] or coverage[1] < LEAST_COVERAGE or shifted:
            faults.append("the uncertainties are too small")
        elif ratio_high < FAITHFUL_RATIO[0]:
            faults.append("the uncertainties are too large")
        return faults

    @property
    def passed(self) -> bool:
        return not self.faults()

    @property
    def verdict(self) -> str:
        level, faults = self.universe.level, self.faults()
        opening = f"The level-{level} closure test {'FAILS' if faults else 'passes'}"
        chi2 = (
            f"Chi2 per point is {self.replica_chi2:.3f} for a replica "
            f"and {self.mean_chi2:.3f} for the mean."
        )
        if level < 2:
            return (
                f"{opening}: {faults[0] if faults else 'the fits describe the pseudo-data'}. {chi2}"
            )
        rough = not self.headline.ratio.error < 0.1
        finding = "the uncertainties are faithful" + (
            ", as far as so few runs can tell" if rough else ""
        )
        return (
            f"{opening}: {', and '.join(faults) or finding}. The root of bias over variance is "
            f"{_text(self.headline.ratio)} (ideally 1), and the truth lies within one sigma at "
            f"{self.coverage:.0%} of the points (ideally 68%). {chi2}"
        )

    def sections(self) -> list[Section]:
        size = f"{len(self.runs)} runs of {self.universe.replicas} replicas."
        return (
            [self.verdict, self.table(), size] if self.universe.level == 2 else [self.verdict, size]
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        from replicafit.plots.validation import closure

        return closure(self, ax=ax)
