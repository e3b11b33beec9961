"""Reading measurements from files and tables."""

from replicafit.readers.commondata import inclusive_sets
from replicafit.readers.read import read_data, read_points
from replicafit.readers.request import DataRequest

__all__ = ["DataRequest", "inclusive_sets", "read_data", "read_points"]
