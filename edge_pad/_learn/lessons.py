"""The taught samples that a bundle remembers, as features at each head. No picture is kept."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import damaged
from edge_pad._format import Shapes, Tables, checked, rows_of
from edge_pad._learn.space import Space

MOST_FOR_A_LABEL = 64


@dataclass(frozen=True, slots=True)
class Sighting:
    """What one head made of a sample."""

    unit: np.ndarray  # its features, at unit length
    answer: int
    certainty: float


@dataclass(frozen=True, slots=True)
class Lesson:
    sightings: Sequence[Sighting]  # at each exit of the bundle, and then at the model's end
    strange: bool  # unknown to the model as it was converted
    likeness: np.ndarray


def remember(lessons: list[Lesson], lesson: Lesson) -> None:
    """Add a lesson to those of its label. Past the limit, the one most like another makes way."""
    lessons.append(lesson)
    if len(lessons) > MOST_FOR_A_LABEL:
        vectors = np.stack([kept.likeness for kept in lessons])
        del lessons[int(np.triu(vectors @ vectors.T + 1, 1).max(1).argmax())]


def lesson_tables(by_row: Sequence[Sequence[Lesson]]) -> dict[str, np.ndarray]:
    lessons = [lesson for own in by_row for lesson in own]
    tables = {"rows": [row for row, own in enumerate(by_row) for _ in own], "strange": [x.strange for x in lessons]}
    arrays = {name: np.array(values, np.float32) for name, values in tables.items()}
    for head, seen in enumerate(zip(*(lesson.sightings for lesson in lessons), strict=True)):
        arrays[f"{head}/units"] = np.stack([sighting.unit for sighting in seen])
        arrays[f"{head}/answers"] = np.array([sighting.answer for sighting in seen], np.float32)
        arrays[f"{head}/certainty"] = np.array([sighting.certainty for sighting in seen], np.float32)
    return arrays


def read_lessons(tables: Tables, rows: int, widths: Sequence[int], space: Space) -> list[list[Lesson]]:
    """The lessons of each taught label. `widths` are those of each head's features."""
    by_row: list[list[Lesson]] = [[] for _ in range(rows)]
    if not (count := rows_of(tables, "rows")):
        return by_row
    owners, strange = checked(tables, {"rows": (count,), "strange": (count,)})
    if not np.isin(owners, np.arange(rows)).all():
        raise damaged("a taught sample belongs to no label")
    heads = []
    for head, width in enumerate(widths):
        shapes: Shapes = {f"{head}/units": (count, width), f"{head}/answers": (count,), f"{head}/certainty": (count,)}
        heads.append(checked(tables, shapes))
    for at, row in enumerate(owners):
        sightings = [Sighting(units[at], int(answers[at]), float(sure[at])) for units, answers, sure in heads]
        by_row[int(row)].append(Lesson(sightings, bool(strange[at]), space.likeness(sightings[-1].unit)))
    return by_row
