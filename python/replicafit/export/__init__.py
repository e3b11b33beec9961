"""An ensemble as one source file, for programs that know nothing of replicafit."""

from replicafit.export.languages import to_c, to_fortran

__all__ = ["to_c", "to_fortran"]
