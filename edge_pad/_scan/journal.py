"""What has been searched so far, in SQLite, so that a scan goes on where it stopped."""

import os
import sqlite3

from msgspec import msgpack

from edge_pad._base import EdgePadError
from edge_pad._scan.pieces import Span
from edge_pad._scan.search import Searched
from edge_pad._sources import Extent, extent_of

_TABLES = """
CREATE TABLE IF NOT EXISTS settings (question BLOB);
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, size INTEGER, written INTEGER, extent BLOB);
CREATE TABLE IF NOT EXISTS spans (path BLOB, second INTEGER, searched BLOB, PRIMARY KEY (path, second));
"""


class Journal:
    """With an empty `path`, it is temporary. `question` stands for the model and all settings that change a result."""

    def __init__(self, path: str, question: bytes) -> None:
        self._database = database = sqlite3.connect(path, check_same_thread=False)
        database.executescript(_TABLES)
        if (earlier := database.execute("SELECT question FROM settings").fetchone()) and earlier != (question,):
            raise EdgePadError(f"{path} is of a scan with another model or other settings. Give another folder.")
        self._question, self.close = question, database.close

    def searched_files(self) -> list[str]:
        """A recorder may have deleted some of them since. Their visits are kept."""
        return [os.fsdecode(path) for (path,) in self._database.execute("SELECT DISTINCT path FROM spans")]

    def extent(self, path: str) -> Extent:
        """A file that has changed is measured again, and then also searched again."""
        key, run = os.fsencode(path), self._database.execute
        known = run("SELECT size, written, extent FROM files WHERE path = ?", (key,)).fetchone()
        status = os.stat(path) if os.path.exists(path) else None
        stamp = (status.st_size, status.st_mtime_ns) if status else known[:2] if known else (0, 0)
        if known and known[:2] == stamp:
            return msgpack.decode(known[2], type=Extent)
        if (extent := extent_of(path)).frames:
            run("REPLACE INTO files VALUES (?, ?, ?, ?)", (key, *stamp, msgpack.encode(extent)))
        run("DELETE FROM spans WHERE path = ?", (key,))
        return extent

    def result(self, span: Span) -> Searched | None:
        row = self._database.execute("SELECT searched FROM spans WHERE path = ? AND second = ?", _key(span)).fetchone()
        return row and msgpack.decode(row[0], type=Searched)

    def keep(self, span: Span, result: Searched) -> None:
        with self._database as database:
            database.execute("REPLACE INTO settings (rowid, question) VALUES (1, ?)", (self._question,))
            database.execute("REPLACE INTO spans VALUES (?, ?, ?)", (*_key(span), msgpack.encode(result)))


def _key(span: Span) -> tuple[bytes, int]:
    return os.fsencode(span.part.path), round(span.start - span.part.start)
