"""A shortcut offers an answer with a risk, or declines, and it learns from the answers that are computed."""

from collections.abc import Callable, Sequence
from typing import Any

from edge_pad._sources import Frame

Offer = tuple[Any, float | None]  # an answer, and the chance that it is not the whole model's; None if it cannot differ


def is_whole(answer: Any) -> bool:
    """Did the whole model give it, for this very frame?"""
    return not answer.reused and answer.exit is None


class Look:
    """One frame on its way through a stream. `number` counts the frames that the stream has answered before it."""

    __slots__ = ("_prepare", "_prepared", "frame", "number")

    def __init__(self, frame: Frame, number: int, prepare: Callable[[Frame], Any]) -> None:
        self.frame, self.number, self._prepare = frame, number, prepare
        self._prepared: Any = None

    def prepared(self) -> Any:
        """What the model takes. The first call decodes the frame, converts its colours and resizes it."""
        if self._prepared is None:
            self._prepared = self._prepare(self.frame)
        return self._prepared


class Shortcut:
    """Only `offer` must be written. The stream audits whatever is offered, so a poor shortcut costs only time."""

    exits: Sequence[str] = ()  # the names that its computed answers may have
    is_fresh = False  # does it run the model on the whole picture, and so do where a run of the whole model is due?
    stirring = False  # did it see something move more than usual in the last frame?

    def offer(self, look: Look) -> Offer | None:
        raise NotImplementedError

    def cost(self, look: Look) -> float:
        """What the frame is expected to take if it comes this far, as a share of the whole model's time."""
        return 0.0

    def learn(self, look: Look, computed: Any) -> None:
        """A later shortcut or the whole model has computed this answer. `offer` may not have been called."""

    def sees_change(self, look: Look) -> bool:
        """Would this frame be stirring? It is shown out of turn, and will be offered later."""
        return False

    def forget(self) -> None:
        """Drop any remembered answer, as after a gap in the frames, and keep what was learned."""

    def learned(self) -> dict[str, Any]:
        """What is worth keeping over a restart, as plain data under a key of its own."""
        return {}

    def restore(self, learned: Any) -> None:
        """Start from what all the shortcuts of an earlier stream had `learned`."""
