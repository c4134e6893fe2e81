"""How well the lessons predict each other, when each is left out together with its near-copies; and that in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from edge_pad._base import sigmoid, some
from edge_pad._learn.head import Revision, TaughtHead
from edge_pad._learn.lessons import Lesson, stacked

NEAR_COPY = 0.9  # the likeness of one parked car five minutes later, or of two frames of a still scene

# With many scenes, several are left out at a time, since a fit takes time as the square of the lessons.
_MOST_FITS, _FEWEST_FITS, _MOST_WORK = 100, 5, 100**3
_CLEARLY = 0.25  # the lead in scores, which run from 0 to 1, at which another label counts against a lesson's own

_NAMED = 5
_ENOUGH_SCENES = 3  # with fewer, leaving one out says little
_MOSTLY = 0.9


class ClassCheck(Struct, frozen=True):
    label: str
    lessons: int
    right_now: int  # answered with their label, with nothing left out
    scenes: int  # near-copies count as one
    tested: int  # none where the label has only one scene, since nothing would be left to teach it
    right: int  # answered with their label, and not as unknown


class Suspect(Struct, frozen=True):
    name: str
    label: str
    looks_like: str


class Check(Struct, frozen=True):
    classes: list[ClassCheck]
    suspects: list[Suspect]  # the likeliest to be mislabelled first
    tested: int
    right: int
    replaces: bool


class _Scene(NamedTuple):
    lessons: list[Lesson]
    copies: set[Lesson]  # these, and every near-copy of one of them


def _scenes(head: TaughtHead, lessons: Sequence[Lesson]) -> list[_Scene]:
    """The lessons of one label: the first with its near-copies, then the first of the rest with its own, and so on."""
    left, scenes = np.array([bool(lesson.name) for lesson in lessons], bool), list[_Scene]()
    if not left.any():
        return scenes
    features = head.space.features(stacked([lesson.seen for lesson in lessons]))
    lengths = np.linalg.norm(features, axis=1)
    close = (features @ features.T >= NEAR_COPY * np.outer(lengths, lengths)) | np.eye(len(lessons), dtype=bool)
    while left.any():
        members = close[left.argmax()] & left
        scenes.append(_Scene(list(compress(lessons, members)), set(compress(lessons, close[members].any(0)))))
        left &= ~members
    return scenes


def _answer(head: TaughtHead, lesson: Lesson) -> Revision:
    """Of the model's own chances, a lesson keeps only the best."""
    chances = sigmoid(lesson.seen.certainty) * (np.arange(len(head.basis.own)) == lesson.seen.answer)
    return head.revise(lesson.seen, chances, 0.0)


class _Outcome(NamedTuple):
    lesson: Lesson
    answer: str
    unknown: bool
    lead: float  # of the answer over the lesson's own label, if other lessons taught that answer


def _left_out(head: TaughtHead, scenes: Sequence[_Scene]) -> Iterator[_Outcome]:
    rest = head.without(set().union(*(scene.copies for scene in scenes)).__contains__)
    for lesson in (lesson for scene in scenes for lesson in scene.lessons if lesson.label in rest.by_label):
        said = _answer(rest, lesson)
        answer, lead = rest.labels[said.index], said.scores[said.index] - said.scores[rest.labels.index(lesson.label)]
        yield _Outcome(lesson, answer, said.novelty > head.basis.usual_alarm, float(lead) * (answer in rest.by_label))


def check_lessons(head: TaughtHead) -> Check:
    scenes = {label: _scenes(head, lessons) for label, lessons in head.by_label.items()}
    testable = [one for label, own in scenes.items() for one in own if len(one.copies) < len(head.by_label[label])]
    fits = min(len(testable), _MOST_FITS, max(_MOST_WORK // max(len(head.lessons), 1) ** 2, _FEWEST_FITS))
    results = [outcome for fit in range(fits) for outcome in _left_out(head, testable[fit::fits])]
    outcomes: dict[str, list[bool]] = {label: [] for label in scenes}
    for lesson, label, unknown, _ in results:
        outcomes[lesson.label].append(label == lesson.label and not unknown)
    fitting = Counter(x.label for x in head.lessons if head.labels[_answer(head, x).index] == x.label)
    classes = [
        ClassCheck(label, int(count), fitting[label], len(scenes[label]), len(outcomes[label]), sum(outcomes[label]))
        for label, count in zip(scenes, head.counts, strict=True)
    ]
    doubtful = sorted((one for one in results if one.lead > _CLEARLY and not one.unknown), key=lambda one: -one.lead)
    suspects = [Suspect(lesson.name, lesson.label, label) for lesson, label, _, _ in doubtful]
    return Check(classes, suspects, len(results), sum(one.right for one in classes), head.basis.replaces)


def check_sentences(check: Check) -> list[str]:
    """The verdict, and then what to look at and what to add."""
    if not check.classes:
        return ["Nothing is taught yet."]
    sentences = ["No lesson can be checked yet: each class needs two that are not near-copies."]
    if check.tested:
        sentences = [f"Each left out with its near-copies, {check.right} of {check.tested} lessons were recognised."]
    for one in check.suspects[:_NAMED]:
        sentences.append(f"{one.name} is labelled {one.label!r}, but looks like {one.looks_like!r}. Check it.")
    if len(check.suspects) > _NAMED:
        sentences.append(f"{len(check.suspects) - _NAMED} more look like another class.")
    if check.replaces and len(check.classes) == 1:
        sentences.append(f"Add lessons of a second class. Until then, every answer is {check.classes[0].label!r}.")
    alike = [one.label for one in check.classes if 0 < one.scenes < _ENOUGH_SCENES]
    if alike:
        sentences.append(
            f"The lessons of {some(alike)} are few or nearly the same. Add some that differ, as in other light."
        )
    suspected = [one.label for one in check.suspects]
    missed = [
        one.label
        for one in check.classes
        if one.right + suspected.count(one.label) < _MOSTLY * one.tested and one.label not in alike
    ]
    if missed:
        sentences.append(f"Add more lessons of {some(missed)}: they vary more than those so far can teach.")
    return sentences
