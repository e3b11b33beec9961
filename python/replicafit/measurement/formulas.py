"""Formulas, which are parsed into data and never run."""

import ast
import json
import keyword
import math
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from replicafit.support.errors import ArgumentError

LENGTH_LIMIT, DEPTH_LIMIT, DERIVATIVE_LIMIT = 2000, 100, 2
ELEMENTARY = (
    *("exp", "log", "log10", "sqrt", "abs"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh"),
)
SYNONYMS = {"ln": "log"} | {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh")}
NUMBERS = {"pi": math.pi}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
SIGNS = tuple(_SIGNS.values())


class Operation(NamedTuple):
    operator: str
    """One of SIGNS or ELEMENTARY, "mean", or "diff", whose second operand is an input's name."""
    operands: tuple[Formula, ...]


type Formula = float | str | Operation
"""A number, a name or an operation."""


def _call(name: str, operands: list[ast.expr], depth: int) -> Formula:
    name = SYNONYMS.get(name, name)
    if name not in (*ELEMENTARY, "mean", "diff"):
        raise ValueError(f"{name} is none of {', '.join(ELEMENTARY)}, mean and diff")
    converted = tuple(_convert(operand, depth + 1) for operand in operands)
    if name == "diff" and not (len(converted) == 2 and isinstance(converted[1], str)):
        raise ValueError("a derivative is written diff(f, x)")
    if name != "diff" and len(converted) != 1:
        raise ValueError(f"{name} takes one argument")
    if name in ("mean", "diff") and uses(converted[0], "mean"):
        raise ValueError(f"mean cannot stand inside {name}")
    return Operation(name, converted)


def _convert(node: ast.expr, depth: int) -> Formula:
    if depth > DEPTH_LIMIT:
        raise ValueError(f"it is nested deeper than the limit, {DEPTH_LIMIT}")
    match node:
        case ast.Constant(int(number) | float(number)) if type(number) is not bool:
            if not abs(number) < 1e308:
                raise ValueError("a number in it is too large")
            return float(number)
        case ast.Name(name) | ast.Constant(str(name)):
            return name
        case ast.UnaryOp(ast.UAdd(), operand):
            return _convert(operand, depth + 1)
        case ast.UnaryOp(ast.USub(), operand):
            inner = _convert(operand, depth + 1)
            return -inner if isinstance(inner, float) else Operation("*", (-1.0, inner))
        case ast.BinOp(left, operator, right) if type(operator) in _SIGNS:
            operands = _convert(left, depth + 1), _convert(right, depth + 1)
            return Operation(_SIGNS[type(operator)], operands)
        case ast.Call(ast.Name(name), operands, []):
            return _call(name, operands, depth)
    raise ValueError(f"{ast.unparse(node)[:40]!r} is not arithmetic on names and numbers")


def _derivative_order(formula: Formula) -> int:
    if not isinstance(formula, Operation):
        return 0
    return (formula.operator == "diff") + max(map(_derivative_order, formula.operands))


def _as_python(text: str) -> str:
    """A name in double quotes stays as it is."""
    parts = re.split(r'("(?:[^"\\]|\\.)*")', text.strip())
    parts[::2] = (re.sub(r"\s+", " ", part).replace("^", "**") for part in parts[::2])
    return "".join(parts)


@lru_cache(maxsize=1024)
def parse(text: str) -> Formula:
    try:
        if len(text) > LENGTH_LIMIT:
            raise ValueError(f"it is longer than the limit, {LENGTH_LIMIT} characters")
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_as_python(text), mode="eval")
        formula = _convert(tree.body, 0)
        if _derivative_order(formula) > DERIVATIVE_LIMIT:
            raise ValueError(f"the limit is {DERIVATIVE_LIMIT} derivatives inside each other")
    except SyntaxError, RecursionError, MemoryError:
        raise ArgumentError(
            f"cannot read the formula {text[:80]!r}: write it like 'x^0.5 * exp(-2 * x) / f'"
        ) from None
    except ValueError as error:
        raise ArgumentError(f"cannot read the formula {text[:80]!r}: {error}") from None
    return formula


def walk(formula: Formula) -> Iterator[Formula]:
    yield formula
    if isinstance(formula, Operation):
        for operand in formula.operands:
            yield from walk(operand)


def names(formula: Formula) -> list[str]:
    return list(dict.fromkeys(part for part in walk(formula) if isinstance(part, str)))


def uses(formula: Formula, operator: str) -> list[Operation]:
    return [p for p in walk(formula) if isinstance(p, Operation) and p.operator == operator]


def written(formula: Formula) -> str:
    if not isinstance(formula, Operation):
        if not isinstance(formula, str):
            return f"{formula:g}"
        plain = formula.isascii() and formula.isidentifier() and not keyword.iskeyword(formula)
        return formula if plain else json.dumps(formula, ensure_ascii=False)
    operands = [written(operand) for operand in formula.operands]
    if formula.operator in SIGNS:
        return f"({f' {formula.operator} '.join(operands)})"
    return f"{formula.operator}({', '.join(operands)})"


def singular_at_zero(formula: Formula, name: str) -> bool:
    """Whether it takes a root, a logarithm or the inverse of this name alone."""
    for part in walk(formula):
        match part:
            case Operation("log" | "log10" | "sqrt", (str(own),)) | Operation(
                "/", (_, str(own))
            ) if own == name:
                return True
            case Operation("^", (str(own), power)) if own == name:
                if not (isinstance(power, float) and power >= 0 and power.is_integer()):
                    return True
    return False
