"""--state: what the gate has learned and a line's totals, kept over a restart. Damage to it never stops a run."""

import contextlib
import hashlib
import json
import os
from pathlib import Path

import msgspec

from edge_pad._base import EdgePadError, locked, log, read_bytes, write_whole
from edge_pad._rules import Totals
from edge_pad._sinks import WarnOnce
from edge_pad._stream import FrameStream

_MOST_BYTES = 1 << 20
_OPENING = b'{"gate":'


def _may_be_ours(content: bytes) -> bool:
    """A power cut can leave a file short, or full of zeros."""
    start = b"".join(content.partition(b"\0")[0].split())[: len(_OPENING)]
    return _OPENING.startswith(start) and (bool(start) or not content.strip(b"\0 \r\n"))


def totals_path(folder: Path, camera: str, sensor: str) -> str | None:
    """The state file of a sensor that has a line, and was given none. It is None if the folder cannot be made."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        log.warning(f"Totals cannot be kept in {folder}: {error.strerror}. Give a file with --state.")
        return None
    return str(folder / f"{hashlib.sha256(json.dumps([camera, sensor]).encode()).hexdigest()[:16]}.json")


class StateFile:
    """No other sensor may use the file until this is closed."""

    def __init__(self, path: str) -> None:
        self._path, self._complaint = path, WarnOnce("The state is not being saved")
        self._content = read_bytes(path, _MOST_BYTES) if os.path.isfile(path) else None
        if self._content is not None and not _may_be_ours(self._content):
            raise EdgePadError(f"{path} is no state file, and would be lost. Give --state another name.")
        self._lock = contextlib.ExitStack()
        self._lock.enter_context(locked(path, wait=False))

    def restore(self, stream: FrameStream, totals: Totals) -> None:
        try:
            if self._content is not None:
                saved = msgspec.json.decode(self._content, type=dict)
                totals.update(msgspec.convert(saved.get("totals", {}), Totals))
                stream.restore(saved)
        except (ValueError, msgspec.DecodeError, RecursionError):
            log.warning(f"{self._path} is damaged or of another version, so the scene is learned afresh.")

    def save(self, stream: FrameStream, totals: Totals) -> None:
        try:
            counted = {"totals": {label: dict(own) for label, own in dict(totals).items()}} if totals else {}
            write_whole(self._path, json.dumps(stream.learned() | counted).encode())
            self._complaint.withdraw()
        except EdgePadError as error:
            self._complaint.make(str(error))

    def close(self) -> None:
        self._lock.close()
