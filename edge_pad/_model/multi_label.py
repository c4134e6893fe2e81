"""A classifier with a sigmoid for each label, as a detector without boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad import _tasks
from edge_pad._base import EdgePadError
from edge_pad._format import Input, Watched
from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.model import Model, refuse_tiles
from edge_pad._model.object_model import ObjectModel, refuse_scores
from edge_pad._stream import Approximation
from edge_pad._tasks import DetectedObject, Detections, ObjectTask, Question

_PROBES = 4


@dataclass(frozen=True)
class _Labeller:
    """An `Answerer` for some of a classifier's outputs."""

    classifier: ClassifierModel
    classes: dict[str, int]
    threshold: float
    revision = 0

    @property
    def input(self) -> Input:
        return self.classifier.input

    def prepare(self, picture: Any) -> np.ndarray:
        return self.classifier.prepare(picture)

    def whole(self, prepared: np.ndarray) -> Detections:
        chances = self.classifier.whole(prepared).output.ravel().tolist()
        best = {name: chances[index] for name, index in self.classes.items()}
        ranked = sorted(best, key=best.__getitem__, reverse=True)
        return _tasks.detections_from([DetectedObject(name, best[name], None) for name in ranked], best, self.threshold)

    def approximations(self) -> Sequence[Approximation]:
        return ()


class MultiLabelModel(ObjectModel):
    def __init__(self, classifier: ClassifierModel, watched: Watched, bgr: bool = False) -> None:
        super().__init__(classifier.bundle, classifier.bundle.manifest.labels, watched, classifier.budget, bgr)
        self._classifier, self._watched = classifier, watched
        self._all = self.answerer(Question())

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False, tiles: bool = False) -> Detections:
        refuse_scores(scores)
        refuse_tiles(tiles)
        return self._all.whole(self._classifier.read(sample))

    def as_frame(self, sample: Any) -> np.ndarray:
        return self._classifier.as_frame(sample)

    def task(self, question: Question) -> ObjectTask:
        refuse_tiles(question.tiles)
        if question.count or question.zone:
            flag = "--count" if question.count else "--zone"
            raise EdgePadError(f"{flag} needs a detector. A multi-label model says neither how many nor where.")
        return super().task(question)

    def answerer(self, question: Question) -> _Labeller:
        classes = {self.labels[place]: self._watched.classes[place] for place in self._positions(question.classes)}
        return _Labeller(self._classifier, classes, self.task(question).threshold)


def not_multi_label() -> EdgePadError:
    return EdgePadError(
        "--classes is for a detector, or for a model that ends in a sigmoid for each label. This one gives one class "
        "for the whole picture, so leave --classes out."
    )


def _has_sigmoids(classifier: ClassifierModel) -> bool:
    """Their chances do not add up to 1, as a softmax's do."""
    manifest = classifier.bundle.manifest
    if manifest.final.kind != "probabilities" or manifest.taught is not None:
        return False
    noise = np.random.default_rng(0).uniform(0, 255, (_PROBES, *manifest.input.shape)).astype(np.float32)
    outputs = [classifier.whole(sample.ravel()).output for sample in noise]
    slack = min(0.02 + outputs[0].size / 512, 0.9)  # an 8-bit softmax rounds each chance by up to 1/512
    return outputs[0].size > 1 and any(abs(output.sum() - 1) > slack for output in outputs)


def watching(model: Model, classes: Sequence[str]) -> Model:
    """The model that keeps a state for each of `classes`. Only a multi-label classifier has to change for that."""
    if not classes or not isinstance(model, ClassifierModel):
        return model
    if not _has_sigmoids(model):
        raise not_multi_label()
    return MultiLabelModel(
        model, Watched(_tasks.class_positions(classes, model.labels), _tasks.USUAL_THRESHOLD), model._bgr
    )
