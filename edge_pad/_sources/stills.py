"""Picture files as frames: one from a still, and several from an animation or from a TIFF's pages."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageSequence

from edge_pad._base import PathLike
from edge_pad._input import Unreadable, in_mode, loaded_picture, open_picture
from edge_pad._sources.frame import Frame, RgbPicture

UNTIMED_GAP = 1.0  # seconds between pictures that state no time

_SEVERAL_FRAMES = ("GIF", "PNG", "WEBP", "TIFF")  # a JPEG's further pictures are only previews and depth maps
_SUBFILE_TYPE, _THUMBNAIL_OR_MASK = 254, 0b101  # a TIFF tag, and its bits for what is no page
_SHORTEST_DELAY, _BROWSERS_DELAY = 10, 100  # milliseconds; browsers show a frame with so short a delay for 100


def still_picture(source: PathLike | bytes | Image.Image) -> RgbPicture:
    """In a deep picture, white is 1 for floats and 65,535 for integers."""
    picture = loaded_picture(source) if isinstance(source, Image.Image) else open_picture(source)
    if isinstance(picture, Image.Image):
        return RgbPicture(np.array(in_mode(picture, "RGB")))
    white = 1 if picture.dtype.kind == "f" else 65535
    pixels = (np.nan_to_num(picture).clip(0, white) * (255 / white)).round().astype(np.uint8)
    return RgbPicture(pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2))


def is_animation(path: PathLike) -> bool:
    """By its content, since a GIF from the web is often saved as .jpg."""
    try:
        with _opened(path) as image:
            return bool(getattr(image, "is_animated", False)) and any(number for number, _ in enumerate(_pages(image)))
    except Unreadable:  # it is named when it is read as a still
        return False


def has_pages(path: PathLike) -> bool:
    return os.fspath(path).lower().endswith((".tif", ".tiff")) and is_animation(path)


def pages_of(path: PathLike) -> list[Callable[[], Image.Image]]:
    """For each page of a TIFF, a function that reads it with all its bits."""

    def read(index: int) -> Image.Image:
        with _opened(path) as image:
            image.seek(index)
            loaded_picture(image)
            return image.copy()

    with _opened(path) as image:
        return [functools.partial(read, page.tell()) for page in _pages(image)]


class Still:
    count, rate, times = 1, 1 / UNTIMED_GAP, (0.0,)

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)

    def __iter__(self) -> Iterator[Frame]:
        yield Frame(0, 0.0, still_picture(self.name), still=True)


class Animation:
    """An animated GIF, PNG or WebP, or a TIFF of several pages."""

    def __init__(self, path: PathLike) -> None:
        self.name = os.fspath(path)

    @functools.cached_property
    def times(self) -> list[float]:
        return [frame.time for frame in self]  # WebP tells a frame's delay only once it is decoded

    @property
    def count(self) -> int:
        return len(self.times)

    @property
    def rate(self) -> float:
        return (self.count - 1) / self.times[-1]

    def __iter__(self) -> Iterator[Frame]:
        time = 0.0
        with _opened(self.name) as image:
            for number, page in enumerate(_pages(image)):
                yield Frame(number, round(time, 6), still_picture(page))
                time += _delay(page)


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=_SEVERAL_FRAMES) as image:
            yield image
    except Exception as error:  # Pillow's decoders raise every kind of exception for a damaged file
        raise Unreadable(f"{path} cannot be read to its end: {error}") from error


def _pages(image: Image.Image) -> Iterator[Image.Image]:
    for number, page in enumerate(ImageSequence.Iterator(image)):
        is_stand_in = number == 0 and page.info.get("default_image")  # for viewers that cannot play an animated PNG
        if not is_stand_in and not getattr(page, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & _THUMBNAIL_OR_MASK:
            yield page


def _delay(page: Image.Image) -> float:
    """In seconds."""
    stated = page.info.get("duration", 1000 * UNTIMED_GAP if page.format == "TIFF" else 0)
    return (stated if stated > _SHORTEST_DELAY else _BROWSERS_DELAY) / 1000
