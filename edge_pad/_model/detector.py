"""A detector is anything that finds objects in a picture. This makes one into a model, for `predict` and streams."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from edge_pad import _tasks
from edge_pad._datasets import named_samples
from edge_pad._format import DetectorBundle, Input, Watched
from edge_pad._input import as_pixels
from edge_pad._model.object_model import ObjectModel, refuse_scores
from edge_pad._stream import Answerer, Approximation, TiledAnswerer
from edge_pad._tasks import Candidates, DetectedObject, Detections, Question

_SAME = 0.7  # the overlap (IoU) from which two classes' boxes are taken for one object


class Search(NamedTuple):
    classes: np.ndarray  # positions among the detector's watched classes
    needed: float  # every box that scores over this must be found
    lowest: float  # down to this, boxes are listed if they are at hand


Detect = Callable[[np.ndarray, Search], Candidates]


class Detector(ABC):
    """A picture in, objects out. Its model calls it from one thread at a time."""

    input: Input  # the size at which it sees a picture
    labels: Sequence[str]
    watched: Watched  # those of its labels that it can look for, and the usual threshold
    bundle: DetectorBundle | None = None

    @abstractmethod
    def detect(self, picture: np.ndarray, search: Search) -> Candidates:
        """The boxes that are left after NMS, the best first, in the pixels of `picture`, which is RGB."""

    def check_threshold(self, threshold: float) -> None:
        """Refuse one so low that some objects over it would be missed."""
        return

    def approximations(self, runner: "DetectorRunner") -> list[Approximation]:
        """Its cheaper ways for one new stream, cheapest first. They answer through `runner.run`."""
        return []

    def as_it_came(self) -> "Detector":
        """The same without our exact speed-ups, to compare with."""
        return self


class DetectorRunner:
    """Runs a detector for some of its classes. It is a stream's `Answerer`."""

    revision = 0

    def __init__(self, model: "DetectorModel", detector: Detector, search: Search, threshold: float) -> None:
        detector.check_threshold(threshold)
        self.input, self.prepare, self._lock = detector.input, model.prepare, model._lock
        self._detector, self._search, self._threshold = detector, search, threshold
        self._names = [model._names[position] for position in search.classes]
        firsts = {name: position for position, name in reversed(list(enumerate(self._names)))}
        self._merged = np.array([firsts[name] for name in self._names]) if len(firsts) < len(self._names) else None

    def whole(self, prepared: np.ndarray) -> Detections:
        return self.run(self._detector.detect, prepared)

    def run(self, detect: Detect, picture: np.ndarray, exit: str | None = None) -> Detections:
        with self._lock:
            found = detect(picture, self._search)
        if (merged := self._merged) is not None:  # classes that share a name are one, so an object counts once
            np.maximum.at(found.best, merged, found.best.copy())
            found = _tasks.suppressed(found._replace(classes=merged[found.classes], best=found.best[merged]), _SAME)
        rows = zip(found.classes.tolist(), found.scores.tolist(), found.corners.tolist(), strict=True)
        candidates = [DetectedObject(self._names[position], score, tuple(box)) for position, score, box in rows]
        best = dict(zip(self._names, found.best.tolist(), strict=True))
        return _tasks.detections_from(candidates, best, self._threshold, exit)

    def approximations(self) -> list[Approximation]:
        return self._detector.approximations(self)


class DetectorModel(ObjectModel):
    def __init__(self, detector: Detector, budget: float | None = None, bgr: bool = False) -> None:
        super().__init__(detector.bundle, detector.labels, detector.watched, budget, bgr)
        self.detector = detector
        self._search = Search(np.arange(len(self._names)), self.threshold, self.threshold)
        self._runner = DetectorRunner(self, detector, self._search, self.threshold)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker process. It pickles if its detector does, as a wrapped function may."""
        return DetectorModel, (self.detector, self.budget, self._bgr)

    @cached_property
    def _as_it_came(self) -> DetectorRunner:
        return DetectorRunner(self, self.detector.as_it_came(), self._search, self.threshold)

    @property
    def input(self) -> Input:
        return self.detector.input

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False, tiles: bool = False) -> Detections:
        """Find the watched classes in one picture: an array, a PIL image, a path, or a picture file's bytes.

        The early exit changes no answer. Without it, the model runs as it came. With `tiles`, it also runs on
        overlapping parts of a large picture, which finds smaller objects.
        """
        refuse_scores(scores)
        runner: Answerer = self._runner if early_exit else self._as_it_came
        runner = TiledAnswerer(runner, self.task(Question())) if tiles else runner
        found: Detections = runner.whole(runner.prepare(sample))
        return found

    def named_samples(self, inputs: Sequence[str], bgr: bool = False) -> Iterator[tuple[str, np.ndarray]]:
        return named_samples(inputs, self.input, bgr, resized=False)

    def as_frame(self, sample: Any) -> np.ndarray:
        if isinstance(sample, np.ndarray) and sample.dtype == np.uint8 and sample.ndim in (3, 4):
            return sample[0] if len(sample) == 1 and sample.ndim == 4 else sample
        pixels = as_pixels(sample, self._bgr)
        return pixels[..., ::-1] if self._bgr else pixels  # in the order that `prepare` expects of arrays

    def prepare(self, picture: Any) -> np.ndarray:
        """In RGB order, and at its own size."""
        is_batch = isinstance(picture, np.ndarray) and picture.ndim == 4 and len(picture) == 1
        return as_pixels(picture[0] if is_batch else picture, self._bgr)

    def answerer(self, question: Question) -> DetectorRunner:
        threshold = self.task(question).threshold
        lowest = _tasks.lowest_score(threshold)
        # Whether one is there follows from the best score alone. A number or a zone needs the near misses' boxes too.
        needed = max(threshold - _tasks.NEAR_MISS_BAND, lowest) if question.count or question.zone else threshold
        search = Search(np.array(self._positions(question.classes)), lowest if question.tracked else needed, lowest)
        return DetectorRunner(self, self.detector, search, threshold)
