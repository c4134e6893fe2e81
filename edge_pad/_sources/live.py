"""A live source. A thread drains it, so that a slow reader skips frames and does not fall behind."""

import contextlib
import threading
import time
from collections.abc import Callable, Generator
from typing import NamedTuple

from edge_pad._base import EdgePadError
from edge_pad._sources.decoder import Broken, Denied
from edge_pad._sources.frame import STALL, Frame, Picture, Pictures

# One connection's pictures, given a function that says when the next one is wanted, on the monotonic clock.
Connect = Callable[[Callable[[], float]], Pictures]

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0  # seconds between attempts to connect
_STEADY = 5.0  # seconds; after a connection that lasted this long, the pauses start again from the first


class Outage(NamedTuple):
    """The source is lost, until the next frame."""

    reason: str


class Live:
    """Iterating gives the newest frame each time, and an `Outage` once for each loss. It reconnects for ever.

    A source that has never given a frame is an error after `patience` seconds, since its name may simply be wrong.
    """

    def __init__(self, name: str, connect: Connect, patience: float = 0.0) -> None:
        self.name = name
        self._connect, self._patience = connect, patience
        self._news = threading.Condition()
        self._stopping = threading.Event()
        self._frame: Frame | None = None
        self._outage: Outage | None = None
        self._failure: Exception | None = None
        self._count = 0
        self._origin = self._wanted_at = 0.0
        self._heard_at = float("inf")

    def rest(self, seconds: float) -> None:
        """Sleep, and meanwhile let the source skip whatever work it can."""
        self._wanted_at = time.monotonic() + seconds
        time.sleep(seconds)

    def __iter__(self) -> Generator[Frame | Outage, None, None]:
        thread = threading.Thread(target=self._keep_reading, name="edge-pad source", daemon=True)
        thread.start()
        try:
            lost = False
            while True:
                news = self._next()
                if isinstance(news, Frame) or not lost:
                    yield news
                lost = isinstance(news, Outage)
        finally:
            self._stopping.set()
            thread.join(2 * STALL)

    def _next(self) -> Frame | Outage:
        with self._news:
            while not (self._outage or self._frame or self._failure):
                if not self._news.wait(1.0) and time.monotonic() - self._heard_at > STALL + 1:
                    return Outage(f"nothing came for {STALL:g} seconds")  # from a driver with no timeout of its own
            if self._failure:
                raise self._failure
            news: Frame | Outage | None
            if self._outage:
                news, self._outage = self._outage, None
            else:
                news, self._frame = self._frame, None
            assert news is not None
            return news

    def _keep_reading(self) -> None:
        try:
            self._reconnect_for_ever()
        except Exception as error:  # the reader of frames raises it
            with self._news:
                self._failure = error
                self._news.notify()

    def _reconnect_for_ever(self) -> None:
        give_up_at, pause = time.monotonic() + self._patience, _FIRST_PAUSE
        while not self._stopping.is_set():
            began, count = time.monotonic(), self._count
            try:
                self._read()
            except Broken as error:
                if not self._count and (isinstance(error, Denied) or time.monotonic() >= give_up_at):
                    raise EdgePadError(f"Cannot read {self.name}: {error}.") from None
                with self._news:
                    self._frame, self._outage = None, Outage(str(error))
                    self._news.notify()
            if self._count > count and time.monotonic() - began > _STEADY:
                pause = _FIRST_PAUSE
            self._stopping.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _read(self) -> None:
        """One connection, until it breaks or the reader of frames leaves."""
        size = None
        with contextlib.closing(self._connect(lambda: self._wanted_at)) as pictures:
            for picture in pictures:
                if self._stopping.is_set():
                    return
                if picture is not None:
                    size = size or picture.size
                    if picture.size != size:
                        raise Broken("its frames changed size")
                self._offer(picture)
        raise Broken("the stream ended")

    def _offer(self, picture: Picture | None) -> None:
        with self._news:
            self._heard_at = now = time.monotonic()
            if picture is None:
                self._frame = None  # it is no longer the newest
                return
            self._origin = self._origin or now
            self._frame = Frame(self._count, round(now - self._origin, 3), picture)
            self._count += 1
            self._news.notify()
