"""Reading a YAML text, within limits. No message quotes the text, which may hold a password."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Any

from edge_pad._base import EdgePadError

_DEEPEST = 80  # with every alias written out; each of 64 cameras may build on the one before
_MOST_VALUES = 100_000  # with every alias written out; a hundred cameras have a few thousand
_MOST_ITEMS = 2000  # in one list or mapping
_EMPTY = ("", "~", "null", "Null", "NULL")

KeyPath = tuple[Any, ...]  # the keys, and the places in lists, that lead to a value


@dataclasses.dataclass
class _Extent:
    anchor: str | None = None
    items: int = 0
    values: int = 1
    depth: int = 0


def new_yaml() -> Any:
    """Every scalar is a string or None, so a class named `no` or a camera named `007` stays as it was typed."""
    from ruamel.yaml import YAML, nodes, parser, resolver, scanner  # here, so that other commands start without it

    class AsTyped(resolver.VersionedResolver):
        def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
            is_text = kind is nodes.ScalarNode and value not in _EMPTY
            return self.DEFAULT_SCALAR_TAG if is_text else super().resolve(kind, value, implicit)

    class KeepingFolds(scanner.Scanner):
        scan_block_scalar = scanner.RoundTripScanner.scan_block_scalar

    opened, anchored = [_Extent()], dict[str | None, _Extent]()

    class Checking(parser.Parser):
        def get_event(self) -> Any:
            event = super().get_event()
            _check_limits(event, opened, anchored)
            event.comment = None  # the plain scanner skips comments, but passes on blank lines
            return event

    yaml = YAML()
    yaml.Scanner, yaml.Parser = KeepingFolds, Checking
    yaml.Resolver, yaml.preserve_quotes, yaml.width = AsTyped, True, 1 << 30
    yaml.composer.warn_double_anchors = False  # the warning would quote the text
    return yaml


def load(text: str) -> Any:
    """ruamel's tree, which knows each value's line and style. None if the text holds nothing but comments."""
    from ruamel.yaml import constructor, error

    try:
        documents = [document for document in new_yaml().load_all(text) if document is not None]
    except constructor.DuplicateKeyError as twice:
        raise _mistake(twice.problem_mark, "this key is there twice. Give each its own name") from None
    except error.MarkedYAMLError as wrong:
        mark = wrong.problem_mark or wrong.context_mark
        if re.match(r" *\t", "".join(text.split("\n")[mark.line : mark.line + 1])):
            raise _mistake(mark, "it is indented with a tab. Use spaces") from None
        advice = "Check the indentation and the brackets, and put quotes around a value that holds : # ? or ,"
        raise _mistake(mark, f"this is not YAML. {advice}") from None
    except EdgePadError:
        raise
    except Exception:  # ruamel has no error of its own for an unknown %YAML version, or an escape beyond Unicode
        raise EdgePadError("it holds something that YAML does not allow. Save it again as plain text.") from None
    if len(documents) > 1:
        raise EdgePadError("a second document begins in it. Remove the --- before that.")
    return documents[0] if documents else None


def plain(tree: Any) -> Any:
    """As dicts, lists and strings, with each `<<` merged in."""
    if isinstance(tree, list):
        return [plain(item) for item in tree]
    if not isinstance(tree, dict):
        return None if tree is None else str(tree)
    place = getattr(tree, "lc", None)
    if not all(isinstance(key, str) for key in tree):
        raise _mistake(place, "a key must be a name")
    own = {str(key): plain(value) for key, value in tree.items()}
    merged = own.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise _mistake(place, "<< takes the *alias of a mapping")
        own = defaults | own
    return own


def lines_of(tree: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, int]]:
    """Each key and each item of a list, in order, with its line from 0."""
    places = tree.lc.data if hasattr(tree, "lc") else None
    for key, (line, *_) in (places or {}).items():
        yield (*path, key), line
        yield from lines_of(tree[key], (*path, key))


def _check_limits(event: Any, opened: list[_Extent], anchored: dict[str | None, _Extent]) -> None:
    """For each event of the parser, so that a text past a limit is refused before the rest is read."""
    from ruamel.yaml import events

    if getattr(event, "ctag", None):
        raise _mistake(event.start_mark, "tags such as !secret are not read. A password can come from password_env")
    if isinstance(event, events.CollectionStartEvent):
        anchored.pop(event.anchor, None)  # or it could hold itself
        opened.append(_Extent(event.anchor))
        done = _Extent(values=0)
    elif isinstance(event, events.CollectionEndEvent):
        done = opened.pop()
    elif isinstance(event, events.AliasEvent):
        if event.anchor not in anchored:
            raise _mistake(event.start_mark, "this *alias has no &anchor before it")
        done = anchored[event.anchor]
    elif isinstance(event, events.ScalarEvent):
        if re.search("[\0\ud800-\udfff]", event.value):
            raise _mistake(event.start_mark, "a \\ escape here is no character. Type the character itself")
        done = _Extent(event.anchor)
    else:
        return
    anchored[done.anchor], parent = done, opened[-1]
    parent.items += 1
    parent.values += done.values
    parent.depth = max(parent.depth, done.depth + 1)
    for amount, limit, unit in (
        (len(opened) + done.depth, _DEEPEST, "levels of nesting"),
        (parent.values, _MOST_VALUES, "values"),
        (parent.items, _MOST_ITEMS, "values in one list or mapping"),
    ):
        if amount > limit:
            raise _mistake(event.start_mark, f"the limit is {limit} {unit}")


def _mistake(place: Any, cause: str) -> EdgePadError:
    return EdgePadError(f"line {place.line + 1}: {cause}.")
