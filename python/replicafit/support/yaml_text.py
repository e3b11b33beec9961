"""YAML as lists, mappings and strings, with the line of each mapping."""

from typing import Any

from replicafit.support.errors import FormatError

DEPTH_LIMIT = 50


class Entry(dict[str, Any]):
    """A mapping that knows the line on which it starts."""

    __slots__ = ("line",)
    line: int


def _entry(start: Any, items: list[Any], where: str, repeats: bool) -> Entry:
    line = start.start_mark.line + 1
    try:
        entry = Entry(zip(items[::2], items[1::2], strict=True))
    except TypeError:
        raise FormatError(f"{where}, line {line}: a key is not plain text") from None
    if 2 * len(entry) < len(items) and not repeats:
        raise FormatError(f"{where}, line {line}: the mapping that starts here repeats a key")
    entry.line = line
    return entry


def parse_documents(text: str, where: str, *, repeats: bool = False) -> list[Any]:
    """Every scalar stays a string, since PyYAML would take only some numbers for numbers.

    Building from the parser's events is five times as fast as `yaml.load`. With `repeats`, a key
    may come twice, and the last counts.
    """
    import yaml
    from yaml import events

    items: list[Any] = []
    opened: list[tuple[Any, list[Any]]] = []
    anchors: dict[str, Any] = {}
    try:
        parser: Any = yaml.CBaseLoader(text)
        for event in iter(parser.get_event, None):
            kind, first = type(event), event
            if kind is events.ScalarEvent:
                item = event.value
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                opened.append((event, items))
                items = []
                if len(opened) > DEPTH_LIMIT:
                    raise yaml.MarkedYAMLError(None, None, "nested too deeply", event.start_mark)
                continue
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                first, outer = opened.pop()
                mapping = kind is events.MappingEndEvent
                item = _entry(first, items, where, repeats) if mapping else items
                items = outer
            elif kind is events.AliasEvent:
                if event.anchor not in anchors:
                    raise yaml.MarkedYAMLError(None, None, "an unknown alias", event.start_mark)
                item = anchors[event.anchor]
            else:
                continue
            items.append(item)
            if first.anchor:
                anchors[first.anchor] = item
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise FormatError(f"{where}, line {line}: not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise FormatError(f"{where}: not valid YAML: {error}") from None
    return items
