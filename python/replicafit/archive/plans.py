"""A training plan and its data, as a part of a manifest and some arrays."""

from collections.abc import Mapping

import numpy as np

from replicafit.archive.data import DataSpec, decode_data, encode_data
from replicafit.archive.measurements import MeasurementSpec, decode_measurement, encode_measurement
from replicafit.data.scaling import Scaling
from replicafit.measurement.quadrature import ORDERS
from replicafit.model.constraints import Constraint
from replicafit.model.forms import NetworksSpec
from replicafit.model.plan import PULL_SPREADS, WIDENING, FitSettings, Plan, Posterior
from replicafit.support.arrays import expect
from replicafit.support.settings import Spec
from replicafit.support.typing import Array

OWN = "plan_"


class ConstraintSpec(MeasurementSpec):
    name: str | None = None


class PlanSpec(Spec):
    data: DataSpec
    settings: FitSettings
    constraints: tuple[ConstraintSpec, ...] = ()
    networks: NetworksSpec | None = None
    """None where they are the archive's basis."""
    posterior: Posterior | None
    frozen: bool = False


def encode(plan: Plan, with_networks: bool = True) -> tuple[PlanSpec, dict[str, Array]]:
    data, arrays = encode_data(plan.data)
    constraints = []
    for number, constraint in enumerate(plan.settings.constraints):
        spec, own = encode_measurement(constraint.measurement, f"constraint_{number}")
        arrays |= own | {
            f"constraint_{number}_bounds": np.array([constraint.lower, constraint.upper])
        }
        constraints.append(ConstraintSpec(**dict(spec), name=constraint.name))
    if plan.t0 is not None:
        arrays["data_t0"] = plan.t0
    if plan.scaling is not None:
        arrays |= {f"scaling_{name}": powers for name, powers in vars(plan.scaling).items()}
    arrays |= {
        name if name.startswith("markers") else OWN + name: a for name, a in plan.arrays.items()
    }
    whole = PlanSpec(
        data=data,
        settings=plan.settings,
        constraints=tuple(constraints),
        networks=plan.networks if with_networks else None,
        posterior=plan.posterior,
        frozen=plan.frozen,
    )
    return whole, arrays


def _constraint(spec: ConstraintSpec, arrays: Mapping[str, Array], prefix: str) -> Constraint:
    lower, upper = expect(arrays, f"{prefix}_bounds", "<f8", 2, None, finite=False)
    return Constraint.of(
        decode_measurement(spec, arrays, prefix, len(lower)), lower, upper, spec.name
    )


def _check_posterior(plan: Plan, posterior: Posterior) -> None:
    models, count = plan.networks.models, len(plan.networks.parameters)
    bounds = sum(len(constraint.lower) for constraint in plan.settings.constraints)
    if (len(posterior.candidates), len(posterior.steps)) != (len(models), count):
        raise ValueError("the posterior does not match the networks")
    for candidate, forms in zip(posterior.candidates, models, strict=True):
        if len(candidate.priors) != len(forms) or candidate.about >= len(models):
            raise ValueError("a prior does not match its model")
        size = sum(form.size for form in models[candidate.about]) + count
        expect(plan.arrays, f"centre_{candidate.about}", "<f8", size)
    expect(plan.arrays, "softness", "<f8", bounds)
    if "about" in plan.arrays:
        expect(plan.arrays, "about", "<f8", None)
    if "size" in plan.arrays:
        expect(plan.arrays, "size", "<f8", len(plan.data))
    for name, length in (("levels", len(plan.data)), ("bound_levels", bounds)):
        if not np.isin(expect(plan.arrays, name, "<i8", length), np.arange(len(ORDERS))).all():
            raise ValueError(f"{OWN}{name}.npy holds no levels of quadrature")


def decode(spec: PlanSpec, arrays: Mapping[str, Array], basis: NetworksSpec | None = None) -> Plan:
    data, networks = decode_data(spec.data, arrays), spec.networks or basis
    if networks is None or (networks.inputs, [f.name for f in networks.functions]) != (
        data.measurement.variables,
        [*spec.settings.model],
    ):
        raise ValueError("the networks do not match the data")
    if not spec.frozen and (spec.posterior is None) != (spec.settings.method.name == "genetic"):
        raise ValueError("the posterior does not match the method")
    constraints = tuple(
        _constraint(c, arrays, f"constraint_{k}") for k, c in enumerate(spec.constraints)
    )
    t0 = expect(arrays, "data_t0", "<f8", len(data)) if "data_t0" in arrays else None
    scaling = None
    if "scaling_uncorrelated" in arrays:
        scaling = Scaling(
            expect(arrays, "scaling_uncorrelated", "<f8", len(data)),
            expect(arrays, "scaling_sources", "<f8", len(data.experiments), len(data.sources)),
            expect(arrays, "scaling_dense", "<f8", len(data.contents.dense), 2),
        )
    own = {
        name.removeprefix(OWN): a for name, a in arrays.items() if name.startswith((OWN, "markers"))
    }
    if any(name.startswith(WIDENING) for name in own):
        for name in ("bias", "scale", "extra"):
            expect(own, WIDENING + name, "<f8", len(data))
        expect(own, WIDENING + "shifts", "<f8", len(data), None)
    if PULL_SPREADS in own:
        expect(own, PULL_SPREADS, "<f8", len(data.sources))
    settings = spec.settings.model_copy(update={"constraints": constraints})
    plan = Plan(data, settings, networks, t0, scaling, spec.posterior, own, spec.frozen)
    if spec.posterior:
        _check_posterior(plan, spec.posterior)
    return plan
