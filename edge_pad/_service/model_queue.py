"""One queue for each model: the most urgent run goes first, and a busy model gets a worker for each core.

A worker is a copy of the model, with interpreters of its own. It runs on the thread of the camera that borrows it.
"""

import contextlib
import dataclasses
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue
from typing import Any, NamedTuple

from edge_pad._model import Model
from edge_pad._stream import Answerer, Approximation

_BUSY, _CALM = 0.8, 0.5  # shares of the workers' time: over the first one is added, and under the second one can go
_CALM_FOR = 30.0  # seconds before it does


@dataclasses.dataclass(eq=False)
class _Worker:
    model: Model


class _Request(NamedTuple):
    due: float
    wanted: float
    handover: SimpleQueue[_Worker]


class ModelQueue:
    def __init__(self, model: Model, copy: Callable[[], Model] | None = None, most_workers: int = 1) -> None:
        self.model, self.workers = model, 1
        self._copy, self._most_workers = copy, most_workers
        self._lock, self._idle = threading.Lock(), [_Worker(model)]
        self._waiting: list[_Request] = []
        self._busy, self._anyone_waited = 0.0, False  # since the last `resize`
        self._resized_at = self._needed_at = time.monotonic()

    @contextlib.contextmanager
    def worker(self, due: float, wanted: float) -> Iterator[_Worker]:
        """Both times are on the monotonic clock. Runs that are due go before all that are only wanted."""
        request = _Request(due, wanted, SimpleQueue())
        with self._lock:
            self._anyone_waited |= not self._idle
            self._waiting.append(request)
            self._hand_out()
        worker, began = request.handover.get(), time.monotonic()
        try:
            yield worker
        finally:
            self._put_back(worker, time.monotonic() - began)

    def resize(self) -> None:
        """By the load since the last call, a second or more ago. It may take as long as opening a bundle."""
        if (now := time.monotonic()) - self._resized_at < 1:
            return
        with self._lock:
            load, is_short = self._busy / (now - self._resized_at), self._anyone_waited
            self._busy, self._anyone_waited, self._resized_at = 0.0, False, now
            if load > _CALM * (self.workers - 1):
                self._needed_at = now
            spare = [worker for worker in self._idle if worker.model is not self.model]
            if spare and now - self._needed_at > _CALM_FOR:
                self._idle.remove(spare[0])
                self.workers -= 1
        if self._copy and is_short and load > _BUSY * self.workers and self.workers < self._most_workers:
            self._put_back(_Worker(self._copy()), 0.0)
            self.workers += 1

    def _put_back(self, worker: _Worker, seconds: float) -> None:
        with self._lock:
            self._busy += seconds
            self._idle.append(worker)
            self._hand_out()

    def _hand_out(self) -> None:
        if self._idle and self._waiting:
            now = time.monotonic()
            first = min(self._waiting, key=lambda request: (min(request.due, now), request.wanted))
            self._waiting.remove(first)
            first.handover.put(self._idle.pop())


@dataclasses.dataclass
class Ticket:
    """A sensor's place in a queue, which it renews for each frame."""

    queue: ModelQueue
    due: float = 0.0  # from then on, waiting puts its promise at risk
    wanted: float = 0.0  # when its rule would like the answer


class QueuedAnswerer:
    """An `Answerer` that borrows a worker for each run. `answerer_of` gives the plain one of each copy of the model."""

    def __init__(self, ticket: Ticket, answerer_of: Callable[[Model], Answerer]) -> None:
        self._ticket, self._answerer_of, self._own = ticket, answerer_of, answerer_of(ticket.queue.model)
        self.input, self.prepare = self._own.input, self._own.prepare
        self._ways = weakref.WeakKeyDictionary[_Worker, tuple[Answerer, Sequence[Approximation]]]()

    @property
    def revision(self) -> int:
        return self._own.revision

    def whole(self, prepared: Any) -> Any:
        with self.borrowed() as (answerer, _):
            return answerer.whole(prepared)

    def approximations(self) -> list[Approximation]:
        self._ways.clear()
        return [_QueuedApproximation(self, *numbered) for numbered in enumerate(self._own.approximations())]

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[tuple[Answerer, Sequence[Approximation]]]:
        with self._ticket.queue.worker(self._ticket.due, self._ticket.wanted) as worker:
            if worker not in self._ways:
                answerer = self._answerer_of(worker.model)
                self._ways[worker] = answerer, answerer.approximations()
            yield self._ways[worker]


class _QueuedApproximation:
    def __init__(self, answerer: QueuedAnswerer, number: int, plain: Approximation) -> None:
        self._answerer, self._number, self.costs = answerer, number, plain.costs

    def answer(self, prepared: Any, share: float) -> Any:
        with self._answerer.borrowed() as (_, ways):
            answer, self.costs = ways[self._number].answer(prepared, share), ways[self._number].costs
            return answer
