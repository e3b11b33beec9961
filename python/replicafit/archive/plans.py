"""A training plan and its data, as a part of a manifest and some arrays."""

from collections.abc import Mapping

from replicafit.archive.data import DataSpec, decode_data, encode_data
from replicafit.model.forms import NetworksSpec
from replicafit.model.methods import GaussNewton
from replicafit.model.plan import FitSettings, Plan, Prior
from replicafit.support.arrays import expect
from replicafit.support.settings import Spec
from replicafit.support.typing import Array


class PlanSpec(Spec):
    data: DataSpec
    settings: FitSettings
    networks: NetworksSpec
    prior: Prior | None


def encode(plan: Plan) -> tuple[PlanSpec, dict[str, Array]]:
    spec, arrays = encode_data(plan.data)
    if plan.t0 is not None:
        arrays["data_t0"] = plan.t0
    return PlanSpec(
        data=spec, settings=plan.settings, networks=plan.networks, prior=plan.prior
    ), arrays


def decode(spec: PlanSpec, arrays: Mapping[str, Array]) -> Plan:
    data, prior, functions = decode_data(spec.data, arrays), spec.prior, spec.networks.functions
    if data.measurement.variables != spec.networks.inputs:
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
