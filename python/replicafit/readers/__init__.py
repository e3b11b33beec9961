"""Reading measurements from files and tables."""

from replicafit.readers.commondata import inclusive_sets
from replicafit.readers.read import read_data, read_points

__all__ = ["inclusive_sets", "read_data", "read_points"]
