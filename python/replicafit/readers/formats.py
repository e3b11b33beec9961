"""Telling the formats apart."""

import re
from pathlib import Path
from typing import Literal, TypeAlias

from replicafit.readers import xfitter
from replicafit.readers.hepdata_files import METADATA, Block, csv_blocks, yaml_blocks

Format: TypeAlias = Literal["table", "hepdata-yaml", "hepdata-csv", "xfitter"]
HEAD_LINES = 1000


def format_of(path: Path, lines: list[str]) -> Format:
    head = lines[:HEAD_LINES]
    variables = any(re.match("(in)?dependent_variables:", line) for line in head)
    if variables or path.suffix.lower() in (".yaml", ".yml"):
        return "hepdata-yaml"
    if any(map(METADATA.match, head)):
        return "hepdata-csv"
    return "xfitter" if any(map(xfitter.START.match, head)) else "table"


def hepdata_blocks(form: Format, lines: list[str], where: str) -> tuple[list[Block], str]:
    """The blocks of either form of a HEPData table, and the separator of its cells."""
    if form == "hepdata-csv":
        return csv_blocks(lines, where)
    return yaml_blocks("\n".join(lines), where), ","
