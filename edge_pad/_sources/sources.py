"""What a user may name as a source of frames."""

import contextlib
import os
import re
import time
from collections.abc import Generator, Iterator
from functools import partial

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._sources.address import hide_passwords, is_address, parse_address
from edge_pad._sources.decoder import Broken
from edge_pad._sources.devices import gstreamer_pictures, picamera_pictures, usb_pictures
from edge_pad._sources.frame import Frame
from edge_pad._sources.live import Live, Outage
from edge_pad._sources.network import SCHEMES, NetworkCamera, NotLive
from edge_pad._sources.recording import Video, is_video

SOURCE_PASSWORD = "EDGE_PAD_SOURCE_PASSWORD"

_NETWORK_PATIENCE = 30.0  # seconds; after a power cut, a camera may start later than we do
_NUMBERED = re.compile(r"(?:camera:|/dev/video)([0-9]{1,4})", re.IGNORECASE)


class Source:
    """A video file, which gives every frame, or a camera, which gives its newest. Iterate it once."""

    def __init__(self, text: str) -> None:
        self._network: NetworkCamera | None = None
        self._reader = self._reader_for(text)
        self.name = self._reader.name  # fit to show: it holds no password
        self.live = isinstance(self._reader, Live)

    def __iter__(self) -> Generator[Frame | Outage, None, None]:
        try:
            yield from self._reader
        except NotLive:
            assert self._network is not None
            self.live = False
            try:
                yield from self._network.recording()
            except Broken as error:
                raise EdgePadError(f"Cannot read {self.name}: {error}.") from None

    def rest(self, seconds: float) -> None:
        """Take no frame for a while."""
        if isinstance(self._reader, Live):
            self._reader.rest(seconds)
        else:
            time.sleep(seconds)

    def _reader_for(self, text: str) -> Video | Live:
        if numbered := _NUMBERED.fullmatch(text):
            return Live(text, partial(usb_pictures, int(numbered[1])))
        if text.startswith("/dev/v4l/"):
            return Live(text, partial(usb_pictures, text))
        if text.lower() == "picamera":
            return Live("picamera", picamera_pictures)
        if os.path.isfile(text):
            return Video(text)
        if _is_pipeline(text):
            return Live("the GStreamer pipeline", partial(gstreamer_pictures, text))
        if is_address(text):
            address = parse_address(text, SCHEMES, SOURCE_PASSWORD)
            self._network = NetworkCamera(address)
            return Live(str(address), self._network.pictures, _NETWORK_PATIENCE)
        shown = hide_passwords(text.rpartition("@")[2])  # it may be an address that lacks its rtsp://
        raise EdgePadError(
            f"{shown} is no file. A source is a video file, camera:N, picamera, or an rtsp:// or http:// address."
        )


def is_source(text: str) -> bool:
    """Does `text` name a video file or a camera, rather than other data?"""
    if _NUMBERED.fullmatch(text) or text.startswith("/dev/v4l/") or is_video(text):
        return True
    return not os.path.exists(text) and (text.lower() == "picamera" or is_address(text) or _is_pipeline(text))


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


def _is_pipeline(text: str) -> bool:
    return re.search(r"!\s*appsink\b", text) is not None
