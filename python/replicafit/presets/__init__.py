"""What physics says about the functions that we know by name, as plain models."""

from dataclasses import replace

import numpy as np

from replicafit.data import Dataset
from replicafit.presets import partons, structure_functions
from replicafit.presets.preset import Preset
from replicafit.presets.structure_functions import is_structure_function

__all__ = ["Preset", "find", "is_structure_function"]


def find(data: Dataset, genetic: bool) -> Preset:
    if partons.measures_partons(data):
        return replace(partons.preset(), declared_errors=not np.isnan(data.contents.power).any())
    return Preset(structure_functions.models(data, genetic))
