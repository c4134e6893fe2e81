"""From a user's sample to a raw one: at the model's size and in its channel order, but not yet normalised."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, Size
from edge_pad._format import Input
from edge_pad._input.pictures import Picture, Unreadable, in_mode, loaded_picture, open_picture
from edge_pad._input.resize import draft_size, resized, resized_array
from edge_pad._input.units import as_eight_bits, check_units, depth_of, from_pixels, resized_values, warn_once

_UINT8, _FLOAT32 = np.dtype(np.uint8), np.dtype(np.float32)


def _open_array(path: str | os.PathLike[str]) -> np.ndarray:
    try:
        return np.array(np.load(path, mmap_mode="r", allow_pickle=False))
    except FileNotFoundError as error:
        raise Unreadable(f"{path} does not exist. Check the path.") from error
    except Exception as error:  # a damaged header can fail anywhere in Python's parser
        raise Unreadable(f"{path} cannot be read as an array: {error}") from error


def as_array(sample: Any, name: str = "The sample") -> np.ndarray:
    numbers = _open_array(sample) if isinstance(sample, str | os.PathLike) else sample
    try:
        array = np.asarray(numbers)
    except ValueError as error:
        raise EdgePadError(f"{name} is not a regular array: {error}") from error
    if array.dtype.kind not in "fiub":
        accepted = "an array of numbers, a PIL image, an encoded picture's bytes or a path"
        raise EdgePadError(f"{name} must be {accepted}, not {type(sample).__name__}.")
    return array


def _decoded(sample: Any, least_size: Size | None) -> Picture | None:
    """None for a sample that is an array, or a file that holds one."""
    if isinstance(sample, Image.Image):
        return loaded_picture(sample)
    if isinstance(sample, bytes | bytearray):
        return open_picture(bytes(sample), least_size)
    if isinstance(sample, str | os.PathLike) and Path(sample).suffix.lower() != ".npy":
        return open_picture(sample, least_size)
    return None


def as_pixels(sample: Any, bgr: bool = False, name: str = "A picture") -> np.ndarray:
    """Any picture at its full size: uint8, (height, width, 3), in RGB order. `bgr` describes arrays."""
    picture = _decoded(sample, None)
    if isinstance(picture, Image.Image):
        return np.asarray(in_mode(picture, "RGB"))
    if picture is not None:
        return as_pixels(np.clip(as_eight_bits(picture), 0, 255).round().astype(np.uint8))
    array = as_array(sample, name)
    array = array[..., None] if array.ndim == 2 else array
    if array.dtype != _UINT8 or array.shape[2:] not in ((1,), (3,), (4,)) or not array.size:
        raise EdgePadError(f"{name} must be uint8, (height, width, channels); got {array.dtype} {array.shape}.")
    return array.repeat(3, 2) if array.shape[2] == 1 else array[..., 2::-1] if bgr else array[..., :3]


def sample_kind(sample: Any) -> str:
    """The kind is "8-bit" for most pictures and uint8 arrays, "integer" or "float" for deep ones, or "array"."""
    picture = _decoded(sample, Size(16, 16))  # small, since only its type matters
    if picture is not None:
        return depth_of(picture) if isinstance(picture, np.ndarray) else "8-bit"
    return "8-bit" if as_array(sample).dtype == _UINT8 else "array"


def squeezed(shape: tuple[int, ...]) -> list[int]:
    return [n for n in shape if n != 1]


def _in_own_units(picture: np.ndarray, spec: Input) -> np.ndarray:
    """`picture` has the model's shape, and pixels from 0 to 255."""
    if spec.pixels is None:
        return picture
    if spec.pixels.depth and picture.dtype == _UINT8:
        white = 255 / spec.pixels.std[0]
        warn_once(f"The bundle is for deeper pictures, so 8-bit ones are scaled to run from 0 to {white:.0f}.")
    return from_pixels(picture, spec.pixels)


