"""A shortcut offers an answer with a risk, or declines; and it learns from each answer that is then computed."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

Offer = tuple[Any, float]  # an answer, and the chance that it is not the whole model's


def is_whole(answer: Any) -> bool:
    """Did the whole model give it, for this very frame?"""
    return not answer.reused and answer.exit is None


class Shortcut(Protocol):
    @property
    def cost(self) -> float:
        """What a frame is expected to take if it comes this far, as a share of the whole model's time."""

    def offer(self, planes: Sequence[np.ndarray], prepared: Callable[[], Any]) -> Offer | None:
        """`planes` are the frame's own bytes. `prepared()` gives what the model takes, which costs more."""

    def learn(self, computed: Any) -> None:
        """The frame that was offered last went past this shortcut, or was audited, and got this answer."""
