"""LHAPDF 6 sets: reading, writing, and what is computed from parton distributions."""

from replicafit.lhapdf.luminosity import luminosity
from replicafit.lhapdf.reading import find_set, member, read
from replicafit.lhapdf.writing import write
from replicafit.members.grids.basis import Grids

__all__ = ["Grids", "find_set", "luminosity", "member", "read", "write"]
