"""From an answer for every frame to the few things that are worth saying."""

import msgspec

from edge_pad._tasks import UNKNOWN

_LONGEST_DECISION, _AFTERMATH = 5.0, 0.25  # seconds
_TICK = 1e-6  # frame times are rounded, so ten frames at 10 a second may come to just under a second


class Event(msgspec.Struct, frozen=True):
    time: float  # seconds into the source, of the frame at which the answer had held long enough
    frame: int
    label: str
    previous: str | None  # None for the first event
    confidence: float  # of that frame's answer


class Debouncer:
    """Keeps a state: the last label that every frame gave for `hold` seconds."""

    def __init__(self, hold: float, min_confidence: float = 0.0) -> None:
        self.state: str | None = None
        self._hold, self._min_confidence = hold, min_confidence
        self._candidate: str | None = None
        self._since = 0.0

    def see(self, time: float, frame: int, label: str, confidence: float) -> Event | None:
        if confidence < self._min_confidence:
            label = UNKNOWN
        if label != self._candidate:
            self._candidate, self._since = label, time
        if label == self.state or time - self._since + _TICK < self._hold:
            return None
        event = Event(time, frame, label, self.state, confidence)
        self.state = label
        return event

    def is_deciding(self, time: float) -> bool:
        """Is a change under way, or has one just broken off? Then a single wrong answer can make or move an event."""
        return time - self._since < (_LONGEST_DECISION if self._candidate != self.state else _AFTERMATH)

    def interrupt(self) -> None:
        """Frames are missing from here on, and the gap must not count as holding."""
        self._candidate = None


class SceneAlarm:
    """Notices a spell in which nearly every frame is unfamiliar."""

    _SHARE = 0.9
    _LEAST_SECONDS, _LEAST_FRAMES = 5.0, 30
    _CALM = 3600.0  # seconds without such a spell, before the next one is news

    def __init__(self) -> None:
        self._began = 0.0
        self._frames = self._unfamiliar = 0
        self._last_spell = float("-inf")

    def see(self, time: float, unfamiliar: bool) -> bool:
        """True once, when a spell has lasted long enough."""
        if not self._frames:
            self._began = time
        self._frames += 1
        self._unfamiliar += unfamiliar
        if self._unfamiliar < self._SHARE * self._frames:
            self._frames = self._unfamiliar = 0
        if self._frames < self._LEAST_FRAMES or time - self._began < self._LEAST_SECONDS:
            return False
        is_news = time - self._last_spell > self._CALM
        self._last_spell, self._frames, self._unfamiliar = time, 0, 0
        return is_news
