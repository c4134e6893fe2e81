"""Making a picture fit the model's input."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from edge_pad._format import Input


def _letterbox(image: Image.Image, size: tuple[int, int], method: Image.Resampling) -> Image.Image:
    ratio = min(size[0] / image.width, size[1] / image.height)
    inner = image.resize((max(1, round(image.width * ratio)), max(1, round(image.height * ratio))), method)
    frame = Image.new(image.mode, size)
    frame.paste(inner, ((size[0] - inner.width) // 2, (size[1] - inner.height) // 2))
    return frame


def resized(image: Image.Image, spec: Input) -> np.ndarray:
    """`image` has the model's channels already."""
    size = (spec.shape[1], spec.shape[0])
    if image.size != size:
        resize: Any = {"squash": Image.Image.resize, "crop": ImageOps.fit, "letterbox": _letterbox}[
            spec.resize or "squash"
        ]
        image = resize(image, size, Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(spec.shape)
