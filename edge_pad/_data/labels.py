"""Class names: reading them from a labels file, and matching a data set's own tags to them."""

import csv
import json
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from edge_pad._base import EdgePadError, PathLike, decode_text, log, read_bytes, some

MAX_LABELS_BYTES = 16 << 20

_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;.)=|-]\s*|\s+)(\S.*)")
_TITLE = re.compile(r"(?:(?:id|index|no|number)\W+)?(?:labels?|class(?:es)?|(?:class[ _])?names?):?", re.IGNORECASE)

Tag = int | str


def read_labels(path: PathLike, count: int) -> list[str]:
    return parse_labels(read_bytes(path, MAX_LABELS_BYTES), path, count)


def parse_labels(content: bytes, source: object, count: int) -> list[str]:
    """The names of `count` classes: one to a line, numbered or not; all on one line; or a JSON list."""
    text = decode_text(content, source).strip()
    if text.startswith("["):
        try:
            return check_labels([str(name) for name in json.loads(text)], source, count)
        except (json.JSONDecodeError, RecursionError):
            pass  # a first label such as "[silence]"
    lines = [line for line in (line.strip().rstrip(",;").strip() for line in text.splitlines()) if line]
    if len(lines) > count:
        lines = [line for line in lines if not line.startswith("#")]
    if len(lines) == count + 1 and _TITLE.fullmatch(lines[0].replace('"', "")):
        del lines[0]
    if len(lines) == 1 and len(lines[0]) < csv.field_size_limit():
        lines = next(csv.reader(lines, delimiter=max(",;\t", key=lines[0].count), skipinitialspace=True))
    numbered = sorted((int(match[1]), match[2]) for line in lines if (match := _NUMBERED.fullmatch(line)))
    if len(numbered) == len(lines) and [n for n, _ in numbered] in (list(range(count)), list(range(1, count + 1))):
        lines = [name for _, name in numbered]
    return check_labels([re.sub(r'^"(.*)"$', r"\1", line.strip()) for line in lines], source, count)


def check_labels(labels: Sequence[str], source: object, count: int) -> list[str]:
    if len(labels) != count:
        hint = " Some models have an extra background class first." if count - len(labels) == 1 else ""
        raise EdgePadError(
            f"{source} names {len(labels)} classes, but the model has {count}.{hint} Give one name for each."
        )
    return list(labels)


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
