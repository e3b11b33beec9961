"""LHAPDF 6 sets: reading, writing, and what is computed from parton distributions."""

from replicafit.lhapdf.grids import Grids
from replicafit.lhapdf.luminosity import luminosity
from replicafit.lhapdf.reading import find_set, member, read
from replicafit.lhapdf.writing import write

__all__ = ["Grids", "find_set", "luminosity", "member", "read", "write"]
