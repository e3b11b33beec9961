"""What the name of a table's column says by itself."""

import re
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from replicafit.support.naming import split_unit

type Role = Literal["uncorrelated", "correlated", "normalisation", "matrix", "ignore"]
EXPERIMENT, MEASURES, POWER = "experiment", "measures", "error_power"
COEFFICIENT, CONSTANT, COVARIANCE = "coefficient_", "constant_", "cov_"
USUAL_SPELLING = {name.casefold(): name for name in ("x", "Q2", "F2", "FL", "xF3")}

_ROLES: dict[str, Role] = {
    "stat": "uncorrelated",
    "uncorr": "uncorrelated",
    "sys": "correlated",
    "norm": "normalisation",
}
_ERROR = re.compile(r"(stat|uncorr)|(uncorr|sys|norm)_(.+)", re.IGNORECASE)
_PERCENT = re.compile(r"[ _]?(%|\(%\)|\[%\])$")
_SIDE = re.compile(r"(.+)_(plus|minus)", re.IGNORECASE)
_SIZE = re.compile(r"(.+?)[ _]?(?:(up|upper|hi|high|\+)|(down|lower|lo|low|-))", re.IGNORECASE)
_STATISTICAL = re.compile(r"stat(istical)?|uncorr(elated)?")
_ERROR_WORDS = (
    *("err", "error", "errors", "unc", "uncert", "uncertainty", "uncertainties"),
    *("sd", "se", "sem", "std", "stdev", "stddev", "stderr", "standarderror", "standarddeviation"),
    *("errbar", "errorbar", "toterr", "errtot", "totalerr", "totalerror", "totaluncertainty"),
)
# Alone, each of these may as well be a measured quantity.
ERRORS_OR_VALUES = ("sigma", "Sigma", "SIGMA", "sig", "\N{GREEK SMALL LETTER SIGMA}", "delta", "e")
_AFFIXES = (*_ERROR_WORDS, "sigma", "sig", "\N{GREEK SMALL LETTER SIGMA}")
_PREFIXES = (*_AFFIXES, "delta", "\N{GREEK SMALL LETTER DELTA}", "d", "e", "s")
# Names that the position of a column must not turn into an input or the value.
LIKE_AN_ERROR = re.compile(
    r"(?<![a-z])(err(or)?s?|[xy]err|std(dev|err)?|sd|i?var(iance)?|stat(istical)?|sy(s|st|stematics?)"
    r"|unc(ert(aint(y|ies))?)?|(un)?corr?(elated)?|norm(ali[sz]ation)?|lumi)(?![a-z])"
    r"|^tot(al)?$|[%±]|\+/?-|.[a-z]err(or)?$",
    re.IGNORECASE,
)
_ENDS = {"low": "high", "lo": "hi", "lower": "upper", "min": "max", "left": "right"}
_LOW_EDGE = re.compile(
    rf"(?P<before>.*?)[ _-]?(?P<end>{'|'.join(_ENDS)})(?:[ _](?P<after>.+))?", re.IGNORECASE
)
_FORMULA = re.compile(r"['=+\-@#\s]")


class ErrorName(NamedTuple):
    label: str
    side: str
    """"plus" and "minus" are signed shifts, and "up" and "down" are sizes."""
    percent: bool
    role: Role | None
    source: str | None


def error_name(name: str) -> ErrorName:
    """By the rules of our own format."""
    percent = bool(_PERCENT.search(name))
    label, side = _PERCENT.sub("", name), ""
    if label.endswith("]") or not _ERROR.fullmatch(label):  # A source may be called "JES (b)".
        label = split_unit(label)[0]
    if pair := _SIDE.fullmatch(label):
        label, side = pair[1], pair[2].lower()
    if not (known := _ERROR.fullmatch(label)):
        return ErrorName(label, side, percent, None, None)
    prefix = (known[1] or known[2]).lower()
    role, label = _ROLES[prefix], prefix + label[len(prefix) :]
    return ErrorName(label, side, percent, role, None if role == "uncorrelated" else known[3])


class UsualError(NamedTuple):
    name: ErrorName
    of: str | None
    """The squeezed name of the column that it belongs to, if it says."""
    statistical: bool
    """Otherwise it may be a total, which includes the others."""


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def usual_error(name: str, others: Collection[str]) -> UsualError | None:
    """An error as people name one: `err`, `dy`, `y_err`, `stat error`. `others` are squeezed."""
    error = error_name(name)._replace(role="uncorrelated")
    readings = [error]
    if size := _SIZE.fullmatch(error.label):
        readings.insert(0, error._replace(label=size[1], side="up" if size[2] else "down"))
    for reading in readings:
        word, statistical = _STATISTICAL.subn("", squeezed(reading.label), 1)
        if word in _ERROR_WORDS or (statistical and word in ("", "sigma")):
            return UsualError(reading, None, bool(statistical))
        owners = [word[len(prefix) :] for prefix in _PREFIXES if word.startswith(prefix)]
        owners += [word[: -len(affix)] for affix in _AFFIXES if word.endswith(affix)]
        for owner in filter(None, [word] * statistical + owners):
            if owner in others or owner == "y":
                return UsualError(reading, owner if owner in others else None, bool(statistical))
    return None


def edge_pairs(names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The columns that are a bin's two edges, such as E_low and E_high, by the bin's name."""
    spelled, pairs = {name.casefold(): name for name in names}, {}
    for name in spelled.values():
        if len(name) < 1000 and (edge := _LOW_EDGE.fullmatch(name)):
            start, stop = edge.span("end")
            high = f"{name[:start]}{_ENDS[edge['end'].lower()]}{name[stop:]}".casefold()
            if high in spelled:
                stem = " ".join(filter(None, [edge["before"], edge["after"]]))
                pairs[stem or "x"] = name, spelled[high]
    return pairs


def protect(text: str) -> str:
    """Keep a spreadsheet from running text as a formula, by the usual leading apostrophe."""
    return "'" + text if _FORMULA.match(text) else text


def unprotect(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell, 1) else cell


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
