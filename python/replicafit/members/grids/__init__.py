"""Functions that are tabulated, as in an LHAPDF set."""
