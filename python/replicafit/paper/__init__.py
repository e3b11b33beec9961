"""The estimators and the tables of hep-ph/0501067, for ensembles of either method."""

from replicafit.paper.history import history
from replicafit.paper.selection import select_experiments
from replicafit.paper.tables import pull, table2, table3, table4, table5, table6

__all__ = [
    "history",
    "pull",
    "select_experiments",
    "table2",
    "table3",
    "table4",
    "table5",
    "table6",
]
