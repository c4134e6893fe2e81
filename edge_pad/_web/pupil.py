"""A sensor that is being taught: a copy of its model that only the page uses, and its lessons' pictures."""

import dataclasses
from collections.abc import Sequence

from msgspec import structs
from PIL import Image

from edge_pad._format import View
from edge_pad._model import ClassifierModel
from edge_pad._web.pictures import decoded
from edge_pad._web.site import NotThere
from edge_pad._web.taught_files import TaughtFiles, lesson_name


@dataclasses.dataclass
class Pupil:
    model: ClassifierModel
    files: TaughtFiles | None  # None until it has a bundle of its own
    view: View | None  # the region that the sensor's settings give

    def lessons(self) -> dict[str, str]:
        """The label of each lesson whose picture is kept, by its name."""
        return {name: label for name, label in self.model.lessons if self.files and self.files.has(name, label)}

    def picture(self, name: str) -> bytes:
        if (label := self.lessons().get(name)) is None or self.files is None:
            raise NotThere("There is no such lesson.")
        return self.files.picture(name, label)

    def learn(self, jpeg: bytes, label: str) -> str:
        """Returns the label as the model spells it."""
        self.model.learn(self._sample(jpeg), label, name=lesson_name(jpeg))
        return dict(self.model.lessons)[lesson_name(jpeg)]

    def pick(self, jpegs: Sequence[bytes], count: int) -> list[bytes]:
        """Those that are most worth labelling."""
        taught = dict(self.model.lessons)
        new = [jpeg for jpeg in dict.fromkeys(jpegs) if lesson_name(jpeg) not in taught]
        return [new[at] for at in self.model.pick(map(self._sample, new), min(count, len(new)))] if new else []

    def aim(self) -> bool:
        """Teach the lessons again for the sensor's region, if that is new and all their pictures are here."""
        head, lessons = self.model.plan.head, self.lessons()
        if self._is_aimed() or (head and sum(head.counts) > len(lessons)):
            return False
        pictures = [self.picture(name) for name in lessons]
        for name in lessons:
            self.model.forget(name)
        self.model.view = self.view
        for jpeg, label in zip(pictures, lessons.values(), strict=True):
            self.learn(jpeg, label)
        return True

    def _is_aimed(self) -> bool:
        own, wanted = (view and structs.astuple(view)[:4] for view in (self.model.view, self.view))
        return own == wanted

    def _sample(self, jpeg: bytes) -> Image.Image:
        """What the sensor would see of this picture, at a size that the model takes for a ready crop."""
        own = self.model.view
        image = decoded(jpeg, self.view or own)
        return image.resize((own.width, own.height)) if own else image
