"""How well the lessons predict each other, when each is left out together with its near-copies."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from edge_pad._base import sigmoid
from edge_pad._learn.head import Revision, TaughtHead
from edge_pad._learn.lessons import Lesson, stacked

NEAR_COPY = 0.9  # the likeness of one parked car five minutes later, or of two frames of a still scene

_MOST_FITS = 40  # past this many scenes, several are left out at a time
_CLEARLY = 0.3  # the lead in scores, which run from 0 to 1, at which another label counts against a lesson's own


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


def _scenes(head: TaughtHead, row: int) -> list[list[Lesson]]:
    """A label's lessons, in groups that no near-copy links to another."""
    lessons = head.by_label[head.taught[row]]
    if not any(lesson.name for lesson in lessons):
        return []
    features = head.space.features(stacked([lesson.seen for lesson in lessons]))
    pairs = features @ features.T
    lengths = np.sqrt(np.diag(pairs))
    close, group = pairs >= NEAR_COPY * np.outer(lengths, lengths), np.arange(len(lessons))
    np.fill_diagonal(close, True)
    while ((lowest := np.where(close, group, len(group)).min(1)) != group).any():
        group = lowest
    scenes = [
        [x for x, own in zip(lessons, group, strict=True) if own == first and x.name] for first in np.unique(group)
    ]
    return [scene for scene in scenes if scene]


def _answer(head: TaughtHead, lesson: Lesson) -> Revision:
    """Of the model's own chances, a lesson keeps only the best."""
    chances = sigmoid(lesson.seen.certainty) * (np.arange(len(head.basis.own)) == lesson.seen.answer)
    return head.revise(lesson.seen, chances, 0.0)


def _left_out(head: TaughtHead, lessons: Sequence[Lesson]) -> list[tuple[Lesson, str, bool, float]]:
    """For each: what the other lessons call it, whether they find it unknown, and that label's lead over its own."""
    leaving = set(lessons)
    rest, results = head.without(leaving.__contains__), []
    for lesson in lessons:
        said = _answer(rest, lesson)
        lead = float(said.scores[said.index] - said.scores[rest.labels.index(lesson.label)])
        is_taught = rest.labels[said.index] in rest.by_label
        results.append((lesson, rest.labels[said.index], said.novelty > head.basis.usual_alarm, lead * is_taught))
    return results


def check_lessons(head: TaughtHead) -> Check:
    scenes = {label: _scenes(head, row) for row, label in enumerate(head.taught)}
    testable = [scene for own in scenes.values() if len(own) > 1 for scene in own]
    folds = [[x for scene in testable[n::_MOST_FITS] for x in scene] for n in range(min(len(testable), _MOST_FITS))]
    results = [result for fold in folds for result in _left_out(head, fold)]
    outcomes: dict[str, list[bool]] = {label: [] for label in scenes}
    for lesson, label, unknown, _ in results:
        outcomes[lesson.label].append(label == lesson.label and not unknown)
    fitting = Counter(x.label for x in head.lessons if head.labels[_answer(head, x).index] == x.label)
    classes = [
        ClassCheck(label, int(count), fitting[label], len(scenes[label]), len(outcomes[label]), sum(outcomes[label]))
        for label, count in zip(scenes, head.counts, strict=True)
    ]
    doubtful = sorted((one for one in results if one[3] > _CLEARLY and not one[2]), key=lambda one: -one[3])
    suspects = [Suspect(lesson.name, lesson.label, label) for lesson, label, _, _ in doubtful]
    return Check(classes, suspects, len(results), sum(one.right for one in classes), head.basis.replaces)
