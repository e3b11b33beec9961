"""Colours, labels and axes that all the plots share. The global style is left alone."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from replicafit.ensemble import Ensemble
from replicafit.members.grids.names import PARTONS
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats

type Several = Ensemble | Sequence[Ensemble] | Mapping[str, Ensemble]
"""One ensemble, or several in a list or by their labels."""

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "v", "D", "P", "X", "<", ">", "*")
LINES = ("-", "--", "-.", ":")
LABELS = {"x": "$x$", "Q2": "$Q^2$ [GeV$^2$]", "F2": "$F_2$", "FL": "$F_L$", "xF3": "$xF_3$"}
NOUNS = {
    "hessian": "eigenvectors",
    "smpdf": "SM-PDF eigenvectors",
    "compress": "chosen members",
    "synthesize": "synthesized members",
    "gan": "GAN members",
    "pool": "pooled members",
}


def axes(ax: Axes | None) -> Axes:
    return ax if ax is not None else plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]


def label(name: str) -> str:
    """A user's name stays text, even with a dollar sign in it."""
    return LABELS.get(name, name.replace("$", r"\$"))


def function_label(ensemble: Ensemble, name: str) -> str:
    grids = ensemble.basis.header()
    if not (grids and grids.holds_partons and name in PARTONS):
        return label(name)
    symbol = rf"\bar {name[0]}" if name.endswith("bar") else name.replace("photon", r"\gamma")
    return f"$x{symbol}$"


def name_of(ensemble: Ensemble) -> str:
    """A set by its name, and a reduction or a fit by its members."""
    if ensemble.origin is None and ensemble.basis.header() is ensemble.basis:
        return ensemble.basis.title()
    noun = NOUNS.get(ensemble.origin.method if ensemble.origin else "", ensemble.kind.noun)
    return f"{len(ensemble)} {noun}"


def labelled(ensembles: Several) -> dict[str, Ensemble]:
    listed = [ensembles] if isinstance(ensembles, Ensemble) else ensembles
    members = list(listed.values() if isinstance(listed, Mapping) else listed)
    if not members or not all(isinstance(ensemble, Ensemble) for ensemble in members):
        raise ArgumentError(
            "give the ensembles in a list, or by their labels: {'old': a, 'new': b}"
        )
    names = list(listed) if isinstance(listed, Mapping) else list(map(name_of, members))
    names = [n if names.count(n) == 1 else f"{n} ({k})" for k, n in enumerate(names, 1)]
    return dict(zip(names, members, strict=True))


def setting(name: str, value: float) -> str:
    return f"$Q^2$ = {value:g} GeV$^2$" if name == "Q2" else f"{label(name)} = {value:g}"


def looks(names: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name."""
    pairs = zip(names, cycle(COLOURS), cycle(MARKERS), strict=False)
    return {name: {"color": colour, "marker": marker} for name, colour, marker in pairs}


def is_logarithmic(values: ArrayLike) -> bool:
    numbers = np.asarray(values, float)
    return bool(0 < 30 * numbers.min() < numbers.max())


def spaced(low: float, high: float, count: int) -> Floats:
    """Points that are even on the axis that `set_axis` makes."""
    if is_logarithmic([low, high]):
        return np.geomspace(low, high, count)
    return np.linspace(low, high, count)


def set_axis(ax: Axes, which: str, name: str, values: ArrayLike) -> None:
    """Label the "x" or "y" axis, and make it logarithmic if the values span decades."""
    ax.set(**{f"{which}label": label(name)})
    if is_logarithmic(values):
        ax.set(**{f"{which}scale": "log"})
        axis = ax.xaxis if which == "x" else ax.yaxis
        axis.set_major_locator(LogLocator(numticks=9))
        axis.set_minor_formatter(NullFormatter())


def legend(ax: Axes) -> None:
    if entries := len(ax.get_legend_handles_labels()[1]):
        ax.legend(fontsize="small", ncols=1 + entries // 8, framealpha=0.7, edgecolor="none")
