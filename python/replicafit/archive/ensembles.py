"""An ensemble as an archive. docs/archive.md is the specification."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from replicafit.archive import container, plans
from replicafit.members.error_kinds import ErrorKind, Replicas
from replicafit.members.members import Members
from replicafit.members.networks import Networks
from replicafit.members.origin import Origin
from replicafit.members.pooled import BASES, BasisSpec
from replicafit.members.record import Training
from replicafit.support.arrays import expect
from replicafit.support.settings import Spec
from replicafit.support.typing import Array, PathLike

RECORD = "record_"


class TrainingSpec(Spec):
    plan: plans.PlanSpec
    missing: tuple[int, ...]


class EnsembleManifest(container.Manifest):
    kind: Annotated[ErrorKind, Field(discriminator="name")]
    basis: BasisSpec
    training: TrainingSpec | None
    origin: Origin | None = None


def schema() -> dict[str, Any]:
    """The JSON Schema of the manifest, as it is shipped in manifest.schema.json."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | EnsembleManifest.model_json_schema()


def save(ensemble: Members, path: PathLike) -> None:
    basis, arrays = ensemble.basis.to_archive()
    fields: dict[str, Any] = {"kind": ensemble.kind, "basis": basis, "training": None}
    fields["origin"] = ensemble.origin
    if ensemble.mixing is not None:
        arrays["mixing"] = ensemble.mixing
    if training := ensemble.training:
        plan, data = plans.encode(training.plan, with_networks=False)
        fields["training"] = TrainingSpec(plan=plan, missing=training.missing)
        arrays |= data | {RECORD + name: column for name, column in training.records.items()}
    container.write(path, EnsembleManifest, fields, arrays)


def _decode_training(spec: TrainingSpec, arrays: Mapping[str, Array], basis: Networks) -> Training:
    plan, replicas = plans.decode(spec.plan, arrays, basis.spec), basis.size
    numbers = expect(arrays, RECORD + "number", "<i8", replicas)
    if (np.diff(numbers, prepend=0) <= 0).any():
        raise ValueError("the replicas' numbers do not rise from 1 or above")
    records = {
        name: expect(arrays, RECORD + name, dtype, replicas, *shape)
        for name, (dtype, shape) in sorted(Training.columns(plan).items())
    }
    return Training(plan, records, spec.missing)


def load(path: PathLike) -> Members:
    with container.reading(path, EnsembleManifest) as (manifest, arrays):
        basis = BASES[manifest.basis.type].from_archive(manifest.basis, arrays)
        mixing = expect(arrays, "mixing", "<f8", None, basis.size) if "mixing" in arrays else None
        training = None
        if manifest.training:
            fitted, trained = manifest.kind == Replicas() and mixing is None, basis.trained()
            if not fitted or not isinstance(trained, Networks) or manifest.training.plan.networks:
                raise ValueError("the training record does not match the members")
            training = _decode_training(manifest.training, arrays, trained)
        return Members(basis, manifest.kind, mixing, training, manifest.origin)
