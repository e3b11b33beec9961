"""A data set, as a part of a manifest and some arrays."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from replicafit.archive.measurements import (
    MeasurementSpec,
    decode_measurement,
    encode_measurement,
    indices,
)
from replicafit.data import Dataset
from replicafit.data.contents import ADDITIVE, MULTIPLICATIVE, Contents, DenseBlock, check_names
from replicafit.support.arrays import expect
from replicafit.support.typing import Array


class DataSpec(MeasurementSpec):
    name: str
    experiments: tuple[str, ...]
    sources: tuple[str, ...]
    dense_blocks: int = Field(ge=0)
    units: dict[str, str] = Field(default_factory=dict)
    labels: dict[str, str] = Field(default_factory=dict)
    details: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def encode_data(data: Dataset) -> tuple[DataSpec, dict[str, Array]]:
    measured, arrays = encode_measurement(data.measurement, "data")
    arrays |= {
        "data_values": data.values,
        "data_experiment": data.contents.experiment_index,
        "data_uncorrelated": data.uncorrelated,
        "data_sources": data.contents.sizes,
    }
    if not np.isnan(data.contents.power).all():
        arrays["data_power"] = data.contents.power
    for number, (points, matrix) in enumerate(data.contents.dense):
        arrays |= {f"data_dense_points_{number}": points, f"data_dense_matrix_{number}": matrix}
    arrays |= {f"data_detail_{k}": d for k, d in enumerate(data.contents.details.values())}
    spec = DataSpec(
        **dict(measured),
        name=data.name,
        experiments=data.experiments,
        sources=data.sources,
        dense_blocks=len(data.contents.dense),
        units=data.contents.units,
        labels=data.contents.labels,
        details=tuple(data.contents.details),
        notes=data.contents.notes,
    )
    return spec, arrays


def decode_data(spec: DataSpec, arrays: Mapping[str, Array]) -> Dataset:
    values = expect(arrays, "data_values", "<f8", None)
    points, dense = len(values), []
    for number in range(spec.dense_blocks):
        at = indices(arrays, f"data_dense_points_{number}", None, points)
        matrix = expect(arrays, f"data_dense_matrix_{number}", "<f8", len(at), len(at))
        dense.append(DenseBlock(at, matrix))
    if dense and np.bincount(np.concatenate([block.points for block in dense])).max() > 1:
        raise ValueError("a point is in two dense blocks")
    if not all(source.startswith((ADDITIVE, MULTIPLICATIVE)) for source in spec.sources):
        raise ValueError(f"a source's name starts with neither {ADDITIVE} nor {MULTIPLICATIVE}")
    experiment = indices(arrays, "data_experiment", points, len(spec.experiments))
    check_names(spec.experiments)
    power = {"data_power": np.full(points, np.nan), **arrays}
    contents = Contents(
        name=spec.name,
        measurement=decode_measurement(spec, arrays, "data", points),
        values=values,
        experiment=np.array(spec.experiments)[experiment],
        uncorrelated=expect(arrays, "data_uncorrelated", "<f8", points),
        power=expect(power, "data_power", "<f8", points, finite=False),
        sources=spec.sources,
        sizes=expect(arrays, "data_sources", "<f8", points, len(spec.sources)),
        dense=tuple(dense),
        units=spec.units,
        labels=spec.labels,
        details={
            name: expect(arrays, f"data_detail_{k}", "<f8", points)
            for k, name in enumerate(spec.details)
        },
        notes=spec.notes,
    )
    contents.check()
    return Dataset.from_contents(contents)
