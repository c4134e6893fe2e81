"""The settings file of `serve`: reading it, noticing that it has changed, and changing it."""

import contextlib
import os
import stat
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError, PathLike, decode_text, file_stamp, locked, log, read_bytes, write_whole
from edge_pad._config.settings import Settings
from edge_pad._config.validation import Mistake, as_key, located, settings_in
from edge_pad._config.yaml_edit import as_line, with_entry, with_key_renamed, without_entry
from edge_pad._config.yaml_outline import outline

_MOST_BYTES = 1 << 20
_TITLE = "# The cameras of `edge-pad serve`. Change them here or on its page: either is taken up at once.\n"


class Draft:
    """The file's text while it is being changed. A path is a list of keys, such as ["cameras", "yard", "max_fps"]."""

    def __init__(self, text: str) -> None:
        self.text, self.before = text, settings_in(text)
        self._meant = _unshared(_data(text))  # the same changes, made to plain data

    def set(self, path: Sequence[str], value: Any) -> None:
        """None removes the entry."""
        parent, path = self._find(path)
        if value is not None:
            parent[path[-1]] = value
            self.text = with_entry(self.text, path, value)
        elif parent.pop(path[-1], None) is not None:
            self.text = without_entry(self.text, path)
            if _at(_data(self.text), path) is not None:  # it comes from an alias, so it is overruled
                self.text = with_entry(self.text, path, None)

    def rename(self, path: Sequence[str], name: str) -> None:
        parent, path = self._find(path)
        parent[name] = parent.pop(path[-1])
        self.text = with_key_renamed(self.text, path, name)

    def checked(self) -> Settings:
        """Refuses a text that does not say what was meant, as when an anchor carries a change to another camera."""
        try:
            meant = settings_in(as_line(self._meant))
        except EdgePadError as error:
            raise error.__cause__ if isinstance(error.__cause__, Mistake) else error from None
        with contextlib.suppress(EdgePadError):
            if (written := settings_in(self.text)) == meant:
                return written
        raise EdgePadError("The file shares these settings through an &anchor. Make this change in the file itself.")

    def _find(self, path: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
        """The mapping that holds the entry, and the path as the file spells it. Keys and names take turns in it."""
        parent, spelt = self._meant, list(path)
        for depth, key in enumerate(path):
            if depth % 2 == 0:
                spelt[depth] = next((one for one in parent if as_key(one) == key), key)
            if depth + 1 < len(path):
                parent[spelt[depth]] = parent.get(spelt[depth]) or {}
                parent = parent[spelt[depth]]
        return parent, spelt


class ConfigFile:
    """`apply` gets the settings at first, and after each change that leaves them whole. A missing file is empty."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(os.path.abspath(path))
        self.folder = self.path.parent
        self.error: str | None = None  # why the file's present text is not in force
        self.apply: Callable[[Settings], None] = lambda settings: None
        self._changing = threading.RLock()
        self._stamp = self._stamp_before = file_stamp(self.path)
        if not self.folder.is_dir():
            raise EdgePadError(f"There is no folder {self.folder}. Make it, or give a file in another.")
        self.written = self._parsed(self._text())  # with paths as they are written
        self.settings = located(self.written, self.folder)

    def poll(self) -> None:
        """Take up a changed file, once it has stayed the same from one call to the next: an editor may be writing."""
        with self._changing:
            stamp, before = file_stamp(self.path), self._stamp_before
            self._stamp_before = stamp
            if stamp == self._stamp or stamp != before:
                return
            self._stamp = stamp
            try:
                if stamp is None:
                    raise EdgePadError(f"{self.path.name} is gone. Put it back.")
                self._take_up(self._parsed(self._text()))
                log.info(f"Took up the changed {self.path.name}.")
            except EdgePadError as error:
                self.error = f"{error} The earlier settings go on."
                log.warning(self.error)

    @contextlib.contextmanager
    def changing(self) -> Iterator[Draft]:
        """Writes the draft whole or not at all, and takes it up."""
        with self._changing, locked(self.path):
            if self.written.cameras and not self.path.exists():
                raise EdgePadError(f"{self.path.name} is gone. Put it back, or start edge-pad again.")
            text = self._text()
            self._parsed(text)
            draft = Draft(text)
            yield draft
            written = draft.checked()
            if draft.text != text:
                write_whole(self.path, draft.text.encode(), mode=0o600)  # it may hold passwords
            if _logins(written) - _logins(draft.before):
                with contextlib.suppress(PermissionError):  # a FAT memory card has no permissions
                    self.path.chmod(self.path.stat().st_mode & ~stat.S_IRWXO)
            self._stamp = file_stamp(self.path)
            self._take_up(written)

    def _take_up(self, written: Settings) -> None:
        self.written, self.settings, self.error = written, located(written, self.folder), None
        self.apply(self.settings)

    def _text(self) -> str:
        if not self.path.exists():
            return _TITLE
        return decode_text(read_bytes(self.path, _MOST_BYTES), self.path.name)

    def _parsed(self, text: str) -> Settings:
        try:
            return settings_in(text)
        except EdgePadError as error:
            raise EdgePadError(f"{self.path.name}, {error}") from None


def _logins(settings: Settings) -> set[str]:
    return {camera.source for camera in settings.cameras.values() if "@" in camera.source}


def _data(text: str) -> dict[str, Any]:
    root = outline(text)
    return root.data if root else {}


def _unshared(data: Any) -> Any:
    return {key: _unshared(value) for key, value in data.items()} if isinstance(data, dict) else data


def _at(data: Any, path: Sequence[str]) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data
