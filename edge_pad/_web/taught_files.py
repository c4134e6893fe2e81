"""What the page keeps for a bundle that it teaches: each lesson's picture, and the model that it began from."""

import contextlib
import hashlib
import itertools
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from edge_pad._base import EdgePadError, read_bytes, write_whole
from edge_pad._config import MODELS
from edge_pad._sinks import folder_name, topic_word
from edge_pad._web.folders import TAUGHT

_ORIGIN = ".origin.json"
_LESSON_NAME = re.compile(r"[0-9a-f]{16}\.jpg")
_MOST_BYTES = 1 << 26


def lesson_name(jpeg: bytes) -> str:
    """The same picture is the same lesson, so labelling it again corrects it."""
    return f"{hashlib.sha256(jpeg).hexdigest()[:16]}.jpg"


class TaughtFiles:
    """The pictures lie in a folder for each label, as `edge-pad learn --data` reads them."""

    def __init__(self, root: Path, bundle: Path) -> None:
        self.bundle = bundle
        self._root, self._folder = root, root / TAUGHT / folder_name(bundle.stem)

    @classmethod
    def new(cls, root: Path, camera: str, sensor: str) -> "TaughtFiles":
        """Under a name that no other file has."""
        stem = topic_word(f"{camera}-{sensor}")
        stems = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        choices = (cls(root, root / MODELS / f"{stem}.pad") for stem in stems)
        return next(files for files in choices if not any(map(os.path.lexists, (files.bundle, files._folder))))

    @property
    def exist(self) -> bool:
        return self._folder.is_dir()

    @property
    def origin(self) -> dict[str, Any] | None:
        """The sensor's settings before its first lesson, if the page made this bundle."""
        path = self._folder / _ORIGIN
        if self.bundle.parent != self._root / MODELS or not path.is_file():
            return None
        try:
            return msgspec.json.decode(read_bytes(path, _MOST_BYTES), type=dict[str, Any])
        except msgspec.DecodeError:
            return None

    def begin(self, origin: dict[str, Any]) -> None:
        self.bundle.parent.mkdir(exist_ok=True)
        self._write(self._folder / _ORIGIN, msgspec.json.encode(origin))

    def end(self) -> None:
        """Removes the bundle that the page made, once no lesson is left."""
        self.bundle.unlink(missing_ok=True)
        (self._folder / _ORIGIN).unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._folder.rmdir()

    def has(self, name: str | None, label: str) -> bool:
        """Lessons from the command line have no picture here."""
        return (
            bool(name and _LESSON_NAME.fullmatch(name))
            and self._is_inside(path := self._path(name, label))
            and path.is_file()
        )

    def picture(self, name: str, label: str) -> bytes:
        return read_bytes(self._path(name, label), _MOST_BYTES)

    def add(self, jpeg: bytes, label: str) -> None:
        self._write(self._path(lesson_name(jpeg), label), jpeg)

    def remove(self, name: str, label: str, new_label: str | None) -> None:
        """Where a disk ignores letter case, the picture under a respelled label is the same file."""
        is_kept = new_label and self.has(name, label) and self._path(name, label).samefile(self._path(name, new_label))
        if self.has(name, label) and not is_kept:
            self._path(name, label).unlink()
            with contextlib.suppress(OSError):
                self._path(name, label).parent.rmdir()

    def _path(self, name: str | None, label: str) -> Path:
        return self._folder / folder_name(label) / str(name)

    def _write(self, path: Path, content: bytes) -> None:
        if not self._is_inside(path):
            raise EdgePadError(
                f"A link leads out of the folder {TAUGHT}, so the lesson cannot be kept. Remove the link."
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, content, mode=0o660)  # not for other users

    def _is_inside(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self._root / TAUGHT))
