"""A stream and a vote together, which keep the promise about events.

Whatever the whole model says for `hold` plus `max_age` seconds is never missed, whatever the shortcuts say. The whole
model answers some frame that is shown within the first `max_age` of that time. If it dissents from the state, the whole
model also answers each frame after it, and so it has the whole of the vote after `hold`.
"""

from typing import Any

from edge_pad._service.ballot import TICK
from edge_pad._service.messages import Shot
from edge_pad._service.vote import Change, NearMiss, Vote
from edge_pad._sources import Frame
from edge_pad._stream import FrameStream


class Follower:
    """Each change and near miss has a `Shot` as its frame. The stream may be replaced between frames.

    Without `careful`, nobody waits for the events, so a dissent costs no extra runs.
    """

    def __init__(self, stream: FrameStream, hold: float, max_age: float, careful: bool = True) -> None:
        self.stream, self.vote = stream, Vote(hold)
        self._hold, self._max_age, self._careful = hold, max_age, careful
        self._last: Frame | None = None
        self._unchecked_since = float("inf")  # the time of the first frame after the whole model's last answer

    def see(self, frame: Frame) -> tuple[Any, list[Change | NearMiss]]:
        """The frame's answer, and the news. Each clip of a folder starts afresh; stills go on from each other."""
        last, news = self._last, []
        if last and frame.starts:
            news, last = self.end(), None
        if last and self._careful and frame.time - self._unchecked_since > self._max_age + TICK:
            # The last frame stayed on the screen for so long that a shortcut's answer will not do for it.
            news += self._vote_with(last, self.stream.answer_again(last))
        gap = frame.time - last.time if last else 0.0  # this frame will probably be shown for as long
        in_doubt = (self._careful and self.vote.deciding) or gap >= self._max_age
        answer = self.stream.answer(frame, 0.0 if in_doubt else self._max_age - gap + TICK)
        is_whole = not answer.reused and answer.exit is None
        self._unchecked_since = float("inf") if is_whole else min(self._unchecked_since, frame.time)
        self._last = frame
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

    def _vote_with(self, frame: Frame, answer: Any) -> list[Change | NearMiss]:
        return self.vote.see(frame.time, self.stream.task.readings(answer), Shot(frame, answer))
