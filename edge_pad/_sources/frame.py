"""One frame of a video or a camera. It is decoded, and its colours are converted, only if that is asked for."""

from collections.abc import Callable, Generator
from datetime import datetime
from typing import NamedTuple, Protocol

import msgspec
import numpy as np

from edge_pad._base import EdgePadError, Size

Planes = tuple[np.ndarray, ...]

STALL = 5.0  # seconds of silence after which a live source counts as lost
FIRST_ANSWER = 20.0  # seconds; a weak camera may wake, focus and compress before it answers
LONGEST_BLANK = 30.0  # seconds of data that give no picture
SOON = 0.05  # seconds; a picture that is wanted later than this is not worth converting

WRONG_LOGIN = "it refuses the user name or the password"
WANTS_LOGIN = "it wants a login. Write the address with USER@ or USER:PASSWORD@ before the host"


class Broken(Exception):
    """A source cannot be opened or read. The text is the reason alone: a library's own might hold the address."""


class Denied(Broken):
    """The login or the certificate is refused, which trying again will not cure."""


class Region(NamedTuple):
    """A part of a frame as it is shown, in pixels from its top left corner."""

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


def cropped(pixels: np.ndarray, region: Region | None) -> np.ndarray:
    return region.crop(pixels) if region else pixels


class Picture(Protocol):
    """Pixels in whatever form their source gave them."""

    @property
    def size(self) -> Size: ...

    def planes(self, region: Region | None) -> Planes: ...

    def rgb(self) -> np.ndarray: ...


# What one connection to a camera gives. None stands for a picture that was skipped.
Pictures = Generator[Picture | None, None, None]
# When the next picture is wanted, on the monotonic clock. Until then, a camera may skip its work.
WantedAt = Callable[[], float]


class RgbPicture(NamedTuple):
    pixels: np.ndarray

    @property
    def size(self) -> Size:
        return Size(self.pixels.shape[1], self.pixels.shape[0])

    def planes(self, region: Region | None) -> Planes:
        return (cropped(self.pixels, region),)

    def rgb(self) -> np.ndarray:
        return self.pixels


class BgrPicture(RgbPicture):
    """From OpenCV or Picamera2."""

    def rgb(self) -> np.ndarray:
        return self.pixels[..., ::-1]


class Frame(msgspec.Struct, frozen=True):
    number: int  # from 0
    time: float  # seconds since the first frame
    picture: Picture  # all of it, whatever the region
    region: Region | None = None
    clip: str | None = None  # in a folder, the path of the file that it comes from
    clip_frame: int = 0  # `number` and `time`, within that file
    clip_time: float = 0.0
    still: bool = False  # that file is a single picture
    starts: bool = False  # it does not follow from the frame before: a clip begins, or has ended
    taken: datetime | None = None  # on the camera's clock, if the file's name or EXIF gives a time
    at: float | None = None  # when a live one came, in seconds since 1970
    unchanged: bool = False  # as far as its packets and the next key frame tell, so it need not be decoded
    next_decoded: float | None = None  # the time of the next frame that is decoded anyway, if some before it are not

    @property
    def size(self) -> Size:
        """Of the region, as it is shown."""
        return Size(self.region.width, self.region.height) if self.region else self.picture.size

    def planes(self) -> Planes:
        """The region as its source stores it, so neither turned nor stretched: views of uint8, not to be written to.

        They are one array of (height, width, 3), or the brightness followed by planes of colour, which may be smaller.
        """
        return self.picture.planes(self.region)

    def rgb(self) -> np.ndarray:
        """The region as it is shown: uint8, (height, width, 3). All callers share it, so none may write to it."""
        return cropped(self.picture.rgb(), self.region)

    def within(self, region: Region | None) -> "Frame":
        return msgspec.structs.replace(self, region=region)
