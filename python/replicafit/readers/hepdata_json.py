"""HEPData's JSON, which is laid out as its web pages are: row by row."""

import json
import re
from typing import Any

from replicafit.readers.hepdata_files import YAML_LIMIT, Block, table_blocks
from replicafit.support.errors import FormatError
from replicafit.support.yaml_text import Entry


def _entry(pairs: list[tuple[str, Any]]) -> Entry:
    entry = Entry((key, "" if value is None else value) for key, value in pairs)
    if len(entry) < len(pairs):
        raise ValueError("an object repeats a key")
    entry.line = 0
    return entry


def _qualifier(name: str, text: str) -> Entry:
    """The unit follows the number."""
    number = re.fullmatch(r"([-+.\deE]+(?: ?(?:TO|-) ?[-+.\deE]+)?) ([^\d\s].*)", text)
    value, unit = number.groups() if number else (text, "")
    return _entry([("name", name), ("value", value), ("units", unit)])


def _by_variable(page: Entry) -> Entry:
    """The table as it was submitted, with each entry's row in place of its line."""
    rows, count = page["values"], int(page["x_count"])
    spans = [(header["name"], int(header["colspan"])) for header in page["headers"]]
    if sum(abs(span) for _, span in spans) != count + len(rows[0]["y"]):
        raise ValueError("the headers do not match the rows")
    names = [name for name, span in spans for _ in range(span)]
    columns: list[list[Entry]] = [[] for _ in names]
    for number, row in enumerate(rows, 1):
        for column, cell in zip(columns, [*row["x"], *row["y"]], strict=True):
            cell.line = number
            cell.pop("group", None)
            if "errors" in cell:  # A point with no error is given a hidden one of 0.
                cell["errors"] = [error for error in cell["errors"] if not error.pop("hide", False)]
            column.append(cell)
    variables = [
        _entry([("header", _entry([("name", name)])), ("values", column)])
        for name, column in zip(names, columns, strict=True)
    ]
    qualifiers = [entry for entries in (page.get("qualifiers") or {}).values() for entry in entries]
    for group, dependent in enumerate(variables[count:]):
        dependent["qualifiers"] = [
            _qualifier(entry["type"], entry["value"])
            for entry in qualifiers
            if 0 <= group - int(entry["group"]) < int(entry["colspan"])
        ]
    parts = variables[:count], variables[count:]
    return _entry([*zip(("independent_variables", "dependent_variables"), parts, strict=True)])


def json_blocks(text: str, where: str) -> list[Block]:
    if len(text) > YAML_LIMIT:
        raise FormatError(f"{where} is larger than the limit for JSON, {YAML_LIMIT // 10**6} MB")
    try:
        texts = dict.fromkeys(("parse_float", "parse_int", "parse_constant"), str)
        page = json.loads(text, object_pairs_hook=_entry, **texts)  # type: ignore[arg-type]
        if "data_tables" in page:
            raise ValueError("it only lists a record's tables. Download a table, or the archive")
        table = page if "dependent_variables" in page.keys() else _by_variable(page)  # noqa: SIM118
    except KeyError as error:
        raise FormatError(f"{where} is not a HEPData table: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise FormatError(f"{where} is not a HEPData table in JSON: {error}") from None
    return table_blocks(table, where, len(text), "row")
