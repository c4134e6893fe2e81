"""Decoding picture files, encoded bytes and PIL images, the right way up and with all their bits."""

import io
import os
import re
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edge_pad._base import EdgePadError, Size

MAX_PIXELS = 70_000_000

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # Pillow would hand some others to outside programs
_ORIENTATION = 0x0112
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")

Picture = Image.Image | np.ndarray  # an array, (height, width, channels), where it has more than 8 bits


class Unreadable(EdgePadError):
    """One corrupt sample, which a job over many may skip."""


def _too_large(name: object) -> Unreadable:
    return Unreadable(f"{name} has more than {MAX_PIXELS // 10**6} million pixels, which is the limit. Scale it down.")


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    if image.getexif().get(_ORIENTATION, 1) == 1:
        return image
    return ImageOps.exif_transpose(image) or image


def _with_all_bits(image: Image.Image) -> Picture:
    if image.mode != "F" and not image.mode.startswith("I"):
        return image
    values = np.asarray(image)[..., None]
    return values.astype(np.float32 if image.mode == "F" else np.int32)


def _raw_mode(tile: Any) -> str:
    arguments = tile[3]
    return str(arguments[0] if isinstance(arguments, tuple) and arguments else arguments)


def _low_bytes(source: Any) -> np.ndarray:
    """Pillow keeps the high byte of 16-bit colour. Told that the bytes lie the other way round, it keeps the low."""

    def swapped(tile: Any) -> Any:
        mode = _DEEP_COLOUR.sub(lambda found: found[1] + ("L" if found[2] == "B" else "B"), _raw_mode(tile))
        fields = (*tile[:3], (mode, *tile[3][1:]) if isinstance(tile[3], tuple) else mode)
        return getattr(tile, "_make", tuple)(fields)

    with Image.open(source, formats=_FORMATS) as image:
        image.tile = [swapped(tile) for tile in image.tile]
        return np.asarray(_upright(image))[..., :3]


def open_picture(source: str | os.PathLike[str] | bytes, least_size: Size | None = None) -> Picture:
    """A JPEG may be decoded at a reduced size, of at least `least_size`."""
    name, file = ("The encoded sample", io.BytesIO(source)) if isinstance(source, bytes) else (source, source)
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if least_size:
                image.draft(None, least_size)
            if image.width * image.height > MAX_PIXELS:
                raise _too_large(name)
            if image.tile and _DEEP_COLOUR.fullmatch(_raw_mode(image.tile[0])):
                high = np.asarray(_upright(image))[..., :3].astype(np.uint16)
                return high << 8 | _low_bytes(file)
            return _with_all_bits(_upright(image))
    except Unreadable:
        raise
    except FileNotFoundError as error:
        raise Unreadable(f"{name} does not exist. Check the path.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise _too_large(name) from error
    except UnidentifiedImageError as error:
        raise Unreadable(
            f"{name} cannot be read as an image: it is damaged, or not JPEG, PNG, BMP, GIF, TIFF, WebP or PPM."
        ) from error
    except Exception as error:  # Pillow's decoders raise every kind of exception for a damaged file
        raise Unreadable(f"{name} cannot be read as an image: {error}") from error


def loaded_picture(image: Image.Image) -> Picture:
    """A PIL image reads its file only when it is used, and by then the file may be closed."""
    if image.width * image.height > MAX_PIXELS:
        raise _too_large("The PIL image")
    try:
        return _with_all_bits(_upright(image))
    except Exception as error:
        raise Unreadable(
            f"The PIL image cannot be read ({str(error) or 'its file is closed'}). Check that its file is whole, and "
            "use it before it is closed."
        ) from error


def in_mode(image: Image.Image, mode: str) -> Image.Image:
    """As "RGB" or "L". Transparency is dropped, as Keras and OpenCV drop it."""
    try:
        if image.mode == "P":
            image = image.convert("RGBA")  # the direct way warns about some palettes
        return image if image.mode == mode else image.convert(mode)
    except ValueError as error:
        raise Unreadable(f"A picture in the colour mode {image.mode} cannot be read. Save it as RGB.") from error
