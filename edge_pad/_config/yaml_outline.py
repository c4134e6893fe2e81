"""A YAML text as plain data, with the place of each value. No message quotes the text, which may hold a password."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from edge_pad._base import EdgePadError

_DEEPEST = 12  # a zone's corner lies at depth 7
_MOST_VALUES = 100_000  # with every alias written out; a hundred cameras have a few thousand
_EMPTY = ("", "~", "null", "Null", "NULL")


@dataclasses.dataclass
class Node:
    """Every scalar's data is a string, or None, so a class named `no` or a camera named `007` stays as it was typed."""

    start: int
    end: int
    line: int
    column: int
    data: Any = None
    is_scalar: bool = False
    is_alias: bool = False
    is_mapping: bool = False
    is_block: bool = False
    children: list["Node"] = dataclasses.field(default_factory=list)  # a mapping's are its keys and values in turn
    values: int = 1  # in it, with every alias written out

    def entries(self) -> Iterator[tuple["Node", "Node"]]:
        return zip(self.children[::2], self.children[1::2], strict=True) if self.is_mapping else iter(())

    def entry(self, name: str) -> tuple["Node", "Node"] | None:
        return next(((key, value) for key, value in self.entries() if key.data == name), None)

    def scalars(self) -> Iterator["Node"]:
        if self.is_scalar:
            yield self
        for child in self.children:
            yield from child.scalars()

    def line_of(self, path: Sequence[str]) -> int:
        """Of the last key on the path that is written out."""
        if not path or (found := self.entry(path[0])) is None:
            return self.line
        key, value = found
        return value.line_of(path[1:]) if path[1:] and value.entry(path[1]) else key.line


def outline(text: str) -> Node | None:
    """None if the text holds nothing but comments."""
    from ruamel.yaml.error import MarkedYAMLError, YAMLError  # here, so that other commands start without it

    try:
        documents = _documents(text)
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if re.match(r" *\t", "".join(text.split("\n")[mark.line : mark.line + 1])):
            raise _mistake(mark.line + 1, "it is indented with a tab. Use spaces") from None
        advice = "Check the indentation and the brackets, and put quotes around a value that holds : # ? or ,"
        raise _mistake(mark.line + 1, f"this is not YAML. {advice}") from None
    except (YAMLError, AssertionError):  # ruamel asserts that it knows the version after %YAML
        raise EdgePadError("it holds a character that YAML does not allow. Save it again as plain text.") from None
    filled = [document for document in documents if document.data is not None]
    if len(filled) > 1:
        raise _mistake(filled[1].line, "a second document begins. Remove the --- before it")
    return filled[0] if filled else None


def _documents(text: str) -> list[Node]:
    from ruamel.yaml import YAML, events

    opened: list[tuple[Node, str | None]] = [(Node(0, 0, 1, 0), None)]  # each with its anchor
    anchored: dict[str | None, Node] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionEndEvent):
            node, anchor = opened.pop()
            _finish(node, event.end_mark.index)
        elif isinstance(event, events.NodeEvent):
            node, anchor = _begun(event, opened[-1][0], anchored, text), event.anchor
            if isinstance(event, events.CollectionStartEvent):
                opened.append((node, anchor))
                if len(opened) > _DEEPEST:
                    raise _mistake(node.line, f"the limit is {_DEEPEST} levels of nesting")
                continue
        else:
            continue
        anchored[anchor] = node
        opened[-1][0].children.append(node)
    return opened[0][0].children


def _begun(event: Any, parent: Node, anchored: dict[str | None, Node], text: str) -> Node:
    from ruamel.yaml import events

    mark = event.start_mark
    node = Node(mark.index, event.end_mark.index, mark.line + 1, mark.column)
    if isinstance(event, events.AliasEvent):
        if event.anchor not in anchored:
            raise _mistake(node.line, "this *alias has no &anchor before it")
        node.is_alias = True
        node.data, node.values = anchored[event.anchor].data, anchored[event.anchor].values
    elif event.ctag:
        raise _mistake(node.line, "tags such as !secret are not read. A password can come from password_env")
    elif isinstance(event, events.ScalarEvent):
        node.is_scalar = True
        node.data = None if not event.style and event.value in _EMPTY else event.value
        if node.start == node.end and parent.is_mapping and parent.children:  # an empty value lies at its key's colon
            node.start = node.end = text.find(":", parent.children[-1].end) + 1
    else:
        node.is_mapping, node.is_block = isinstance(event, events.MappingStartEvent), not event.flow_style
    return node


def _finish(node: Node, end: int) -> None:
    node.end = node.children[-1].end if node.is_block else end  # a block's own end lies after the next comments
    node.values += sum(child.values for child in node.children)
    if node.values > _MOST_VALUES:
        raise _mistake(node.line, f"the limit is {_MOST_VALUES} values")
    node.data = _mapping(node) if node.is_mapping else [child.data for child in node.children]


def _mapping(node: Node) -> dict[str, Any]:
    own: dict[str, Any] = {}
    for key, value in node.entries():
        if not isinstance(key.data, str):
            raise _mistake(key.line, "a key must be a name")
        if key.data in own:
            raise _mistake(key.line, "this key is there twice. Give each camera and sensor a name of its own")
        own[key.data] = value.data
    merged = own.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise _mistake(node.line, "<< takes the *alias of a mapping")
        own = defaults | own
    return own


def _mistake(line: int, cause: str) -> EdgePadError:
    return EdgePadError(f"line {line}: {cause}.")
