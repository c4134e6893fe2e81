"""Pictures for the page. They are converted and encoded only when one is asked for."""

import io

import numpy as np
from msgspec import structs
from PIL import Image

from edge_pad._base import Size
from edge_pad._format import Input, View
from edge_pad._input import raw_reader
from edge_pad._sources import Frame, Region

THUMBNAIL = 320  # pixels wide
_CELLS = (16, 16)
# Levels of 255 in one cell. A still scene changes by up to 18 in a few seconds, and a parked car makes 50 or more.
_LEAST_CHANGE, _NOISE = 20, 3


def image_of(frame: Frame) -> Image.Image:
    return Image.fromarray(frame.picture.rgb())


def encoded(image: Image.Image, width: int | None = None, quality: int = 75) -> bytes:
    """As a JPEG of at least that width. Only whole factors shrink it, which costs far less than any other."""
    if width and (factor := image.width // width) > 1:
        image = image.reduce(factor)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def decoded(jpeg: bytes, view: View | None = None) -> Image.Image:
    """A whole frame, which may have been made smaller, or the part of it that a sensor looks at."""
    image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    if view is None:
        return image
    region = Region(view.x, view.y, view.width, view.height).scaled(Size(*view.frame or image.size), Size(*image.size))
    return image.crop((region.x, region.y, region.x + region.width, region.y + region.height))


def show_the_same(one: Image.Image, other: Image.Image) -> bool:
    """Do they differ by no more than noise and compression? In a picture of low contrast, less is a change."""
    cells, others = (np.asarray(image.resize(_CELLS, Image.Resampling.BOX), float) for image in (one, other))
    return bool(np.abs(cells - others).max() <= np.clip(cells.std(), _NOISE, _LEAST_CHANGE))


def as_the_model_gets_it(frame: Frame, spec: Input) -> Image.Image:
    """The frame's region, through the very resizing that feeds the model."""
    plain = structs.replace(spec, pixels=None, bgr=False)
    pixels = raw_reader(plain, False)(frame.rgb()).reshape(spec.shape)
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8).squeeze()).convert("RGB")
