"""Built-in data, from nnpdf-data."""

from replicafit.datasets.partons import proton_dis
from replicafit.datasets.structure_functions import proton_cross_sections, proton_f2
from replicafit.datasets.user_theory import from_fk_tables

__all__ = ["from_fk_tables", "proton_cross_sections", "proton_dis", "proton_f2"]
