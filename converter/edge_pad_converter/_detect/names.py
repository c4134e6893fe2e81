"""A detector's class names. Unlike a classifier's, they may have gaps: COCO numbers its 80 classes from 1 to 90."""

import os
import re
from typing import Any

from edge_pad._base import EdgePadError, decode_text, log, read_bytes
from edge_pad._datasets import MAX_LABELS_BYTES, check_labels, parse_labels
from edge_pad_converter._model_files import Fact, ModelFile
from edge_pad_converter._prepare import find_names

_NO_CLASS = re.compile(r"\?+|n/?a|-+|_*background_*|unlabell?ed|", re.IGNORECASE)
_NUMBERED_LINE = re.compile(r"(\d{1,5})[\s:,]+(\D.*)")
_ITEM = re.compile(r"item\s*:?\s*\{([^{}]*)\}")  # of TensorFlow's label maps


def _item(text: str) -> tuple[int, str]:
    number = re.search(r"\bid\s*:\s*(\d{1,5})", text)
    names = dict(re.findall(r"""\b(display_name|name)\s*:\s*["'](.*?)["']\s*(?=$|[\n,;]|\w+\s*:)""", text))
    return int(number[1]) if number else -1, names.get("display_name") or names.get("name", "")


def _by_number(text: str) -> dict[int, str]:
    """As the file numbers its names, or else in the order of its lines."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    numbered = [(int(found[1]), found[2]) for line in lines if (found := _NUMBERED_LINE.fullmatch(line))]
    return dict(map(_item, _ITEM.findall(text))) or dict(numbered if len(numbered) == len(lines) else enumerate(lines))


def _parse(content: bytes, source: object, count: int) -> list[str]:
    """A number that has no class gets an empty name. A list with no gap is read as a classifier's is."""
    listed = _by_number(decode_text(content, source))
    named = {number: name for number, name in listed.items() if not _NO_CLASS.fullmatch(name)}
    first = min(named, default=-1)
    if first not in (0, 1) or max(listed) - first != count - 1 or len(named) == len(listed) == count:
        return parse_labels(content, source, count)
    checked = dict(zip(named, check_labels(list(named.values()), source, len(named)), strict=True))
    return [checked.get(first + index, "") for index in range(count)]


def detector_names(source: ModelFile, count: int, given: Any) -> Fact[list[str]] | None:
    """From the user or the model's files. A file beside it that does not fit is passed over."""
    if isinstance(given, str | os.PathLike):
        return Fact(_parse(read_bytes(given, MAX_LABELS_BYTES), given, count), "--labels")
    if given is not None:
        return find_names(source, count, given)
    for file in source.names:
        try:
            return Fact(_parse(file.value, file.origin, count), file.origin)
        except EdgePadError as error:
            if file.is_sure:
                raise EdgePadError(f"{error} To override it, give --labels.") from error
            log.warning(f"The labels file beside the model is not used: {error}")
    return None