def _from_picture(picture: Picture, spec: Input) -> np.ndarray:
    """In RGB order."""
    if spec.resize is None:
        if isinstance(picture, np.ndarray) and squeezed(picture.shape) == squeezed(spec.shape):
            return picture.reshape(spec.shape)  # measurements stored as a picture
        raise EdgePadError(
            f"This model takes arrays of shape {spec.shape}, not pictures. If it is a picture model, convert it with "
            "pictures or their plain pixels as the samples."
        )
    if 0 in (picture.shape if isinstance(picture, np.ndarray) else picture.size):
        raise EdgePadError("The picture is empty.")
    if isinstance(picture, Image.Image):
        image = in_mode(picture, "RGB" if spec.shape[2:] == (3,) else "L")
        return _in_own_units(resized(image, spec), spec)
    if spec.pixels and spec.pixels.depth == depth_of(picture):
        return resized_values(picture, spec)
    pixels = as_eight_bits(picture, spec.filter == "pillow")
    small = resized_array(pixels, spec.in_rgb()) if pixels.dtype == _UINT8 else resized_values(pixels, spec)
    return _in_own_units(small, spec)


def _channels_last(array: np.ndarray, spec: Input) -> np.ndarray:
    """A channels-first model takes arrays either way round."""
    if spec.channels_first and array.ndim == 3 and array.shape != spec.shape:
        is_planes = array.shape == spec.tensor_shape or (len(array) in (1, 3) and array.shape[2] not in (1, 3, 4))
        return np.moveaxis(array, 0, 2) if is_planes else array
    return array


def _holds_pixels(array: np.ndarray, pixels_are_scaled: bool) -> bool:
    """Whole numbers beyond 1 cannot be scaled pixels, whatever their type."""
    return array.dtype == _UINT8 or (pixels_are_scaled and array.dtype.kind in "iu" and array.max() > 1)


def _from_array(given: np.ndarray, spec: Input, bgr: bool) -> np.ndarray:
    """In RGB order."""
    array = _channels_last(given[0] if given.ndim == 4 and len(given) == 1 else given, spec)
    if squeezed(array.shape) == squeezed(spec.shape):
        array = array.reshape(spec.shape)
        array = array[..., ::-1] if bgr and spec.resize and spec.shape[2:] == (3,) else array
        is_pixels = _holds_pixels(array, spec.pixels is not None and spec.pixels.depth is None)
        return _in_own_units(array, spec) if is_pixels else array
    if spec.resize and array.size and (array.ndim == 2 or array.shape[2:] in ((1,), (3,), (4,))):
        if array.dtype == _UINT8:
            return _in_own_units(resized_array(array, spec.in_rgb(), bgr), spec)
        if spec.pixels and spec.pixels.depth == depth_of(array):
            return resized_values(np.atleast_3d(array)[..., :3][..., :: -1 if bgr else 1], spec)
    other = ", or a uint8 picture of any size (height, width, channels)" if spec.resize else ""
    raise EdgePadError(f"The model takes one sample of shape {spec.shape}{other}; got {given.dtype} {given.shape}.")


def to_raw(sample: Any, spec: Input, bgr: bool = False) -> np.ndarray:
    """The sample at the model's size and in its channel order, as uint8 or float32. `bgr` describes arrays."""
    picture = _decoded(sample, draft_size(spec))
    raw = _from_array(as_array(sample), spec, bgr) if picture is None else _from_picture(picture, spec)
    if spec.bgr:
        raw = raw[..., ::-1]
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(raw, _UINT8 if raw.dtype == _UINT8 else _FLOAT32)


def raw_reader(spec: Input, bgr: bool = False) -> Callable[[Any], np.ndarray]:
    """`to_raw`, flattened, with short ways for arrays that are raw already and for a camera's frames.

    The first array is also checked for being in the wrong units, which would be too slow for every one.
    """
    in_colour = spec.resize is not None and spec.shape[2:] == (3,)
    ready_shape = spec.shape if (bgr and in_colour) == spec.bgr else None
    ready_types = (_FLOAT32,) if spec.pixels else (_UINT8, _FLOAT32)
    takes_frames = spec.resize is not None and spec.pixels is None and len(spec.shape) == 3
    checked = False

    def read(sample: Any) -> np.ndarray:
        nonlocal checked
        if type(sample) is np.ndarray:
            if not checked:
                checked = check_units(sample, spec)
            shape, dtype = sample.shape, sample.dtype
            if shape == ready_shape and dtype in ready_types:
                return sample.ravel()
            if takes_frames and dtype == _UINT8 and shape[2:] == (3,) and shape[0] > 3 and shape[1]:
                return resized_array(sample, spec, bgr).ravel()
        return to_raw(sample, spec, bgr).ravel()

    return read
