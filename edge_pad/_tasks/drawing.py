"""Boxes on a picture, for people to look at."""

import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge_pad._tasks.detections import DetectedObject

# Okabe and Ito's bright colours, which people with any common colour blindness can tell apart. Black reads on each.
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#d55e00", "#cc79a7")
_SIDE_FOR_A_LINE = 320  # pixels of the picture for each pixel of a line's width
_SIDE_FOR_A_LETTER = 48  # and for each pixel of a letter's height


def draw_objects(
    picture: np.ndarray | Image.Image, objects: Sequence[DetectedObject], origin: tuple[float, float] = (0, 0)
) -> Image.Image:
    """A copy of an RGB picture with each box, class and score. `origin` is where the region that was searched lies."""
    image = (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).convert("RGB")
    pen, side = ImageDraw.Draw(image), max(image.size)
    font = ImageFont.load_default(max(side // _SIDE_FOR_A_LETTER, 11))
    for found in reversed(objects):  # the most confident is drawn last, and so on top
        if found.box is None:
            continue
        left, top, right, bottom = (value + origin[axis % 2] for axis, value in enumerate(found.box))
        colour = _COLOURS[zlib.crc32(found.label.encode()) % len(_COLOURS)]
        pen.rectangle((left, top, right, bottom), outline=colour, width=max(side // _SIDE_FOR_A_LINE, 1))
        text = f" {found.label} {found.confidence:.0%} "
        width, height = pen.textlength(text, font), font.getbbox("Ag")[3] + 1
        x, y = max(min(left, image.width - width), 0), top - height if top >= height else top
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x, y), text, fill="black", font=font)
    return image
