"""What a rule is: answers go in, and findings come out. The stream and the sensor know no more of it than this."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from edge_pad._sources import Frame
from edge_pad._tasks import DetectedObject, Reading

Readings = Mapping[str | None, Reading]
Reason = Literal["short", "threshold", "zone", "unsteady"]  # why something that was nearly reported was not


class Shot(NamedTuple):
    """A frame and its answer. Boxes are in the pixels of the frame's region."""

    frame: Frame
    answer: Any

    @property
    def objects(self) -> Sequence[DetectedObject]:
        """An answer about the picture as a whole has none."""
        return getattr(self.answer, "objects", ())


class Report(NamedTuple):
    """A finding, as the sinks are told of it."""

    event: dict[str, Any]  # the fields of its `Event`, but for those that say where in the source it is
    is_state: bool = False  # it holds for its subject until the next
    reason: Reason | None = None  # it is only a near miss
    seconds: float = 0.0  # for which that lasted


class Finding(Protocol):
    """Each rule has types of its own for these."""

    @property
    def time(self) -> float: ...

    @property
    def frame(self) -> Any:
        """The shot that shows it."""

    def report(self) -> Report: ...


class Rule(Protocol):
    is_deciding: bool  # a change is under way, so any frame may bring an event

    @property
    def confirmed(self) -> bool:
        """Has it seen enough, since the start or the last gap, for its states to be trusted?"""

    @property
    def patience(self) -> float:
        """The most seconds that may now pass between two answers of the whole model. It may be infinite."""

    def doubts(self, readings: Readings) -> bool:
        """Must the whole model check a shortcut's answer that reads so, before the rule sees it?"""

    def see(self, time: float, readings: Readings, frame: Shot) -> Sequence[Finding]: ...

    def interrupt(self) -> Sequence[Finding]:
        """Frames are missing from here on."""

    def end(self, still: bool) -> Sequence[Finding]:
        """The recording is over, and what follows starts afresh. `still` says that it ended on a single picture."""
