"""Self-contained HTML pages, with no script and no outside link."""

import base64
import html
import io
from collections.abc import Callable, Iterable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from replicafit.support.files import check_writable, write_text
from replicafit.support.typing import PathLike

STYLE = (
    "body{font-family:sans-serif;max-width:66em;margin:2em auto;padding:0 1em;line-height:1.4}"
    "table{border-collapse:collapse;margin:1em 0}td,th{padding:.2em .7em;text-align:right}"
    "tbody tr:nth-child(odd){background:#f3f3f3}img{width:32em;max-width:100%}"
)


def picture(draw: Callable[..., Axes], description: str) -> str:
    figure, image = Figure(figsize=(6.4, 4.2), layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/png;base64,{encoded}">'


def write_page(path: PathLike, title: str, parts: Iterable[str]) -> None:
    """`parts` are HTML, and `title` is text."""
    check_writable(path)
    title, body = html.escape(title), "\n".join(parts)
    head = f'<meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>'
    page = f"<head>{head}</head>\n<body><h1>{title}</h1>\n{body}\n</body>"
    write_text(path, f'<!doctype html>\n<html lang="en">{page}</html>\n')
