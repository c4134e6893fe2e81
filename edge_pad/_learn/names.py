"""Which class a taught name means. Two names are one class only where that is sure, and never without a word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from edge_pad._base import EdgePadError, log

Tag = int | str


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def _loose(name: str) -> str:
    """Without case and word separators. A lone letter keeps its case, and a sign at either end stays."""
    name = unicodedata.normalize("NFKC", name).strip()
    return name if len(name) == 1 else re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", name.casefold())


@lru_cache(maxsize=1 << 14)
def _skeletons(name: str) -> frozenset[str]:
    """The letters and digits of the name, and of each part of it between commas."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return frozenset(re.sub(r"[\W_]+", "", form) for form in (name, *name.split(","))) - {""}


class Names:
    """`own` are the model's classes."""

    def __init__(self, own: Sequence[str], quiet: bool = False) -> None:
        self._own, self._quiet = own, quiet
        self._exact = {_plain(label): label for label in reversed(own)}
        spellings = {(_loose(form), label) for label in own for form in (label, label.split(",")[0])}
        counts = Counter(key for key, _ in spellings)
        self._respelled = {key: label for key, label in spellings if counts[key] == 1}
        self._said: set[str] = set()

    def label_for(self, name: str, taught: Sequence[str], *, respell: bool = True) -> str:
        """One of the model's classes or of `taught`, or else the name of a new class."""
        if not isinstance(name, str) or not name.strip():
            raise EdgePadError(f"A label is a class's name, such as {[*self._own, 'cat'][0]!r}, not {name!r}.")
        name = _plain(str(name))
        if label := self._exact.get(name) or next((label for label in taught if _plain(label) == name), None):
            return label
        if respell and (label := self._respelled.get(_loose(name))):
            self._say(name, f"{name!r} is taken as the model's class {label!r}. For a new class, give another name.")
            return label
        forms = _skeletons(name)
        if alike := next((label for label in (*self._own, *taught) if forms & _skeletons(label)), None):
            self._say(name, f"{name!r} is a new class, apart from {alike!r}. If they are one, use that spelling.")
        return name

    def labels_for(self, tags: Iterable[Tag], taught: Sequence[str]) -> dict[Tag, str]:
        """The label of each tag of a data set, numbers first and in order. A number is a class's position, if any."""
        distinct = sorted(set(tags), key=lambda tag: (0, int(tag), str(tag)) if _is_number(tag) else (1, 0, str(tag)))
        labels: dict[Tag, str] = {}
        if all(map(_is_number, distinct)):
            placed = {tag: self._own[int(tag)] for tag in distinct if 0 <= int(tag) < len(self._own)}
            named = [tag for tag in distinct if str(tag) in self._exact]
            all_named = len(named) == len(distinct) and all(isinstance(tag, str) for tag in distinct)
            labels = {} if all_named or len(named) > len(placed) else placed
        present, known = {_plain(str(tag)) for tag in distinct}, list(taught)
        for tag in distinct:
            if tag not in labels:
                # Data that holds a class's exact name and another spelling of it means two classes.
                respell = _plain(self._respelled.get(_loose(str(tag)), "")) not in present
                labels[tag] = self.label_for(str(tag), known, respell=respell)
                known.append(labels[tag])
        return {tag: labels[tag] for tag in distinct}

    def _say(self, name: str, message: str) -> None:
        if name not in self._said and not self._quiet:
            self._said.add(name)
            log.warning(message)


def _is_number(tag: Tag) -> bool:
    return re.fullmatch(r"-?[0-9]{1,9}", str(tag)) is not None
