"""Axis titles from the units and the labels that came with the data."""

from matplotlib.axes import Axes
from matplotlib.mathtext import MathTextParser

from replicafit.data import Dataset
from replicafit.plots import style


def _shown(text: str) -> str:
    """A label's TeX is typeset, if matplotlib can. If not, it stays text."""
    try:
        MathTextParser("path").parse(text)
    except ValueError:
        return style.label(text)
    return text


def retitle(ax: Axes, data: Dataset, x: str, y: str | None) -> None:
    """An axis keeps its title if the data say nothing of its quantity."""
    for which, name in (("x", x), ("y", y)):
        if name is not None and (name in data.units or name in data.labels):
            plain = style.label(name).partition(" [")[0]
            title = _shown(data.labels[name]) if name in data.labels else plain
            unit = f" [{_shown(data.units[name])}]" if name in data.units else ""
            ax.set(**{f"{which}label": title + unit})
