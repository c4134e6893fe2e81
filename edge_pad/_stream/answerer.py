"""All that a stream knows of a model."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from edge_pad._format import Input


class Approximation(Protocol):
    """A cheaper way through the model, whose answer may differ: early exits, or a smaller picture."""

    @property
    def costs(self) -> Mapping[str | None, float]:
        """The time to an answer with each `exit`, as a share of the whole model's. Estimates, so that seeds repeat.

        It has the key None if the approximation may go on to the whole model's own answer.
        """

    def answer(self, prepared: Any, share: float, /) -> Any:
        """Where there is a choice, it is as bold as changing about this `share` of the answers allows."""


class Answerer(Protocol):
    """Each call takes its turn with the model's other users."""

    @property
    def input(self) -> Input: ...

    @property
    def revision(self) -> int:
        """It rises whenever the model's answers may have changed, as by teaching."""

    def prepare(self, picture: Any) -> Any:
        """The work that the whole model and its approximations share, such as resizing."""

    def whole(self, prepared: Any) -> Any:
        """The whole model's answer."""

    def approximations(self) -> Sequence[Approximation]:
        """For one new stream, cheapest first."""
