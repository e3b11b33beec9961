"""Colours, labels and axes that all the plots share. The global style is left alone."""

from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
MARKERS = ("o", "s", "^", "v", "D", "P", "X", "<", ">", "*")
LINES = ("-", "--", "-.", ":")
LABELS = {"x": "$x$", "Q2": "$Q^2$ [GeV$^2$]", "F2": "$F_2$", "FL": "$F_L$", "xF3": "$xF_3$"}


def axes(ax: Axes | None) -> Axes:
    return ax if ax is not None else plt.subplots(figsize=(6.4, 4.2), layout="constrained")[1]


def label(name: str) -> str:
    """A user's name stays text, even with a dollar sign in it."""
    return LABELS.get(name, name.replace("$", r"\$"))


def setting(name: str, value: float) -> str:
    return f"$Q^2$ = {value:g} GeV$^2$" if name == "Q2" else f"{label(name)} = {value:g}"


def looks(names: tuple[str, ...]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name."""
    pairs = zip(names, cycle(COLOURS), cycle(MARKERS), strict=False)
    return {name: {"color": colour, "marker": marker} for name, colour, marker in pairs}


def is_logarithmic(values: ArrayLike) -> bool:
    return bool(0 < 30 * np.min(values) < np.max(values))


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
