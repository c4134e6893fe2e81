"""The part of a camera's frame that a taught bundle looks at."""

import math

from msgspec import Struct

from edge_pad._format.numbers import Index, Size

_SHAPE_WEIGHT = 5  # a camera's streams differ in size far more than in shape, so the shape is the better evidence


class View(Struct, frozen=True):
    """A region in pixels, and the (width, height) of the frame that it was drawn on, if that is known."""

    x: Index
    y: Index
    width: Size
    height: Size
    frame: tuple[Size, Size] | None = None

    def box_in(self, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
        """Left, top, right and bottom in a picture of this (width, height). None if it is a ready crop."""
        own = (self.width, self.height)
        if self.frame is None:
            if self.x + self.width > size[0] or self.y + self.height > size[1]:
                return None
        elif 0 in size or _unlikeness(size, own) < _unlikeness(size, self.frame):
            return None
        frame = self.frame or size
        left, width = (length * size[0] // frame[0] for length in (self.x, self.width))
        top, height = (length * size[1] // frame[1] for length in (self.y, self.height))
        return left, top, left + max(width, 1), top + max(height, 1)


def _unlikeness(one: tuple[int, int], other: tuple[int, int]) -> float:
    wider, taller = math.log(one[0] / other[0]), math.log(one[1] / other[1])
    return _SHAPE_WEIGHT * abs(wider - taller) + abs(wider + taller) / 2
