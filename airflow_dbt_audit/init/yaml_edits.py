"""Change a YAML file by its lines, so that comments and layout stay as people wrote them."""

import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import yaml


class TextEdit(NamedTuple):
    start: int
    end: int
    text: str = ""


def entry(node: yaml.Node | None, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    """Return a mapping's key and value."""
    return (
        next((pair for pair in node.value if pair[0].value == key), None)
        if isinstance(node, yaml.MappingNode)
        else None
    )


def child(node: yaml.Node | None, key: str) -> yaml.Node | None:
    return pair[1] if (pair := entry(node, key)) else None


def items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


def value_of(node: yaml.Node) -> Any:
    return yaml.SafeLoader("").construct_document(node)


def is_block(node: yaml.Node | None) -> bool:
    """Tell whether it is a list or mapping that is written without brackets."""
    return isinstance(node, yaml.CollectionNode) and not node.flow_style


def rewritten(node: yaml.Node, value: Any) -> TextEdit:
    """Write a value on one line in a node's place."""
    start, end = node.start_mark.index, node.end_mark.index
    return TextEdit(start, end, " " * (start == end) + _dump(value, flow=True).strip())


def removed(text: str, first: yaml.Node, last: yaml.Node) -> TextEdit:
    """Remove the lines from one node to another. A dash before a mapping's first key stays for its next."""
    start, end = text.rfind("\n", 0, first.start_mark.index) + 1, _line_end(text, last)
    if first is not last and text[start : first.start_mark.index].strip():
        return TextEdit(first.start_mark.index, len(text) - len(text[end:].lstrip()))
    return TextEdit(start, end)


def merged(text: str, node: yaml.Node, addition: Mapping[str, Any]) -> TextEdit:
    """Add nested keys to a block mapping. Only one key of the addition may be in it already."""
    for key, inner in addition.items():
        if (pair := entry(node, key)) is None:
            continue
        if is_block(pair[1]):
            return merged(text, pair[1], inner)
        return rewritten(pair[1], deep_merged(value_of(pair[1]), inner))
    return appended(text, node, addition)


def appended(text: str, node: yaml.Node, value: Any) -> TextEdit:
    """Write more entries after the last one of a block list or mapping."""
    end = _line_end(text, node)
    first = node.value[0][0] if isinstance(node, yaml.MappingNode) else node.value[0]
    dash = text.rfind("-", 0, first.start_mark.index)
    column = first.start_mark.column if isinstance(node, yaml.MappingNode) else dash - text.rfind("\n", 0, dash) - 1
    lines = textwrap.indent(_dump(value, flow=False), " " * column)
    return TextEdit(end, end, lines if text[:end].endswith("\n") else f"\n{lines}")


def deep_merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: deep_merged(old.get(key), value) for key, value in new.items()}


def applied(text: str, edits: Iterable[TextEdit]) -> str:
    """Apply edits that do not overlap."""
    pieces, position = [], 0
    for edit in sorted(edits):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def _line_end(text: str, node: yaml.Node) -> int:
    """A block's own end mark lies past the comments that follow it, so its last value tells."""
    while is_block(node):
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return text.find("\n", node.end_mark.index - 1) + 1 or len(text)


def _dump(value: Any, *, flow: bool) -> str:
    return yaml.safe_dump(value, default_flow_style=flow, sort_keys=False, allow_unicode=True, width=math.inf)
