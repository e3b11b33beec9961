"""What some numbers measure, as a part of a manifest and some arrays."""

from collections.abc import Iterable, Mapping

import numpy as np
from pydantic import Field

from replicafit.measurement import Bins, Kernel, KernelFormula, Measurement, QuadraticKernel
from replicafit.measurement.kernels import AnyKernel
from replicafit.measurement.measurement import KernelBlock
from replicafit.support.arrays import expect
from replicafit.support.settings import Spec
from replicafit.support.typing import Array


class KernelSpec(Spec):
    inputs: tuple[str, ...]
    functions: tuple[str, ...]
    quadratic: bool = False


class KernelFormulaSpec(Spec):
    formula: str
    terms: dict[str, KernelSpec]


class MeasurementSpec(Spec):
    inputs: tuple[str, ...] = Field(min_length=1)
    functions: tuple[str, ...]
    """Those that have coefficients."""
    binned: tuple[str, ...] = ()
    formulas: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()
    kernels: tuple[KernelSpec | KernelFormulaSpec, ...] = ()


def _encode_term(
    kernel: Kernel | QuadraticKernel, label: str, arrays: dict[str, Array]
) -> KernelSpec:
    arrays[f"kernel_nodes_{label}"] = np.array([*kernel.nodes.values()])
    if isinstance(kernel, Kernel):
        arrays[f"kernel_weights_{label}"] = np.array([*kernel.weights.values()])
    else:
        arrays |= {f"kernel_weights_{label}": kernel.weights, f"kernel_pairs_{label}": kernel.pairs}
    quadratic = isinstance(kernel, QuadraticKernel)
    return KernelSpec(inputs=tuple(kernel.nodes), functions=kernel.functions, quadratic=quadratic)


def _encode_kernel(
    kernel: AnyKernel, number: int, arrays: dict[str, Array]
) -> KernelSpec | KernelFormulaSpec:
    if not isinstance(kernel, KernelFormula):
        return _encode_term(kernel, str(number), arrays)
    terms = enumerate(kernel.terms.items())
    specs = {name: _encode_term(term, f"{number}_{k}", arrays) for k, (name, term) in terms}
    return KernelFormulaSpec(formula=kernel.text, terms=specs)


def encode_measurement(
    measurement: Measurement, prefix: str
) -> tuple[MeasurementSpec, dict[str, Array]]:
    def table(rows: Iterable[Array], dtype: type = float) -> Array:
        return np.array([*rows], dtype).reshape(-1, len(measurement))

    bins = measurement.bins.values()
    arrays = {
        "inputs": table(measurement.inputs.values()),
        "coefficients": table(measurement.coefficients.values()),
        "constants": table(measurement.constants.values()),
        "low": table(edges.low for edges in bins),
        "high": table(edges.high for edges in bins),
        "total": table((edges.total for edges in bins), bool),
    }
    arrays |= {f"formula_points_{k}": at for k, at in enumerate(measurement.formulas.values())}
    kernels = []
    for k, (points, kernel) in enumerate(measurement.kernels):
        arrays[f"kernel_points_{k}"] = points
        kernels.append(_encode_kernel(kernel, k, arrays))
    spec = MeasurementSpec(
        inputs=tuple(measurement.inputs),
        functions=tuple(measurement.coefficients),
        binned=tuple(measurement.bins),
        formulas=tuple(measurement.formulas),
        constants=tuple(measurement.constants),
        kernels=tuple(kernels),
    )
    return spec, {f"{prefix}_{name}": array for name, array in arrays.items() if array.size}


def indices(arrays: Mapping[str, Array], name: str, length: int | None, limit: int) -> Array:
    found = expect(arrays, name, "<i8", length)
    if len(found) == 0 or found.min() < 0 or found.max() >= limit:
        raise ValueError(f"{name}.npy points at nothing")
    return found


def decode_measurement(
    spec: MeasurementSpec, arrays: Mapping[str, Array], prefix: str, points: int
) -> Measurement:
    def rows(
        name: str, names: tuple[str, ...], *shape: int | None, dtype: str = "<f8"
    ) -> dict[str, Array]:
        if len(set(names)) < len(names):
            raise ValueError(f"a name is repeated in {names}")
        if not names:
            return {}
        table = expect(arrays, f"{prefix}_{name}", dtype, len(names), *shape, finite=False)
        return dict(zip(names, table, strict=True))

    def chosen(name: str, length: int | None = None) -> Array:
        at = indices(arrays, f"{prefix}_{name}", length, points)
        if len(np.unique(at)) < len(at):
            raise ValueError(f"{prefix}_{name}.npy holds a point twice")
        return at

    def term(named: KernelSpec, label: str) -> Kernel | QuadraticKernel:
        nodes = rows(f"kernel_nodes_{label}", named.inputs, None)
        if not named.quadratic:
            return Kernel(nodes, rows(f"kernel_weights_{label}", named.functions, None, None))
        pairs = expect(arrays, f"{prefix}_kernel_pairs_{label}", "<i8", 2, None)
        weights = expect(arrays, f"{prefix}_kernel_weights_{label}", "<f8", None, None)
        return QuadraticKernel.of(nodes, named.functions, pairs, weights)

    def whole(named: KernelSpec | KernelFormulaSpec, number: int) -> AnyKernel:
        if isinstance(named, KernelSpec):
            return term(named, str(number))
        terms = enumerate(sorted(named.terms.items()))
        return KernelFormula(named.formula, **{n: term(t, f"{number}_{k}") for k, (n, t) in terms})

    low, high = (rows(end, spec.binned, points) for end in ("low", "high"))
    total = rows("total", spec.binned, points, dtype="|b1")
    bins = {name: Bins.unchecked(low[name], high[name], total[name]) for name in spec.binned}
    for name, edges in bins.items():
        edges.check(points=True)
        if name not in spec.inputs:
            raise ValueError(f"{name!r} has bins, but is no input")
    kernels = []
    for k, named in enumerate(spec.kernels):
        kernel = whole(named, k)
        kernels.append(KernelBlock(chosen(f"kernel_points_{k}", len(kernel)), kernel))
    return Measurement(
        rows("inputs", spec.inputs, points),
        bins,
        rows("coefficients", spec.functions, points),
        {text: chosen(f"formula_points_{k}") for k, text in enumerate(spec.formulas)},
        rows("constants", spec.constants, points),
        tuple(kernels),
    )
