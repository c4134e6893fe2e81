"""The taught samples that a bundle remembers, as features at each head. No picture is kept."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge_pad._base import damaged
from edge_pad._format import Shapes, Tables, Taught, checked, rows_of
from edge_pad._learn.layout import LAYOUT_SIZE, NO_LAYOUT

MOST_FOR_A_LABEL = 256  # at 1,280 features, 1.6 MB of the bundle and 0.1 ms of an answer


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """What one head made of a sample. `stacked` makes one with a row for each of several."""

    unit: np.ndarray  # its features, at unit length
    answer: Any
    certainty: Any
    layout: np.ndarray = field(default_factory=lambda: NO_LAYOUT)  # of a picture, at the model's end


@dataclass(frozen=True, slots=True, eq=False)
class Lesson:
    name: str  # empty for one that is part of the prior, and so cannot be taken out
    label: str
    sightings: Sequence[Sighting]  # at each exit of the bundle, and then at the model's end
    strange: bool  # unknown to the model as it was converted

    @property
    def seen(self) -> Sighting:
        return self.sightings[-1]

    @property
    def fingerprint(self) -> bytes:
        """The same for each lesson of one sample."""
        return hashlib.blake2b(self.seen.unit.tobytes() + self.seen.layout.tobytes(), digest_size=12).digest()


ByLabel = Mapping[str, Sequence[Lesson]]


def stacked(sightings: Sequence[Sighting]) -> Sighting:
    return Sighting(*(np.array([getattr(one, name) for one in sightings]) for name in Sighting.__slots__))


def remember(kept: Sequence[Lesson], lesson: Lesson) -> list[Lesson]:
    """The lessons of one label with one more. Past the limit, the one most like it makes way."""
    kept = list(kept)
    if len(kept) >= MOST_FOR_A_LABEL:
        del kept[int(np.argmax([old.seen.unit @ lesson.seen.unit if old.name else -2 for old in kept]))]
    return [*kept, lesson]


def lesson_tables(by_label: ByLabel) -> dict[str, np.ndarray]:
    lessons = [lesson for own in by_label.values() for lesson in own]
    rows = [row for row, own in enumerate(by_label.values()) for _ in own]
    tables: dict[str, Any] = {"rows": rows, "strange": [lesson.strange for lesson in lessons]}
    for head, sightings in enumerate(zip(*(lesson.sightings for lesson in lessons), strict=True)):
        seen = stacked(sightings)
        tables |= {f"{head}/units": seen.unit, f"{head}/answers": seen.answer, f"{head}/certainty": seen.certainty}
        if seen.layout.size:
            tables["layouts"] = seen.layout
    return {name: np.asarray(values, np.float32) for name, values in tables.items()}


def read_lessons(tables: Tables, taught: Taught, widths: Sequence[int], answers: int, with_layouts: bool) -> ByLabel:
    """`widths` are those of each head's features, and `answers` is the number of the model's own."""
    by_label: dict[str, list[Lesson]] = {label: [] for label in taught.labels}
    if not (count := rows_of(tables, "rows")):
        return by_label
    owners, strange = checked(tables, {"rows": (count,), "strange": (count,)})
    heads = []
    for head, width in enumerate(widths):
        shapes: Shapes = {f"{head}/units": (count, width), f"{head}/answers": (count,), f"{head}/certainty": (count,)}
        heads.append(checked(tables, shapes))
    names = taught.names or [""] * count
    in_range = np.isin(owners, range(len(taught.labels))).all() and np.isin(heads[-1][1], range(answers)).all()
    if not in_range or len(names) != count:
        raise damaged("its taught samples do not match its labels and names")
    layouts = checked(tables, {"layouts": (count, LAYOUT_SIZE)})[0] if with_layouts else [NO_LAYOUT] * count
    for at, (row, name) in enumerate(zip(owners, names, strict=True)):
        *early, last = ((units[at], int(said[at]), float(sure[at])) for units, said, sure in heads)
        sightings = [*(Sighting(*fields) for fields in early), Sighting(*last, layouts[at])]
        label = taught.labels[int(row)]
        by_label[label].append(Lesson(name, label, sightings, bool(strange[at])))
    return by_label
