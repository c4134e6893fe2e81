"""A stream and a vote together, which keep the promise about events.

Whatever the whole model says for `hold` plus `max_age` seconds is never missed, whatever the shortcuts say. The whole
model answers some frame that is shown within the first `max_age` of that time. While that answer dissents from the
state, the whole model checks every shortcut that contradicts it, and so it has all of the vote after `hold`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from edge_pad._rules.ballot import TICK
from edge_pad._rules.vote import Change, NearMiss, Vote
from edge_pad._sources import Frame
from edge_pad._stream import FrameStream, is_whole
from edge_pad._tasks import DetectedObject, Reading

_JITTER = 1.5  # a gap between two frames is seldom longer than this many times the one before
_LOOKS_IN_A_HOLD = 4  # whole runs while a change is under way; with fewer, reuse could draw a blip out into an event


class Shot(NamedTuple):
    """A frame and its answer. Boxes are in the pixels of the frame's region."""

    frame: Frame
    answer: Any

    @property
    def objects(self) -> Sequence[DetectedObject]:
        """None, for an answer about the picture as a whole."""
        return getattr(self.answer, "objects", ())


class Follower:
    """Each change and near miss has a `Shot` as its frame. The stream may be replaced between frames.

    Without `careful`, nobody waits for the events, so a dissent costs no extra runs.
    """

    def __init__(self, stream: FrameStream, hold: float, max_age: float, careful: bool = True) -> None:
        self.stream, self.vote = stream, Vote(hold)
        self._hold, self._max_age, self._careful = hold, max_age, careful
        self._last: Frame | None = None
        self._readings: Mapping[str | None, Reading] = {}  # of the last frame
        self._unchecked_since = math.inf  # the time of the first frame after the whole model's last answer

    def see(self, frame: Frame) -> tuple[Any, list[Change | NearMiss]]:
        """The frame's answer, and the news. Each clip of a folder starts afresh; stills go on from each other."""
        last, news = self._last, []
        if last and frame.starts:
            news, last = self.end(), None
        if last and self._careful and frame.time - self._unchecked_since > self._max_age + TICK:
            # The last frame stayed on the screen for so long that a shortcut's answer will not do for it.
            news += self._vote_with(last, self.stream.answer_again(last))
        answer = self._answer(frame, frame.time - last.time if last else math.inf)
        self._last = frame
        self._unchecked_since = math.inf if is_whole(answer) else min(self._unchecked_since, frame.time)
        return answer, news + self._vote_with(frame, answer)

    def end(self) -> list[Change | NearMiss]:
        """The recording is over."""
        news = self.vote.end(self._hold if self._last and self._last.still else None)
        self.interrupt()
        self.vote = Vote(self._hold)
        return news

    def interrupt(self) -> list[Change | NearMiss]:
        """Frames are missing from here on."""
        self.stream.forget()
        self._last = None
        return self.vote.interrupt()

    def _answer(self, frame: Frame, gap: float) -> Any:
        """A shortcut's answer must do until the next frame, which will probably come after as long a `gap` as this."""
        deciding = self._careful and self.vote.deciding
        oldest = min(self._max_age, self._hold / _LOOKS_IN_A_HOLD) if deciding else self._max_age
        unchecked = frame.time - min(self._unchecked_since, frame.time) + _JITTER * gap
        answer = self.stream.answer(frame, shortcuts=gap >= 0 and unchecked + TICK < oldest)
        if deciding and not is_whole(answer):
            readings = self.stream.task.readings(answer)
            if any(readings[subject].value != before.value for subject, before in self._readings.items()):
                return self.stream.answer_again(frame)
        return answer

    def _vote_with(self, frame: Frame, answer: Any) -> list[Change | NearMiss]:
        self._readings = self.stream.task.readings(answer)
        return self.vote.see(frame.time, self._readings, Shot(frame, answer))
