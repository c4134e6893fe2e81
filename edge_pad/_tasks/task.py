"""A task says what a kind of model's answer means: what the user is told, and when two answers count as different."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

import msgspec

UNKNOWN = "unknown"


class Answer(Protocol):
    """What a model gives for one sample. It is a `msgspec.Struct`, so that a stream can copy it quickly."""

    exit: str | None  # the shortcut through the model that gave it; None if it is exactly the whole model's
    reused: bool
    age: int

    def as_dict(self) -> dict[str, Any]: ...


AnswerT = TypeVar("AnswerT")


class Question(msgspec.Struct, frozen=True, kw_only=True):
    """What the user wants to be told about each frame. A model refuses the parts that its task cannot answer."""

    classes: tuple[str, ...] = ()  # those to keep a state for; by default, all that the model watches
    count: bool = False  # how many of each, and not only whether there is one
    zone: tuple[tuple[float, float], ...] = ()  # a polygon in which a box's foot must lie, in the picture's pixels
    threshold: float | None = None  # the score from which an object counts; by default, the model's own
    min_confidence: float = 0.0  # under it, a class is UNKNOWN and an object does not count
    forgive_ties: bool = False
    tiles: bool = False  # also look closely at each part of a large picture
    tracked: bool = False  # the objects are followed, so what matters is whether any has come, gone or moved


class Reading(NamedTuple):
    """What one answer says about one subject."""

    value: str | int  # a classifier's label or UNKNOWN; a number of objects
    confidence: float
    near_miss: Literal["threshold", "zone"] | None = None  # why something that was nearly seen does not count


class Task(Protocol[AnswerT]):
    @property
    def subjects(self) -> tuple[str | None, ...]:
        """What has a state: each watched class, or just None, which stands for the picture as a whole."""

    def readings(self, answer: AnswerT) -> Mapping[str | None, Reading]:
        """One for each subject. These are the votes that states are made from."""

    def set_zone(self, corners: Sequence[tuple[float, float]]) -> None:
        """In the pixels of the frames from here on, which may have another size than those before."""

    def in_zone(self, answer: AnswerT) -> AnswerT:
        """The answer without whatever stands outside the zone."""

    def summary(self, answer: AnswerT) -> str:
        """The answer in a few words, such as "2 person, 1 car"."""

    def loss(self, given: AnswerT, whole: AnswerT) -> float:
        """From 0 to 1: how wrong it is to give `given` where the whole model says `whole`. The budget bounds this."""

    def margin(self, given: AnswerT, computed: AnswerT) -> float:
        """How firmly the scores of `computed` support what `given` tells, in logits; negative if they contradict it.

        `margin(a, a)` is how far the scores of `a` could move before giving `a` would be a loss. It is finite. It only
        guides the choice of shortcuts, so a rough one costs time, and never the bound.
        """
