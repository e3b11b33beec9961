"""An ensemble as the constants and the arrays that both templates read."""

from dataclasses import dataclass

import numpy as np

from replicafit._core import __version__
from replicafit.members.error_kinds import Replicas, sigmas
from replicafit.members.members import Members
from replicafit.members.networks import Networks
from replicafit.model.forms import NetworksSpec
from replicafit.support.errors import ArgumentError
from replicafit.support.typing import Floats, Integers

MEMBER_LIMIT = 100_000
NUMBER_LIMIT = 5_000_000
# The templates know these by their positions.
ACTIVATIONS = ("linear", "tanh", "sigmoid", "softplus", "sin", "gaussian", "exp", "sinh")
UNITS = ("matern3", "matern5", "gaussian", "wave", "product", "plane")
KINDS = ("replicas", "symmhessian", "hessian")


@dataclass(frozen=True)
class Tables:
    spec: NetworksSpec
    description: list[str]
    """Paragraphs that may hold any text of the user's."""
    constants: dict[str, int]
    error_scale: float
    """Turns the root of the summed squares into the one-sigma error."""
    forms: Integers
    """Each model's forms, then their groups of units, then each network's model and row."""
    numbers: Floats


def _description(ensemble: Members) -> list[str]:
    return [
        f"{len(ensemble)} {ensemble.kind.noun}, written by replicafit {__version__}.",
        *ensemble.cautions(),
        *([ensemble.origin.summary()] if ensemble.origin else ()),
        "",
        "The inputs, in order:",
        *(f"    {name}" for name in ensemble.inputs),
        "The functions:",
        *(f"    {number}: {name}" for number, name in enumerate(ensemble.functions, 1)),
    ]


def _error_scale(ensemble: Members) -> float:
    if isinstance(kind := ensemble.kind, Replicas):
        return max(len(ensemble) - 1, 1) ** -0.5
    return (0.5 if kind.name == "hessian" else 1) / sigmas(kind.confidence)


def tabulate(ensemble: Members) -> Tables:
    basis, mixing = ensemble.basis, ensemble.mixing
    if not isinstance(basis, Networks):
        raise ArgumentError(
            "only an ensemble of networks can be written as C or Fortran. This one rests on grids: "
            "export it as an LHAPDF set, which both languages can read."
        )
    if mixing is not None and (mixed := mixing.any(0)).any():
        basis, mixing = basis.take(np.flatnonzero(mixed)), mixing[:, mixed]
    used, models = np.unique(basis.models, return_inverse=True)
    spec = basis.spec.model_copy(update={"models": tuple(basis.spec.models[m] for m in used)})
    listed = [form for model in spec.models for form in model]
    # At least 1, or gfortran warns of an index in a loop that never runs.
    depth = max(1, *(len(form.layers) for form in listed))
    parts = [] if mixing is None else [mixing.T]
    first_parameter = sum(part.size for part in parts)
    parts.append(np.column_stack([basis.values, np.zeros(basis.size)]))
    forms = []
    groups: list[int] = []
    for form, weights in zip(listed, (w for m in used for w in basis.weights[m]), strict=True):
        activations = (ACTIVATIONS.index(name) for name in (form.activation, form.link))
        places = len(form.units), len(groups), sum(part.size for part in parts), form.size
        sizes = (len(form.features), *form.layers, *[0] * (depth - len(form.layers)))
        forms.append([*activations, len(form.layers), *places, *sizes])
        parts.append(weights)
        for units in form.units:
            table = units.table()
            groups += [UNITS.index(units.kind), *table.shape, sum(part.size for part in parts)]
            parts.append(table)
    rows = np.zeros(basis.size, np.int64)
    for model in range(len(used)):
        rows[models == model] = np.arange(np.count_nonzero(models == model))
    integers = np.concatenate([np.ravel(forms), np.array(groups, np.int64), models, rows])
    count = sum(part.size for part in parts)
    if len(ensemble) > MEMBER_LIMIT or count > NUMBER_LIMIT:
        raise ArgumentError(
            f"{len(ensemble)} members with {count} numbers are too many to compile: the limits "
            f"are {MEMBER_LIMIT} and {NUMBER_LIMIT}. Compress the ensemble first."
        )
    numbers = np.concatenate([part.ravel() for part in parts])
    if not np.isfinite(numbers).all():
        raise ArgumentError("the ensemble's weights hold NaN or infinity")
    constants = {
        "inputs": len(basis.inputs),
        "functions": len(spec.functions),
        "models": len(used),
        "parameters": len(spec.parameters) + 1,
        "first_parameter": first_parameter,
        "first_group": np.size(forms),
        "first_model": np.size(forms) + len(groups),
        "integers": len(integers),
        "members": len(ensemble),
        "rows": ensemble.row_count,
        "networks": basis.size,
        "mixed": int(mixing is not None),
        "kind": KINDS.index(ensemble.kind.name),
        "widest": max(size for f in listed for size in (len(f.features), *f.layers)),
        "most_units": max(1, *(form.size - form.weights for form in listed)),
        "form_size": len(forms[0]),
        "count": count,
    }
    return Tables(
        spec,
        _description(ensemble),
        constants,
        _error_scale(ensemble),
        integers,
        numbers,
    )
