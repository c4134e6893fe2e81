"""The history's SQLite file, which holds the pictures and clips too and stays under a cap.

Each entry is committed at once, so it outlives the process. In write-ahead mode that is one append with no flush, and
the card is made to wait only when a few megabytes have gathered. A power cut costs the last entries, never the file.
"""

import contextlib
import math
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from edge_pad._base import log
from edge_pad._sinks.warn_once import WarnOnce

_USUAL_CAP = 200e6  # bytes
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
CREATE INDEX IF NOT EXISTS by_label ON entries (camera, sensor, kind, label, time);
CREATE TABLE IF NOT EXISTS last_run (id INTEGER PRIMARY KEY, time REAL);
CREATE TABLE IF NOT EXISTS pictures (id INTEGER PRIMARY KEY, jpeg BLOB);
CREATE TABLE IF NOT EXISTS clips (id INTEGER, part INTEGER, mp4 BLOB, PRIMARY KEY (id, part));
"""
_ENTRIES_SHARE = 0.2  # of the cap, that entries may fill before they go too; they are a thousandth of a picture
_ENTRY_BYTES = 300  # a generous size for one, with its index
_MOST_AT_ONCE = 200  # entries that one transaction deletes, so that it fits in the log of a full disk

Rows = list[dict[str, Any]]


class HistoryStore:
    """Any thread may use it, and no fault of the file is raised: `error` tells of it.

    A damaged file is rebuilt from what can still be read. Where none can be opened, the history is kept in memory.
    """

    def __init__(self, path: Path, megabytes: float | None) -> None:
        self._path, self._lock, self._cap = path, threading.RLock(), 0.0
        self._failure = WarnOnce("The history is not being kept")
        self._in_memory = WarnOnce("The history is lost at a restart")
        self._no_room = WarnOnce("Clips are not being kept")
        self._open(is_damaged=False)
        self.set_cap(megabytes)

    @property
    def error(self) -> str | None:
        return self._failure.text or self._in_memory.text or self._no_room.text

    def set_cap(self, megabytes: float | None) -> None:
        """For the file and its log together. 0 stops recording, and neither that nor None makes the file smaller."""

        def shrink() -> None:
            if megabytes is None:  # a larger cap may be missing from the settings by accident
                self._cap = _USUAL_CAP * math.ceil((self._used() + _LARGEST_LOG / 2) / _USUAL_CAP)
            self._limit_log()
            if megabytes and self._number("PRAGMA page_count") * _PAGE > self._cap - self._log:
                self._make_room(0)
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")

        with self._lock:
            self._cap = _USUAL_CAP if megabytes is None else megabytes * 1e6
            self._attempt(shrink)

    def add(self, entries: Sequence[Mapping[str, Any]], jpeg: bytes | None = None) -> None:
        """The picture is the last entry's."""

        def insert() -> None:
            picture = jpeg if jpeg and len(jpeg) <= self._cap / 2 else b""
            self._make_room(len(picture) + len(entries) * _ENTRY_BYTES + 2 * _PAGE)
            for entry in entries:
                names, marks = ", ".join(entry), ", ".join("?" * len(entry))
                added = self._db.execute(f"INSERT INTO entries ({names}) VALUES ({marks})", tuple(entry.values()))
            if picture:
                self._db.execute("INSERT INTO pictures VALUES (?, ?)", (added.lastrowid, picture))
            self._db.commit()
            self._failure.withdraw()

        with self._lock:
            if self._cap:
                self._attempt(insert)

    def note_running(self) -> None:
        """So that a kill or a power cut can be dated afterwards."""
        if self._cap:
            self.rows("REPLACE INTO last_run VALUES (0, ?)", [time.time()])

    def add_clip(self, entry: int, mp4: bytes) -> None:
        """In parts that fit in the log. Part 0 comes last, so a clip that has it is whole."""

        def insert() -> None:
            needed = len(mp4) + len(mp4) // 20 + 2 * _PAGE  # its blocks leave a little unused
            if self._used() - self._number("SELECT sum(length(mp4)) FROM clips") + needed > self._cap - self._log:
                return self._no_room.make("the pictures leave no room for one. Raise history_mb.")
            self._no_room.withdraw()
            self._make_room(needed)
            for start in reversed(range(0, len(mp4), size := self._log // 4 + 1)):
                self._db.execute("REPLACE INTO clips VALUES (?, ?, ?)", (entry, start, mp4[start : start + size]))
                self._db.commit()
            return None

        with self._lock:
            if self._cap:
                self._attempt(insert)

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> Rows:
        return self._attempt(lambda: [dict(row) for row in self._db.execute(query, values)]) or []

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @property
    def _log(self) -> int:
        return int(min(_LARGEST_LOG, _LOG_SHARE * self._cap))

    def _attempt(self, work: Callable[[], Rows | None], may_rebuild: bool = True) -> Rows | None:
        with self._lock:
            try:
                with self._db:
                    return work()
            except sqlite3.Error as error:
                if may_rebuild and _is_damage(error):
                    self._db.close()
                    self._open(is_damaged=True)
                    return self._attempt(work, may_rebuild=False)
                self._failure.make(f"{error}.")
                return None

    def _open(self, is_damaged: bool) -> None:
        try:
            self._db = _rebuilt(self._path) if is_damaged else _opened(self._path)
        except (sqlite3.Error, OSError) as error:
            if _is_damage(error) and not is_damaged:
                return self._open(is_damaged=True)
            self._in_memory.make(f"{self._path.name} cannot be used: {error}.")
            self._db = _opened(None)
        return self._limit_log()

    def _limit_log(self) -> None:
        self._db.execute(f"PRAGMA wal_autocheckpoint = {max(self._log // _PAGE // 2, 1)}")
        self._db.execute(f"PRAGMA journal_size_limit = {self._log // 2}")

    def _make_room(self, needed: int) -> None:
        """Clips go first and then pictures, each from the oldest, so the timeline reaches much further back."""
        while (excess := self._used() + needed - (self._cap - self._log)) > 0:
            entries = self._number("SELECT (SELECT max(id) FROM entries) - (SELECT min(id) FROM entries) + 1")
            picture = self._number("SELECT min(id) FROM pictures")
            if clip := self._number("SELECT min(id) FROM clips"):
                self._db.execute("DELETE FROM clips WHERE id = ?", (clip,))
            elif picture and entries * _ENTRY_BYTES < _ENTRIES_SHARE * self._cap:
                self._db.execute("DELETE FROM pictures WHERE id = ?", (picture,))
            elif entries:
                last = self._number("SELECT min(id) FROM entries") + min(excess // _ENTRY_BYTES, _MOST_AT_ONCE)
                for table in ("entries", "pictures"):
                    self._db.execute(f"DELETE FROM {table} WHERE id <= ?", (min(last, picture or last),))
            else:
                return
            self._db.commit()

    def _used(self) -> int:
        return (self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")) * _PAGE

    def _number(self, query: str) -> int:
        return self._db.execute(query).fetchone()[0] or 0


def _is_damage(error: Exception) -> bool:
    """A file that is locked, read-only or on a full disk raises a subclass."""
    return type(error) is sqlite3.DatabaseError


def _opened(path: Path | None) -> sqlite3.Connection:
    if path and not path.exists():
        path.touch(0o600)  # its pictures are private
    db = sqlite3.connect(path or ":memory:", timeout=1, check_same_thread=False)
    db.row_factory = sqlite3.Row
    try:
        db.executescript(_SCHEMA)
    except sqlite3.Error:
        db.close()
        raise
    return db


def _rebuilt(path: Path) -> sqlite3.Connection:
    """Each row is asked for by itself, since a scan would end at the first damaged block."""

    def readable(query: str, *values: int) -> list[Any]:
        try:
            return damaged.execute(query, values).fetchall()
        except sqlite3.Error:
            return []

    aside = path.with_name(f"{path.name}.damaged")
    log.warning(f"{path.name} is damaged. It is kept as {aside.name}, and what can be read of it is copied back.")
    os.replace(path, aside)
    with contextlib.closing(sqlite3.connect(aside)) as damaged, _opened(path) as db:
        readable("PRAGMA locking_mode = EXCLUSIVE")  # which makes so many queries much faster
        [(last,), *_] = readable("SELECT seq FROM sqlite_sequence") or readable("SELECT max(id) FROM entries") or [(0,)]
        for number in range(1, (last or 0) + 1):
            for table in ("entries", "pictures"):
                if not (rows := readable(f"SELECT * FROM {table} WHERE id = ?", number)):
                    break
                db.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows[0])
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return db
