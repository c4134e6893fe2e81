"""The check of the lessons in words, for `edge-pad learn` and for the page."""

from edge_pad._base import some
from edge_pad._learn.check import Check

_NAMED = 5
_ENOUGH_SCENES = 3  # with fewer, leaving one out says little
_MOSTLY = 0.9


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
