"""What a user may name as a source of frames."""

import contextlib
import math
import os
import re
import threading
import time
from collections.abc import Generator, Iterator
from functools import partial
from typing import Literal

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._sources.address import is_address, parse_address
from edge_pad._sources.devices import gstreamer_pictures, picamera_pictures, usb_pictures
from edge_pad._sources.frame import Frame
from edge_pad._sources.http_camera import HttpCamera, NotLive
from edge_pad._sources.live import Live, Outage
from edge_pad._sources.recordings import (
    Folder,
    Recording,
    dated_frames,
    is_video,
    open_recording,
    slot_of,
    thinned_count,
)
from edge_pad._sources.replay import replayed
from edge_pad._sources.rtsp_camera import RtspCamera
from edge_pad._sources.tape import Tape
from edge_pad._sources.tls import SOURCE_CERTIFICATE, Trust
from edge_pad._sources.video import Video

SOURCE_PASSWORD = "EDGE_PAD_SOURCE_PASSWORD"
SCHEMES = ("rtsp", "rtsps", "http", "https")

Kind = Literal["file", "folder", "live", "pipeline"]

_NETWORK_PATIENCE = 30.0  # seconds; after a power cut, a camera may start later than we do
_NUMBERED = re.compile(r"(?:camera:|/dev/video)([0-9]{1,4})", re.IGNORECASE)
_BY_ID = re.compile(r"/dev/v4l/by-(id|path)/[^/]+")


def source_kind(text: str) -> Kind | None:
    """How `Source` takes this text; None if it refuses it. Nothing is opened."""
    if _NUMBERED.fullmatch(text) or _BY_ID.fullmatch(text) or text.lower() == "picamera" or is_address(text):
        return "live"
    if os.path.isfile(text):
        return "file"
    if os.path.isdir(text):
        return "folder"
    return "pipeline" if re.search(r"!\s*appsink\b", text) else None


