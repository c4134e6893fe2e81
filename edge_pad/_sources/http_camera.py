"""What an http:// or https:// address may give: a snapshot, MJPEG, a stream of video, or a video file."""

import contextlib
import io
import itertools
import re
import time
from collections.abc import Generator, Iterator
from typing import Any
from urllib.parse import urlsplit

from edge_pad._base import EdgePadError
from edge_pad._input import Unreadable
from edge_pad._sources.address import Address
from edge_pad._sources.decoder import Decoder, JpegDecoder, opened
from edge_pad._sources.frame import LONGEST_BLANK, SOON, Broken, Picture, Pictures, WantedAt
from edge_pad._sources.http_client import Body, Client
from edge_pad._sources.mjpeg import JPEG, MOST_BYTES, PICTURE_START, pictures_in
from edge_pad._sources.packets import QUICK_START, LiveDecoding
from edge_pad._sources.stills import still_picture
from edge_pad._sources.tape import Tape
from edge_pad._sources.tls import Trust
from edge_pad._sources.video import CONTAINERS, VIDEO_SUFFIXES, stated_length

_OPTIONS = {
    "format_whitelist": f"{CONTAINERS},hls,aac,ac3,mp3,webvtt",  # HLS may list its sound and subtitles apart
    "protocol_whitelist": "none",  # FFmpeg itself opens nothing
}
_PLAYLIST_OPTIONS = {
    "http_persistent": "0",  # or FFmpeg takes each segment for a connection of its own
    "max_reload": "10",  # a camera that restarts numbers its segments anew, and FFmpeg would wait for the old number
}
_DROPPED_SEGMENTS = re.compile(rb"#EXT-X-MEDIA-SEQUENCE:\s*([2-9]|1[0-9])")  # a recording starts at 0 or 1
_HEAD, _PLAYLIST_HEAD = 64, 512  # bytes, which tell a file's kind
_PADDING = b"\xef\xbb\xbf \r\n\t"  # a byte order mark and white space, which a camera's script may print first
_OTHER_PICTURE = re.compile(rb"GIF8|BM|II\*\0|MM\0\*|RIFF....WEBP", re.DOTALL)
_SNAPSHOT_GAP = 0.5  # seconds
_ENDLESS = 1 << 30  # bytes; live streams may state some such length, for clients that need one


class NotLive(Exception):
    """The address is that of a video file, which `HttpCamera.opened_file` reads."""


class HttpCamera:
    def __init__(self, address: Address, trust: Trust, tape: Tape | None = None) -> None:
        self._name, self._client = str(address), Client(address, trust)
        self._decoding = LiveDecoding(self._name, tape)
        self._is_live = False  # once it has been seen to be, it stays so

    def pictures(self, wanted_at: WantedAt) -> Pictures:
        """One connection. A snapshot is fetched again and again."""
        jpegs = JpegDecoder()
        while True:
            asked = time.monotonic()
            with contextlib.closing(Body(self._client, self._client.url)) as body:
                head = body.peek(_HEAD).lstrip(_PADDING)
                if body.type.startswith("multipart/") or head.lower().startswith((b"--", b"content-")):
                    self._is_live = True
                    if (yield from _parts(body, jpegs, wanted_at)) != 1:  # one part alone is a snapshot
                        return
                elif head.startswith((b"<", b"{", b"[")):
                    raise Broken(
                        "it gives a web page or a message, and no picture. In a browser, right-click the picture and "
                        "copy its address"
                    )
                elif _is_picture(body, head):
                    self._is_live = True
                    yield _snapshot(body, head, jpegs)
                else:
                    return (yield from self._video(body, wanted_at))
            while (left := max(asked + _SNAPSHOT_GAP, wanted_at()) - time.monotonic()) > 0:
                time.sleep(min(left, 2 * SOON))
                yield None

    @contextlib.contextmanager
    def opened_file(self) -> Iterator[Decoder]:
        try:
            with contextlib.closing(Body(self._client, self._client.url)) as body, self._opened(body, {}) as decoder:
                yield decoder
        except Broken as error:
            raise EdgePadError(f"Cannot read {self._name}: {error}.") from None

    def _video(self, body: Body, wanted_at: WantedAt) -> Pictures:
        with self._opened(body, QUICK_START) as decoder:
            is_playlist = decoder.container.format.name == "hls"
            if is_playlist:
                has_end = bool(decoder.container.duration)
            else:
                has_end = body.length is not None and (body.length < _ENDLESS or stated_length(decoder) > 0)
            if has_end:
                raise Broken("the stream ended") if self._is_live else NotLive()
            self._is_live = True
            yield from self._decoding.pictures(decoder, wanted_at, comes_in_bursts=is_playlist)

    @contextlib.contextmanager
    def _opened(self, body: Body, options: dict[str, str]) -> Iterator[Decoder]:
        """FFmpeg reads through our client. It sees a failure as the end of the data, so the cause is kept here."""
        failures: list[Broken] = []
        if body.peek(_HEAD).startswith(b"#EXTM3U"):
            options = options | _PLAYLIST_OPTIONS

        def for_ffmpeg(part: Body) -> _Quiet:
            head = part.peek(_PLAYLIST_HEAD)
            if _DROPPED_SEGMENTS.search(head) and b"#EXT-X-PLAYLIST-TYPE:VOD" not in head:
                self._is_live = True  # even if its playlist has ended, as it does while the camera restarts
            return _Quiet(part, failures)

        def open_segment(url: str, *_: object) -> Any:
            try:
                return for_ffmpeg(Body(self._client, url))
            except Broken as error:
                failures.append(error)
                return io.BytesIO()

        try:
            with opened(for_ffmpeg(body), _OPTIONS | options, io_open=open_segment) as decoder:
                yield decoder
        except Broken:
            if not failures:
                raise
        if failures:
            raise failures[0]


