"""Several data sets as one."""

from itertools import accumulate

import numpy as np

from replicafit.data.contents import Contents, DenseBlock, check_size
from replicafit.data.dataset import Dataset
from replicafit.data.uncertain import check_independent
from replicafit.measurement import Measurement
from replicafit.support import units
from replicafit.support.errors import DataError


def _check_compatible(first: Dataset, other: Dataset) -> None:
    pair = f"experiments {first.experiments[0]!r} and {other.experiments[0]!r}"
    ours, theirs = (list(part.measurement.variables) for part in (first, other))
    if set(ours) != set(theirs):
        raise DataError(f"{pair} have different inputs: {ours} and {theirs}")


def _check_one_problem(parts: tuple[Dataset, ...]) -> None:
    """Two spellings of one quantity would otherwise be fitted as unrelated functions."""
    names = [set(part.measurement.unknowns) for part in parts]
    linked = names[0]
    for _ in parts:
        linked = linked.union(*(others for others in names if linked & others))
    for part, others in zip(parts, names, strict=True):
        if not linked & others and (part.coefficients or parts[0].coefficients):
            raise DataError(
                f"experiment {part.experiments[0]!r} measures {sorted(others)}, but "
                f"{parts[0].experiments[0]!r} measures {sorted(names[0])}. If they are one "
                "quantity, give both the same name. If not, name each with measures=."
            )


def combine(*parts: Dataset) -> Dataset:
    """All the points of the parts. Correlated sources of the same name are one source."""
    if not parts or not all(isinstance(part, Dataset) for part in parts):
        raise DataError("combine takes one or more data sets: combine(a, b) or combine(*parts)")
    columns = {source: 0 for part in parts for source in part.sources}
    columns = {source: index for index, source in enumerate(columns)}
    starts = [0, *accumulate(len(part) for part in parts)]
    check_size(starts[-1], len(columns))
    _check_one_problem(parts)
    check_independent([part.uncertain for part in parts])
    sizes, dense = np.zeros((starts[-1], len(columns))), []
    seen: dict[bytes, Dataset] = {}
    for start, part in zip(starts, parts, strict=False):
        _check_compatible(parts[0], part)
        inputs = (part.inputs[name] for name in sorted(part.inputs))
        key = np.concatenate([*inputs, part.values, part.errors]).tobytes()
        if key in seen and (len(part) > 1 or seen[key].experiments == part.experiments):
            raise DataError(
                f"experiment {part.experiments[0]!r} repeats the points of "
                f"{seen[key].experiments[0]!r}: the same data were given twice"
            )
        seen[key] = part
        sizes[start : start + len(part), [columns[s] for s in part.sources]] = part.contents.sizes
        dense += [DenseBlock(points + start, matrix) for points, matrix in part.contents.dense]
    contents = Contents(
        name=" and ".join(dict.fromkeys(part.name for part in parts)),
        measurement=Measurement.join([part.measurement for part in parts]),
        values=np.concatenate([part.values for part in parts]),
        experiment=np.concatenate([part.experiment for part in parts]),
        power=np.concatenate([part.contents.power for part in parts]),
        uncorrelated=np.concatenate([part.uncorrelated for part in parts]),
        sources=tuple(columns),
        sizes=sizes,
        dense=tuple(dense),
        details={
            name: np.concatenate([part.contents.detail(name) for part in parts])
            for name in sorted({name for part in parts for name in part.contents.details})
        },
        notes=tuple(note for part in parts for note in part.contents.notes),
        units=units.merged(*(part.units for part in parts)),
        labels={name: text for part in parts[::-1] for name, text in part.labels.items()},
    )
    contents.measurement.check()
    return Dataset.from_contents(contents)
