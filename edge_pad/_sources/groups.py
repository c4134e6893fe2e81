"""Decoding on demand. The packets of each group of pictures (GOP) are held, and decoded when a picture is asked for.

A group starts only at a packet from which decoding gives the very same pictures as decoding from the start does. Its
n-th picture is then the n-th that the decoder gives, with or without B-frames. Packets that belong to no such group,
as with open groups, intra refresh and other codecs, are decoded as they come.
"""

import dataclasses
import heapq
import itertools
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from edge_pad._base import Size
from edge_pad._sources.decoder import Codec, Decoded
from edge_pad._sources.frame import Planes, Region

MOST_BYTES, MOST_PACKETS = 16 << 20, 1500  # held of one group; from there on it is decoded as it comes
_LONGEST_CATCH_UP = 0.8  # seconds of decoding that a live camera may put off
_H264_SLICES, _H264_IDR = range(1, 6), 5  # types of NAL unit
_H265_SLICES, _H265_IDR, _H265_ANY_KEY = range(32), (19, 20), range(16, 22)


@dataclasses.dataclass(eq=False)
class GroupSizes:
    """What is known of a group without decoding it."""

    sizes: list[int] = dataclasses.field(default_factory=list)  # of its packets so far, in bytes
    decoded: int = 0  # so many of its pictures, from the first on
    dozing: bool = False  # few of its pictures will be asked for, so a live camera need not decode ahead


class _Group:
    def __init__(self, number: int, dozing: bool) -> None:
        self.number, self.known = number, GroupSizes(dozing=dozing)
        self.packets: list[Any] = []
        self.bytes = self.pictures = 0  # held; given out
        self.is_complete = False
        self.size: Size | None = None


class _Cursor:
    """A decoder, and how far it has got in a group."""

    def __init__(self, codec: Codec) -> None:
        self.codec, self.lock = codec, threading.RLock()
        self.group, self.fed, self.place = -1, 0, -1  # the group's number, its packets fed, its last picture's place
        self.ready: deque[Decoded] = deque()
        self.seconds = 0.0  # that a packet after the key frame has lately taken
        self._picture: Decoded | None = None

    def move_to(self, group: _Group, place: int) -> Decoded | None:
        """Where damage has cost the group some pictures, the last one stands for them."""
        if group.number != self.group or place < self.place:
            self.codec.flush()
            self.ready.clear()
            self.group, self.fed, self.place, self._picture = group.number, 0, -1, None
        while self.place < place and (self.ready or self.fed < len(group.packets) + group.is_complete):
            if self.ready:
                self._picture, self.place = self.ready.popleft(), self.place + 1
                continue
            began = time.thread_time()
            self.ready += self.codec.decode(group.packets[self.fed] if self.fed < len(group.packets) else None)
            if self.fed:
                self.seconds += 0.05 * (time.thread_time() - began - self.seconds)
            self.fed += 1
        return self._picture


class HeldPicture:
    """A picture that is decoded when its pixels are first asked for. Any thread may ask, at any time."""

    def __init__(self, groups: "GroupDecoder", group: _Group, stamp: int | None) -> None:
        self.group, self.place, self.stamp = group.known, group.pictures, stamp
        self.packets = len(group.packets)  # that the group had when this picture was complete
        self._content: Decoded | tuple[GroupDecoder, _Group] = groups, group
        self._lock = threading.Lock()

    @property
    def is_decoded(self) -> bool:
        return isinstance(self._content, Decoded)

    def decoded(self) -> Decoded:
        with self._lock:
            if not isinstance(self._content, Decoded):
                groups, group = self._content
                self._content = groups.picture(group, self.place)  # and the packets are let go
            return self._content

    @property
    def size(self) -> Size:
        content = self._content
        if isinstance(content, Decoded):
            return content.size
        groups, group = content
        return group.size or groups.picture(group, 0).size

    def planes(self, region: Region | None) -> Planes:
        return self.decoded().planes(region)

    def rgb(self) -> np.ndarray:
        return self.decoded().rgb()


