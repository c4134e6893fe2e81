"""`edge_pad.scan`: finds the files, takes the workers' results in order, and writes the visits."""

import glob
import math
import os
import sqlite3
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from fnmatch import fnmatch
from typing import Any

from edge_pad._base import EdgePadError, PathLike, locked, log
from edge_pad._model import Model
from edge_pad._scan.journal import Journal
from edge_pad._scan.output import OWN_FILES, Output
from edge_pad._scan.pieces import pieces_of
from edge_pad._scan.search import Sighting
from edge_pad._scan.visits import Joiner, Visit
from edge_pad._scan.workers import Workers
from edge_pad._sources import PICTURE_SUFFIXES, Timeline, import_av, natural_order, recordings_among, walk

_SETTLING = 5.0  # seconds in which a worker comes to know the scene, and an object is seen to move
_WRITE_EVERY = 5.0  # seconds, for the table and the page


def scan(
    model: Model | PathLike,
    recordings: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    executor: Executor | None = None,
    *,
    classes: str | Sequence[str] | None = None,
    threshold: float | None = None,
    zone: Sequence[float] | Sequence[Sequence[float]] | None = None,
    region: Sequence[int] | None = None,
    hold: float | tuple[float, float] | None = None,
    min_confidence: float = 0.0,
    budget: float | str | None = None,
    tiles: bool = True,
    moving: bool = True,
    clips: bool = True,
    jobs: int | None = None,
) -> Generator[Visit, None, None]:
    """Yield each `Visit` in files, folders or globs. The keywords are the flags of `edge-pad scan`; see docs/scan.md.

    With `output`, that folder gets the pictures, the clips, the table and the page, and a later call goes on from it.
    """
    return iter(Scan(locals()))


class Scan:
    """Iterate it once. `progress` is given the share that has been searched."""

    def __init__(self, flags: Mapping[str, Any], progress: Callable[[float], object] = lambda _: None) -> None:
        self.visits: list[Visit] = []
        self.faults: list[str] = []
        self._progress, found = progress, _files(flags["recordings"])
        if videos := [path for path in found if not path.lower().endswith(PICTURE_SUFFIXES)]:
            import_av()  # without it, every one would be unreadable
        self._paths = videos or found  # the pictures among a recorder's videos are of the same visits
        self._workers = Workers(flags, stills=not videos)
        self._output = Output(flags["output"], flags["clips"]) if flags["output"] else None

    def __iter__(self) -> Generator[Visit, None, None]:
        path, question = os.fspath(self._output.journal) if self._output else "", self._workers.question
        try:
            with locked(path, wait=False) if path else nullcontext(), closing(Journal(path, question)) as journal:
                yield from self._run(journal)
        except sqlite3.Error as error:
            raise EdgePadError(f"Cannot use {path}: {error}. Make room, or give another folder.") from error

    def _run(self, journal: Journal) -> Iterator[Visit]:
        paths = sorted({*self._paths, *journal.searched_files()}, key=natural_order)
        lead_in = _SETTLING + sum(self._workers.settings.holds)
        timeline, joiner = Timeline(paths, journal.extent), Joiner(lead_in)
        if timeline.untimed:
            log.warning(f"{timeline.untimed} of {len(paths)} files have no sure time, so their visits are in seconds.")
        sizes = {path: os.path.getsize(path) if os.path.exists(path) else 0 for path in paths}
        total, done, write_at, is_finished = sum(sizes.values()) or 1, 0.0, 0.0, False
        self._write(done)
        try:
            with closing(self._workers.results(pieces_of(timeline, journal.result, lead_in), journal)) as results:
                for span, result in results:
                    if result.fault:
                        log.warning(result.fault)
                        self.faults.append(result.fault)
                    yield from (self._found(seen, joiner) for seen in joiner.add(span, result.sightings))
                    self._progress(done := done + sizes[span.part.path] * span.share / total)
                    if time.monotonic() > write_at:
                        write_at = time.monotonic() + _WRITE_EVERY
                        self._write(done)
            yield from (self._found(seen, joiner) for seen in joiner.close(math.inf))
            is_finished = True
        finally:
            self._write(None if is_finished else done)

    def _found(self, seen: Sighting, joiner: Joiner) -> Visit:
        visit = joiner.visit(seen)
        self.visits.append(self._output.with_files(visit, seen, joiner.spans) if self._output else visit)
        return self.visits[-1]

    def _write(self, done: float | None) -> None:
        if self._output:
            self._output.write(self.visits, self.faults, done)


def _files(given: PathLike | Iterable[PathLike]) -> list[str]:
    files: list[str] = []
    for name in (os.fspath(one) for one in ([given] if isinstance(given, str | os.PathLike) else given)):
        if not (paths := [name] if os.path.exists(name) else glob.glob(name, recursive=True)):
            raise EdgePadError(f"There is nothing at {name}. Give files, folders or globs.")
        files += (os.path.abspath(file) for path in paths for file in (walk(path) if os.path.isdir(path) else [path]))
    if not (found := recordings_among(file for file in files if not fnmatch(file, OWN_FILES))):
        raise EdgePadError("There are no videos or pictures among these recordings. For a playlist, give its folder.")
    return found
