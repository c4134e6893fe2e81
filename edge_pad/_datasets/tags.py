"""Tags are a data set's own names or numbers for its classes: reading them, and matching them to a model's labels."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log, some

Tag = int | str


def _key(name: str) -> str:
    """Spellings that differ in case, Unicode form or word separators are one name. A sign at either end counts."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", " ", unicodedata.normalize("NFKC", name).casefold().strip())


def _match_names(tags: set[Tag], labels: Sequence[str]) -> dict[Tag, int]:
    """By the whole name, or by one of its comma-separated synonyms."""
    backwards = list(enumerate(labels))[::-1]  # the first of two equal names wins
    exact = {label: index for index, label in backwards}
    loose = {_key(name): index for index, label in backwards for name in label.split(",")}
    loose |= {_key(label): index for index, label in backwards}
    return {tag: index for tag in tags if (index := exact.get(str(tag), loose.get(_key(str(tag))))) is not None}


def match_tags(tags: Sequence[Tag], labels: Sequence[str]) -> dict[Tag, int]:
    """The class of each tag that has one. Text matches by name; numbers count from 0, or from 1 where they must."""
    distinct = set(tags)
    named = _match_names(distinct, labels)
    if len(named) == len(distinct) and all(isinstance(tag, str) for tag in distinct):
        return named
    if not all(re.fullmatch(r"-?\d{1,9}", str(tag)) for tag in distinct):
        return named
    numbers = {tag: int(tag) for tag in distinct}
    if min(numbers.values()) >= 1 and max(numbers.values()) == len(labels):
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


def tags_of(y: Any, count: int) -> list[Tag | None]:
    """None stands for a row that marks several classes, or none."""
    try:
        labels = np.asarray(y)
    except ValueError as error:
        raise EdgePadError("The samples have different numbers of labels. Give one for each sample.") from error
    if labels.shape[:1] != (count,) or labels.ndim > 2 or 0 in labels.shape[1:]:
        raise EdgePadError(f"There are {count} samples, but the labels have the shape {labels.shape}.")
    if labels.ndim == 2 and labels.shape[1] > 1:
        return _marked(labels)
    labels = labels.reshape(count)
    if labels.dtype.kind in "OSU":
        return [tag.decode(errors="replace") if isinstance(tag, bytes) else str(tag) for tag in labels.tolist()]
    if labels.dtype.kind not in "fiub" or not np.isfinite(labels).all() or (labels % 1).any():
        raise EdgePadError("Labels must be class numbers, names or one-hot rows, but these hold fractions or NaN.")
    return list(labels.astype(np.int64).tolist())


def _marked(rows: np.ndarray) -> list[Tag | None]:
    """Rows may be one-hot, smoothed, or scores."""
    if rows.dtype.kind not in "fiub" or not np.isfinite(rows).all():
        raise EdgePadError("Rows of labels must be one-hot, but hold text or NaN. Give one label for each sample.")
    best = rows.max(1, keepdims=True)
    several = (rows == best).sum(1) > 1
    if rows.min(initial=0) >= 0 and rows.max(initial=0) <= 1:
        several |= (rows > 0.5).sum(1) > 1
    return [None if unclear else tag for tag, unclear in zip(rows.argmax(1).tolist(), several, strict=True)]


def single_tags(tags: Sequence[Tag | None], name: Callable[[int], str]) -> list[Tag] | None:
    """The tags, unless some samples have several labels."""
    unclear = [position for position, tag in enumerate(tags) if tag is None]
    if not unclear:
        return [tag for tag in tags if tag is not None]
    log.warning(
        f"The labels are multi-label: {len(unclear)} of the {len(tags)} samples are marked with several classes or "
        f"with none, first {name(unclear[0])}. An answer is one class, so the samples are used without labels."
    )
    return None
