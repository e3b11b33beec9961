"""LHAPDF 6 sets: reading, writing, and what is computed from parton distributions."""

from replicafit.lhapdf.finding import find_set, search_path
from replicafit.lhapdf.luminosity import luminosity
from replicafit.lhapdf.reading import member, read
from replicafit.lhapdf.writing import write
from replicafit.members.grids.basis import Grids

__all__ = ["Grids", "find_set", "luminosity", "member", "read", "search_path", "write"]
