"""Each event's frame as a JPEG, in a folder for each label. The oldest ones make room for new ones."""

import collections
import io
import os
import re
from datetime import datetime, timezone
from pathlib import Path

from PIL import Image, ImageDraw

from edge_pad._base import EdgePadError, log, write_whole
from edge_pad._cli.watch.names import folder_name
from edge_pad._sources import Frame

CAP_VARIABLE = "EDGE_PAD_SNAPSHOTS_MB"

_USUAL_CAP = "500"
_BLOCK = 4096  # a file takes whole blocks of the disk
_OURS = re.compile(r"\d{8}T\d{6}\.\d{3}Z_frame\d+\.jpg")  # no other file is counted or deleted
_OUTLINE = (255, 40, 40)


class Snapshots:
    def __init__(self, folder: str) -> None:
        self._folder, self._cap = Path(folder), _cap()
        self._failing = False
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            earlier = [path for path in self._folder.glob("*/*.jpg") if _OURS.fullmatch(path.name)]
            earlier.sort(key=lambda path: path.name)
            self._kept = collections.deque((str(path), _on_disk(path.lstat().st_size)) for path in earlier)
        except OSError as error:
            raise EdgePadError(f"Cannot keep snapshots in {folder}: {error.strerror}. Give a folder.") from error
        if not os.access(folder, os.W_OK):
            raise EdgePadError(f"Cannot keep snapshots in {folder}: it is read-only.")
        self._used = sum(size for _, size in self._kept)

    def save(self, frame: Frame, label: str) -> None:
        """A failure, such as a full disk, is a warning: the answers matter more than their pictures."""
        stamp = f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%f}"[:-3]
        path = self._folder / folder_name(label) / f"{stamp}Z_frame{frame.number:06}.jpg"
        try:
            self._write(path, _jpeg(frame))
            self._failing = False
        except (OSError, EdgePadError) as error:
            if not self._failing:
                log.warning(f"Snapshots are not being saved: {error}")
            self._failing = True

    def _write(self, path: Path, content: bytes) -> None:
        size = _on_disk(len(content))
        if size > self._cap:
            raise EdgePadError(f"one is larger than {CAP_VARIABLE} allows.")
        while self._used + size > self._cap:
            oldest, freed = self._kept[0]
            Path(oldest).unlink(missing_ok=True)
            self._kept.popleft()
            self._used -= freed
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content)
        self._kept.append((str(path), size))
        self._used += size


def _cap() -> float:
    text = os.environ.get(CAP_VARIABLE) or _USUAL_CAP
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or not float(text):
        raise EdgePadError(f"{CAP_VARIABLE} must be a number of megabytes above 0, such as 500, not {text!r}.")
    return float(text) * 1e6


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _jpeg(frame: Frame) -> bytes:
    """The whole picture. The outline lies just outside the region, so it hides nothing that the model saw."""
    image = Image.fromarray(frame.picture.rgb())
    if frame.region:
        x, y, width, height = frame.region
        pen = max(2, image.width // 320)
        box = (x - pen, y - pen, x + width + pen - 1, y + height + pen - 1)
        ImageDraw.Draw(image).rectangle(box, outline=_OUTLINE, width=pen)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()
