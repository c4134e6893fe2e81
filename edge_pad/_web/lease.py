"""Memory that the page borrows while it is in use."""

import threading
from typing import Generic, TypeVar

ValueT = TypeVar("ValueT")


class Lease(Generic[ValueT]):
    """Holds a value for `seconds` after it was last given one."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._value: ValueT | None = None
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()

    def get(self) -> ValueT | None:
        return self._value

    def keep(self, value: ValueT) -> None:
        with self._lock:
            self.end()
            self._value, self._timer = value, threading.Timer(self._seconds, self.end)
            self._timer.daemon = True
            self._timer.start()

    def end(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._value = self._timer = None
