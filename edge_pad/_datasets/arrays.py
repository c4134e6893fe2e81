"""Samples from arrays, iterables and tf.data."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.labels import Tag
from edge_pad._datasets.samples import MAX_SAMPLES, Samples
from edge_pad._datasets.spool import Spool
from edge_pad._input import Unreadable, in_mode, loaded_picture


def is_one_sample(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    sizes = [n for n in found if n != 1]
    if sizes == [n for n in shape if n != 1]:
        return True
    if len(shape) != 3 or len(found) != 3:
        return False
    if shape[2] == 3 and found == (3, *shape[:2]):
        return True  # with the channels first
    return found[-1] in (1, 3, 4)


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
        raise EdgePadError(
            "Rows of labels must be one-hot, but these hold text or NaN. Give one label for each sample."
        )
    best = rows.max(1, keepdims=True)
    several = (rows == best).sum(1) > 1
    if rows.min(initial=0) >= 0 and rows.max(initial=0) <= 1:
        several |= (rows > 0.5).sum(1) > 1
    return [None if unclear else tag for tag, unclear in zip(rows.argmax(1).tolist(), several, strict=True)]


def one_each(tags: Sequence[Tag | None], name: Callable[[int], str]) -> list[Tag] | None:
    """The tags, unless some samples have several labels."""
    unclear = [position for position, tag in enumerate(tags) if tag is None]
    if not unclear:
        return [tag for tag in tags if tag is not None]
    log.warning(
        f"The labels are multi-label: {len(unclear)} of the {len(tags)} samples are marked with several classes or "
        f"with none, first {name(unclear[0])}. An answer is one class, so the samples are used without labels."
    )
    return None


def from_rows(count: int, row: Callable[[int], Any], y: Any, name: str) -> Samples:
    if count > MAX_SAMPLES:
        raise EdgePadError(f"{name} holds {count} samples; the limit is {MAX_SAMPLES}. Give a part of them.")

    def named(position: int) -> str:
        return f"{name}[{position}]"

    return Samples(count, row, named, None if y is None else one_each(tags_of(y, count), named))


def from_arrays(x: Any, y: Any, shape: tuple[int, ...], name: str = "data") -> Samples:
    if not hasattr(x, "__array__") or (name == "data" and np.asarray(x).dtype.kind in "OU"):
        samples = from_iterable(x, shape)  # a list, or a column of paths
        return from_rows(samples.count, samples.get, y, name)
    array = np.asarray(x)
    if array.ndim < 2 or (y is None and is_one_sample(array.shape, shape)):
        array = array[None]
    return from_rows(len(array), array.__getitem__, y, name)


def _items(data: Any) -> Iterator[Any]:
    if hasattr(data, "as_numpy_iterator"):
        if int(data.cardinality()) == -1:
            raise EdgePadError("The tf.data set repeats without end. Remove .repeat(), or add .take(count).")
        return data.as_numpy_iterator()
    try:
        return iter(data)
    except TypeError as error:
        raise EdgePadError(f"Data is a path, arrays or an iterable, not {type(data).__name__}.") from error


class _Kept:
    """The samples of an iterable, out of memory, and each in the form in which it came."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._spool = shape, Spool()
        self.entries: list[Callable[[], Any]] = []

    def _keep(self, array: np.ndarray, restore: Callable[[np.ndarray], Any] = np.asarray) -> None:
        spool, offset = self._spool, self._spool.put(array)
        self.entries.append(lambda: restore(spool.get(offset)))

    def _keep_image(self, image: Image.Image) -> None:
        try:
            picture = loaded_picture(image)
            self._keep(picture[..., 0] if isinstance(picture, np.ndarray) else np.asarray(in_mode(picture, "RGB")),
                       Image.fromarray)  # fmt: skip
        except Unreadable as error:
            message = f"data[{len(self.entries)}]: {error}"

            def fail() -> None:
                raise Unreadable(message)

            self.entries.append(fail)

    def add(self, x: Any) -> bool:
        """True if `x` is a batch."""
        if isinstance(x, str | os.PathLike):
            self.entries.append(lambda: Path(x))
        elif isinstance(x, bytes | bytearray):
            self._keep(np.frombuffer(x, np.uint8), np.ndarray.tobytes)
        elif isinstance(x, Image.Image):
            self._keep_image(x)
        else:
            return self._add_array(x)
        return False

    def _add_array(self, x: Any) -> bool:
        try:
            array = np.asarray(x)
        except ValueError as error:
            raise EdgePadError(f"Sample {len(self.entries)} is not a regular array: {error}") from error
        if array.dtype.kind not in "fiub":
            raise EdgePadError(f"Sample {len(self.entries)} is {type(x).__name__}, not numbers, an image or a path.")
        is_batch = array.ndim > len(self._shape) or (array.ndim == 3 and not is_one_sample(array.shape, self._shape))
        for row in array if is_batch else [array]:
            self._keep(row)
        return is_batch


def from_iterable(data: Any, shape: tuple[int, ...]) -> Samples:
    """Items are samples or batches, alone or in (x, y) pairs. The iterable is read once."""
    kept, marks = _Kept(shape), list[Tag | None]()
    entries = kept.entries
    for item in _items(data):
        x, y = item[:2] if isinstance(item, tuple) and len(item) in (2, 3) else (item, None)
        before, is_batch = len(entries), kept.add(x)
        if y is not None:
            marks += tags_of(y if is_batch else [y], len(entries) - before)
        if len(entries) > MAX_SAMPLES:
            raise EdgePadError(f"The data yields more than {MAX_SAMPLES} samples. Give an iterable that ends.")
    if marks and len(marks) != len(entries):
        raise EdgePadError(f"Only {len(marks)} of the {len(entries)} samples have a label. Label all of them, or none.")
    tags, names = one_each(marks, "data[{}]".format), getattr(data, "class_names", None) or ()
    if tags and names:
        tags = [names[int(tag)] for tag in tags]
    return Samples(len(entries), lambda n: entries[n](), "data[{}]".format, tags or None, class_order=names)
