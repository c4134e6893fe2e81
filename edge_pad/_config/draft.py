"""Changing the settings file's text, through ruamel's round trip, which keeps order, quotes, brackets and anchors.

ruamel would hang a comment on the entry before it, so removing one camera would lose the next one's title. So comments
and blank lines are set aside, each with the entry that it stands above or beside, and are put back afterwards.
"""

import io
import re
from collections.abc import Sequence
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad._config.settings import Settings
from edge_pad._config.validation import as_key, checked_settings, settings_in
from edge_pad._config.yaml_reading import KeyPath, lines_of, load, new_yaml, plain

_COMMENT = re.compile(r"^%|^(---|\.\.\.)(?= *(#|$))|(?<!\S)#|$")  # where it begins, in a line


class Draft:
    """The file while it is being changed. A path is a list of keys, such as ["cameras", "yard", "max_fps"]."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = re.sub(r"\r\n?", "\n", text)
        self._tree = load(self._text) or _as_yaml({})
        self._lines, self.before = dict(lines_of(self._tree)), self.checked()

    def set(self, path: Sequence[str], value: Any) -> None:
        """None removes the entry."""
        parent, (*_, key) = self._find(path)
        if value is not None:
            parent[key] = _as_yaml(value)
            return
        parent.pop(key, None)
        if key in plain(parent):  # it comes from `<<`, so it is overruled
            parent[key] = None

    def rename(self, path: Sequence[str], name: str) -> None:
        parent, old = self._find(path)
        parent.insert(list(parent).index(old[-1]), name, parent.pop(old[-1]))
        self._lines = {
            (*old[:-1], name, *own[len(old) :]) if own[: len(old)] == old else own: line
            for own, line in self._lines.items()
        }

    def checked(self) -> Settings:
        return checked_settings(plain(self._tree))

    def text(self) -> str:
        step = min(map(len, re.findall(r"(?m)^ +(?=[^\s#-])", self._text)), default=2)
        dash = 0 if re.search(r"(?m)^( *)\w.*:.*\n\1- ", self._text) else step
        yaml, written = new_yaml(), io.StringIO()
        yaml.indent(mapping=step, sequence=dash + 2, offset=dash)
        yaml.dump(self._tree, written)
        text = self._with_comments(written.getvalue())
        if settings_in(text) != self.checked():
            raise EdgePadError("The file's layout does not allow this change. Make it in the file itself.")
        return text.replace("\n", self._newline)

    def _find(self, path: Sequence[str]) -> tuple[Any, KeyPath]:
        """The mapping that holds the entry, and the path as the file spells it. Keys and names take turns in it.

        Each mapping on the way is replaced by a copy, so that a change reaches no other camera through an anchor.
        """
        parent, spelt = self._tree, list(path)
        for depth, key in enumerate(path):
            merged = plain(parent)
            if depth % 2 == 0:
                spelt[depth] = key = next((one for one in merged if as_key(one) == key), key)
            elif parent.pop("<<", None):  # a camera or a sensor cannot be overruled, so they are written out
                parent.update({name: _as_yaml(entry) for name, entry in merged.items() if name not in parent})
            if depth + 1 < len(path):
                shared = parent.get(key) or _as_yaml(merged.get(key) or {})
                parent[key] = type(shared)(shared)
                parent = parent[key]
                if shared.fa.flow_style():
                    parent.fa.set_flow_style()
        return parent, tuple(spelt)

    def _with_comments(self, bare: str) -> str:
        """Those inside a removed entry go with it. Those above it and beside it pass to the next entry."""
        lines, moved_to = bare.split("\n"), dict(lines_of(load(bare)))
        first_on = {line: path for path, line in reversed(self._lines.items())}
        above, beside = [""] * len(lines), [""] * len(lines)
        waiting = passed_on = ""  # whole lines: since the last entry, and from removed entries
        for number, (code, comment) in enumerate(_code_and_comments(self._text)):
            path = first_on.get(number, ())
            line = moved_to.get(path)
            if line is not None and not beside[line]:
                beside[line] = comment
            elif not code:
                waiting += f"{comment}\n"
            elif comment:
                waiting += f"{code.removesuffix(code.lstrip())}{comment.lstrip()}\n"
            if line is not None:
                above[line] += passed_on + waiting
                waiting = passed_on = ""
            elif path:
                is_inside_removed = len(path) > 1 and path[:-1] not in moved_to
                passed_on, waiting = passed_on if is_inside_removed else passed_on + waiting, ""
        above[-1 if self._lines else 0] += passed_on + waiting
        return "\n".join(map("".join, zip(above, lines, beside, strict=True)))


def _code_and_comments(text: str) -> list[tuple[str, str]]:
    """Each line, cut before its comment. A line such as `---` counts as a comment, and a # inside quotes does not."""
    masked = list(text)
    for event in new_yaml().parse(text):
        if hasattr(event, "value"):
            span = slice(event.start_mark.index, event.end_mark.index)
            masked[span] = text[span].replace("#", "x")
    cuts = [len(_COMMENT.split(line)[0].rstrip()) for line in "".join(masked).split("\n")]
    return [(line[:cut], line[cut:]) for line, cut in zip(text.removesuffix("\n").split("\n"), cuts, strict=False)]


def _as_yaml(value: Any) -> Any:
    from ruamel.yaml import CommentedMap, CommentedSeq

    if isinstance(value, dict):
        return CommentedMap({key: _as_yaml(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        items = CommentedSeq(map(_as_yaml, value))
        items.fa.set_flow_style()
        return items
    return str(value).lower() if isinstance(value, bool | int | float) else value
