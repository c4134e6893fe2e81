"""The history's SQLite file, which holds the pictures too and stays under a cap.

Each entry is committed at once, so it outlives the process. In write-ahead mode that is one append with no flush, and
the card is made to wait only when a few megabytes have gathered. A power cut costs the last entries, never the file.
"""

import contextlib
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from edge_pad._base import log

_PAGE = 4096  # bytes, as the card's own blocks
_LARGEST_LOG = 4_000_000  # bytes
_LOG_SHARE = 0.1  # of the cap, at most
_SCHEMA = f"""
PRAGMA page_size = {_PAGE};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = FAST;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, camera TEXT, sensor TEXT, kind TEXT, label TEXT, count INTEGER,
    previous, confidence REAL, reason TEXT, seconds REAL, marks TEXT
);
CREATE INDEX IF NOT EXISTS by_sensor ON entries (camera, sensor, time);
CREATE TABLE IF NOT EXISTS pictures (id INTEGER PRIMARY KEY, jpeg BLOB);
"""
_ENTRIES_SHARE = 0.2  # of the cap, that entries may fill before they go too; they are a thousandth of a picture
_ENTRY_BYTES = 300  # a generous size for one, with its index


class HistoryStore:
    """Any thread may use it. Where the file cannot be used, the history is kept in memory, and `error` says why."""

    def __init__(self, path: Path, cap: float) -> None:
        self.error: str | None = None
        self._lock = threading.RLock()
        try:
            self._db = _opened_or_renewed(path)
        except (sqlite3.Error, OSError) as error:
            self.error = f"The history is lost at a restart, since {path.name} cannot be used: {error}."
            log.warning(self.error)
            self._db = _opened(":memory:")
        self._cap = -1.0
        self.set_cap(cap)

    def set_cap(self, cap: float) -> None:
        """In bytes, for the file and its log together."""
        if cap == self._cap:
            return
        with self._lock:
            self._cap, self._log = cap, int(min(_LARGEST_LOG, _LOG_SHARE * cap))
            self._db.execute(f"PRAGMA wal_autocheckpoint = {max(self._log // _PAGE // 2, 1)}")
            self._db.execute(f"PRAGMA journal_size_limit = {self._log // 2}")
            if self._number("PRAGMA page_count") * _PAGE > cap - self._log:
                with self._transaction():
                    self._make_room(0)
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")

    def add(self, entries: Sequence[Mapping[str, Any]], jpeg: bytes | None = None) -> None:
        """The picture is the last entry's."""
        if not self._cap:
            return
        if jpeg and len(jpeg) > self._cap / 2:
            jpeg = None
        with self._transaction():
            self._make_room(len(jpeg or b"") + len(entries) * _ENTRY_BYTES + 2 * _PAGE)
            for entry in entries:
                names, marks = ", ".join(entry), ", ".join("?" * len(entry))
                added = self._db.execute(f"INSERT INTO entries ({names}) VALUES ({marks})", tuple(entry.values()))
            if jpeg:
                self._db.execute("INSERT INTO pictures VALUES (?, ?)", (added.lastrowid, jpeg))

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[dict[str, Any]]:
        with self._transaction():
            return [dict(row) for row in self._db.execute(query, values)]

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            yield

    def _make_room(self, needed: int) -> None:
        """The oldest pictures go first, so the timeline reaches much further back than they do."""
        while self._used() + needed > self._cap - self._log:
            entries = self._number("SELECT (SELECT max(id) FROM entries) - (SELECT min(id) FROM entries) + 1")
            picture = self._number("SELECT min(id) FROM pictures")
            if picture and entries * _ENTRY_BYTES < _ENTRIES_SHARE * self._cap:
                self._db.execute("DELETE FROM pictures WHERE id = ?", (picture,))
            elif entries:
                oldest = self._number("SELECT min(id) FROM entries")
                for table in ("entries", "pictures"):
                    self._db.execute(f"DELETE FROM {table} WHERE id = ?", (oldest,))
            else:
                return

    def _used(self) -> int:
        return (self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")) * _PAGE

    def _number(self, query: str) -> int:
        return self._db.execute(query).fetchone()[0] or 0


def _opened(name: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(name, timeout=1, check_same_thread=False)
    db.row_factory = sqlite3.Row
    try:
        db.executescript(_SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db


def _opened_or_renewed(path: Path) -> sqlite3.Connection:
    if not path.exists():
        path.touch(0o600)  # its pictures are private
    try:
        return _opened(path)
    except sqlite3.OperationalError:  # locked, read-only or full, but not damaged
        raise
    except sqlite3.DatabaseError:
        aside = path.with_name(f"{path.name}.damaged")
        log.warning(f"{path.name} is damaged. It is kept as {aside.name}, and the history starts afresh.")
        os.replace(path, aside)
        path.touch(0o600)
        return _opened(path)
