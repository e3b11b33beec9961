"""Text and HTML forms of results: a verdict in words first, then tables."""

from __future__ import annotations

import html
import math
import textwrap
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

type Section = "str | pd.DataFrame"


def with_error(value: float, error: float) -> str:
    """A value rounded to two digits of its error: `1.0492 +- 0.0087`."""
    if not (math.isfinite(value) and math.isfinite(error) and error > 0):
        return f"{value:.6g} +- {error:.2g}"
    exponent = math.floor(math.log10(max(abs(value), error)))
    if not -4 <= exponent < 6:
        return f"({with_error(value / 10.0**exponent, error / 10.0**exponent)})e{exponent}"
    decimals = min(1 - math.floor(math.log10(error)), 15)
    return " +- ".join(f"{round(n, decimals):.{max(decimals, 0)}f}" for n in (value, error))


def listed(names: list[str]) -> str:
    """`a, b and c`"""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _cell(number: float) -> str:
    return f"{number:.0f}" if 1e3 <= abs(number) < 1e6 else f"{number:#.3g}".rstrip(".")


def to_html(sections: list[Section]) -> str:
    return "\n".join(
        f"<p>{html.escape(part)}</p>"
        if isinstance(part, str)
        else part.to_html(float_format=_cell, na_rep="-", border=0, escape=True)
        for part in sections
    )


class Displayed(ABC):
    """A result that prints itself in a terminal and in Jupyter, from one description."""

    @abstractmethod
    def sections(self) -> list[Section]:
        """Paragraphs and tables, the verdict first."""

    def __repr__(self) -> str:
        return "\n\n".join(
            textwrap.fill(part, 100, break_on_hyphens=False)
            if isinstance(part, str)
            else part.to_string(float_format=_cell, na_rep="-")
            for part in self.sections()
        )

    def _repr_html_(self) -> str:
        return to_html(self.sections())
