"""One frame of a video or a camera. Its colours are converted only if they are asked for."""

import dataclasses
from collections.abc import Generator
from typing import NamedTuple, Protocol

import numpy as np

from edge_pad._base import EdgePadError

Size = tuple[int, int]  # width, height

STALL = 5.0  # seconds of silence after which a live source counts as lost


class Picture(Protocol):
    """Pixels in whatever form their source gave them."""

    @property
    def size(self) -> Size: ...

    def luma(self) -> np.ndarray: ...

    def rgb(self) -> np.ndarray: ...


# What one connection to a camera gives. None stands for a picture that was skipped.
Pictures = Generator[Picture | None, None, None]


class BgrPicture(NamedTuple):
    """From OpenCV or Picamera2, which have converted the colours already."""

    pixels: np.ndarray

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def luma(self) -> np.ndarray:
        return np.ascontiguousarray(self.pixels[..., 1])  # green is most of the brightness

    def rgb(self) -> np.ndarray:
        return self.pixels[..., ::-1]


class Region(NamedTuple):
    """A part of a frame, in pixels from its top left corner."""

    x: int
    y: int
    width: int
    height: int

    def require_inside(self, size: Size) -> None:
        if self.x + self.width > size[0] or self.y + self.height > size[1]:
            raise EdgePadError(
                f"The region {','.join(map(str, self))} does not fit in a frame of {size[0]}x{size[1]} pixels. "
                "Give its left edge, top edge, width and height."
            )

    def scaled(self, before: Size, after: Size) -> "Region":
        """The same part of the scene, after the frames have changed size."""
        x, width = (length * after[0] // before[0] for length in (self.x, self.width))
        y, height = (length * after[1] // before[1] for length in (self.y, self.height))
        return Region(x, y, max(width, 1), max(height, 1))

    def crop(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[self.y : self.y + self.height, self.x : self.x + self.width]


@dataclasses.dataclass(frozen=True, slots=True)
class Frame:
    number: int  # from 0
    time: float  # seconds since the first frame
    picture: Picture  # all of it, whatever the region
    region: Region | None = None

    @property
    def luma(self) -> np.ndarray:
        """The region's brightness: uint8, (height, width). It is usually a view of the decoder's own memory."""
        return self._cropped(self.picture.luma())

    def planes(self) -> tuple[np.ndarray, ...]:
        """The region as the source holds it, with no conversion: uint8 views, each (height, width) or with channels.

        The first has the region's full size. The others hold colour, and may be smaller.
        """
        return (self.luma,)

    def rgb(self) -> np.ndarray:
        """The region's colours: uint8, (height, width, 3). Each call converts them."""
        return self._cropped(self.picture.rgb())

    def within(self, region: Region) -> "Frame":
        return Frame(self.number, self.time, self.picture, region)

    def _cropped(self, pixels: np.ndarray) -> np.ndarray:
        return self.region.crop(pixels) if self.region else pixels
