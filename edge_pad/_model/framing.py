"""The region that a taught model looks at, in whole frames and in ready crops alike."""

import dataclasses
import math
import os
from typing import Any

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, some
from edge_pad._datasets import Samples
from edge_pad._format import Input, View, same_region
from edge_pad._input import Unreadable, as_pixels
from edge_pad._sources import Region

_CROP_SHAPE = math.log(1.3)  # a crop that was cut by hand is this near to the region's proportions
_SURVEYED = 100


def _pixels(sample: Any) -> np.ndarray | None:
    """None for an array that is no 8-bit picture, and so is ready for the model."""
    if isinstance(sample, str | os.PathLike) and os.fspath(sample).lower().endswith(".npy"):
        return None
    if isinstance(sample, str | os.PathLike | bytes | bytearray | Image.Image):
        return as_pixels(sample)
    if not (isinstance(sample, np.ndarray) and sample.dtype == np.uint8 and sample.ndim >= 2):
        return None
    return sample[0] if sample.ndim == 4 and len(sample) == 1 else sample


def in_view(sample: Any, view: View, spec: Input, bgr: bool = False) -> Any:
    """The region of a whole frame; anything else as it is. `bgr` is the order of arrays, given and returned."""
    if (pixels := _pixels(sample)) is None:
        return sample
    size = pixels.shape[1], pixels.shape[0]
    if bgr and not isinstance(sample, np.ndarray):
        pixels = pixels[..., ::-1]
    if (pixels.shape[:2] == spec.shape[:2] and size != view.frame) or (box := view.box_in_picture(size)) is None:
        return pixels
    return pixels[box[1] : box[3], box[0] : box[2]]


def samples_in_view(samples: Samples, view: View | None, spec: Input) -> Samples:
    if view is None:
        return samples
    return dataclasses.replace(samples, get=lambda position: in_view(samples.get(position), view, spec))


def sizes_in(samples: Samples) -> set[tuple[int, int]]:
    """The (width, height) of the pictures, or of an even part of very many."""
    sizes = set()
    for position in range(0, len(samples), math.ceil(len(samples) / _SURVEYED)):
        try:
            pixels = _pixels(samples.get(position))
        except Unreadable:
            continue
        if pixels is not None:
            sizes.add((pixels.shape[1], pixels.shape[0]))
    return sizes


def view_on(region: Region, sizes: set[tuple[int, int]], known: View | None = None) -> View:
    """The view that a region means among pictures of these sizes. `known` is the model's own, if it has one."""
    bare = View(*region)
    if known and known.frame and same_region(bare, known):
        return known
    frames = sorted(size for size in sizes if bare.box_in(size))
    if len(frames) > 1:
        raise EdgePadError(
            f"The region {bare} is in pixels, but it fits pictures of several sizes here: "
            f"{some([f'{width}x{height}' for width, height in frames])}. Start with those of one size. The bundle then "
            "knows the frame, and takes the others too."
        )
    view = View(*region, frames[0] if frames else None)
    for width, height in (size for size in sizes if view.box_in_picture(size) is None):
        if abs(math.log(width / height * region.height / region.width)) > _CROP_SHAPE:
            raise EdgePadError(
                f"The region {bare} does not fit in a picture of {width}x{height} pixels, nor has that the shape of a "
                "ready crop. Give the region's left edge, top edge, width and height."
            )
    return view
