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
from replicafit.measurement import formulas
from replicafit.measurement.formulas import Formula, Operation
from replicafit.members.members import Members
from replicafit.model.forms import NetworksSpec
from replicafit.support.errors import ArgumentError
from replicafit.support.files import write_text
from replicafit.support.typing import PathLike

PREFIX_LIMIT = 32
# What could end a comment, start another, continue a line, or trouble a preprocessor.
_UNSAFE = re.compile(r"""[^ -~]|["'\\?&]|/(?=\*)|(?<=\*)/""")


def _as_comment(paragraph: str) -> list[str]:
    safe = _UNSAFE.sub(lambda match: f"<U+{ord(match[0]):04X}>", paragraph)
    return textwrap.wrap(safe, 90, subsequent_indent="        ") or [""]


def _indented(lines: list[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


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
    def power(self, base: str, exponent: str, whole: bool) -> str: ...

    @abstractmethod
    def require(self, condition: str) -> str: ...

    @abstractmethod
    def branch(self, number: int, assignments: list[str]) -> list[str]: ...

    @abstractmethod
    def array(self, name: str, items: list[str]) -> str: ...

    def number(self, value: float) -> str:
        """Compilers warn of subnormal numbers."""
        return self.literal(repr(float(value) if abs(value) >= sys.float_info.min else 0.0))

    def term(self, value: float) -> str:
        return f"({self.number(value)})" if value < 0 else self.number(value)

    def _inputs(self, spec: NetworksSpec) -> dict[str, str]:
        return {name: self.element("x", index) for index, name in enumerate(spec.inputs)}

    def domain(self, spec: NetworksSpec) -> list[str]:
        """All the functions share it."""
        x, conditions = self._inputs(spec), []
        for index, function in enumerate(spec.functions):
            for allowed in function.domain:
                for sign, edge in ((">=", allowed.low), ("<=", allowed.high)):
                    if edge is not None:
                        conditions.append(f"{x[allowed.input]} {sign} {self.term(edge)}")
            conditions += [f"{x[name]} > {self.term(0)}" for name in sorted(spec.logs(index))]
        return [*map(self.require, dict.fromkeys(conditions))]

    def features(self, spec: NetworksSpec) -> list[str]:
        """Each form's features and factor."""
        x, branches = self._inputs(spec), []
        for number, form in enumerate((form for model in spec.models for form in model), 1):
            assignments = [f"factor = {self.number(form.scale)}"]
            for index, feature in enumerate(form.features):
                own, value = self.element("feature", index), x[feature.input]
                if feature.knee:
                    value = f"asinh({value} / {self.term(feature.knee)})"
                assignments.append(f"{own} = {f'log({value})' if feature.log else value}")
                assignments.append(
                    f"{own} = ({own} - {self.term(feature.centre)}) / {self.term(feature.scale)}"
                )
                if feature.envelope:
                    assignments.append(
                        f"factor = factor * exp({self.term(feature.envelope)} * {own})"
                    )
            branches += self.branch(number, assignments)
        return branches

    def _steps(self, formula: Formula, names: dict[str, str], depth: int) -> list[str]:
        """One operation to a statement. The result is left in `stack` at this depth."""
        own, other = self.element("stack", depth), self.element("stack", depth + 1)
        if not isinstance(formula, Operation):
            value = formulas.NUMBERS.get(formula, 0) if isinstance(formula, str) else formula
            return [f"{own} = {names.get(str(formula)) or self.number(value)}"]
        operator, operands = formula
        steps = [s for k, part in enumerate(operands) for s in self._steps(part, names, depth + k)]
        if operator == "^":
            whole = (
                isinstance(operands[1], float)
                and operands[1].is_integer()
                and abs(operands[1]) < 2**31
            )
            return [*steps, f"{own} = {self.power(own, other, whole)}"]
        if operator in formulas.SIGNS:
            return [*steps, f"{own} = {own} {operator} {other}"]
        return [*steps, f"{own} = {self.absolute if operator == 'abs' else operator}({own})"]

    def prefactors(self, spec: NetworksSpec) -> list[str]:
        names = self._inputs(spec) | {
            n: self.element("p", k) for k, n in enumerate(spec.parameters)
        }
        steps = (self._steps(formulas.parse(f.prefactor), names, 0) for f in spec.functions)
        return [line for number, own in enumerate(steps, 1) for line in self.branch(number, own)]

    def write(self, ensemble: Members, path: PathLike, prefix: str | None) -> None:
        tables = tabulate(ensemble)
        comments = (line for text in tables.description for line in _as_comment(text))
        template = files(__package__).joinpath(self.template).read_text(encoding="ascii")
        source = Template(template).substitute(
            tables.constants,
            prefix=_prefix(path, prefix),
            description="\n".join(f"{self.comment} {line}".rstrip() for line in comments),
            error_scale=self.number(tables.error_scale),
            stack=formulas.DEPTH_LIMIT + 2,
            domain=_indented(self.domain(tables.spec)),
            features=_indented(self.features(tables.spec)),
            prefactors=_indented(self.prefactors(tables.spec)),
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

    def power(self, base: str, exponent: str, whole: bool) -> str:
        return f"pow({base}, {exponent})"

    def require(self, condition: str) -> str:
        return f"if (!({condition})) return 0;"

    def branch(self, number: int, assignments: list[str]) -> list[str]:
        return [f"if (which == {number}) {{", *(f"    {a};" for a in assignments), "}"]

    def array(self, name: str, items: list[str]) -> str:
        return "\n".join(f"    {', '.join(line)}," for line in _chunks(items, 4))


class _Fortran(_Language):
    template, comment, absolute = "template.f90", "!", "abs"

    def literal(self, text: str) -> str:
        return text.replace("e", "d") if "e" in text else f"{text}d0"

    def element(self, array: str, index: int) -> str:
        return f"{array}({index + 1})"

    def power(self, base: str, exponent: str, whole: bool) -> str:
        """Only an integer may be the power of a negative number."""
        return f"{base}**nint({exponent})" if whole else f"{base}**{exponent}"

    def require(self, condition: str) -> str:
        return f"if (.not. ({condition})) return"

    def branch(self, number: int, assignments: list[str]) -> list[str]:
        return [f"if (which == {number}) then", *(f"  {a}" for a in assignments), "end if"]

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
