"""PyAV: opening a file or an address, and turning its packets into pictures."""

import contextlib
import copy
import math
import struct
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_pad._base import Size, import_extra
from edge_pad._sources.colours import Colours, plane_of
from edge_pad._sources.frame import WRONG_LOGIN, Broken, Denied, Planes, Region, cropped
from edge_pad._sources.layout import Layout

MOST_PIXELS = 8192 * 8192

_USUAL_RATE = 25.0
# Each of their planes has one byte for a pixel, and the first is the brightness.
_PLANAR = {"gray", *(f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (410, 411, 420, 422, 440, 444))}
_STATED_BY_CONTAINER = (
    *("extradata", "reorder_depth", "sample_aspect_ratio"),
    *("color_range", "colorspace", "color_primaries", "color_trc"),
)


def import_av() -> Any:
    return import_extra("av", "video", "Video needs PyAV")


class Decoded:
    """A picture as the decoder left it. Each other form is made when it is first asked for, and then kept."""

    __slots__ = ("_colours", "_frame", "_layout", "_planes", "_rgb", "stamp")

    def __init__(self, frame: Any, layout: Layout, colours: Colours) -> None:
        self._frame, self._layout, self._colours = frame, layout, colours
        self._planes: Planes | None = None
        self._rgb: np.ndarray | None = None
        self.stamp: int | None = frame.pts  # in its stream's units

    @property
    def size(self) -> Size:
        return self._layout.shown(Size(self._frame.width, self._frame.height))

    @property
    def is_interlaced(self) -> bool:
        return bool(self._frame.interlaced_frame)

    def planes(self, region: Region | None) -> Planes:
        frame = self._frame
        if self._planes is None:
            kind = frame.format
            if self._layout.tilt or kind.is_rgb or kind.has_palette:
                return (cropped(self.rgb(), region),)
            self._planes = tuple(map(plane_of, (frame if kind.name in _PLANAR else self._colours.planar(frame)).planes))
        if region is None:
            return self._planes
        stored = Size(frame.width, frame.height)
        return tuple(one[self._layout.stored_part(region, stored, Size(*one.shape[::-1]))] for one in self._planes)

    def rgb(self) -> np.ndarray:
        with self._colours.lock:
            if self._rgb is None:
                size = self._layout.stretched(Size(self._frame.width, self._frame.height))
                self._rgb = self._layout.turned(self._colours.rgb(self._frame, size))
            return self._rgb


class Codec:
    """Turns packets into pictures. `aspect` is the pixels' shape, if something other than the packets states it."""

    def __init__(self, codec: Any, aspect: Any) -> None:
        self._av = av = import_av()
        self.context, self._aspect = codec, aspect
        self.damaged = threading.Event()
        _limit(codec)
        self._colours = Colours(av)
        self._layout: Layout | None = None
        self._matrix: tuple[float, ...] | None = None
        self._first_aspect = codec.sample_aspect_ratio
        self._margins = getattr(codec, "coded_side_data", {}).get("frame_cropping")  # only PyAV 19 tells them

    def decode(self, packet: Any) -> list[Decoded]:
        """The pictures that `packet` completes. None, or an empty packet, gives those that the decoder still holds."""
        try:
            frames = self.context.decode(packet)
        except self._av.FFmpegError:
            self.damaged.set()
            return []
        pictures = []
        for frame in frames:
            if frame.is_corrupt:
                self.damaged.set()
            if self._margins:
                _trim(frame, *struct.unpack_from("<4I", self._margins))
            if self._layout is None or frame.key_frame:
                self._layout = self._layout_from(frame)
            pictures.append(Decoded(frame, self._layout, self._colours))
        return pictures

    def flush(self) -> None:
        """Forget all pictures, so that decoding can go on from any key frame."""
        if self.context.is_open:
            self.context.flush_buffers()

    def twin(self) -> "Codec":
        """A second decoder for the same stream. It knows what this one has learned from the container."""
        twin = copy.copy(self)
        twin.context = self._av.CodecContext.create(self.context.name, "r")
        for name in _STATED_BY_CONTAINER:
            if (value := getattr(self.context, name)) is not None:
                setattr(twin.context, name, value)
        _limit(twin.context)
        return twin

    def _layout_from(self, frame: Any) -> Layout:
        """The container's pixel shape wins over the codec's, until the codec's changes, as in joined recordings."""
        self._matrix = _display_matrix(frame) or self._matrix
        own = self.context.sample_aspect_ratio
        aspect = own if self._first_aspect and own != self._first_aspect else self._aspect or own
        return Layout.of(float(aspect or 1), self._matrix)