class _Quiet:
    """A body that ends when it or another has failed. PyAV would print an exception that FFmpeg passes over."""

    def __init__(self, body: Body, failures: list[Broken]) -> None:
        self._body, self._failures = body, failures

    def __getattr__(self, name: str) -> Any:
        return getattr(self._body, name)

    def read(self, size: int) -> bytes:
        try:
            return b"" if self._failures else self._body.read(size)
        except Broken as error:
            self._failures.append(error)
            return b""


def _is_picture(body: Body, head: bytes) -> bool:
    """By its first bytes, since cameras state all kinds of types. But a bare MJPEG video starts as a picture does."""
    if body.type.startswith("image/"):  # a script may print a line of its own before the picture
        return bool(PICTURE_START.search(head) or _OTHER_PICTURE.match(head))
    if body.type.startswith("video/") or urlsplit(body.name).path.lower().endswith(VIDEO_SUFFIXES):
        return False
    return bool(PICTURE_START.match(head) or _OTHER_PICTURE.match(head))


def _decoded(content: bytes, jpegs: JpegDecoder) -> Picture | None:
    try:
        return jpegs.picture(content) if content.startswith(JPEG) else still_picture(content)
    except Unreadable:
        return None


def _snapshot(body: Body, head: bytes, jpegs: JpegDecoder) -> Picture:
    if _OTHER_PICTURE.match(head):
        content = b"".join(itertools.takewhile(lambda _: body.tell() <= MOST_BYTES, iter(body.read, b"")))
    else:  # some cameras state no length and do not hang up
        content = next(pictures_in(body.read, is_whole=True), b"")
    if (picture := _decoded(content.lstrip(_PADDING), jpegs)) is None:
        raise Broken("its picture is damaged or too large")
    return picture


def _parts(body: Body, jpegs: JpegDecoder, wanted_at: WantedAt) -> Generator[Picture | None, None, int]:
    """Returns their number. Decoding takes at most half of the time, so that a fast stream cannot pile up."""
    decoded_at = free_at = time.monotonic()
    count = 0
    for content in pictures_in(body.read):
        now, picture, count = time.monotonic(), None, count + 1
        if now >= max(free_at, wanted_at() - SOON):
            picture = _decoded(content, jpegs)
            decoded_at = now if picture else decoded_at
            free_at = 2 * time.monotonic() - now
        if picture is None and now - max(decoded_at, wanted_at()) > LONGEST_BLANK:
            raise Broken("it sends nothing that can be decoded")
        yield picture
    return count
