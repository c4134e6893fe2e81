"""Threads, or any executor, that search the pieces. Decoders and models run outside Python's lock."""

import hashlib
import itertools
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from msgspec import json, structs

from edge_pad._config import SensorSettings, settings_from
from edge_pad._model import ClassifierModel, DetectorModel, Model, Policy, model_of
from edge_pad._opening import open_model
from edge_pad._scan.journal import Journal
from edge_pad._scan.pieces import Piece, Span
from edge_pad._scan.search import Search, Searched
from edge_pad._service import ModelFile, cores, follower_for

_CLUSTER_JOBS = 16  # an executor does not tell how many workers it has
_HOLD = 0.5  # seconds, for a detector; an object must first be seen to move, which also takes a moment


class _Job(NamedTuple):
    search: Search
    future: Future[list[Searched]] | None  # None if an earlier run has done it
    early: SimpleQueue[Any]  # from our own threads, each span's result; and from any worker, at last, the future


class Workers:
    def __init__(self, flags: Mapping[str, Any], stills: bool) -> None:
        self._executor: Executor | None = flags.get("executor")
        self._count = flags["jobs"] or (_CLUSTER_JOBS if self._executor else cores())
        is_loaded = isinstance(flags["model"], Model)
        given = settings_from(SensorSettings, {**flags, "model": "model" if is_loaded else flags["model"] or ""})
        model: Any = flags["model"] if is_loaded else open_model(ModelFile.of(given))
        finds, classifies = isinstance(model, DetectorModel), isinstance(model, ClassifierModel)
        hold = _HOLD if finds and flags["hold"] is None else given.hold
        tiles, moving = given.tiles and finds, given.moving and finds and not stills
        self.settings = structs.replace(given, model="model", hold=hold, tiles=tiles, moving=moving, seed=0)
        follower_for(model, self.settings, None)  # it refuses settings that do not suit the model

        bundle = model.taught_bundle() if classifies else model._bundle
        policy = model.predictor.policy if classifies else Policy(model.budget)
        has_own_engine = is_loaded or given.delegate or given.provider != "cpu"
        is_shared = bundle is None or (has_own_engine and not self._executor)
        self._model = model if is_shared else partial(model_of, bundle, policy, given.threads)

        usual = SensorSettings(model="")  # keys at their defaults are left out, so that a later release may add some
        asked = {key: value for key, value in structs.asdict(self.settings).items() if value != getattr(usual, key)}
        weights = [bundle.whole_model(), *map(bytes, getattr(bundle, "tables", {}).values())] if bundle else []
        self.question = hashlib.sha256(b"".join([json.encode((asked, model.labels, model.budget)), *weights])).digest()

    def results(self, pieces: Iterator[Piece], journal: Journal) -> Generator[tuple[Span, Searched], None, None]:
        """In order. Twice as many pieces as there are workers are under way, so that a slow one keeps none waiting."""
        jobs: deque[_Job] = deque()
        with nullcontext(self._executor) if self._executor else ThreadPoolExecutor(self._count) as pool:
            try:
                while True:
                    jobs += (self._start(one, pool) for one in itertools.islice(pieces, 2 * self._count - len(jobs)))
                    if not jobs:
                        return
                    yield from _results(jobs[0], journal)
                    jobs.popleft()
            finally:
                for job in jobs:
                    job.search.is_cancelled = True
                    if job.future:
                        job.future.cancel()

    def _start(self, piece: Piece, pool: Executor) -> _Job:
        search, early = Search(self._model, self.settings, piece), SimpleQueue[Any]()
        if piece.is_done:
            return _Job(search, None, early)
        future = pool.submit(search.run, None if self._executor else early.put)
        future.add_done_callback(early.put)
        return _Job(search, future, early)


def _results(job: _Job, journal: Journal) -> Iterator[tuple[Span, Searched]]:
    def fresh(future: Future[list[Searched]]) -> Iterator[Searched]:
        yield from iter(job.early.get, future)
        yield from future.result()

    spans = job.search.piece.spans
    for span, result in zip(spans, fresh(job.future) if job.future else map(journal.result, spans), strict=True):
        assert result is not None
        if job.future and not result.failed:
            journal.keep(span, result)
        yield span, result
