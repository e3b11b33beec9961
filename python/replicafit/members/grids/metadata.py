"""The YAML of info files and member headers.

As in LHAPDF, a value is text or a list of texts, and becomes a number only when it is used. So
`1e-08` is no trap, and what is copied to another set keeps its digits.
"""

import math
import re
from collections.abc import Mapping

from replicafit.support.errors import FormatError
from replicafit.support.yaml_text import parse_documents

type Metadata = dict[str, str | tuple[str, ...]]

TEXT_LIMIT = 2**22
# What every YAML reader takes for itself without quotes.
PLAIN = re.compile(r"[-+]?[\w.][\w.+-]*", re.ASCII)
FLOORS = {"0": -math.inf, "1": 0.0, "2": 1e-10}
BOOLEANS = dict.fromkeys(("false", "off", "no"), "0") | dict.fromkeys(("true", "on", "yes"), "1")
INTERPOLATORS = ("logcubic", "log", "cubic", "linear")
# LHAPDF's YAML reader passes these, and PyYAML does not.
CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def parse(text: str, source: object) -> Metadata:
    """The first document's keys, but for nested ones. `source` is named in errors."""
    if len(text) > TEXT_LIMIT:
        raise FormatError(f"{source}: the metadata is longer than {TEXT_LIMIT} characters")
    parts = re.split(r"(?m)^---\s*$", CONTROL.sub(" ", text.lstrip("\ufeff")))
    documents = (d for part in parts for d in parse_documents(part, str(source), repeats=True))
    entries: object = next(documents, {})
    if not isinstance(entries, dict):
        raise FormatError(f"{source}: the metadata should be lines of 'Key: value'")
    return {
        key: value if isinstance(value, str) else tuple(value)
        for key, value in entries.items()
        if isinstance(value, str)
        or (isinstance(value, list) and all(isinstance(item, str) for item in value))
    }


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


def items(metadata: Metadata, key: str) -> tuple[str, ...]:
    """A list, which may also be written as text with commas."""
    value = metadata.get(key, "")
    return (
        tuple(filter(None, map(str.strip, value.split(",")))) if isinstance(value, str) else value
    )


def numbers(metadata: Metadata, key: str) -> list[float]:
    """The key's number or numbers. There are none if it is missing, or holds anything else."""
    try:
        found = [float(item) for item in items(metadata, key)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def integer(value: str, key: str, source: object) -> int:
    if not (match := re.fullmatch(r"([-+]?[0-9]{1,9})(\.0*)?", value)):
        raise FormatError(f"{source}: {key} should hold whole numbers, not {value[:30]!r}")
    return int(match[1])


def rule(metadata: Metadata, source: object) -> tuple[float, str]:
    """The value at which a member is clipped, and its interpolator."""
    interpolator = text(metadata, "Interpolator", source, INTERPOLATORS[0]).lower()
    if interpolator not in INTERPOLATORS:
        known = ", ".join(INTERPOLATORS)
        raise FormatError(f"{source}: Interpolator is {interpolator!r}, and not one of {known}")
    level = text(metadata, "ForcePositive", source, "0")
    if (level := BOOLEANS.get(level.lower(), level)) not in FLOORS:
        raise FormatError(f"{source}: ForcePositive should be 0, 1 or 2, not {level!r}")
    return FLOORS[level], interpolator
