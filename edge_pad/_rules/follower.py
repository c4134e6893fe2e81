"""A stream and a rule together: the whole model answers at least every `max_age`, and whenever the rule asks for it."""

import math
from collections.abc import Sequence
from typing import Any

from edge_pad._rules.ballot import TICK
from edge_pad._rules.rule import Finding, Rule, Shot
from edge_pad._sources import Frame
from edge_pad._stream import FrameStream

Points = Sequence[tuple[float, float]]

_JITTER = 1.5  # a gap between two frames is seldom longer than this many times the one before


class Follower:
    """The stream may be replaced between frames. Without `careful`, nobody waits for events, so they cost no runs."""

    def __init__(self, stream: FrameStream, rule: Rule, max_age: float, careful: bool = True) -> None:
        self.stream, self.rule = stream, rule
        self._max_age, self._careful = max_age, careful
        self.given: Any = None  # the stream's last answer, before the rule has had a say
        self.is_resting = False  # the rule needed no answer for the last frame, so the bound does not cover it
        self._last: Frame | None = None
        self._unchecked_since = math.inf  # the time of the first frame after the whole model's last answer

    def see(self, frame: Frame) -> tuple[Any, list[Finding]]:
        """The frame's answer, and the findings. Each clip of a folder starts afresh; stills go on from each other."""
        findings = [*self.end()] if self._last and frame.starts else []
        last = self._last
        if last and self._careful and frame.time - self._unchecked_since > self._max_age + TICK:
            # The last frame stayed on the screen for so long that a shortcut's answer will not do for it.
            findings += self._show_rule(last, self._for_rule(last, self.stream.answer_again(last)))
        self.given = self._answer(frame, frame.time - last.time if last else math.inf)
        self._last = frame
        self._unchecked_since = math.inf if self.stream.is_fresh(self.given) else min(self._unchecked_since, frame.time)
        answer = self._for_rule(frame, self.given)
        return answer, [*findings, *self._show_rule(frame, answer)]

    def aim(self, zone: Points, line: Points) -> None:
        """In the pixels of the frames from here on. Either may be empty."""
        self.stream.task.set_zone(zone)

    @property
    def is_busy(self) -> bool:
        """Is something moving, or about to be told?"""
        return self._last is None or self.stream.stirring or self.rule.is_deciding or self.rule.patience < self._max_age

    def sees_change(self, frame: Frame) -> bool:
        """In a frame that lies ahead of those that it will see next."""
        return self._last is None or self.stream.sees_change(frame.within(self._last.region))

    def end(self) -> Sequence[Finding]:
        """The recording is over."""
        return [*self.rule.end(bool(self._last and self._last.still)), *self.interrupt()]

    def interrupt(self) -> Sequence[Finding]:
        """Frames are missing from here on."""
        self.stream.forget()
        self._last = None
        return self.rule.interrupt()

    def _answer(self, frame: Frame, gap: float) -> Any:
        """A shortcut's answer must do until the next frame, which will probably come after as long a `gap` as this.

        Before frames that are not decoded, it must do until the next that is, since only there is a whole run cheap.
        """
        oldest = min(self._max_age, self.rule.patience) if self._careful else self._max_age
        must_do = _JITTER * gap if frame.next_decoded is None else max(frame.next_decoded - frame.time, gap)
        unchecked = frame.time - min(self._unchecked_since, frame.time) + must_do
        answer = self.stream.answer(frame, shortcuts=gap >= 0 and unchecked + TICK < oldest)
        if self._careful and not self.stream.is_fresh(answer) and self.rule.doubts(self.stream.task.readings(answer)):
            return self.stream.answer_again(frame)
        return answer

    def _for_rule(self, frame: Frame, answer: Any) -> Any:
        return answer

    def _show_rule(self, frame: Frame, answer: Any) -> Sequence[Finding]:
        return self.rule.see(frame.time, self.stream.task.readings(answer), Shot(frame, answer))
