"""The names in a file, and how a user may refer to them."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from replicafit.support.errors import ArgumentError

_UNIT = re.compile(r"(.*?\S) ?\[([^\[\]]*)\]|(.*?[\w$}]) \((?!stat|sys)([^()+]*)\)", re.IGNORECASE)


def split_unit(label: str) -> tuple[str, str]:
    """`E [GeV]` or `E (GeV)` as the name and the unit."""
    found = _UNIT.fullmatch(label) if len(label) < 1000 else None
    return (found[1] or found[3], (found[2] or found[4] or "").strip()) if found else (label, "")


def split_bracket(label: str) -> tuple[str, str]:
    """For HEPData, where `PT (JET)` is all name."""
    return split_unit(label) if label.endswith("]") else (label, "")


def without_units(label: str) -> str:
    return split_unit(label)[0]


def matches(pattern: str, label: str) -> bool:
    """Letter case does not count, and * stands for any text."""
    return fnmatchcase(label.casefold(), re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold()))


def find(wanted: str, labels: Collection[str], where: str, what: str) -> str:
    """The label that a user means, who may leave out its units and spaces, or change its case."""
    for form in (str, str.casefold, lambda label: without_units(label).casefold().replace(" ", "")):
        if len(found := [label for label in labels if form(label) == form(wanted)]) == 1:
            return found[0]
    raise ArgumentError(f"{where} has no {what} {wanted!r}, only {listing(labels)}")


def listing(labels: Collection[str], most: int = 20) -> str:
    shown = ", ".join(map(repr, list(labels)[:most])) or "none"
    return shown + (f" and {len(labels) - most} more" if len(labels) > most else "")