class GroupDecoder:
    """Packets in, pictures out. If it is `live`, the thread that feeds it decodes ahead, unless the group is dozing."""

    def __init__(self, codec: Codec, live: bool = False) -> None:
        self._main, self._live = _Cursor(codec), live
        self._second: _Cursor | None = None
        self._can_hold = codec.context.name in ("h264", "hevc", "mjpeg")
        self._group: _Group | None = None  # None while packets are decoded as they come
        self._stamps: list[tuple[bool, int]] = []  # a heap, of the packets whose pictures are still to be given out
        self._latest: Decoded | None = None  # it stands in for a group that gives no picture at all
        self._numbers = itertools.count()

    def feed(self, packet: Any) -> Iterator[Decoded | HeldPicture]:
        """The pictures that `packet` completes. None stands for the end."""
        before = self._group
        if packet is not None and packet.is_keyframe and packet.has_sidedata("new_extradata"):
            self._can_hold = False  # only a decoder that gets this very packet learns the new parameters
            self._second = self._second or _Cursor(self._main.codec.twin())
        if packet is None or (self._can_hold and packet.is_keyframe and _starts_group(self._main.codec, packet)):
            if before is None:
                yield from self._main.codec.decode(None)
            else:
                before.is_complete = True
                yield from self._give_out(before, keep=0)
            if packet is None:
                return
            self._second = None if self._live else self._second  # a camera seldom goes back, and memory is short
            self._group = _Group(next(self._numbers), dozing=bool(before and before.known.dozing))
        elif before and (not self._can_hold or before.bytes > MOST_BYTES or len(before.packets) >= MOST_PACKETS):
            yield from self._let_go(before)
        if (group := self._group) is None:
            yield from self._main.codec.decode(packet)
            return
        group.packets.append(packet)
        group.known.sizes.append(packet.size)
        group.bytes += packet.size
        if not packet.is_discard:  # by an edit list: it is decoded for the sake of later ones, and never shown
            heapq.heappush(self._stamps, (packet.pts is None, packet.pts or 0))
        yield from self._give_out(group, keep=self._main.codec.context.reorder_depth)

    def picture(self, group: _Group, place: int) -> Decoded:
        shown = self._decode(group, place) or self._latest
        assert shown is not None
        group.size, group.known.decoded = group.size or shown.size, max(group.known.decoded, place + 1)
        return shown

    def _decode(self, group: _Group, place: int) -> Decoded | None:
        while True:
            cursor = self._cursor_for(group, place)
            with cursor.lock:
                if cursor is not self._main or self._group is not None:  # or it has just been taken for other packets
                    picture = cursor.move_to(group, place)
                    self._latest = picture or self._latest
                    return picture

    def _cursor_for(self, group: _Group, place: int) -> _Cursor:
        """A second decoder serves for going back. In a dozing file they take turns, so one waits in the last group."""
        main = [] if self._group is None else [self._main]
        for cursor in filter(None, [*main, self._second]):
            if cursor.group == group.number and cursor.place <= place:
                return cursor
        if main and self._main.group < group.number and (self._live or not group.known.dozing):
            return self._main
        second = self._second = self._second or _Cursor(self._main.codec.twin())
        return min([second, *main], key=lambda cursor: cursor.group)

    def _give_out(self, group: _Group, keep: int) -> Iterator[HeldPicture]:
        """A decoder that reorders frames gives each one only `keep` packets later."""
        while len(self._stamps) > keep:
            is_unstamped, stamp = heapq.heappop(self._stamps)
            must_show = not group.pictures and (self._live or self._latest is None)
            if must_show and self._decode(group, 0) is None:
                continue
            picture = HeldPicture(self, group, None if is_unstamped else stamp)
            group.pictures += 1
            if must_show or (self._live and not group.known.dozing):
                self._can_hold &= not picture.decoded().is_interlaced  # then a packet may be half a frame
            elif self._live and (picture.place - group.known.decoded) * self._main.seconds > _LONGEST_CATCH_UP:
                self.picture(group, group.known.decoded)
            yield picture

    def _let_go(self, group: _Group) -> list[Decoded]:
        """Catch up with a group that is too long to hold, and give the pictures that are not out yet."""
        main = self._main
        with main.lock:
            main.move_to(group, group.pictures - 1)
            rest = [*main.ready, *(one for packet in group.packets[main.fed :] for one in main.codec.decode(packet))]
            main.group, self._group = -1, None
            main.ready.clear()
        group.is_complete = True
        self._stamps.clear()
        return rest


def _starts_group(codec: Codec, packet: Any) -> bool:
    """Containers also flag the recovery points of open groups and of intra refresh as key frames. IDR frames are sure.

    So is any key frame of H.265 where frames are not reordered, since none can then lean on the group before.
    """
    context = codec.context
    if context.name == "mjpeg":
        return True
    headers = _nal_headers(bytes(packet), context.name, context.extradata or b"")
    if context.name == "h264":
        return next((kind for header in headers if (kind := header & 31) in _H264_SLICES), None) == _H264_IDR
    first = next((kind for header in headers if (kind := header >> 1 & 63) in _H265_SLICES), None)
    return first in (_H265_IDR if context.reorder_depth else _H265_ANY_KEY)


def _nal_headers(content: bytes, codec: str, extradata: bytes) -> Iterator[int]:
    """The first byte of each NAL unit. MP4 and Matroska put a length before each, and the others a start code."""
    if not extradata.startswith(b"\1"):
        yield from (found[1][0] for found in re.finditer(b"\0\0\1(.)", content, re.DOTALL))
        return
    stated = extradata[4:5] if codec == "h264" else extradata[21:22]
    at, width = 0, (int.from_bytes(stated, "big") & 3) + 1
    while at + width < len(content):
        yield content[at + width]
        at += width + int.from_bytes(content[at : at + width], "big")
