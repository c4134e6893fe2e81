"""Ways out for events. Each has a queue of its own, so a slow or broken one delays no frame and no other."""

import collections
import threading
from collections.abc import Iterator

import msgspec

from edge_pad._sinks.messages import CameraStatus, Clip, Message, Notice
from edge_pad._sinks.warn_once import WarnOnce, reason_for

_MOST_MESSAGES = 10_000  # a quarter of an hour of --every-frame
_MOST_PICTURES = 16  # or clips; a picture may take 9 MB, at 1080p


class Sink:
    """Its methods are called in order, on a thread of its own."""

    needs_pixels = True
    farewell = 5.0  # seconds that closing waits for it while it gets nowhere

    def start(self) -> None:
        """Before anything else."""

    def event(self, notice: Notice) -> None:
        """A state has changed."""

    def near_miss(self, notice: Notice) -> None:
        """Something was seen, or nearly, and changed no state."""

    def clip(self, clip: Clip) -> None:
        """Of a sensor that asks for clips."""

    def camera(self, status: CameraStatus) -> None:
        """After each change of a camera or its sensors, and every half minute."""

    def close(self) -> None:
        """Nothing more will come."""


class Outlet:
    """A queue of messages. Iterating takes them out, until it is closed and empty."""

    def __init__(self, pictures: bool = True) -> None:
        self._most_pictures = _MOST_PICTURES if pictures else 0
        self._messages: collections.deque[Message] = collections.deque()
        self._changed = threading.Condition()
        self._pictures, self._patient, self._closed = 0, True, False

    def put(self, message: Message, wait: bool) -> None:
        """With `wait`, as for a file, nothing is lost. Without, a full queue loses pictures, then its oldest."""
        with self._changed:
            while wait and self._patient and self._is_full():
                self._changed.wait()
            if _has_pixels(message):
                if self._pictures < self._most_pictures:
                    self._pictures += 1
                elif isinstance(message, Notice):
                    message = msgspec.structs.replace(message, shot=None)
                else:
                    return
            if len(self._messages) >= _MOST_MESSAGES:
                self._take()
            self._messages.append(message)
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Message]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._messages or self._closed)
                if not self._messages:
                    return
                message = self._take()
                self._changed.notify_all()
            yield message
            del message  # or its frame would be kept until the next one

    def __len__(self) -> int:
        return len(self._messages)

    def stop_waiting(self) -> None:
        """From here on, `put` never waits."""
        with self._changed:
            self._patient = False
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed, self._patient = True, False
            self._changed.notify_all()

    def _is_full(self) -> bool:
        return len(self._messages) >= _MOST_MESSAGES or 0 < self._most_pictures <= self._pictures

    def _take(self) -> Message:
        message = self._messages.popleft()
        self._pictures -= _has_pixels(message)
        return message


def _has_pixels(message: Message) -> bool:
    return isinstance(message, Clip) or (isinstance(message, Notice) and message.shot is not None)


class SinkOutlet(Outlet):
    """An outlet that a thread empties into a sink."""

    def __init__(self, sink: Sink) -> None:
        super().__init__(sink.needs_pixels)
        self._sink, self._complaint = sink, WarnOnce(f"{type(sink).__name__} failed")
        self._thread = threading.Thread(target=self._drain, name=f"edge-pad {type(sink).__name__}", daemon=True)
        self._thread.start()

    def put(self, message: Message, wait: bool) -> None:
        if isinstance(message, Notice | Clip | CameraStatus):
            super().put(message, wait)

    def close(self) -> None:
        super().close()
        waiting = None
        while self._thread.is_alive() and waiting != len(self):
            waiting = len(self)
            self._thread.join(self._sink.farewell)

    def _drain(self) -> None:
        try:
            self._sink.start()
        except Exception as error:
            self._complaint.make(reason_for(error))
        for message in self:
            self._deliver(message)
            del message
        self._deliver(None)

    def _deliver(self, message: Message | None) -> None:
        try:
            if isinstance(message, Notice):
                (self._sink.near_miss if message.reason else self._sink.event)(message)
            elif isinstance(message, Clip):
                self._sink.clip(message)
            elif isinstance(message, CameraStatus):
                self._sink.camera(message)
            else:
                self._sink.close()
        except Exception as error:
            self._complaint.make(reason_for(error))
