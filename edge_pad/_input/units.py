"""Pictures in the units of the samples that a bundle was made from: 8-bit pixels, x / 255, 12-bit counts and so on."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
from msgspec import structs
from PIL import Image

from edge_pad._format import Input, Pixels
from edge_pad._input.resize import by_pillow

Warn = Callable[[str], None]

_GREY = np.array([0.299, 0.587, 0.114], np.float32)
_UNIT_WHITE = 1.5  # floats up to this are taken for 0 to 1; filters and resizing overshoot a little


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


def as_eight_bits(values: np.ndarray, spec: Input, warn: Warn) -> np.ndarray:
    """A deep picture of another kind than the bundle knows, by the usual meaning of its type, from 0 to 255."""
    low, high = values.min(), values.max()
    own_depth = spec.pixels and spec.pixels.depth
    known = f"{own_depth} pictures of more than 8 bits" if own_depth else "8-bit pictures"

    def tell(kind: str, reading: str) -> None:
        warn(
            f"This bundle is for {known}, so {kind} pictures are {reading}. If that is not their range, convert with "
            "such pictures as the samples: then they keep their values."
        )

    if values.dtype.kind == "f" and high <= _UNIT_WHITE:
        tell("float", "taken to run from 0 to 1")
        return values * np.float32(255)
    is_version_1 = spec.filter == "pillow"  # which cut even the darkest ones
    if values.dtype.kind != "f" and low >= 0 and high <= 65535 and (high > 255 or is_version_1):
        tell("16-bit", "taken to run from 0 to 65535, and cut to 8 bits")
        return (values >> 8).astype(np.uint8)
    tell(f"these {depth_of(values)}", "taken to run from 0 to 255")
    return values


def check_units(sample: np.ndarray, spec: Input, warn: Warn) -> bool:
    """Warn of an array that is plainly in other units than the samples were. False if it is too dark to tell."""
    if len(spec.shape) != 3 or spec.shape[2] not in (1, 3) or not sample.size:
        return True
    if spec.resize is None:
        if sample.dtype == np.uint8:
            warn("This bundle was not made from pixels, so a uint8 array is taken as it is. Prepare it as the samples.")
        return True
    if sample.dtype.kind != "f":
        return True
    pixels, high = spec.pixels or Pixels(), float(sample.max())
    white = max((255 - np.array(pixels.mean)) / pixels.std)
    if pixels.depth is None and white > 100 and 0 < high <= 1:
        warn("This bundle takes pixels from 0 to 255, and scales them itself, but this array ends at 1 or less.")
    elif pixels.depth is None and 4 * white < high < np.inf:
        warn(f"This bundle takes floats of up to {white:.3g}, as its samples were, or uint8 pixels; not {high:.3g}.")
    return high > 0
