"""The part of a camera's frame that a taught bundle looks at."""

import math

from msgspec import Struct

from edge_pad._format.numbers import Index, Length

_SHAPE_WEIGHT = 5  # a camera's streams differ in size far more than in shape, so the shape is the better evidence
_SAME_SHAPE = 0.01  # what rounding leaves of a frame's proportions
_BLOCK = 16  # the sides of a camera's substream are multiples of this, and those of a crop by hand hardly ever
_EVEN = 1  # pixels that a video's encoder may add or drop, to make a side even


class View(Struct, frozen=True):
    """A region in pixels, and the (width, height) of the frame that it was drawn on, if that is known."""

    x: Index
    y: Index
    width: Length
    height: Length
    frame: tuple[Length, Length] | None = None

    def __str__(self) -> str:
        return f"{self.x},{self.y},{self.width},{self.height}"

    def box_in(self, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
        """Left, top, right and bottom in a camera's frame of this (width, height). None if it is the region itself."""
        if self.frame is None and (self.x + self.width > size[0] or self.y + self.height > size[1]):
            return None
        if 0 in size or (size != self.frame and max(abs(size[0] - self.width), abs(size[1] - self.height)) <= _EVEN):
            return None
        frame = self.frame or size
        left, width = (length * size[0] // frame[0] for length in (self.x, self.width))
        top, height = (length * size[1] // frame[1] for length in (self.y, self.height))
        return left, top, left + max(width, 1), top + max(height, 1)

    def box_in_picture(self, size: tuple[int, int]) -> tuple[int, int, int, int] | None:
        """The same for any picture, which may also be a crop that was cut by hand, or scaled."""
        if (box := self.box_in(size)) is None or self.frame is None:
            return box
        shape, scale = _differences(size, self.frame)
        own_shape, own_scale = _differences(size, (self.width, self.height))
        if shape <= _SAME_SHAPE or (own_shape > _SAME_SHAPE and size[0] % _BLOCK == size[1] % _BLOCK == 0):
            return box
        return None if _SHAPE_WEIGHT * own_shape + own_scale < _SHAPE_WEIGHT * shape + scale else box


def same_region(one: View | None, other: View | None) -> bool:
    """Are they the same pixels? None is the whole picture."""
    return str(one) == str(other)


def _differences(one: tuple[int, int], other: tuple[int, int]) -> tuple[float, float]:
    """In shape and in scale, as logarithms."""
    wider, taller = math.log(one[0] / other[0]), math.log(one[1] / other[1])
    return abs(wider - taller), abs(wider + taller) / 2
