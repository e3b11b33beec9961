"""What an info file says that its members do not bear out. LHAPDF passes over all of it."""

from collections.abc import Iterator

from replicafit.members.error_kinds import ErrorKind, NoError, Replicas
from replicafit.members.grids import metadata
from replicafit.members.grids.basis import RANGE_KEYS, Grids
from replicafit.members.grids.metadata import Metadata
from replicafit.support.arguments import describe_numbers

# Info files give their ranges with three digits or more.
RANGE_ROUNDING = 0.01


def role_of(kind: ErrorKind) -> str:
    return "replica" if isinstance(kind, Replicas) else "error"


def _role(header: Metadata) -> tuple[str, str]:
    key = "MemType" if "MemType" in header else "PdfType"
    return key, str(header.get(key, "")).lower()


def _roles(grids: Grids, kind: ErrorKind) -> Iterator[str]:
    if isinstance(kind, NoError) or not (len(grids.zeroth) or kind.first_member):
        return
    wrong: dict[tuple[str, str], list[int]] = {}
    for number, header in enumerate(grids.rows.headers[kind.first_member :], 1):
        if _role(header)[1] not in ("", role_of(kind)):
            wrong.setdefault(_role(header), []).append(number)
    for (key, role), numbers in wrong.items():
        yield (
            f"the info file and the members' {key} disagree: ErrorType is {kind.name}, but members "
            f"{describe_numbers(numbers)} say {role[:30]!r}. Like LHAPDF, we go by ErrorType; if "
            "the members are right, every error of this set is wrong"
        )


def _ranges(grids: Grids) -> Iterator[str]:
    (x_low, x_high), (q2_low, q2_high) = grids.rows.ranges.values()
    ends = zip(RANGE_KEYS, (x_low, x_high, q2_low**0.5, q2_high**0.5), (-1, 1, -1, 1), strict=True)
    for key, end, outwards in ends:
        for stated in metadata.numbers(grids.info, key)[:1]:
            if outwards * (stated / end - 1) > RANGE_ROUNDING:
                yield f"{key} is {stated:g}, but the knots end at {end:g}"


def _alpha_s(grids: Grids) -> Iterator[str]:
    keys = ("AlphaS_Qs", "AlphaS_Vals")
    headers = (h for stack in (grids.zeroth, grids.rows, grids.variations) for h in stack.headers)
    own = (grids.info | header for header in headers if any(key in header for key in keys))
    lengths = {tuple(len(metadata.items(m, key)) for key in keys) for m in (grids.info, *own)}
    for scales, values in sorted(lengths):
        if scales != values and scales and values:
            yield (
                f"AlphaS_Qs has {scales} entries and AlphaS_Vals has {values}, so LHAPDF can give "
                "no alpha_s for this set or for any that is made from it"
            )


def contradictions(grids: Grids, kind: ErrorKind) -> list[str]:
    return [*_roles(grids, kind), *_ranges(grids), *_alpha_s(grids)]
