"""What physics says about the functions that we know by name, as plain models."""

from replicafit.presets.structure_functions import is_structure_function, models

__all__ = ["is_structure_function", "models"]
