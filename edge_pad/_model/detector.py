"""A loaded detector."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, damaged
from edge_pad._datasets import named_samples
from edge_pad._engine import Function, open_function
from edge_pad._format import DetectorBundle
from edge_pad._input import as_pixels
from edge_pad._model.finders import CutFinder, Finder, Route, Search, UncutFinder
from edge_pad._model.int8_copy import CopyUse, use_of_copy
from edge_pad._model.lookout import Lookout
from edge_pad._model.object_model import ObjectModel, refuse_scores
from edge_pad._tasks import DetectedObject, Detections, Question, detections_from

_SIZES_KEPT = 16  # each has interpreters of its own, and each shape of picture that is watched needs two


class DetectorModel(ObjectModel):
    bundle: DetectorBundle

    def __init__(
        self, bundle: DetectorBundle, budget: float | None = None, threads: int = 1, delegate: Any = None,
        bgr: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(bundle, bundle.manifest.watched, budget, bgr)
        self._threads, self._delegate = threads, delegate
        self._finder = lru_cache(_SIZES_KEPT)(self._open_finder)
        self._stage = lru_cache(len(bundle.stages) + 1)(self._open_stage)  # an ONNX stage serves every size
        self._search = Search(np.arange(len(self.labels)), self.threshold, self.threshold)
        # An accelerator gets the file as it came: copying features to it and back would cost more than a cut saves.
        self.cut = bundle.manifest.cut if delegate is None else None
        self.copy_use: CopyUse | None = None
        self.exact = self._exact_route()
        every_stage = Search(np.array([len(self.labels) - 1]), needed=-1.0, lowest=1.0)
        self.find(np.zeros((8, 8, 3), np.uint8), every_stage, self.exact)

    def _exact_route(self) -> Route:
        if self.cut:
            return self.input.shape[0], self.input.shape[1]
        if self.bundle.manifest.int8_copy and self._delegate is None:
            self.copy_use = use_of_copy(self._open_stage(self.bundle.whole_model()), self._stage(self.bundle.stages[0]))
        return "int8 copy" if self.copy_use == "exact" else "uncut"

    def _open_stage(self, content: bytes) -> Function:
        return open_function(content, self._threads, self._delegate)

    def _open_finder(self, route: Route) -> Finder:
        if self.cut and isinstance(route, tuple):
            return CutFinder(self.bundle, self.cut, route, self._stage)
        content = self.bundle.whole_model() if route == "uncut" else self.bundle.stages[0]
        return UncutFinder(self.bundle.manifest, self._stage(content))

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False) -> Detections:
        """Find the watched classes in one picture: an array, a PIL image, a path, or a picture file's bytes.

        The early exit changes no answer. Without it, the model runs as it came.
        """
        refuse_scores(scores)
        return self.find(self.prepare(sample), self._search, self.exact if early_exit else "uncut")

    def find(
        self, picture: np.ndarray, search: Search, route: Route, threshold: float = 0.0, exit: str | None = None
    ) -> Detections:
        try:
            with self._lock:
                found = self._finder(route)(picture, search)
        except EdgePadError:
            raise
        except (LookupError, ValueError) as error:
            raise damaged(f"its stages do not give what its manifest says: {error}") from error
        names = [self.labels[position] for position in search.classes]
        rows = zip(found.classes.tolist(), found.scores.tolist(), found.corners.tolist(), strict=True)
        candidates = [DetectedObject(names[position], score, tuple(box)) for position, score, box in rows]
        best = dict(zip(names, found.best.tolist(), strict=True))
        return detections_from(candidates, best, threshold or self.threshold, exit)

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

    def answerer(self, question: Question) -> Lookout:
        return Lookout(self, np.array(self._positions(question.classes)), self.task(question).threshold, question)
