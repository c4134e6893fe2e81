"""Video files: every frame, in order."""

import contextlib
import difflib
import functools
import io
import itertools
import os
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple

from edge_pad._base import EdgePadError, PathLike, file_stamp, log
from edge_pad._sources.decoder import Decoder, import_av, opened
from edge_pad._sources.frame import Broken, Frame
from edge_pad._sources.groups import GroupDecoder
from edge_pad._sources.tape import Tape

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".flv", ".wmv", ".asf", ".ogv", ".mpg", ".mpeg", ".dav"),
    *(".ts", ".mts", ".m2ts", ".m4s", ".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".265", ".hevc", ".y4m"),
)
# What FFmpeg may take a file of another suffix for. Left to itself, it also plays text, fonts and lists of files.
CONTAINERS = (
    "mov,matroska,avi,flv,live_flv,asf,ogg,mpeg,mpegts,mxf,nut,rm,dv,wtv,swf,gxf,ivf,yuv4mpegpipe,dhav,ifv,nsv,ser,cine,"
    "h261,h263,h264,hevc,vvc,vc1,m4v,mpegvideo,av1,obu,dirac,dnxhd,mjpeg,mpjpeg,mxg"
)

_STATE_THEIR_LENGTH = ("mov", "matroska", "avi", "flv")  # for other containers, FFmpeg guesses it
_MOST_DISORDER = 1.0  # seconds that a stamp may lie before the last one; more is a new start
_LONGEST_GAP = 3600.0  # seconds between two frames; more is a jump of the camera's clock
_FRAGMENT_BOXES = (b"styp", b"sidx", b"moof")  # with which a segment of fragmented MP4 begins
_LARGEST_HEADER = 16384  # bytes, of the file that such segments share


class Extent(NamedTuple):
    """How much a file holds."""

    frames: int
    seconds: float
    first_stamp: float | None = None  # in seconds
    form: str = ""  # the codec and the frames' size
    can_seek: bool = False


def holds_video(path: PathLike) -> bool:
    """By the file's content, for a suffix that does not tell."""
    try:
        with opened_file(path, format_whitelist=CONTAINERS) as decoder:
            return decoder.stream.codec_context.width > 0
    except EdgePadError:
        return False


def video_extent(path: PathLike) -> Extent:
    """From an MP4's index, which takes no decoding. For any other file, all its packets are read."""
    with opened_file(path, decodes=False) as decoder:
        stream, context = decoder.stream, decoder.stream.codec_context
        kind, unit = decoder.container.format.name.split(",")[0], stream.time_base or 0
        first = next(decoder.container.demux(stream)).pts
        first_stamp = None if first is None else float(first * unit)
        count, seconds = stream.frames, float((stream.duration or 0) * unit)
        form = f"{context.name} {context.width}x{context.height}"
    if kind != "mov" or not count or not seconds:
        video = Video(path)
        count, seconds = video.count, max(video.times, default=0.0) + 1 / video.rate
    return Extent(count, seconds, first_stamp, form, can_seek=kind in _STATE_THEIR_LENGTH)


def is_header(path: PathLike) -> bool:
    """Is this the file, often init.mp4, that describes the segments of an HLS or DASH stream, and holds no frames?"""
    with contextlib.suppress(OSError):
        if os.fspath(path).lower().endswith((".mp4", ".m4s")) and os.path.getsize(path) < _LARGEST_HEADER:
            with open(path, "rb") as file:
                return b"mvex" in (content := file.read()) and b"mdat" not in content
    return False


class Video:
    """A video file. Each iteration decodes it from the start, and warns if it is cut short or damaged.

    `opener` is for a file that is not on a disk, and `path` is then only its name.
    """

    def __init__(
        self, path: PathLike, opener: Callable[[], contextlib.AbstractContextManager[Decoder]] | None = None
    ) -> None:
        self.name = os.fspath(path)
        self._opened = opener or functools.partial(opened_file, path)
        self._warned = False
        self.tape: Tape | None = None  # it gets the packets as they are read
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
            clock = FileClock(decoder)
            return [clock.read(stamp) for stamp in stamps]

    @property
    def count(self) -> int:
        return len(self.times)

    def __iter__(self) -> Iterator[Frame]:
        with self._opened() as decoder:
            fault = yield from every_frame(decoder, tape=self.tape)
        if fault and not self._warned:
            log.warning(f"{self.name} {fault}.")
            self._warned = True


