"""The files of xFitter: Fortran namelists, and then rows."""

import re
from dataclasses import dataclass

from replicafit.data.contents import SOURCE_LIMIT
from replicafit.support.errors import FormatError

COLUMN_LIMIT = 2 * SOURCE_LIMIT + 100
_GROUP = re.compile(r"^[ \t]*[&$](?!end\b)(\w+)", re.IGNORECASE | re.MULTILINE)
_TOKEN = re.compile(
    r"""(?P<skip>![^\n]*|^[ \t]*\*[^\n]*|\n|[^\S\n]+)
      | (?P<comma>,)
      | (?P<end>[&$]end\b|/)
      | (?P<key>[a-z]\w*)\s*(?:\(\s*(?P<index>[1-9]\d{0,5})\s*(?::\s*\d+\s*)?\)\s*)?=
      | (?:(?P<count>\d{1,9})\*)?
        (?:'(?P<single>(?:[^']|'')*)'|"(?P<double>(?:[^"]|"")*)"|(?P<bare>[^\s,'"!/=&$*]+))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_KEYS = (
    *("ndata", "ncolumn", "columntype", "columnname", "percent", "systscales", "forceadditive"),
    *("name1", "name2", "nidcolumns1", "nidcolumns2", "idcolumns1", "idcolumns2", "ncorr"),
    *("matrixtype", "matrixformatistable"),
)


def starts_group(text: str) -> bool:
    groups = _GROUP.findall(text) if "&" in text or "$" in text else []
    return any(group.lower() in ("data", "statcorr") for group in groups)


@dataclass
class Namelist:
    where: str
    entries: dict[str, dict[int, str]]

    def texts(self, key: str, count: int, default: str | None = None) -> list[str]:
        entry = self.entries.get(key.lower(), {})
        texts = [entry.get(index, default) for index in range(count)]
        if None in texts:
            raise FormatError(
                f"{self.where}: {key} has {texts.index(None)} entries, and needs {count}"
            )
        return [text.strip() for text in texts if text is not None]

    def count(self, key: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text := self.texts(key, 1)[0]):
            raise FormatError(f"{self.where}: {key} must be a whole number, not {text!r}")
        return int(text)

    def flags(self, key: str, count: int, default: str | None = None) -> list[bool]:
        letters = [text.lstrip(".")[:1].lower() for text in self.texts(key, count, default)]
        if not set(letters) <= {"t", "f"}:
            raise FormatError(f"{self.where}: each entry of {key} must be true or false")
        return [letter == "t" for letter in letters]


def _parse_group(text: str, position: int, where: str) -> tuple[Namelist, int]:
    """The entries that describe the table, and the position after the group's end."""
    entries: dict[str, dict[int, str]] = {}
    key, index, after_value = "", 0, False
    while token := _TOKEN.match(text, position):
        position = token.end()
        if token["end"]:
            return Namelist(where, entries), position
        if token["key"]:
            key, index, after_value = token["key"].lower(), int(token["index"] or 1) - 1, False
        elif token["comma"]:
            index, after_value = index + (not after_value), False  # Two commas skip an entry.
        elif not token["skip"]:
            value = token["single"] or token["double"] or token["bare"] or ""
            start, index, after_value = index, index + int(token["count"] or 1), True
            if key in _KEYS:
                filled = range(start, min(index, COLUMN_LIMIT))
                entries.setdefault(key, {}).update(dict.fromkeys(filled, value))
    line = text.count("\n", 0, position) + 1
    found = repr(text[position : position + 30]) if position < len(text) else "no &End"
    raise FormatError(f"{where}, line {line}: the namelist is damaged: found {found}")


def split_file(text: str, where: str, wanted: str) -> tuple[Namelist, list[str]]:
    """One group, and the file's lines, of which only the rows below the last group are filled."""
    position = 0
    found: list[Namelist] = []
    while group := _GROUP.search(text, position):
        if found and (between := [*filter(None, _rows(text[position : group.start()]))]):
            raise FormatError(f"{where}: {between[0][:60]!r} stands between two namelists")
        namelist, position = _parse_group(text, group.end(), where)
        found += [namelist] * (group[1].lower() == wanted.lower())
    if len(found) != 1:
        raise FormatError(f"{where} has {len(found)} &{wanted} namelists, and needs one")
    return found[0], [""] * text.count("\n", 0, position) + _rows(text[position:])


def _rows(text: str) -> list[str]:
    lines = (line.partition("!")[0].replace(",", " ").strip() for line in text.split("\n"))
    return ["" if line.startswith("*") else line for line in lines]
