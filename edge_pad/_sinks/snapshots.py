"""Each event's frame as a JPEG, and its clip, in a folder for each label. The oldest make room, and clips go first.

A snapshot's comment, and a clip's last box, hold a digest of the path that it was written to. So a file that the user
has moved or copied, as into another label's folder, is no longer ours: it is neither counted nor deleted.
"""

import os
import re
from collections.abc import Callable
from datetime import timezone
from functools import partial
from pathlib import Path

from edge_pad._base import EdgePadError, write_whole
from edge_pad._sinks.messages import Clip, Notice
from edge_pad._sinks.names import digest, folder_name
from edge_pad._sinks.outlets import Sink
from edge_pad._sinks.pictures import as_jpeg
from edge_pad._sinks.warn_once import WarnOnce, reason_for
from edge_pad._sources import SNAPSHOT, mp4_of

CAP_VARIABLE = "EDGE_PAD_SNAPSHOTS_MB"

_USUAL_CAP = "500"
_BLOCK = 4096  # a file takes whole blocks of the disk
_HEAD = 64  # bytes at the start of a JPEG or the end of an MP4, within which our mark lies


class Snapshots(Sink):
    """For the sensors that name a folder. A failure is a warning: the answers matter more than their pictures."""

    def __init__(self) -> None:
        self._folders: dict[Path, _Folder] = {}
        self._complaints: dict[tuple[str, str], WarnOnce] = {}

    def event(self, notice: Notice) -> None:
        if notice.snapshot and (name := notice.settings.snapshots):
            shot = notice.shot
            notice.snapshot.set_result(shot and self._save(name, notice, ".jpg", partial(as_jpeg, shot, None)))

    def clip(self, clip: Clip) -> None:
        if isinstance(name := clip.notice.settings.clips, str):
            self._save(name, clip.notice, ".mp4", lambda mark: mp4_of(clip.parts) + _free_box(mark))

    def _save(self, name: str, notice: Notice, suffix: str, marked: Callable[[bytes], bytes]) -> str | None:
        """`marked` gives the file's content, with a mark in it."""
        what = "Clips" if suffix == ".mp4" else "Snapshots"
        complaint = self._complaints.setdefault((name, suffix), WarnOnce(f"{what} are not being saved"))
        try:
            root = checked_folder(name)
            folder = self._folders.get(root) or self._folders.setdefault(root, _Folder(root))
            path = root / f"{_file_name(notice)}{suffix}"
            folder.add(path, marked(_mark(path)))
        except (OSError, EdgePadError) as error:
            complaint.make(complaint.reason or reason_for(error))
            return None
        complaint.withdraw()
        return str(path)


def _file_name(notice: Notice) -> str:
    """By the time in UTC; or for a recording that has no clock, by its name and the time into it."""
    event = notice.event
    if notice.untimed:
        minutes, seconds = divmod(round(event.time, 3), 60)
        name = folder_name(str(Path(notice.untimed, event.clip or "file").parent))  # with a clip's own folders
        stamp = f"{name}_{minutes // 60:02.0f}h{minutes % 60:02.0f}m{seconds:06.3f}s"
    else:
        stamp = f"{event.at.astimezone(timezone.utc):%Y%m%dT%H%M%S.%f}"[:-3] + "Z"
    label = f"no {event.label}" if event.count == 0 else event.label
    clip = f"_{folder_name(Path(event.clip).stem)}" if event.clip else ""
    return f"{folder_name(label)}/{stamp}_frame{event.frame:06}{clip}"


def checked_folder(name: str) -> Path:
    _cap()
    try:
        os.makedirs(name, exist_ok=True)
    except OSError as error:
        raise EdgePadError(f"Cannot keep snapshots in {name}: {error.strerror}. Give a folder.") from error
    if not os.access(name, os.W_OK):
        raise EdgePadError(f"Cannot keep snapshots in {name}: it is read-only.")
    return Path(os.path.realpath(name))


class _Folder:
    def __init__(self, root: Path) -> None:
        earlier = sorted(filter(_is_ours, root.glob(f"*/{SNAPSHOT}")), key=lambda path: (os.path.getmtime(path), path))
        self._kept = {str(path): _on_disk(path.lstat().st_size) for path in earlier}  # the oldest first
        self._used = sum(self._kept.values())

    def add(self, path: Path, content: bytes) -> None:
        size, cap = _on_disk(len(content)), _cap()
        pictures = sum(own for one, own in self._kept.items() if one.endswith(".jpg")) if path.suffix == ".mp4" else 0
        if size + pictures > cap:
            raise EdgePadError(f"{CAP_VARIABLE} leaves no room for one.")
        self._used -= self._kept.pop(str(path), 0)  # a recording that is watched again gives the same names
        while self._used + size > cap:
            oldest = next((one for one in self._kept if one.endswith(".mp4")), None) or next(iter(self._kept))
            if _is_ours(Path(oldest)):
                os.unlink(oldest)
            self._used -= self._kept.pop(oldest)
        path.parent.mkdir(exist_ok=True)
        write_whole(path, content, mode=0o660)  # not for other users
        self._kept[str(path)] = size
        self._used += size


def _mark(path: Path) -> bytes:
    return f"edge-pad {digest(str(path))}".encode()


def _free_box(content: bytes) -> bytes:
    """A part of an MP4 that players skip."""
    return (8 + len(content)).to_bytes(4, "big") + b"free" + content


def _is_ours(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            if path.suffix == ".mp4":
                file.seek(-_HEAD, os.SEEK_END)
            return _mark(path) in file.read(_HEAD)
    except OSError:
        return False


def _cap() -> float:
    text = os.environ.get(CAP_VARIABLE) or _USUAL_CAP
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not float(text):
        raise EdgePadError(f"{CAP_VARIABLE} must be a number of megabytes above 0, such as 500, not {text!r}.")
    return float(text) * 1e6


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK
