"""Changing single entries of a YAML text. Every other byte stays, so comments and layout survive.

ruamel's own round trip hangs a comment on the entry before it, so removing one camera would lose the next one's title.
"""

import io
import re
from collections.abc import Sequence
from typing import Any

from edge_pad._config.yaml_outline import Node, outline

_STEP = 2  # spaces, for the levels that we add
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def with_entry(text: str, path: Sequence[str], value: Any) -> str:
    """Sets the entry at `path`. Each mapping on the way that is missing is added."""
    parent = outline(text)
    if parent is None or not parent.is_mapping:
        return _inserted(text, len(text), _block(_nested(path, value), 0))
    for depth, name in enumerate(path):
        rest = _nested(path[depth + 1 :], value)
        if (found := parent.entry(name)) is None:
            return _added(text, parent, name, rest)
        key, node = found
        if depth + 1 < len(path) and node.is_alias:
            return with_entry(_replaced(text, parent, key, node, node.data), path, value)
        if depth + 1 == len(path) or not (node.is_mapping and node.children):
            return _replaced(text, parent, key, node, rest)
        parent = node
    raise ValueError("The path is empty.")


def without_entry(text: str, path: Sequence[str]) -> str:
    """The comments inside the entry go with it. Those above and below it stay."""
    if (found := _find(text, path)) is None:
        return text
    parent, key, value = found
    if parent.is_block:
        return text[: text.rfind("\n", 0, key.start) + 1] + text[_next_line(text, value.end) :]
    comma = re.compile(r"\s*,[ \t]*").match(text, value.end)
    before = text[: key.start] if comma else re.sub(r",[ \t]*\Z", "", text[: key.start])
    return before + text[comma.end() if comma else value.end :]


def with_key_renamed(text: str, path: Sequence[str], name: str) -> str:
    if (found := _find(text, path)) is None:
        return text
    return text[: found[1].start] + as_line(name) + text[found[1].end :]


def _find(text: str, path: Sequence[str]) -> tuple[Node, Node, Node] | None:
    """The mapping that holds the entry, its key and its value."""
    node, found = outline(text), None
    for name in path:
        if node is None or not node.is_mapping or (entry := node.entry(name)) is None:
            return None
        found, node = (node, *entry), entry[1]
    return found


def _added(text: str, parent: Node, name: str, value: Any) -> str:
    if parent.is_block:
        return _inserted(text, _next_line(text, parent.end), _block({name: value}, parent.children[0].column))
    at, comma = (parent.children[-1].end, ", ") if parent.children else (parent.end - 1, "")
    return f"{text[:at]}{comma}{as_line({name: value})[1:-1]}{text[at:]}"


def _replaced(text: str, parent: Node, key: Node, old: Node, value: Any) -> str:
    """The comments among the old value's lines move above its key."""
    colon = text.index(":", key.end) + 1
    end = max(old.end, colon)
    between = list(text[colon:end])
    for scalar in old.scalars():
        between[scalar.start - colon : scalar.end - colon] = " " * (scalar.end - scalar.start)
    comments = [" " * key.column + comment for comment in _COMMENT.findall("".join(between))]
    if parent.is_block and isinstance(value, dict) and value:
        text = text[:colon] + text[end:]
        text = _inserted(text, _next_line(text, colon), _block(value, key.column + _STEP))
    else:
        text = f"{text[:colon]} {as_line(value)}{text[end:]}"
    return _inserted(text, text.rfind("\n", 0, key.start) + 1, comments)


def _inserted(text: str, at: int, lines: list[str]) -> str:
    if not lines:
        return text
    newline = "\r\n" if "\r\n" in text else "\n"
    before = text[:at] if at == 0 or text[at - 1] == "\n" else text[:at] + newline
    return before + newline.join(lines) + newline + text[at:]


def _next_line(text: str, at: int) -> int:
    """Where the line begins that follows the character before `at`."""
    return text.find("\n", max(at - 1, 0)) + 1 or len(text)


def _nested(path: Sequence[str], value: Any) -> Any:
    return {path[0]: _nested(path[1:], value)} if path else value


def _block(entries: dict[str, Any], column: int) -> list[str]:
    lines = []
    for name, value in entries.items():
        start = f"{' ' * column}{as_line(name)}:"
        lines += [start, *_block(value, column + _STEP)] if isinstance(value, dict) else [f"{start} {as_line(value)}"]
    return lines


def as_line(value: Any) -> str:
    """On one line, and quoted so that it reads the same inside and outside braces."""
    from ruamel.yaml import YAML  # here, so that other commands start without it

    if isinstance(value, dict):
        return f"{{{', '.join(f'{as_line(key)}: {as_line(item)}' for key, item in value.items())}}}"
    writer, written = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = True, 1 << 30
    writer.dump([value], written)
    return written.getvalue().strip()[1:-1]
