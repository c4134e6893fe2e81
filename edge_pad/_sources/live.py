"""A live source. A thread drains it, so that a slow reader skips frames and does not fall behind."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from typing import NamedTuple

from edge_pad._base import EdgePadError
from edge_pad._sources.frame import STALL, Broken, Denied, Frame, Picture, Pictures, WantedAt
from edge_pad._sources.groups import HeldPicture

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0  # seconds between attempts to connect
_FIRST_IF_DENIED, _LONGEST_IF_DENIED = 30.0, 3600.0  # seconds; cameras lock an account after a few failed logins
_STEADY = 5.0  # seconds; after a connection that lasted this long, the pauses start again from the first
_KEY_LEAD = 0.12  # seconds for which a key frame is given in place of newer frames, while those are not decoded
_GOODBYE = 0.5  # seconds that a camera gets to be released; a thread that is stuck ends later, at its timeout


class AccessDenied(EdgePadError):
    exit_status = 77  # EX_NOPERM, by which systemd knows not to start the command again


class Outage(NamedTuple):
    """The source is lost, until the next frame."""

    reason: str


def _is_fresh_key(frame: Frame, now: float) -> bool:
    picture = frame.picture
    is_key = isinstance(picture, HeldPicture) and picture.group.dozing and not picture.place
    return is_key and now - frame.time < _KEY_LEAD


class Live:
    """Iterating gives the newest frame each time, and an `Outage` once for each loss. It reconnects for ever.

    A source that has never given a frame is an error after `patience` seconds, since its name may simply be wrong.
    """

    def __init__(self, name: str, connect: Callable[[WantedAt], Pictures], patience: float = 0.0) -> None:
        self.name = name
        self.down: str | None = None  # why, if it is lost
        self.wanted_at = 0.0  # when the reader will next ask, on the monotonic clock
        self.skipped_at = 0.0  # when a picture last came and was not decoded, on the frames' clock
        self._connect, self._patience = connect, patience
        self._news = threading.Condition()
        self._closed = threading.Event()
        self._frame: Frame | None = None
        self._outage: Outage | None = None
        self._failure: Exception | None = None
        self._count = 0
        self._origin = self._heard_at = 0.0
        self._waits: deque[float] = deque(maxlen=3)  # how long the last pictures took to come

    def __iter__(self) -> Generator[Frame | Outage, None, None]:
        thread = threading.Thread(target=self._keep_reading, name="edge-pad source", daemon=True)
        thread.start()
        try:
            lost = False
            while news := self._next(lost):
                if isinstance(news, Frame) or not lost:
                    yield news
                lost = isinstance(news, Outage)
        finally:
            self.close()
            thread.join(_GOODBYE)

    def close(self) -> None:
        with self._news:
            self._closed.set()
            self._news.notify_all()

    def _next(self, lost: bool) -> Frame | Outage | None:
        """Silence is timed here, since a driver may have a longer timeout or none. A slow camera gets more time."""
        with self._news:
            while not (self._outage or self._frame or self._failure or self._closed.is_set()):
                limit = max(STALL, 2 * max(self._waits, default=0))
                left = self._heard_at + limit - time.monotonic() if self._count and not lost else None
                if left is not None and left <= 0:
                    self._lose(f"nothing came for {limit:.0f} seconds")
                else:
                    self._news.wait(left)
            if self._closed.is_set():
                return None
            if self._failure:
                raise self._failure
            outage, self._outage = self._outage, None
            if outage:
                return outage
            frame, self._frame = self._frame, None
            return frame

    def _keep_reading(self) -> None:
        try:
            self._reconnect_for_ever()
        except Exception as error:  # the reader of frames raises it
            with self._news:
                self._failure = error
                self._news.notify()

    def _reconnect_for_ever(self) -> None:
        give_up_at, pause = time.monotonic() + self._patience, _FIRST_PAUSE
        pause_if_denied = _FIRST_IF_DENIED
        while not self._closed.is_set():
            began, count = time.monotonic(), self._count
            try:
                self._read()
            except Broken as error:
                denied = isinstance(error, Denied)
                if not self._count and give_up_at < math.inf and (denied or time.monotonic() >= give_up_at):
                    raise (AccessDenied if denied else EdgePadError)(f"Cannot read {self.name}: {error}.") from None
                self._lose(str(error))
                if self._count > count and time.monotonic() - began > _STEADY:
                    pause = _FIRST_PAUSE
                if self._count > count:
                    pause_if_denied = _FIRST_IF_DENIED
                self._closed.wait(pause_if_denied if denied else pause)
                if denied:
                    pause_if_denied = min(2 * pause_if_denied, _LONGEST_IF_DENIED)
                pause = min(2 * pause, _LONGEST_PAUSE)

    def _read(self) -> None:
        """One connection, until it breaks or the reader of frames leaves."""
        size, self._heard_at = None, time.monotonic()
        with contextlib.closing(self._connect(lambda: self.wanted_at)) as pictures:
            for picture in pictures:
                if self._closed.is_set():
                    return
                if picture is not None:
                    size = size or picture.size
                    if picture.size != size:
                        raise Broken("its frames changed size")
                self._offer(picture)
        raise Broken("the stream ended")

    def _lose(self, reason: str) -> None:
        with self._news:
            self._frame, self._outage, self.down = None, Outage(reason), reason
            self._news.notify()

    def _offer(self, picture: Picture | None) -> None:
        with self._news:
            now = time.monotonic()
            waited, self._heard_at = now - self._heard_at, now
            if picture is None:
                self.skipped_at = now - (self._origin or now)
                if self._frame and not _is_fresh_key(self._frame, now - self._origin):
                    self._frame = None  # it is no longer the newest
                return
            self._waits.append(waited)
            self._origin = self._origin or now
            frame = Frame(self._count, round(now - self._origin, 3), picture, at=time.time())
            if not (self._frame and _is_fresh_key(self._frame, frame.time)):
                self._frame, self.down = frame, None
            self._count += 1
            self._news.notify()
