"""What a user may fix about the fitted function. The data decide the rest."""

import ast
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from replicafit.model.forms import Activation, Factor, Feature, Layers, Link
from replicafit.support.errors import ArgumentError
from replicafit.support.settings import Settings


class Model(Settings):
    """Overrides of the default model. Whatever is left as None is derived from the data.

    Attributes:
        layers: The sizes of the hidden layers. `()` is a linear model.
        activation: Of the hidden units.
        features: What the network sees, such as `("x", "log(x)", "log(Q2)")`.
        prefactor: A product of powers of linear terms, such as `"x^0.5 * (1 - x)^3"`.
        positive: Whether every member must be positive, apart from the prefactor's sign.
        link: The output's activation, if it is not to follow from `positive` and the data.
    """

    layers: Layers | None = None
    activation: Activation | None = None
    features: tuple[str, ...] | None = None
    prefactor: str | None = None
    positive: bool | None = None
    link: Link | None = None

    def over(self, defaults: "Model") -> "Model":
        return defaults.model_copy(update=self.model_dump(exclude_none=True))


ModelChoice: TypeAlias = Model | Mapping[str, Model] | None


def parse_feature(text: str, inputs: Iterable[str]) -> Feature:
    for name in inputs:
        if text in (name, f"log({name})", f"ln({name})"):
            return Feature(input=name, log=text != name)
    raise ArgumentError(f"a feature is one of {[*inputs]} or log(...) of one, not {text!r}")


def parse_prefactor(text: str, inputs: Iterable[str]) -> tuple[Factor, ...]:
    """The text is parsed and never run."""
    names = [*inputs]

    def number(node: ast.expr) -> float:
        return float(ast.literal_eval(node))

    def linear(node: ast.expr) -> tuple[set[str], float, float]:
        match node:
            case ast.Name(name) if name in names:
                return {name}, 0.0, 1.0
            case ast.UnaryOp(ast.USub(), operand):
                used, offset, slope = linear(operand)
                return used, -offset, -slope
            case ast.BinOp(left, operator, right):
                (used, a, b), (more, c, d) = linear(left), linear(right)
                match operator:
                    case ast.Add():
                        return used | more, a + c, b + d
                    case ast.Sub():
                        return used | more, a - c, b - d
                    case ast.Mult() if not (used and more):
                        return used | more, a * c, a * d + b * c
                    case ast.Div() if not more:
                        return used, a / c, b / c
        return set(), number(node), 0.0

    def factors(node: ast.expr, power: float) -> list[Factor]:
        match node:
            case ast.BinOp(left, ast.Mult(), right):
                return factors(left, power) + factors(right, power)
            case ast.BinOp(left, ast.Div(), right):
                return factors(left, power) + factors(right, -power)
            case ast.BinOp(base, ast.Pow(), exponent):
                return factors(base, power * number(exponent))
        used, offset, slope = linear(node)
        (name,) = used or names[:1]
        return [Factor(input=name, offset=offset, slope=slope, power=power)]

    try:
        tree = ast.parse(text.strip().replace("^", "**") or "1", mode="eval").body
        return tuple(f for f in factors(tree, 1.0) if (f.offset, f.slope) != (1, 0))
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError):
        raise ArgumentError(
            f"the prefactor {text!r} is not a product of powers of terms linear in one of "
            f"{names}, such as 'x^0.5 * (1 - x)^3'"
        ) from None
