"""Pictures for the page. They are converted and encoded only when one is asked for."""

import io

import numpy as np
from msgspec import structs
from PIL import Image

from edge_pad._format import Input
from edge_pad._input import raw_reader
from edge_pad._sources import Frame

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of a picture

THUMBNAIL = 320  # pixels wide


def image_of(frame: Frame) -> Image.Image:
    return Image.fromarray(frame.picture.rgb())


def encoded(image: Image.Image, width: int | None = None, quality: int = 75) -> bytes:
    """As a JPEG of at least that width. Only whole factors shrink it, which costs far less than any other."""
    if width and (factor := image.width // width) > 1:
        image = image.reduce(factor)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def decoded(jpeg: bytes, box: Box | None = None) -> Image.Image:
    image = Image.open(io.BytesIO(jpeg)).convert("RGB")
    if box is None:
        return image
    left, top, right, bottom = (round(share * length) for share, length in zip(box, image.size * 2, strict=True))
    return image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def as_the_model_gets_it(frame: Frame, spec: Input) -> Image.Image:
    """The frame's region, through the very resizing that feeds the model."""
    plain = structs.replace(spec, pixels=None, bgr=False)
    pixels = raw_reader(plain, False)(frame.rgb()).reshape(spec.shape)
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8).squeeze()).convert("RGB")
