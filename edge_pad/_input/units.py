"""Pictures in the units of the samples that a bundle was made from: 8-bit pixels, x / 255, 12-bit counts and so on."""

from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import structs
from PIL import Image

from edge_pad._base import EdgePadError, log
from edge_pad._format import Input, Pixels
from edge_pad._input.resize import by_pillow

_GREY = np.array([0.299, 0.587, 0.114], np.float32)
_UNIT_WHITE = 1.5  # floats up to this are taken for 0 to 1; filters and resizing overshoot a little
_DARKEST_WHITE = 4095  # a 16-bit picture that stays below this is from a 12-bit sensor, or black once it is cut
_SMALLEST_PICTURE = 8


@lru_cache(maxsize=16)
def warn_once(message: str) -> None:
    log.warning(message)


def depth_of(values: np.ndarray) -> Literal["integer", "float"]:
    return "float" if values.dtype.kind == "f" else "integer"


@lru_cache(maxsize=8)
def _repeated(pixels: Pixels, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Along a whole row, where NumPy is many times faster than along three channels."""
    return np.resize(np.array(pixels.mean, np.float32), length), np.resize(np.array(pixels.std, np.float32), length)


def from_pixels(picture: np.ndarray, pixels: Pixels) -> np.ndarray:
    """`picture` is in RGB order, from 0 to 255."""
    rows = (picture[..., ::-1] if pixels.bgr else picture).astype(np.float32, order="C").reshape(len(picture), -1)
    mean, std = _repeated(pixels, rows.shape[1])
    rows -= mean
    rows /= std
    return rows.reshape(picture.shape)


def picture_input(spec: Input) -> Input:
    """What the model's input is for 8-bit pictures, with the samples' units folded into `mean`, `std` and `bgr`."""
    if spec.pixels is None:
        return spec
    own_mean, own_std = (np.array(values)[:: -1 if spec.bgr else 1] for values in (spec.pixels.mean, spec.pixels.std))
    mean, std = own_mean + own_std * spec.mean, own_std * spec.std
    bgr = spec.bgr != spec.pixels.bgr
    return structs.replace(spec, mean=tuple(mean.tolist()), std=tuple(std.tolist()), bgr=bgr, pixels=None)


def resized_values(values: np.ndarray, spec: Input) -> np.ndarray:
    """A picture of any depth, (height, width, 1 or 3), as float32 in the model's shape."""
    images = [Image.fromarray(np.ascontiguousarray(plane, np.float32)) for plane in np.moveaxis(values, 2, 0)]
    planes = np.stack([by_pillow(image, spec) for image in images], axis=2)
    if spec.shape[2:] == (3,):
        return planes.repeat(3 // planes.shape[2], axis=2)
    return (planes @ _GREY if planes.shape[2] == 3 else planes).reshape(spec.shape)


def as_eight_bits(values: np.ndarray, is_version_1: bool = False) -> np.ndarray:
    """A picture of more than 8 bits, from 0 to 255, by the usual meaning of its type. Version 1 cut even dark ones."""
    low, high = values.min(), values.max()
    if values.dtype.kind == "f" and high <= _UNIT_WHITE:
        warn_once("The bundle was not made from float pictures, so they are taken to run from 0 to 1.")
        return values * np.float32(255)
    if values.dtype.kind != "f" and low >= 0 and high <= 65535 and (high > _DARKEST_WHITE or is_version_1):
        warn_once("The bundle was not made from 16-bit pictures, so they are cut to 8 bits.")
        return (values >> 8).astype(np.uint8)
    if high <= 255 * _UNIT_WHITE and low >= -255 * (_UNIT_WHITE - 1):
        warn_once("The bundle was not made from pictures of more than 8 bits, so they are taken to run from 0 to 255.")
        return values
    raise EdgePadError(
        f"The picture's values run from {low:g} to {high:g}, which does not show what white is. Scale it to 8 or 16 "
        "bits, or convert the model with such pictures as the samples: then they keep their values."
    )


def check_units(sample: np.ndarray, spec: Input) -> bool:
    """Refuse an array that is plainly in other units than the samples were. False if it is too dark to tell."""
    if len(spec.shape) != 3 or spec.shape[2] not in (1, 3) or not sample.size or sample.dtype.kind not in "fu":
        return True
    pixels, high = spec.pixels or Pixels(), float(sample.max())
    white = max((255 - np.array(pixels.mean)) / pixels.std)
    if spec.resize is None:
        if sample.dtype == np.uint8 and high > 1 and min(spec.shape[:2]) >= _SMALLEST_PICTURE:
            raise EdgePadError("The bundle was not made from pixels. Give floats, prepared as its samples were.")
    elif sample.dtype.kind == "f" and pixels.depth is None:
        if white > 100 and high <= 1 and sample.min() >= -1 and (sample % 1).any():
            raise EdgePadError("The bundle scales pixels itself, but this array ends at 1. Give them from 0 to 255.")
        if 32 * white < high <= 255:
            raise EdgePadError(f"The bundle takes uint8 pixels, or floats of up to {white:.3g}; not of {high:.3g}.")
    return high > 1 or (high > 0 and white < 100)
