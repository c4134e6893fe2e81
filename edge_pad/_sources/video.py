"""Video files: every frame, in order."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Generator, Iterator
from typing import Any

from edge_pad._base import EdgePadError, PathLike, log
from edge_pad._sources.decoder import Decoder, import_av, opened
from edge_pad._sources.frame import Broken, Frame
from edge_pad._sources.groups import GroupDecoder

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".flv", ".wmv", ".asf", ".ogv", ".mpg", ".mpeg", ".dav"),
    *(".ts", ".mts", ".m2ts", ".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc", ".y4m"),
)
# What FFmpeg may take a file of another suffix for. Left to itself, it also plays text, fonts and lists of files.
CONTAINERS = (
    "mov,matroska,avi,flv,live_flv,asf,ogg,mpeg,mpegts,mxf,nut,rm,dv,wtv,swf,gxf,ivf,yuv4mpegpipe,dhav,ifv,nsv,ser,cine,"
    "h261,h263,h264,hevc,vvc,vc1,m4v,mpegvideo,av1,obu,dirac,dnxhd,mjpeg,mpjpeg,mxg"
)

_STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "flv")  # for other containers, FFmpeg guesses it
_MOST_DISORDER = 1.0  # seconds that a stamp may lie before the last one; more is a new start
_LONGEST_GAP = 3600.0  # seconds between two frames; more is a jump of the camera's clock


def holds_video(path: PathLike) -> bool:
    """By the file's content, for a suffix that does not tell."""
    try:
        with _opened_file(path, format_whitelist=CONTAINERS) as decoder:
            return decoder.stream.codec_context.width > 0
    except EdgePadError:
        return False


class Video:
    """A video file. Each iteration decodes it from the start, and warns if it is cut short or damaged.

    `opener` is for a file that is not on a disk, and `path` is then only its name.
    """

    def __init__(
        self, path: PathLike, opener: Callable[[], contextlib.AbstractContextManager[Decoder]] | None = None
    ) -> None:
        self.name = os.fspath(path)
        self._opened = opener or functools.partial(_opened_file, path)
        self._warned = False
        with self._opened() as decoder:
            self.rate = decoder.rate  # frames a second, on average
            if decoder.stream_count > 1:
                log.warning(
                    f"{self.name} holds {decoder.stream_count} video streams, and only the first is read. "
                    "To save the second as a file: ffmpeg -i FILE -map 0:V:1 -c copy second.mkv"
                )

    @functools.cached_property
    def times(self) -> list[float]:
        """Of its frames, read from the packets since headers can be wrong. A damaged file may give fewer frames."""
        with self._opened() as decoder:
            packets = (packet for packet in _packets(decoder) if packet.stream is decoder.stream)
            stamps: list[int | None] = []  # a recording that starts between key frames may give nothing up to the first
            for packet in itertools.chain(packets, [None]):
                if packet is not None and packet.is_keyframe:
                    stamps += [one.pts for one in itertools.chain([packet], packets) if not one.is_discard]
                    break
                stamps += [picture.stamp for picture in decoder.decode(packet)]
            clock = _Clock(decoder)
            return [clock.read(stamp) for stamp in stamps]

    @property
    def count(self) -> int:
        return len(self.times)

    def __iter__(self) -> Iterator[Frame]:
        with self._opened() as decoder:
            fault = yield from every_frame(decoder)
        if fault and not self._warned:
            log.warning(f"{self.name} {fault}.")
            self._warned = True


@contextlib.contextmanager
def _opened_file(path: PathLike, **options: str) -> Iterator[Decoder]:
    # A playlist under a video's name must not reach the network.
    options |= {"protocol_whitelist": "file"}
    try:
        with opened(f"file:{os.path.abspath(path)}", options) as decoder:
            yield decoder
    except Broken as error:
        raise EdgePadError(f"Cannot read {path}: {error}. Check that it is a whole video file.") from None


class _Clock:
    """Rising times from 0, although a file's stamps may be missing, out of order, or start again."""

    def __init__(self, decoder: Decoder) -> None:
        self.step, self._unit = 1 / decoder.rate, float(decoder.stream.time_base or 0)
        self._time = -self.step
        self._origin: float | None = None

    def read(self, ticks: int | None) -> float:
        if ticks is None:
            self._time += self.step
        else:
            stamp = ticks * self._unit
            if self._origin is None or not -_MOST_DISORDER < stamp - self._origin - self._time < _LONGEST_GAP:
                self._origin = stamp - (self._time + self.step)
            stated = stamp - self._origin
            self._time = stated if stated > self._time else self._time + self.step / 4
        return round(self._time, 6)


def stated_length(decoder: Decoder) -> float:
    """In seconds, by the header; 0 if it gives none."""
    container, stream = decoder.container, decoder.stream
    kind = container.format.name.split(",")[0]
    if kind == "avi":  # FFmpeg scales an AVI's duration down to the bytes that are there
        return float(stream.frames * stream.time_base)
    return (container.duration or 0) / 1e6 if kind in _STATE_THEIR_LENGTH else 0.0


def every_frame(decoder: Decoder) -> Generator[Frame, None, str | None]:
    """Returns what is wrong with the recording, if anything."""
    count, clock, groups = 0, _Clock(decoder), GroupDecoder(decoder)
    ends: dict[int, int] = {}  # of each stream, in its own units; the sound may outlast the pictures

    def pictures() -> Iterator[Any]:
        own = decoder.stream.index
        for packet in _packets(decoder):
            index, stamp = packet.stream_index, packet.pts
            if stamp is not None:
                ends[index] = max(ends.get(index, 0), stamp + (packet.duration or 0))
            if index == own:
                yield from groups.feed(packet)
        yield from groups.feed(None)

    for picture in pictures():
        yield Frame(count, clock.read(picture.stamp), picture)
        count += 1
    if not count:
        raise Broken("it gives no frames")
    stated, streams = stated_length(decoder), decoder.container.streams
    reached = max((end * float(streams[index].time_base) for index, end in ends.items()), default=0.0)
    if stated - reached > 2.5 * clock.step:
        return f"is cut short: it ends after {count} frames, at {reached:.1f} of {stated:.1f} seconds"
    if decoder.damaged.is_set():
        return f"is damaged or cut short: {count} frames were read, and others are missing or spoilt"
    return None


def _packets(decoder: Decoder) -> Iterator[Any]:
    """Up to the end, or to where the container stops making sense."""
    av = import_av()
    try:
        for packet in decoder.container.demux():
            if packet.is_corrupt:
                decoder.damaged.set()
            if packet.size:
                yield packet
    except av.InvalidDataError:
        decoder.damaged.set()
