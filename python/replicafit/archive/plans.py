"""A training plan and its data, as a part of a manifest and some arrays."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from replicafit.data import Dataset
from replicafit.data.contents import ADDITIVE, MULTIPLICATIVE, Contents, DenseBlock, check_names
from replicafit.model.forms import NetworksSpec
from replicafit.model.methods import GaussNewton
from replicafit.model.plan import FitSettings, Plan, Prior
from replicafit.support.arrays import expect
from replicafit.support.settings import Spec
from replicafit.support.typing import Array


class DataSpec(Spec):
    name: str
    inputs: tuple[str, ...]
    functions: tuple[str, ...]
    experiments: tuple[str, ...]
    sources: tuple[str, ...]
    dense_blocks: int = Field(ge=0)


class PlanSpec(Spec):
    data: DataSpec
    settings: FitSettings
    networks: NetworksSpec
    prior: Prior | None


def encode(plan: Plan) -> tuple[PlanSpec, dict[str, Array]]:
    data = plan.data
    index = {name: number for number, name in enumerate(data.experiments)}
    arrays: dict[str, Array] = {
        "data_inputs": np.array([*data.inputs.values()]),
        "data_values": data.values,
        "data_experiment": np.array([index[name] for name in data.experiment.tolist()], np.int64),
        "data_coefficients": np.array([*data.coefficients.values()]),
        "data_uncorrelated": data.uncorrelated,
        "data_sources": data.contents.sizes,
    }
    for number, (points, matrix) in enumerate(data.contents.dense):
        arrays |= {f"data_dense_points_{number}": points, f"data_dense_matrix_{number}": matrix}
    if plan.t0 is not None:
        arrays["data_t0"] = plan.t0
    spec = DataSpec(
        name=data.name,
        inputs=tuple(data.inputs),
        functions=tuple(data.coefficients),
        experiments=data.experiments,
        sources=data.sources,
        dense_blocks=len(data.contents.dense),
    )
    return PlanSpec(
        data=spec, settings=plan.settings, networks=plan.networks, prior=plan.prior
    ), arrays


def _indices(arrays: Mapping[str, Array], name: str, length: int | None, limit: int) -> Array:
    indices = expect(arrays, name, "<i8", length)
    if len(indices) == 0 or indices.min() < 0 or indices.max() >= limit:
        raise ValueError(f"{name}.npy points at nothing")
    return indices


def _decode_data(spec: DataSpec, arrays: Mapping[str, Array]) -> Dataset:
    values = expect(arrays, "data_values", "<f8", None)
    points, dense = len(values), []
    for number in range(spec.dense_blocks):
        at = _indices(arrays, f"data_dense_points_{number}", None, points)
        dense.append(
            DenseBlock(at, expect(arrays, f"data_dense_matrix_{number}", "<f8", len(at), len(at)))
        )
    if dense and np.bincount(np.concatenate([block.points for block in dense])).max() > 1:
        raise ValueError("a point is in two dense blocks")
    if not all(source.startswith((ADDITIVE, MULTIPLICATIVE)) for source in spec.sources):
        raise ValueError(f"a source's name starts with neither {ADDITIVE} nor {MULTIPLICATIVE}")

    def named_rows(name: str, names: tuple[str, ...]) -> dict[str, Array]:
        return dict(zip(names, expect(arrays, name, "<f8", len(names), points), strict=True))

    experiment = _indices(arrays, "data_experiment", points, len(spec.experiments))
    check_names(spec.experiments)
    contents = Contents(
        name=spec.name,
        inputs=named_rows("data_inputs", spec.inputs),
        values=values,
        experiment=np.array(spec.experiments)[experiment],
        coefficients=named_rows("data_coefficients", spec.functions),
        uncorrelated=expect(arrays, "data_uncorrelated", "<f8", points),
        sources=spec.sources,
        sizes=expect(arrays, "data_sources", "<f8", points, len(spec.sources)),
        dense=tuple(dense),
    )
    contents.check()
    return Dataset.from_contents(contents)


def decode(spec: PlanSpec, arrays: Mapping[str, Array]) -> Plan:
    data, prior, functions = _decode_data(spec.data, arrays), spec.prior, spec.networks.functions
    if (spec.data.inputs, spec.data.functions) != (
        spec.networks.inputs,
        tuple(f.name for f in functions),
    ):
        raise ValueError("the networks do not match the data")
    if (prior is not None) != isinstance(spec.settings.method, GaussNewton):
        raise ValueError("the prior does not match the method")
    t0 = expect(arrays, "data_t0", "<f8", len(data)) if prior or "data_t0" in arrays else None
    if prior is None:
        return Plan(data, spec.settings, spec.networks, t0=t0)
    weights = sum(function.weights for function in functions)
    if (len(prior.mean), len(prior.width), len(prior.frontier)) != (
        weights,
        weights,
        len(functions),
    ):
        raise ValueError("the prior does not match the networks")
    return Plan(data, spec.settings, spec.networks, prior, t0)
