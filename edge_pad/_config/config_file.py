"""The settings file of `serve`: reading it, noticing that it has changed, and writing it."""

import contextlib
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from edge_pad._base import EdgePadError, PathLike, decode_text, file_stamp, locked, log, read_bytes, write_whole
from edge_pad._config.draft import Draft
from edge_pad._config.settings import Settings
from edge_pad._config.validation import located, settings_in
from edge_pad._config.yaml_reading import load
from edge_pad._sources import hide_passwords

_MOST_BYTES = 1 << 20
# Some cameras take their password in the path or the query, and a pipeline takes it as a property.
_MAY_BE_SECRET = re.compile(r"\w:/+[^\s/]+/\S|\S[@=]\S|(?i:notify|on.event)\W*:")
_TITLE = "# The cameras of `edge-pad serve`. Change them here or on its page: either is taken up at once.\n"


class ConfigFile:
    """`apply` gets the settings after each change that leaves them whole. At first, the file may be missing."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(os.path.abspath(path))
        self.folder = self.path.parent
        self.error: str | None = None  # why the file's present text is not in force
        self.apply: Callable[[Settings], None] = lambda settings: None
        self.written = self.settings = Settings()  # with paths as they are written, and from the file's folder
        self._changing = threading.RLock()
        self._stamp = self._stamp_before = file_stamp(self.path)
        if not self.folder.is_dir():
            raise EdgePadError(f"There is no folder {self.folder}. Make it, or give a file in another.")
        self._take_up(*self._read())

    def poll(self) -> None:
        """Take up a changed file, once it has stayed the same from one call to the next: an editor may be writing."""
        with self._changing:
            stamp, before = file_stamp(self.path), self._stamp_before
            self._stamp_before = stamp
            if stamp == self._stamp or stamp != before:
                return
            self._stamp, earlier = stamp, self.settings
            try:
                self._take_up(*self._read())
            except Exception as error:  # whatever it is, the cameras go on
                reason = error if isinstance(error, EdgePadError) else hide_passwords(f"{error!r}.")
                self.error = f"{reason} The earlier settings go on."
                log.warning(self.error)
            if self.settings != earlier:
                log.info(f"Took up the changed {self.path.name}.")

    @contextlib.contextmanager
    def changing(self) -> Iterator[Draft]:
        """Writes the draft whole or not at all, and takes it up."""
        with self._changing, locked(self.path):
            text, _ = self._read()
            draft = Draft(text)
            yield draft
            if (written := draft.checked()) != draft.before:
                text = draft.text()
                self._keep_private(text)
                write_whole(self.path, text.encode(), mode=0o600)
                self._stamp = file_stamp(self.path)
            self._take_up(text, written)

    def _read(self) -> tuple[str, Settings]:
        """A file that is gone or empty, as after a failed save, does not mean that the cameras should stop."""
        text = decode_text(read_bytes(self.path, _MOST_BYTES), self.path.name) if self.path.exists() else _TITLE
        try:
            written = settings_in(text)
        except EdgePadError as error:
            raise EdgePadError(f"{self.path.name}, {error}") from None
        if self.written != written == Settings() and load(text) is None:
            raise EdgePadError(f"{self.path.name} is gone or empty. Put it back, or write `cameras: {{}}` for none.")
        return text, written

    def _take_up(self, text: str, written: Settings) -> None:
        self._keep_private(text)
        self.written, self.settings, self.error = written, located(written, self.folder), None
        self.apply(self.settings)

    def _keep_private(self, text: str) -> None:
        """The whole text counts, since an earlier address may be left in a comment."""
        try:
            if _MAY_BE_SECRET.search(text) and (mode := self.path.stat().st_mode) & stat.S_IRWXO:
                self.path.chmod(mode & ~stat.S_IRWXO)
        except FileNotFoundError:
            pass  # it will be made private
        except OSError as error:
            log.warning(f"{self.path.name} may hold a password, and cannot be closed to others: {error.strerror}.")
