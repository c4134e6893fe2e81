"""The pictures in an MJPEG stream, found by their own structure, since cameras get boundaries and headers wrong."""

import re
from collections.abc import Callable, Iterator

from edge_pad._sources.frame import Broken

MOST_BYTES = 64 << 20  # of one picture

JPEG, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"
PICTURE_START = re.compile(JPEG + rb"|\x89PNG\r\n")
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")  # those that it leaves out stand inside the compressed data
_PNG_END = re.compile(rb"IEND\xae\x42\x60\x82")
_LONGEST_MATCH = 8


def pictures_in(read: Callable[[], bytes], is_whole: bool = False) -> Iterator[bytes]:
    """Each JPEG or PNG, as soon as its last byte has come. With `is_whole`, the data cannot end inside a picture."""
    data = _Data(read)
    try:
        while True:
            data.take(data.find(PICTURE_START, 0)[0])
            yield _jpeg(data) if data.held.startswith(JPEG) else data.take(data.find(_PNG_END, 0)[1])
    except EOFError:
        if is_whole and data.held.startswith(JPEG):
            yield bytes(data.held) + _JPEG_END


class _Data:
    def __init__(self, read: Callable[[], bytes]) -> None:
        self._read, self.held = read, bytearray()

    def need(self, count: int) -> None:
        while len(self.held) < count:
            if len(self.held) > MOST_BYTES:
                raise Broken(f"it sends {MOST_BYTES >> 20} MB without a whole JPEG or PNG picture")
            if not (more := self._read()):
                raise EOFError
            self.held += more

    def find(self, pattern: re.Pattern[bytes], start: int) -> tuple[int, int]:
        while not (found := pattern.search(self.held, start)):
            start = max(start, len(self.held) - _LONGEST_MATCH)
            self.need(len(self.held) + 1)
        return found.span()

    def take(self, count: int) -> bytes:
        taken = bytes(self.held[:count])
        del self.held[:count]
        return taken


def _jpeg(data: _Data) -> bytes:
    """Each segment is skipped by its length, because one may hold a thumbnail, which is a whole JPEG too."""
    position = 2
    while True:
        start, end = data.find(_MARKER, position)
        if data.held[start:end] == _JPEG_END:
            return data.take(end)
        if data.held[start:end] == JPEG[:2]:  # the next one begins: some cameras leave the end out
            return data.take(start) + _JPEG_END
        data.need(end + 2)
        position = end + int.from_bytes(data.held[end : end + 2], "big")