@contextlib.contextmanager
def opened_file(path: PathLike, decodes: bool = True, **options: str) -> Iterator[Decoder]:
    """FFmpeg decodes a frame as it opens a file, which is most of what that costs. With `decodes` off, it does not."""
    # A playlist under a video's name must not reach the network.
    options |= {"protocol_whitelist": "file"}
    source = _with_header(os.path.abspath(path)) or f"file:{os.path.abspath(path)}"
    try:
        with opened(source, options, options={} if decodes else {"skip_frame": "all"}) as decoder:
            yield decoder
    except Broken as error:
        raise EdgePadError(f"Cannot read {path}: {error}. Check that it is a whole video file.") from None


def _with_header(path: str) -> io.BytesIO | None:
    """A segment of fragmented MP4 behind the header that lies beside it: of several, the one most like it in name."""
    folder, name = os.path.split(path)
    with contextlib.suppress(OSError), open(path, "rb") as segment:
        if (start := segment.read(8))[4:] in _FRAGMENT_BOXES:
            for header in difflib.get_close_matches(name, _headers(folder, file_stamp(folder)), n=1, cutoff=0):
                with open(os.path.join(folder, header), "rb") as file:
                    return io.BytesIO(file.read() + start + segment.read())
    return None


@functools.lru_cache(maxsize=8)
def _headers(folder: str, _stamp: object) -> list[str]:
    return [name for name in os.listdir(folder) if is_header(os.path.join(folder, name))]


class FileClock:
    """Rising times from 0, although a file's stamps may be missing, out of order, or start again."""

    def __init__(self, decoder: Decoder, start: float = 0.0) -> None:
        self.step, self._unit = 1 / decoder.rate, float(decoder.stream.time_base or 0)
        self._time = start - self.step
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


def packets_from(decoder: Decoder, seconds: float) -> tuple[float, Iterator[Any]]:
    """The time of the last key frame up to `seconds`, and the packets from there on. Only for a file that can seek."""
    stream, packets = decoder.stream, _packets(decoder)
    if seconds <= 0:
        return 0.0, packets
    first = stream.start_time or 0
    decoder.container.seek(first + int(seconds / stream.time_base), stream=stream)
    for key in (packet for packet in packets if packet.stream is stream):
        return float(((key.pts or key.dts or 0) - first) * stream.time_base), itertools.chain([key], packets)
    return seconds, packets


def every_frame(decoder: Decoder, seconds: float = 0.0, tape: Tape | None = None) -> Generator[Frame, None, str | None]:
    """From the last key frame up to `seconds`. Returns what is wrong with the recording, if anything."""
    start, packets = packets_from(decoder, seconds)
    count, clock, groups = 0, FileClock(decoder, start), GroupDecoder(decoder)
    ends: dict[int, int] = {}  # of each stream, in its own units; the sound may outlast the pictures

    def pictures() -> Iterator[Any]:
        own = decoder.stream.index
        for packet in packets:
            index, stamp = packet.stream_index, packet.pts
            if stamp is not None:
                ends[index] = max(ends.get(index, 0), stamp + (packet.duration or 0))
            if index == own:
                if tape:
                    tape.add(decoder, packet)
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
    """Up to the end, or to where the container stops making sense.

    Where two recordings were joined in one .ts file, FFmpeg flags a packet just before the stamps start again, although
    it is whole. So a flag means damage only if the stamps go on.
    """
    av, own = import_av(), decoder.stream
    last, flagged_at = 0.0, None
    try:
        for packet in decoder.container.demux():
            if packet.stream_index == own.index and packet.size:
                time = last if packet.dts is None else packet.dts * float(own.time_base)
                if time < last:
                    flagged_at = None
                elif flagged_at is not None and time > flagged_at + _MOST_DISORDER:
                    decoder.damaged.set()
                last, flagged_at = time, time if packet.is_corrupt and flagged_at is None else flagged_at
            if packet.size:
                yield packet
    except av.InvalidDataError:
        decoder.damaged.set()
    if flagged_at is not None:
        decoder.damaged.set()
