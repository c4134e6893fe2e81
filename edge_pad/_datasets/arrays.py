"""Samples from arrays, iterables and tf.data."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError
from edge_pad._datasets.samples import MAX_SAMPLES, Samples
from edge_pad._datasets.spool import Spool
from edge_pad._datasets.tags import Tag, single_tags, tags_of
from edge_pad._input import Unreadable, as_array, in_mode, loaded_picture, squeezed

Reader = Callable[[], Any]  # gives one sample


def is_one_sample(found: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    if squeezed(found) == squeezed(shape):
        return True
    has_channels_first = shape[2:] == (3,) and found == (3, *shape[:2])
    return len(shape) == len(found) == 3 and (has_channels_first or found[-1] in (1, 3, 4))


def from_rows(count: int, row: Callable[[int], Any], y: Any, name: str) -> Samples:
    samples = Samples(count, row, lambda position: f"{name}[{position}]")
    return samples if y is None else replace(samples, tags=single_tags(tags_of(y, count), samples.name))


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


def _spooled(spool: Spool, array: np.ndarray, restore: Callable[[np.ndarray], Any] = np.asarray) -> Reader:
    position = spool.put(array)
    return lambda: restore(spool.get(position))


def _refuse(problem: str) -> NoReturn:
    raise Unreadable(problem)


def _readers(x: Any, name: str, shape: tuple[int, ...], spool: Spool) -> tuple[list[Reader], bool]:
    """For each sample in `x`, a function that gives it back in the form in which it came; and whether it is a batch."""
    if isinstance(x, str | os.PathLike):
        return [partial(Path, x)], False
    if isinstance(x, bytes | bytearray):
        return [_spooled(spool, np.frombuffer(x, np.uint8), np.ndarray.tobytes)], False
    if isinstance(x, Image.Image):
        try:
            picture = loaded_picture(x)
            pixels = picture[..., 0] if isinstance(picture, np.ndarray) else np.asarray(in_mode(picture, "RGB"))
        except Unreadable as error:
            return [partial(_refuse, f"{name}: {error}")], False
        return [_spooled(spool, pixels, Image.fromarray)], False
    array = as_array(x, name)
    is_batch = array.ndim > len(shape) or (array.ndim == 3 and not is_one_sample(array.shape, shape))
    return [_spooled(spool, row) for row in (array if is_batch else [array])], is_batch


def from_iterable(data: Any, shape: tuple[int, ...]) -> Samples:
    """Items are samples or batches, alone or in (x, y) pairs. The iterable is read once."""
    spool, entries, marks = Spool(), list[Reader](), list[Tag | None]()
    for item in _items(data):
        x, y = item[:2] if isinstance(item, tuple) and len(item) in (2, 3) else (item, None)
        readers, is_batch = _readers(x, f"data[{len(entries)}]", shape, spool)
        entries += readers
        if y is not None:
            marks += tags_of(y if is_batch else [y], len(readers))
        if len(entries) > MAX_SAMPLES:
            raise EdgePadError(f"The data yields more than {MAX_SAMPLES} samples. Give an iterable that ends.")
    if marks and len(marks) != len(entries):
        raise EdgePadError(f"Only {len(marks)} of the {len(entries)} samples have a label. Label all of them, or none.")
    tags, names = single_tags(marks, "data[{}]".format), getattr(data, "class_names", None) or ()
    if tags and names:
        tags = [names[int(tag)] for tag in tags]
    return Samples(len(entries), lambda n: entries[n](), "data[{}]".format, tags or None, class_order=names)
