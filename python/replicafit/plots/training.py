"""How a genetic training went."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd
from matplotlib.axes import Axes

from replicafit import paper
from replicafit.ensemble import Ensemble
from replicafit.plots import style
from replicafit.support.errors import ArgumentError

QUANTITIES = {
    "chi2": r"$\chi^2$ per point",
    "E2": r"$\langle E_2 \rangle$",
    "E3": r"$\langle E_3 \rangle$",
    "sigma": r"mean network error $\langle \sigma^{(\mathrm{net})} \rangle$",
}


def history(
    source: Ensemble | pd.DataFrame,
    quantity: Literal["chi2", "E2", "E3", "sigma"] = "chi2",
    *,
    epoch: Literal["E1", "E2", "genetic"] | None = None,
    experiments: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Against the length of training: Figure 3 of the paper, or with "sigma" Figure 4.

    `source` is an ensemble, or its `paper.history`. Without `epoch`, each takes the same width.
    """
    table = paper.history(source) if isinstance(source, Ensemble) else source
    epochs = [name for name in table["epoch"].unique() if epoch in (None, name)]
    if not epochs or quantity not in QUANTITIES:
        raise ArgumentError(f"the history has no {quantity!r} in an epoch {epoch!r}")
    ax, table = style.axes(ax), table[table["epoch"].isin(epochs)]
    place = table["count"]
    if epoch is None:
        place = place / table.groupby("epoch")["count"].transform("max") + table["epoch"].map(
            epochs.index
        )
        ax.set_xticks([index + 0.5 for index in range(len(epochs))], epochs)
        ax.set_xlabel("epoch, each from its start to its end")
        for border in range(1, len(epochs)):
            ax.axvline(border, color="0.8", lw=0.8)
    else:
        ax.set_xlabel("generations" if epoch == "genetic" else "cycles")
    names = tuple(name for name in table["experiment"].unique() if name != "total")
    for name, look in {**style.looks(names), "total": {"color": "black", "lw": 2.5}}.items():
        if experiments is None or name in experiments:
            own = table["experiment"] == name
            ax.plot(
                place[own], table[quantity][own], ms=3, label=style.label(name), **{"lw": 1, **look}
            )
    ax.set_ylabel(QUANTITIES[quantity])
    if style.is_logarithmic(table[quantity]):
        ax.set_yscale("log")
    style.legend(ax)
    return ax
