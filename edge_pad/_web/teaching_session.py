"""One sensor's lessons while they are being changed, in memory."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

from PIL import Image

from edge_pad._format import View, same_region
from edge_pad._model import ClassifierModel
from edge_pad._web.pictures import decoded, show_the_same
from edge_pad._web.site import NotThere
from edge_pad._web.taught_files import TaughtFiles, lesson_name


class LessonChange(NamedTuple):
    """Whatever the page does to lessons is one of these, and so is undoing it."""

    add: Sequence[tuple[bytes, str]] = ()  # each picture, with its label
    remove: Collection[str] = ()  # names
    own_states: bool = True  # for a first lesson: do the taught states replace the model's classes?


@dataclasses.dataclass
class TeachingSession:
    """One sensor while it is taught: a copy of its model that only the page uses, and its lessons' pictures."""

    model: ClassifierModel
    files: TaughtFiles | None  # None if the lessons so far are not this sensor's, or if there are none
    is_shared: bool  # other sensors use the bundle too, so a change goes into a copy
    view: View | None  # the region that the sensor's settings give

    def lessons(self) -> dict[str, str]:
        """The label of each lesson whose picture is kept, by its name."""
        return {name: label for name, label in self.model.lessons if self.files and self.files.has(name, label)}

    def picture(self, name: str) -> bytes:
        if (label := self.lessons().get(name)) is None or self.files is None:
            raise NotThere("There is no such lesson.")
        return self.files.picture(name, label)

    def apply(self, change: LessonChange) -> LessonChange:
        """Changes the model, and no file. Returns what undoes it, with any lesson that the model dropped itself."""
        before, replaced = self.lessons(), self.model.replaces
        if change.add and change.own_states and self.model.plan.head is None:
            self.model.reset(keep_classes=False)
        if self.view:
            self.relearn_for_region()
        for name in before.keys() & change.remove:
            self.model.forget(name)
        for jpeg, label in change.add:
            self._learn(jpeg, label)
        after = dict(self.model.lessons)
        lost = [(self.files.picture(*old), old[1]) for old in before.items() if self.files and old not in after.items()]
        return LessonChange(lost, {lesson_name(jpeg) for jpeg, _ in change.add} - before.keys(), replaced)

    def spelling(self, label: str) -> str:
        """That of the state which differs from it only in letter case, if there is one."""
        states = {state for _, state in self.model.lessons}
        return label if label in states else next((one for one in states if one.casefold() == label.casefold()), label)

    def contradicted(self, jpeg: bytes, label: str) -> list[str]:
        """The lessons that show the same as this picture, under another label."""
        sample, others = self._sample(jpeg), [name for name, own in self.lessons().items() if own != label]
        return [name for name in others if show_the_same(sample, self._sample(self.picture(name)))]

    def pick(self, jpegs: Sequence[bytes], count: int) -> list[bytes]:
        """Those that are most worth labelling."""
        taught = dict(self.model.lessons)
        new = [jpeg for jpeg in dict.fromkeys(jpegs) if lesson_name(jpeg) not in taught]
        return [new[at] for at in self.model.pick(map(self._sample, new), min(count, len(new)))] if new else []

    def relearn_for_region(self) -> bool:
        """Teach the lessons again for the sensor's region, if that is new and all their pictures are here."""
        head, lessons = self.model.plan.head, self.lessons()
        if same_region(self.model.view, self.view) or (head and sum(head.counts) > len(lessons)):
            return False
        pictures = [self.picture(name) for name in lessons]
        for name in lessons:
            self.model.forget(name)
        self.model.view = self.view
        for jpeg, label in zip(pictures, lessons.values(), strict=True):
            self._learn(jpeg, label)
        return True

    def _learn(self, jpeg: bytes, label: str) -> None:
        self.model.learn(self._sample(jpeg), label, name=lesson_name(jpeg))

    def _sample(self, jpeg: bytes) -> Image.Image:
        """What the sensor would see of this picture, at a size that the model takes for a ready crop."""
        own = self.model.view
        image = decoded(jpeg, self.view or own)
        return image.resize((own.width, own.height)) if own else image
