"""Where a player puts a video's stored pixels: it stretches them, mirrors them and turns them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from edge_pad._base import Size
from edge_pad._sources.frame import Region

_MOST_STRETCH = 8.0  # recorders and lenses go up to about 3, so more than this is a damaged header
_LEAST_TILT = 1.0  # degrees; FFmpeg's own tools ignore less


class Layout(NamedTuple):
    """The steps from stored to shown pixels, in their order."""

    stretch: float = 1.0  # a stored pixel's width over its height
    transposed: bool = False
    mirrored: bool = False  # left to right
    flipped: bool = False  # top to bottom
    tilt: float = 0.0  # degrees clockwise, about the centre; the corners that leave the picture are lost

    @classmethod
    def of(cls, pixel_aspect: float, matrix: Sequence[float] | None) -> "Layout":
        """A display matrix takes (x, y) to (ax + cy, bx + dy). FFmpeg puts its scale into `pixel_aspect`."""
        stretch = pixel_aspect if 1 / _MOST_STRETCH <= pixel_aspect <= _MOST_STRETCH else 1.0
        if matrix is None:
            return cls(stretch)
        a, b, _, c, d = matrix[:5]
        transposed = abs(b) > abs(a)
        if transposed:
            a, b, c, d = c, d, a, b
        tilt = math.degrees(math.atan(b / a)) if a else 0.0
        return cls(stretch, transposed, a < 0, d < 0, tilt if abs(tilt) > _LEAST_TILT else 0.0)

    def stretched(self, stored: Size) -> Size:
        return Size(max(round(stored.width * self.stretch), 1), stored.height)

    def shown(self, stored: Size) -> Size:
        width, height = self.stretched(stored)
        return Size(height, width) if self.transposed else Size(width, height)

    def turned(self, stretched: np.ndarray) -> np.ndarray:
        if not (self.transposed or self.mirrored or self.flipped or self.tilt):
            return stretched
        image = Image.fromarray(stretched)  # Pillow moves whole pixels, several times as fast as NumPy does
        if self.transposed:
            image = image.transpose(Image.Transpose.TRANSPOSE)
        if self.mirrored:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        if self.flipped:
            image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
        return np.array(image.rotate(-self.tilt, Image.Resampling.BILINEAR) if self.tilt else image)

    def stored_part(self, region: Region, stored: Size, plane: Size) -> tuple[slice, slice]:
        """The rows and columns of a plane that a region is made from. This holds only with no tilt."""
        shown = self.shown(stored)
        x = shown[0] - region.x - region.width if self.mirrored else region.x
        y = shown[1] - region.y - region.height if self.flipped else region.y
        across, down = (x, region.width, shown[0]), (y, region.height, shown[1])
        if self.transposed:
            across, down = down, across
        return _span(*down, plane[1]), _span(*across, plane[0])


def _span(start: int, length: int, whole: int, stored: int) -> slice:
    return slice(max(start, 0) * stored // whole, math.ceil((start + length) * stored / whole))
