"""From a user's sample to a raw one: at the model's size and in its channel order, but not yet normalised."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from edge_pad._base import EdgePadError
from edge_pad._data.pictures import Unreadable, from_image, open_image
from edge_pad._format import Input

_READY_TYPES = (np.dtype(np.uint8), np.dtype(np.float32))


def _open_array(path: str | os.PathLike[str]) -> np.ndarray:
    try:
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise Unreadable(f"{path} cannot be read as an array: {error}") from error


def _from_array(sample: Any, spec: Input, bgr: bool) -> np.ndarray:
    try:
        array = np.asarray(sample)
    except ValueError as error:
        raise EdgePadError(f"A sample must be a regular array of shape {spec.shape}: {error}") from error
    if array.dtype.kind not in "fiub":
        raise EdgePadError(f"A sample is an array of numbers, a PIL image or a path, not {type(sample).__name__}.")
    if [n for n in array.shape if n != 1] == [n for n in spec.shape if n != 1]:
        array = array.reshape(spec.shape)
        return array[..., ::-1] if bgr and spec.resize and spec.shape[2:] == (3,) else array
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    is_picture = array.size and (array.ndim == 2 or array.shape[2:] in ((3,), (4,)))
    if spec.resize and is_picture and array.dtype == np.uint8:
        if array.ndim == 3:
            array = array[..., 2::-1] if bgr else array[..., :3]
        return from_image(Image.fromarray(np.ascontiguousarray(array)), spec)
    other = ", or a uint8 picture of any size (height, width, channels)" if spec.resize else ""
    raise EdgePadError(
        f"The model takes one sample of shape {spec.shape}{other}; got {array.dtype} {np.shape(sample)}."
    )


def to_raw(sample: Any, spec: Input, bgr: bool = False) -> np.ndarray:
    """The sample at the model's size and in its channel order, as uint8 or float32. `bgr` describes arrays."""
    if isinstance(sample, str | os.PathLike):
        sample = _open_array(sample) if Path(sample).suffix.lower() == ".npy" else open_image(sample)
    elif isinstance(sample, Image.Image):
        sample = ImageOps.exif_transpose(sample)
    raw = from_image(sample, spec) if isinstance(sample, Image.Image) else _from_array(sample, spec, bgr)
    if spec.bgr:
        raw = raw[..., ::-1]
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(raw, np.uint8 if raw.dtype == np.uint8 else np.float32)


def raw_reader(spec: Input, bgr: bool = False) -> Callable[[Any], np.ndarray]:
    """`to_raw`, flattened, with a short way for arrays that are raw already."""
    ready_shape = None if bgr or spec.bgr else spec.shape

    def read(sample: Any) -> np.ndarray:
        if type(sample) is np.ndarray and sample.shape == ready_shape and sample.dtype in _READY_TYPES:
            return sample.ravel()
        return to_raw(sample, spec, bgr).ravel()

    return read
