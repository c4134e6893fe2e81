"""PyAV: opening a file or an address, and turning its packets into pictures."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._sources.frame import Size

MOST_PIXELS = 8192 * 8192

# Their first plane is the brightness, a byte to a pixel.
_PLANAR = {"gray", "nv12", "nv21", *(f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (411, 420, 422, 444))}


class Broken(Exception):
    """A source cannot be opened or read. The text is the reason alone: FFmpeg's own would hold the address."""


class Denied(Broken):
    """The name or the password is wrong, which trying again will not cure."""


def import_av() -> Any:
    try:
        import av
    except ImportError as error:
        raise EdgePadError('Video needs PyAV. In the project\'s folder, run: pip install ".[video]"') from error
    return av


class Decoded:
    """A picture as the decoder left it. A phone's video is turned upright, as a player would show it."""

    __slots__ = ("_converter", "_frame", "_turns")

    def __init__(self, frame: Any, converter: Any) -> None:
        self._frame, self._converter = frame, converter
        self._turns = round(frame.rotation / 90) % 4

    @property
    def size(self) -> Size:
        width, height = self._frame.width, self._frame.height
        return (height, width) if self._turns % 2 else (width, height)

    @property
    def time(self) -> float | None:
        return self._frame.time

    def luma(self) -> np.ndarray:
        frame = self._frame if self._frame.format.name in _PLANAR else self._frame.reformat(format="gray", threads=1)
        plane = frame.planes[0]
        rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        return self._upright(rows[: frame.height, : frame.width])

    def rgb(self) -> np.ndarray:
        return self._upright(self._converter.reformat(self._frame, format="rgb24", threads=1).to_ndarray())

    def _upright(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(np.rot90(pixels, self._turns)) if self._turns else pixels


class Decoder:
    """The first video stream of an open container."""

    def __init__(self, container: Any) -> None:
        av = import_av()
        covers = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & covers]
        if not streams or streams[0].codec_context is None:
            raise Broken("it holds no video that can be decoded")
        self.container, self.stream = container, streams[0]
        self.damaged = 0  # packets
        codec = self.stream.codec_context
        if codec.width * codec.height > MOST_PIXELS:
            raise Broken(
                f"its frames are {codec.width}x{codec.height}, and the limit is {MOST_PIXELS >> 20} megapixels"
            )
        codec.options = {"max_pixels": str(MOST_PIXELS)}
        codec.thread_count = 1  # more threads cost more CPU time in all
        self._converter = av.video.reformatter.VideoReformatter()
        self._refusal = av.FFmpegError

    def decode(self, packet: Any) -> list[Decoded]:
        """The pictures that `packet` completes. None, or an empty packet, gives those that the decoder still holds."""
        try:
            frames = self.stream.decode(packet)
        except self._refusal:
            self.damaged += 1
            return []
        self.damaged += any(frame.is_corrupt for frame in frames)
        return [Decoded(frame, self._converter) for frame in frames]


@contextlib.contextmanager
def opened(url: str, options: dict[str, str], timeout: float | None = None) -> Iterator[Decoder]:
    av = import_av()
    try:
        with av.open(url, container_options=options, timeout=timeout, metadata_errors="replace") as container:
            yield Decoder(container)
    except av.ExitError:
        raise Broken(f"nothing came for {timeout:g} seconds") from None
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise Denied("it refuses the user name or the password") from None
    except av.FFmpegError as error:
        raise Broken(error.strerror) from None
