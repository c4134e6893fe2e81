"""What a wrapped function returns, checked. Ultralytics' and supervision's results are known by their attributes."""

import contextlib
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, some
from edge_pad._input import warn_once
from edge_pad._tasks import Candidates

Row = tuple[str | int, float, list[float]]  # a label or its number, the confidence, and the corners

_MOST_OBJECTS = 10_000


def _nonsense(value: object, fault: str = "") -> EdgePadError:
    return EdgePadError(
        f"The wrapped function gave {reprlib.repr(value)}{fault}. Return (label, confidence from 0 to 1, (left, top, "
        "right, bottom) in pixels) for each object, and [] if there is none."
    )


def rows_of(result: Any) -> tuple[list[Row], object]:
    """With the array that Ultralytics took for a BGR picture, if the result is from there."""
    if hasattr(result, "class_id"):  # supervision
        labels = getattr(result, "data", {}).get("class_name", result.class_id)
        columns = (repeat(None) if own is None else own for own in (labels, result.confidence, result.xyxy))
        result = zip(*columns, strict=False)
    if isinstance(result, Mapping | str | bytes) or not (isinstance(result, Iterable) or hasattr(result, "names")):
        raise _nonsense(result)
    items = [result] if hasattr(result, "names") else list(islice(result, _MOST_OBJECTS + 1))
    if len(items) > _MOST_OBJECTS:
        raise _nonsense(items, f", which is over the limit of {_MOST_OBJECTS} objects")
    if len(items) == 1 and (boxes := getattr(own := items[0], "boxes", None)) is not None:  # Ultralytics
        labels = [own.names[int(number)] for number in boxes.cls.tolist()]
        rows = zip(labels, boxes.conf.tolist(), boxes.xyxy.tolist(), strict=True)
        return list(rows), getattr(own, "orig_img", None)
    return [_checked(item) for item in items], None


def _checked(item: Any) -> Row:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        label, confidence, box = item
        left, top, right, bottom = corners = [float(value) for value in box]
        is_box = left <= right and top <= bottom and np.isfinite(corners).all()
        is_in_shares = max(corners) <= 1 and 0 < right - left < 1
        if is_box and not is_in_shares and 0 <= confidence <= 1 and (isinstance(label, str) or label == int(label)):
            return str(label) if isinstance(label, str) else int(label), float(confidence), corners
    raise _nonsense(item)


def candidates_of(
    rows: list[Row], labels: Sequence[str], asked: list[int], lowest: float, shape: tuple[int, ...]
) -> Candidates:
    """Of the classes `asked`, which are positions among `labels`, in a picture of this shape."""
    numbers = {name.casefold(): number for number, name in enumerate(labels)}
    kept, best = [], np.zeros(len(asked))
    for label, confidence, corners in sorted(rows, key=lambda row: -row[1]):
        if isinstance(label, int) and not 0 <= label < len(labels):
            raise _nonsense(label, f" as a label, but a number is a place among its {len(labels)} classes")
        number = label if isinstance(label, int) else numbers.get(label.strip().casefold())
        if number is None:
            warn_once(f"The wrapped function finds {label!r}, which is left out: its classes are {some(labels)}.")
        elif number in asked:
            position = asked.index(number)
            best[position] = max(best[position], confidence)
            kept += [(*corners, confidence, position)] if confidence > lowest else []
    table = np.array(kept).reshape(-1, 6)
    return Candidates(table[:, :4].clip(0, shape[1::-1] * 2), table[:, 4], table[:, 5].astype(np.intp), best)
