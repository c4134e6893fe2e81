"""RTSP and HTTP cameras. Decoding is most of their cost, so packets that nobody will look at are left out."""

import dataclasses
import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

from edge_pad._base import log
from edge_pad._sources.address import Address
from edge_pad._sources.decoder import Decoded, Decoder, opened
from edge_pad._sources.frame import STALL, Broken, Frame, Pictures
from edge_pad._sources.video import every_frame, stated_length

SCHEMES = ("rtsp", "rtsps", "http", "https")

_OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,http,https,httpproxy,tcp,tls,crypto",
    "rtsp_transport": "tcp",  # over UDP, a lost packet smears every picture up to the next key frame
    "allowed_media_types": "video",
    "analyzeduration": "200000",  # microseconds; what is read while probing the stream arrives late
    "fpsprobesize": "0",
}
_MOST_BACKLOG = 0.7  # seconds that decoding may fall behind, before it jumps to the next key frame
_LEAST_REST = 0.3  # seconds; a shorter one is not worth the risk that the next key frame comes late
_KEY_SLACK = 0.2  # seconds that a wanted picture may come late, if it can then be a key frame
_LARGEST_BATCH = 4  # packets
_LONGEST_BLANK = 30.0  # seconds of packets that give no picture
_STILL_PAUSE = 0.5  # seconds between fetches of a single picture


class NotLive(Exception):
    """The address is that of a video file."""


@dataclasses.dataclass
class Skipper:
    """Decides which packets to decode. After one is left out, decoding can only go on from a key frame."""

    backlog: float = 0.0  # seconds of video that are waiting to be read
    _broken: bool = True
    _keys: deque[float] = dataclasses.field(default_factory=lambda: deque(maxlen=4))  # when the last ones came

    def account(self, busy: float, waited: float, length: float) -> None:
        """The last packet took `busy` seconds; then one that holds `length` seconds came after `waited` seconds.

        Time spent waiting also clears the backlog, so a camera with wrong time stamps never seems to be ahead of us.
        """
        self.backlog = max(0.0, self.backlog + busy - max(waited, length))

    @property
    def behind(self) -> bool:
        return self.backlog > _MOST_BACKLOG

    def wants(self, is_key: bool, now: float, wanted_at: float) -> bool:
        if is_key:
            self._keys.append(now)
            self._broken = False
        if len(self._keys) > 1 and wanted_at > now:
            next_key = self._keys[-1] + max(after - before for before, after in itertools.pairwise(self._keys))
            if is_key:
                self._broken = next_key <= wanted_at
            elif wanted_at - now > _LEAST_REST:
                self._broken |= next_key <= wanted_at + _KEY_SLACK
        self._broken |= self.behind
        return not self._broken


class NetworkCamera:
    def __init__(self, address: Address, certificate: str | None, insecure: bool) -> None:
        self._address = address
        self._warned = False

    def pictures(self, wanted_at: Callable[[], float]) -> Pictures:
        """One connection. An address that gives a single picture is fetched again and again."""
        while True:
            with opened(self._address.with_secrets(), _OPTIONS, timeout=STALL) as decoder:
                if stated_length(decoder) and (decoder.container.size or 0) > 0:
                    raise NotLive
                packets = yield from self._decoded(decoder, wanted_at)
            if packets != 1 or not self._address.scheme.startswith("http"):
                return
            fetched = time.monotonic()
            while time.monotonic() < max(fetched + _STILL_PAUSE, wanted_at()):
                time.sleep(0.1)
                yield None

    def __iter__(self) -> Iterator[Frame]:
        with opened(self._address.with_secrets(), _OPTIONS, timeout=STALL) as decoder:
            if fault := (yield from every_frame(decoder)):
                log.warning(f"{self._address} {fault}.")

    def _decoded(self, decoder: Decoder, wanted_at: Callable[[], float]) -> Generator[Decoded | None, None, int]:
        """Returns the number of packets."""
        skipper, count, last_picture = Skipper(), 0, time.monotonic()
        batch: list[Any] = []  # decoding several packets at a time, with warm caches, costs a tenth less
        for packet, length in _timed_packets(decoder, skipper):
            now, count = time.monotonic(), count + 1
            if skipper.behind:
                self._warn_once()
            if skipper.wants(packet.is_keyframe, now, wanted_at()):
                batch.append(packet)
            else:
                batch.clear()
            if batch and (now + length >= wanted_at() or len(batch) >= _LARGEST_BATCH):
                for picture in [picture for held in batch for picture in decoder.decode(held)]:
                    last_picture = now
                    yield picture
                batch.clear()
            else:
                yield None
            if now - max(last_picture, wanted_at()) > _LONGEST_BLANK:
                raise Broken("it sends nothing that can be decoded")
        for held in (*batch, None):
            yield from decoder.decode(held)
        return count

    def _warn_once(self) -> None:
        if not self._warned:
            log.warning(f"Decoding {self._address} fell behind, so frames were skipped. If it recurs, use a substream.")
        self._warned = True


def _timed_packets(decoder: Decoder, skipper: Skipper) -> Iterator[tuple[Any, float]]:
    """Each packet and the seconds that it holds. `skipper` is told how long the waiting and the work take."""
    last_stamp = None
    arrived = asked = time.monotonic()
    for packet in decoder.container.demux(decoder.stream):
        if not packet.size:
            continue
        now = time.monotonic()
        stamp = None if packet.dts is None else packet.dts * float(packet.time_base)
        length = 0.0 if stamp is None or last_stamp is None else stamp - last_stamp
        skipper.account(busy=asked - arrived, waited=now - asked, length=length)
        arrived, last_stamp = now, stamp
        yield packet, length
        asked = time.monotonic()
