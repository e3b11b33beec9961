"""The YAML of info files and member headers.

As in LHAPDF, a value is text or a list of texts, and becomes a number only when it is used. So
`1e-08` is no trap, and what is copied to another set keeps its digits.
"""

import math
import re
from collections.abc import Mapping
from typing import TypeAlias

from replicafit.support.errors import FormatError

Metadata: TypeAlias = dict[str, str | tuple[str, ...]]

TEXT_LIMIT = 2**22
# What every YAML reader takes for itself without quotes.
PLAIN = re.compile(r"[-+]?[\w.][\w.+-]*", re.ASCII)
FLOORS = {"0": -math.inf, "1": 0.0, "2": 1e-10}


def parse(text: str, source: object) -> Metadata:
    """The first document's keys. `source` is named in errors."""
    import yaml

    if len(text) > TEXT_LIMIT:
        raise FormatError(f"{source}: the metadata is longer than {TEXT_LIMIT} characters")
    metadata: Metadata = {}
    try:
        # Events and not objects, so that neither nesting nor aliases can blow up.
        events = yaml.parse(text.lstrip("\ufeff"), yaml.CBaseLoader)
        for event in events:
            if isinstance(event, yaml.MappingStartEvent | yaml.StreamEndEvent):
                break
            if isinstance(event, yaml.NodeEvent):
                raise FormatError(f"{source}: the metadata should be lines of 'Key: value'")
        while isinstance(key := next(events, None), yaml.ScalarEvent):
            last = next(events)
            if isinstance(last, yaml.ScalarEvent):
                metadata[key.value] = last.value
                continue
            items = []
            if isinstance(last, yaml.SequenceStartEvent):
                while isinstance(last := next(events), yaml.ScalarEvent):
                    items.append(last.value)
            if not isinstance(last, yaml.SequenceEndEvent):
                raise FormatError(f"{source}: {key.value} should be a value or a list of values")
            metadata[key.value] = tuple(items)
        if isinstance(key, yaml.NodeEvent):
            raise FormatError(f"{source}: a key should be plain text")
    except yaml.YAMLError as error:
        raise FormatError(f"{source}: not valid YAML: {' '.join(str(error).split())}") from None
    return metadata


def _scalar(text: str) -> str:
    if PLAIN.fullmatch(text):
        return text
    import yaml

    return yaml.dump(text, default_style='"', width=2**30).strip()


def dump(metadata: Mapping[str, str | tuple[str, ...]]) -> str:
    """One line for each key, whatever the text holds."""
    lines = []
    for key, value in metadata.items():
        text = _scalar(value) if isinstance(value, str) else f"[{', '.join(map(_scalar, value))}]"
        lines.append(f"{_scalar(key)}: {text}\n")
    return "".join(lines)


def text(metadata: Metadata, key: str, source: object, default: str | None = None) -> str:
    value = metadata.get(key, default)
    if not isinstance(value, str):
        raise FormatError(f"{source}: {key} {'is missing' if value is None else 'is a list'}")
    return value


def integer(value: str, key: str, source: object) -> int:
    if not re.fullmatch(r"[-+]?[0-9]{1,9}", value):
        raise FormatError(f"{source}: {key} should hold whole numbers, not {value[:30]!r}")
    return int(value)


def floor(metadata: Metadata, source: object) -> float:
    """The value at which a member is clipped. Also refuses the members that we cannot follow."""
    for key, supported in (("Format", "lhagrid1"), ("Interpolator", "logcubic")):
        if (found := text(metadata, key, source, supported)).lower() != supported:
            raise FormatError(f"{source}: {key} is {found!r}, and only {supported} is supported")
    if (level := text(metadata, "ForcePositive", source, "0")) not in FLOORS:
        raise FormatError(f"{source}: ForcePositive should be 0, 1 or 2, not {level!r}")
    return FLOORS[level]