class Source:
    """A file or a folder, which gives every frame, or a camera, which gives its newest. Iterate it once.

    A user in the address who has no password there gets `password`, or else the value of `password_variable`.
    `certificate` is the one TLS certificate to trust, as a fingerprint or a file, and `insecure` trusts any.
    `loop` plays a recording for ever, at its own pace. With `forever`, a camera that has never given a frame is
    only an outage, and not an error. A `tape` gets every packet.

    An http:// address counts as live until it has answered. `live` and `count` are final from the first frame on.
    """

    def __init__(
        self,
        text: str,
        *,
        password: str | None = None,
        password_variable: str | None = SOURCE_PASSWORD,
        certificate: str | None = None,
        insecure: bool = False,
        loop: bool = False,
        forever: bool = False,
        max_fps: float | None = None,
        tape: Tape | None = None,
    ) -> None:
        kind = source_kind(text)
        if kind is None:
            shown = "The source" if re.search("[@=]", text) else text  # it may be an address that lacks its rtsp://
            raise EdgePadError(
                f"{shown} is no file. A source is a video file, a folder, camera:N, picamera, or an rtsp:// or "
                "http:// address."
            )
        self.max_fps = max_fps
        self._closed, self._woken = threading.Event(), threading.Event()
        self._network: HttpCamera | RtspCamera | None = None
        self._reader: Recording | Live
        if kind in ("file", "folder"):
            self._reader = open_recording(text)
        elif is_address(text):
            address = parse_address(text, SCHEMES, password_variable, password)
            trust = Trust(certificate or (None if insecure else os.getenv(SOURCE_CERTIFICATE)), insecure)
            self._network = (HttpCamera if address.scheme.startswith("http") else RtspCamera)(address, trust, tape)
            self._reader = Live(str(address), self._network.pictures, math.inf if forever else _NETWORK_PATIENCE)
        else:
            self._reader = _device(text, math.inf if forever else 0.0)
        self.name = self._reader.name  # fit to show: it holds no password
        self._loop, self._tape = loop, tape

    @property
    def live(self) -> bool:
        return self._loop or isinstance(self._reader, Live)

    @property
    def count(self) -> int | None:
        """How many frames it will give at least, if that is known."""
        if self._loop or isinstance(self._reader, Live):
            return None
        return thinned_count(self._reader, self.max_fps) if self.max_fps else self._reader.count

    @property
    def down(self) -> str | None:
        """Why the camera is lost, if it is."""
        return self._reader.down if isinstance(self._reader, Live) else None

    def skipped_after(self, frame: Frame | None) -> float:
        """Seconds for which later pictures came and were not decoded, as during a wait for the next key frame."""
        return self._reader.skipped_at - frame.time if frame and isinstance(self._reader, Live) else 0.0

    def __iter__(self) -> Generator[Frame | Outage, None, None]:
        """For `max_fps`, a camera is left alone between frames, and a recording is thinned by its own times."""
        due, last_slot = -math.inf, None
        with contextlib.closing(self._all()) as frames:
            for frame in frames:
                if self._closed.is_set():
                    return
                if isinstance(frame, Outage) or not self.max_fps:
                    yield frame
                elif self.live:
                    now, gap = time.monotonic(), 1 / self.max_fps
                    due = min(due, now) + gap if now < due + gap else now + gap  # keep the beat, unless one was missed
                    yield frame
                    if due > time.monotonic():
                        self.rest(due - time.monotonic())
                elif (slot := slot_of(frame.time, self.max_fps)) != last_slot or frame.starts:
                    last_slot = slot
                    yield frame

    def rest(self, seconds: float) -> None:
        """Sleep, and meanwhile let a camera skip whatever work it can."""
        if isinstance(self._reader, Live):
            self._reader.wanted_at = time.monotonic() + seconds
        if self._woken.wait(seconds) and not self._closed.is_set():
            self._woken.clear()
            self.rest(0.0)

    def wake(self) -> None:
        """End the present rest, or the next. Any thread may call it."""
        self._woken.set()

    def close(self) -> None:
        """End the iteration, and any rest. Any thread may call it."""
        self._closed.set()
        self.wake()
        if isinstance(self._reader, Live):
            self._reader.close()

    def _all(self) -> Generator[Frame | Outage, None, None]:
        if isinstance(self._reader, Live):
            try:
                return (yield from self._reader)
            except NotLive:
                assert isinstance(self._network, HttpCamera)
                self._reader = Video(self.name, self._network.opened_file)
        if isinstance(self._reader, Video | Folder):
            self._reader.tape = self._tape
        yield from replayed(self._reader, self._closed) if self._loop else dated_frames(self._reader)


def _device(text: str, patience: float) -> Live:
    if numbered := _NUMBERED.fullmatch(text):
        return Live(text, partial(usb_pictures, int(numbered[1])), patience)
    if _BY_ID.fullmatch(text):
        return Live(text, partial(usb_pictures, text), patience)
    if text.lower() == "picamera":
        return Live("picamera", picamera_pictures, patience)
    return Live("the GStreamer pipeline", partial(gstreamer_pictures, text), patience)


def is_source(text: str) -> bool:
    """Does `text` name a video file or a camera, rather than other data?"""
    return source_kind(text) in ("live", "pipeline") or is_video(text)


def named_frames(text: str) -> Iterator[tuple[str, np.ndarray]]:
    """A source's frames in RGB, each named SOURCE#N. A camera that is lost is an error."""
    source = Source(text)
    with contextlib.closing(iter(source)) as frames:
        for number, frame in enumerate(frames):
            if isinstance(frame, Outage):
                if not number:
                    raise EdgePadError(f"Cannot read {source.name}: {frame.reason}.")
                raise EdgePadError(f"Lost {source.name}: {frame.reason}. `edge-pad watch` reconnects by itself.")
            yield f"{source.name}#{number}", frame.rgb()
