"""Filling the C and Fortran templates."""

import re
import sys
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from replicafit.export.tables import tabulate
from replicafit.members.members import Members
from replicafit.model.forms import Factor, NetworksSpec
from replicafit.support.errors import ArgumentError
from replicafit.support.files import write_text
from replicafit.support.typing import PathLike

PREFIX_LIMIT = 32
# What could end a comment, start another, continue a line, or trouble a preprocessor.
_UNSAFE = re.compile(r"""[^ -~]|["'\\?&]|/(?=\*)|(?<=\*)/""")


def _as_comment(paragraph: str) -> list[str]:
    safe = _UNSAFE.sub(lambda match: f"<U+{ord(match[0]):04X}>", paragraph)
    return textwrap.wrap(safe, 90, subsequent_indent="        ") or [""]


def _chunks(items: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class _Language(ABC):
    template: str
    comment: str
    absolute: str

    @abstractmethod
    def literal(self, text: str) -> str: ...

    @abstractmethod
    def element(self, array: str, index: int) -> str: ...

    @abstractmethod
    def power(self, base: str, exponent: float) -> str: ...

    @abstractmethod
    def require(self, condition: str) -> str: ...

    @abstractmethod
    def branch(self, function: int, assignments: list[str]) -> list[str]: ...

    @abstractmethod
    def array(self, name: str, items: list[str]) -> str: ...

    def number(self, value: float) -> str:
        """Compilers warn of subnormal numbers."""
        return self.literal(repr(float(value) if abs(value) >= sys.float_info.min else 0.0))

    def term(self, value: float) -> str:
        return f"({self.number(value)})" if value < 0 else self.number(value)

    def statements(self, spec: NetworksSpec) -> list[str]:
        """The domain, which all the functions share, and each one's features and factor."""
        x = {name: self.element("x", index) for index, name in enumerate(spec.inputs)}

        def base(factor: Factor) -> str:
            return f"({self.term(factor.offset)} + {self.term(factor.slope)} * {x[factor.input]})"

        conditions, branches = [], []
        for number, function in enumerate(spec.functions, 1):
            for allowed in function.domain:
                for sign, edge in ((">", allowed.above), ("<=", allowed.up_to)):
                    if edge is not None:
                        conditions.append(f"{x[allowed.input]} {sign} {self.term(edge)}")
            assignments = [f"factor = {self.number(function.scale)}"]
            for factor in function.prefactor:
                if not factor.power.is_integer():
                    conditions.append(f"{base(factor)} >= 0")
                if factor.power < 0:
                    conditions.append(f"{self.absolute}{base(factor)} > 0")
                assignments.append(f"factor = factor * {self.power(base(factor), factor.power)}")
            for index, feature in enumerate(function.features):
                value = x[feature.input]
                if feature.log:
                    conditions.append(f"{value} > {self.term(0)}")
                    value = f"log({value})"
                scaled = f"({value} - {self.term(feature.centre)}) / {self.term(feature.scale)}"
                assignments.append(f"{self.element('feature', index)} = {scaled}")
                if feature.envelope:
                    exponent = f"{self.term(feature.envelope)} * {self.element('feature', index)}"
                    assignments.append(f"factor = factor * exp({exponent})")
            branches += self.branch(number, assignments)
        return [*map(self.require, dict.fromkeys(conditions)), *branches]

    def write(self, ensemble: Members, path: PathLike, prefix: str | None) -> None:
        tables = tabulate(ensemble)
        comments = (line for text in tables.description for line in _as_comment(text))
        template = files(__package__).joinpath(self.template).read_text(encoding="ascii")
        source = Template(template).substitute(
            tables.constants,
            prefix=_prefix(path, prefix),
            description="\n".join(f"{self.comment} {line}".rstrip() for line in comments),
            error_scale=self.number(tables.error_scale),
            statements="\n".join(f"    {line}" for line in self.statements(tables.spec)),
            forms=self.array("forms", [str(entry) for entry in tables.forms]),
            numbers=self.array("numbers", [self.number(n) for n in tables.numbers.tolist()]),
        )
        write_text(path, source)


class _C(_Language):
    template, comment, absolute = "template.c", " *", "fabs"

    def literal(self, text: str) -> str:
        return text

    def element(self, array: str, index: int) -> str:
        return f"{array}[{index}]"

    def power(self, base: str, exponent: float) -> str:
        return f"pow({base}, {self.number(exponent)})"

    def require(self, condition: str) -> str:
        return f"if (!({condition})) return 0;"

    def branch(self, function: int, assignments: list[str]) -> list[str]:
        return [f"if (function == {function}) {{", *(f"    {a};" for a in assignments), "}"]

    def array(self, name: str, items: list[str]) -> str:
        return "\n".join(f"    {', '.join(line)}," for line in _chunks(items, 4))


class _Fortran(_Language):
    template, comment, absolute = "template.f90", "!", "abs"

    def literal(self, text: str) -> str:
        return text.replace("e", "d") if "e" in text else f"{text}d0"

    def element(self, array: str, index: int) -> str:
        return f"{array}({index + 1})"

    def power(self, base: str, exponent: float) -> str:
        """Only an integer may be the power of a negative number."""
        whole = exponent.is_integer() and abs(exponent) < 2**31
        return f"{base}**({int(exponent) if whole else self.number(exponent)})"

    def require(self, condition: str) -> str:
        return f"if (.not. ({condition})) return"

    def branch(self, function: int, assignments: list[str]) -> list[str]:
        return [f"if (function == {function}) then", *(f"  {a}" for a in assignments), "end if"]

    def array(self, name: str, items: list[str]) -> str:
        """The standard allows a statement 255 continuation lines of 132 characters."""
        statements, done = [], 0
        for part in _chunks(items, 1000):
            lines = ", &\n    ".join(", ".join(line) for line in _chunks(part, 4))
            statements.append(f"  data {name}({done + 1}:{done + len(part)}) / &\n    {lines} /")
            done += len(part)
        return "\n".join(statements)


def _prefix(path: PathLike, prefix: str | None) -> str:
    if prefix is None:
        words = "_".join(re.findall("[A-Za-z0-9]+", Path(path).stem))
        return (words if words[:1].isalpha() else f"fit_{words}")[:PREFIX_LIMIT].rstrip("_")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", prefix) or len(prefix) > PREFIX_LIMIT:
        raise ArgumentError(
            f"a prefix is a letter and then letters, digits or _, at most {PREFIX_LIMIT} in all, "
            f"not {prefix!r}"
        )
    return prefix


def to_c(ensemble: Members, path: PathLike, *, prefix: str | None = None) -> None:
    """Write one C99 file. Its public names start with `prefix`, by default the file's name."""
    _C().write(ensemble, path, prefix)


def to_fortran(ensemble: Members, path: PathLike, *, prefix: str | None = None) -> None:
    """Write one Fortran 2008 module, `PREFIX_ensemble`. The default prefix is the file's name."""
    if Path(path).suffix.lower() in (".f", ".for"):
        raise ArgumentError(f"compilers take {path} for fixed-form source: end its name in .f90")
    _Fortran().write(ensemble, path, prefix)
