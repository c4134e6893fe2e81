"""Matching a data set's own tags to the names of a model's classes."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from edge_pad._base import EdgePadError, log, some

Tag = int | str


def _key(name: str) -> str:
    """Spellings that differ in case, Unicode form or word separators are one name. A sign at either end counts."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", unicodedata.normalize("NFKC", name).casefold().strip())


class LabelIndex:
    def __init__(self, labels: Sequence[str]) -> None:
        backwards = list(enumerate(labels))[::-1]  # the first of two equal names wins
        self._exact = {label: index for index, label in backwards}
        self._loose = {_key(name): index for index, label in backwards for name in label.split(",")}
        self._loose |= {_key(label): index for index, label in backwards}

    def find(self, name: str) -> int | None:
        """By the whole name, or by one of its comma-separated synonyms."""
        return self._exact.get(name, self._loose.get(_key(name)))


def match_tags(tags: Sequence[Tag], labels: Sequence[str], may_count_from_one: bool = True) -> dict[Tag, int]:
    """The class of each tag that has one. Text matches by name; numbers count from 0, or from 1 where they must."""
    distinct, index = set(tags), LabelIndex(labels)
    named = {tag: found for tag in distinct if (found := index.find(str(tag))) is not None}
    if len(named) == len(distinct) and all(isinstance(tag, str) for tag in distinct):
        return named
    if not all(re.fullmatch(r"-?\d{1,9}", str(tag)) for tag in distinct):
        return named
    numbers = {tag: int(tag) for tag in distinct}
    if may_count_from_one and min(numbers.values()) >= 1 and max(numbers.values()) == len(labels):
        log.info("The samples' class numbers count from 1.")
        return {tag: number - 1 for tag, number in numbers.items()}
    placed = {tag: number for tag, number in numbers.items() if 0 <= number < len(labels)}
    return named if len(named) > len(placed) else placed


def classes_of(tags: Sequence[Tag] | None, labels: Sequence[str]) -> np.ndarray | None:
    """Each sample's class; None where the samples have no labels, or those of another task."""
    if tags is None:
        return None
    matched = match_tags(tags, labels)
    strays = sorted({str(tag) for tag in tags if tag not in matched})
    if not strays:
        return np.array([matched[tag] for tag in tags])
    problem = f"The samples' classes {some(strays)} are not among the model's {len(labels)} ({some(labels)})."
    if len(matched) >= len(strays):
        raise EdgePadError(f"{problem} Rename or remove them, or give the right names with --labels.")
    log.warning(f"{problem} The samples are used without labels.")
    return None
