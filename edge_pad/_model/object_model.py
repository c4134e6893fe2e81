"""What detectors and multi-label models share: a state for each watched class."""

from collections.abc import Sequence

from edge_pad._base import EdgePadError, PathLike, dimensions, some
from edge_pad._format import AnyBundle, Watched, write_bundle
from edge_pad._model.model import Model
from edge_pad._tasks import MotionTask, ObjectTask, Question, class_positions


class ObjectModel(Model):
    def __init__(
        self, bundle: AnyBundle | None, labels: Sequence[str], watched: Watched, budget: float | None, bgr: bool
    ) -> None:
        super().__init__(bundle, budget, bgr)
        self.threshold, self._all_labels = watched.threshold, labels
        self._names = tuple(labels[index] for index in watched.classes)  # a detector may have one twice

    def __repr__(self) -> str:
        watching = f"watching {some(self.labels, 4)} over {self.threshold:g}"
        return f"<edge_pad.Model: {dimensions(self.input.shape)} in, {watching}>"

    @property
    def labels(self) -> tuple[str, ...]:
        """The watched classes."""
        return tuple(dict.fromkeys(self._names))

    @property
    def exits(self) -> tuple[str, ...]:
        return ()

    def task(self, question: Question) -> ObjectTask:
        threshold = max(question.threshold or self.threshold, question.min_confidence)
        if threshold >= 1:
            raise EdgePadError(f"The threshold must lie between 0 and 1, not {threshold}.")
        subjects = list(dict.fromkeys(self._names[position] for position in self._positions(question.classes)))
        return (MotionTask if question.tracked else ObjectTask)(subjects, threshold, question)

    def _positions(self, classes: Sequence[str]) -> list[int]:
        """Among the watched classes. No classes stands for all of them."""
        asked = [self._all_labels[index] for index in class_positions(classes, self._all_labels)]
        if missing := [name for name in asked if name not in self._names]:
            raise EdgePadError(
                f"This bundle watches {some(self.labels)}, and not {some(missing)}. Convert the model again, with "
                "that among the --classes."
            )
        return class_positions(asked or self._names, self._names)

    def save(self, path: PathLike) -> None:
        write_bundle(self.bundle, path)


def refuse_scores(scores: bool) -> None:
    if scores:
        raise EdgePadError("KL and Z scores need a classifier, which gives one class for a picture.")
