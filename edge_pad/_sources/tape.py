"""A source's last packets, from which clips are cut."""

import itertools
import math
import threading
from collections import deque
from typing import Any, NamedTuple

from edge_pad._sources.decoder import Decoder
from edge_pad._sources.mp4 import CODEC_TAGS, LONGEST_STEP, Coding, Footage

MOST_TAPE_BYTES = 48 << 20


class _TapedGroup(NamedTuple):
    start: float
    coding: Coding
    packets: list[Any]  # from a key frame on


class Tape:
    """A ring of whole groups of pictures. One thread adds to it, while another cuts from it."""

    def __init__(self) -> None:
        self.seconds = 0.0  # how far back it reaches; with 0, it is off
        self.keep_from = math.inf  # the start of a clip that is under way
        self.time, self.bytes = 0.0, 0  # seconds of video so far, without its gaps; what it holds
        self._groups: deque[_TapedGroup] = deque()
        self._lock, self._stamp = threading.Lock(), 0

    def add(self, decoder: Decoder, packet: Any) -> None:
        if not (self.seconds or self._groups) or decoder.context.name not in CODEC_TAGS:
            return
        with self._lock:
            groups, stamp = self._groups, packet.dts or 0
            is_known = bool(groups) and groups[-1].coding.decoder is decoder
            if not (is_known or packet.is_keyframe):
                return
            coding = groups[-1].coding if is_known else Coding(decoder)
            step, self._stamp = (stamp - self._stamp) * coding.unit, stamp
            self.time += step if is_known and 0 < step < LONGEST_STEP else coding.step
            if packet.is_keyframe:
                groups.append(_TapedGroup(self.time, coding, []))
            groups[-1].packets.append(packet)
            self.bytes += packet.size
            while len(groups) > 1 and groups[1].start <= min(self.time - self.seconds, self.keep_from):
                self._drop_oldest()
            while groups and (self.bytes > MOST_TAPE_BYTES or not self.seconds):
                self._drop_oldest()

    def cut(self, start: float, end: float) -> Footage:
        """The groups that reach into this time."""
        with self._lock:
            first = max((group.start for group in self._groups if group.start <= start), default=start)
            chosen = [group for group in self._groups if first <= group.start <= end]
            by_coding = itertools.groupby(chosen, lambda group: group.coding)
            return [(coding, [packet for group in own for packet in group.packets]) for coding, own in by_coding]

    def forget(self, until: float) -> None:
        with self._lock:
            while self._groups and self._groups[0].start <= until:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        self.bytes -= sum(packet.size for packet in self._groups.popleft().packets)
