"""Picture files and PIL images, to pixels at the model's size."""

import os

import numpy as np
from PIL import Image, ImageOps

from edge_pad._base import EdgePadError
from edge_pad._data.resize import resized
from edge_pad._format import Input

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow would hand some others to outside programs


class Unreadable(EdgePadError):
    """One corrupt file, which a job over many files may skip."""


def open_image(path: str | os.PathLike[str]) -> Image.Image:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            image.load()
            return ImageOps.exif_transpose(image) or image
    except FileNotFoundError as error:
        raise Unreadable(f"{path} does not exist. Check the path.") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise Unreadable(f"{path} cannot be read as an image: {error}") from error


def from_image(image: Image.Image, spec: Input) -> np.ndarray:
    if spec.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not pictures.")
    if not image.width or not image.height:
        raise EdgePadError("The picture is empty.")
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip rather than scale
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGB" if spec.shape[2:] == (3,) else "L")
    return resized(image, spec)
