"""A live stream's packets. Decoding is most of a camera's cost, so it is put off or left out where it can be."""

import dataclasses
import itertools
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

from edge_pad._base import log
from edge_pad._sources.decoder import Decoder
from edge_pad._sources.frame import LONGEST_BLANK, STALL, Broken, Pictures, WantedAt
from edge_pad._sources.groups import GroupDecoder
from edge_pad._sources.tape import Tape

QUICK_START = {"analyzeduration": "200000", "fpsprobesize": "0"}  # in microseconds; what is probed arrives late

_MOST_BACKLOG = 0.7  # seconds that decoding may fall behind, before it jumps to the next key frame
_LEAST_REST = 0.3  # seconds; a shorter one is not worth the risk that the next key frame comes late
_KEY_SLACK = 0.2  # seconds that a wanted picture may come late, if it can then be a key frame
_LARGEST_BATCH = 4  # packets
_LONGEST_GROUP = 300.0  # seconds without a key frame; cameras that save bandwidth go up to a minute
_LONGEST_STEP = 1.0  # seconds between two packets; more is a jump of the time stamps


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


class LiveDecoding:
    def __init__(self, name: str, tape: Tape | None = None) -> None:
        self._name, self._tape = name, tape
        self._warned = False

    def pictures(self, decoder: Decoder, wanted_at: WantedAt, comes_in_bursts: bool = False) -> Pictures:
        """Packets that come in bursts, as a playlist's segments do, are spread out by their own times."""
        skipper, groups = Skipper(), GroupDecoder(decoder, live=True)
        give_up_at = time.monotonic() + _LONGEST_GROUP  # unless a picture comes
        batch: list[Any] = []  # decoding several packets at a time, with warm caches, costs a tenth less
        for packet, length in _timed_packets(decoder, skipper, comes_in_bursts):
            now = time.monotonic()
            if self._tape:
                self._tape.add(decoder, packet)
            if skipper.behind:
                self._warn_once()
            if skipper.wants(packet.is_keyframe, now, wanted_at()):
                batch.append(packet)
                give_up_at = min(give_up_at, now + LONGEST_BLANK) if packet.is_keyframe else give_up_at
            else:
                batch.clear()
            if batch and (packet.is_keyframe or now + length >= wanted_at() or len(batch) >= _LARGEST_BATCH):
                for picture in [picture for held in batch for picture in groups.feed(held)]:
                    give_up_at = now + _LONGEST_GROUP
                    yield picture
                batch.clear()
            else:
                yield None
            if now < wanted_at() - LONGEST_BLANK:  # nothing is decoded during a long rest
                give_up_at = wanted_at() + _LONGEST_GROUP
            if now > give_up_at:
                raise Broken("it sends nothing that can be decoded")
        for held in (*batch, None):
            yield from groups.feed(held)

    def _warn_once(self) -> None:
        if not self._warned:
            log.warning(f"Decoding {self._name} fell behind, so frames were skipped. If it recurs, use a substream.")
        self._warned = True


def _timed_packets(decoder: Decoder, skipper: Skipper, spread: bool) -> Iterator[tuple[Any, float]]:
    """Each packet and the seconds that it holds. `skipper` is told how long the waiting and the work take."""
    last_stamp = None
    arrived = asked = due = time.monotonic()
    for packet in decoder.container.demux(decoder.stream):
        if not packet.size:
            continue
        stamp = None if packet.dts is None else packet.dts * float(packet.time_base)
        length = 0.0 if stamp is None or last_stamp is None else stamp - last_stamp
        if spread:  # a late segment puts off all after it, or each would be rushed through, and most frames skipped
            due += min(max(length, 0), _LONGEST_STEP)
            due += min(max(time.monotonic() - max(due, asked), 0), STALL)
            time.sleep(max(due - time.monotonic(), 0))
        now = time.monotonic()
        skipper.account(busy=asked - arrived, waited=now - asked, length=length)
        arrived, last_stamp = now, stamp
        yield packet, length
        asked = time.monotonic()
