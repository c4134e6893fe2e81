"""--state: what the gate has learned, kept over a restart. Damage to it costs only speed, and never stops a run."""

import json
import os

import msgspec

from edge_pad._base import EdgePadError, log, read_bytes, write_whole
from edge_pad._stream import FrameStream

_MOST_BYTES = 1 << 20
_OPENING = b'{"gate":'


def _may_be_ours(content: bytes) -> bool:
    """A power cut can leave a file short, or full of zeros."""
    start = b"".join(content.partition(b"\0")[0].split())[: len(_OPENING)]
    return _OPENING.startswith(start) and (bool(start) or not content.strip(b"\0 \r\n"))


class StateFile:
    def __init__(self, path: str, shortcuts: FrameStream) -> None:
        self._path, self._shortcuts = path, shortcuts
        self._failing = False
        if os.path.isfile(path):
            content = read_bytes(path, _MOST_BYTES)
            if not _may_be_ours(content):
                raise EdgePadError(f"{path} is no state file, and would be lost. Give --state another name.")
            self._restore(content)

    def save(self) -> None:
        try:
            write_whole(self._path, json.dumps(self._shortcuts.learned()).encode())
            self._failing = False
        except EdgePadError as error:
            if not self._failing:
                log.warning(str(error))
            self._failing = True

    def _restore(self, content: bytes) -> None:
        try:
            self._shortcuts.restore(msgspec.json.decode(content, type=dict))
        except (ValueError, msgspec.DecodeError, RecursionError):
            log.warning(f"{self._path} is damaged or of another version, so the scene is learned afresh.")