class Decoder(Codec):
    """The first video stream of an open container."""

    def __init__(self, container: Any) -> None:
        covers = import_av().stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & covers]
        if not streams or streams[0].codec_context is None:
            raise Broken("it holds no video that can be decoded")
        self.container, self.stream, self.stream_count = container, streams[0], len(streams)
        codec = self.stream.codec_context
        if codec.width * codec.height > MOST_PIXELS:
            raise Broken(
                f"its frames are {codec.width}x{codec.height}, and the limit is {MOST_PIXELS >> 20} megapixels"
            )
        super().__init__(codec, self.stream.sample_aspect_ratio)

    @property
    def rate(self) -> float:
        """For a bare stream, with no container to hold stamps, FFmpeg's average is always 25. The codec may know."""
        stream, bare = self.stream, self.container.format.flags & self._av.format.Flags.no_timestamps.value
        return float((bare and self.context.framerate) or stream.average_rate or stream.guessed_rate or _USUAL_RATE)


class JpegDecoder(Codec):
    """For a camera's JPEGs. It takes a third of Pillow's time, since it leaves the colours for later."""

    def __init__(self) -> None:
        super().__init__(import_av().CodecContext.create("mjpeg", "r"), aspect=1)  # browsers ignore a JPEG's own

    def picture(self, content: bytes) -> Decoded | None:
        self._matrix = None  # each has its own EXIF
        return next(iter(self.decode(self._av.Packet(content))), None)


def _limit(context: Any) -> None:
    context.options = {"max_pixels": str(MOST_PIXELS)}
    context.thread_count = 1  # more threads cost more CPU time in all


def _display_matrix(frame: Any) -> tuple[float, ...] | None:
    try:  # in PyAV 17, `frame.side_data` would tie the frame into a circle that only the garbage collector frees
        matrix = import_av().sidedata.sidedata.SideDataContainer(frame).get("DISPLAYMATRIX")
    except ValueError:  # PyAV 17 fails at side data that it has no name for, such as EXIF
        cos, sin = math.cos(math.radians(frame.rotation)), math.sin(math.radians(frame.rotation))
        return cos, -sin, 0, sin, cos
    return None if matrix is None else struct.unpack_from("9i", bytes(matrix))


def _trim(frame: Any, top: int, bottom: int, left: int, right: int) -> None:
    """Cut off the margins that the container tells a player to hide."""
    if top + bottom < frame.height and left + right < frame.width:
        frame.crop_top, frame.crop_bottom, frame.crop_left, frame.crop_right = top, bottom, left, right
        frame.apply_cropping(unaligned=True)


@contextlib.contextmanager
def opened(source: Any, options: dict[str, str], /, **how: Any) -> Iterator[Decoder]:
    """`source` is an address or a file object. `options` are FFmpeg's, and `how` is for `av.open`."""
    av = import_av()
    if int(av.__version__.split(".")[0]) < 19:  # later ones take a title in any encoding unasked
        how["metadata_errors"] = "replace"
    try:
        with av.open(source, container_options=options, **how) as container:
            yield Decoder(container)
    except av.ExitError:
        raise Broken("it does not answer") from None
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise Denied(WRONG_LOGIN) from None
    except av.FFmpegError as error:
        raise Broken(error.strerror) from None
