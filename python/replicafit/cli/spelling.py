"""Messages say what to write in Python. Here that becomes what to type, or a runcard's entry."""

import ast
import re
import shlex
from typing import Any

from replicafit.cli.reading import OPTIONS

_TEXT = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
_VALUE = rf"{_TEXT}|\[(?:{_TEXT}|[^\]'\"\n])*\]|\{{(?:{_TEXT}|[^}}'\"\n])*\}}|\d+|True|False"
_ARGUMENT = re.compile(rf"(?<![\w'\"-])({'|'.join([*OPTIONS, 'function'])})=({_VALUE}|(?!\w))")
_CALL = re.compile(rf"^( +)read_data\(({_TEXT})(.*?)(, \.\.\.)?\)$", re.MULTILINE)


def _plain(node: ast.expr) -> Any:
    """A literal, in which a word such as ROLE stands for itself."""
    match node:
        case ast.Dict(keys, values):
            return {_plain(k): _plain(v) for k, v in zip(keys, values, strict=True) if k}
        case ast.List(items):
            return [*map(_plain, items)]
        case ast.Tuple(items):
            return tuple(map(_plain, items))
        case ast.Constant(value) if value is not ...:
            return str(value).lower() if isinstance(value, bool) else str(value)
    return ast.unparse(node)


def _option(name: str, text: str) -> str:
    try:
        value = _plain(ast.parse(text, mode="eval").body) if text else []
    except SyntaxError:
        value = text
    if isinstance(value, dict):
        parts = ((key, ":".join(v) if isinstance(v, tuple) else v) for key, v in value.items())
        value = [key if key == what else f"{key}={what}" for key, what in parts]
    words = [value] if isinstance(value, str) else value
    return " ".join(f"--{name} {shlex.quote(word)}" for word in words) or f"--{name}"


def _as_options(text: str) -> str:
    return _ARGUMENT.sub(lambda argument: _option(*argument.groups()), text)


def _as_entries(text: str) -> str:
    return _ARGUMENT.sub(lambda argument: f"{argument[1]}: {argument[2]}".strip(), text)


def for_terminal(message: str, command: str | None) -> str:
    """`command` is the one that was typed, or None where a runcard names the data."""

    def call(found: re.Match[str]) -> str:
        indent, source, arguments, more = found.groups()
        if command is None:
            return f"{indent}data: {{files: [{{file: {source}{arguments}{more or ''}}}]}}"
        typed = [_option(*argument) for argument in _ARGUMENT.findall(arguments)]
        words = ["replicafit", command, shlex.quote(ast.literal_eval(source)), *typed]
        return indent + " ".join(words + ["..."] * bool(more))

    message = _CALL.sub(call, message)
    return _as_entries(message) if command is None else _as_options(message)
