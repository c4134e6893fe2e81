"""From a picture to candidate boxes, by a detector as it came or by its cut stages. Not for two threads at once."""

import struct
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

import numpy as np
from msgspec import structs

from edge_pad._base import sigmoid
from edge_pad._engine import Function, Port
from edge_pad._format import Cut, DetectorBundle, DetectorManifest, Input, Level
from edge_pad._input import bind_picture, placement
from edge_pad._tasks import Candidates, by_place, corners_at, decode_outputs, suppressed

Open = Callable[[bytes], Function]
Size = tuple[int, int]  # height, width
Route = Size | Literal["uncut", "int8 copy"]  # a size stands for the cut stages, on an input that large

ROUNDING = 0.05  # an 8-bit ending moves a score by no more than this, which the converter checks
_FAINTEST = 0.01  # an objectness under this is not worth multiplying by the classes' scores


class Search(NamedTuple):
    classes: np.ndarray  # positions among the bundle's watched classes
    needed: float  # every box that scores over this must be found
    lowest: float  # down to this, boxes are listed if they are at hand


class Finder(Protocol):
    def __call__(self, picture: np.ndarray, search: Search) -> Candidates:
        """Those that are left after suppression, in the pixels of `picture`, which is RGB."""


class _Canvas:
    """The model's input tensor, and the way back from its pixels to a picture's."""

    def __init__(self, spec: Input, function: Function) -> None:
        port = function.blank_input((1, *spec.tensor_shape))
        self._spec, self._tensor, self._fill = spec, port.array, bind_picture(spec, port.array, port.scale, port.zero)

    def filled(self, picture: np.ndarray) -> np.ndarray:
        self._fill(picture)
        return self._tensor

    def finished(self, found: Candidates, picture: np.ndarray) -> Candidates:
        if not len(found.scores):
            return found
        found, (height, width) = suppressed(found), picture.shape[:2]
        top, left, _, _ = placement(height, width, self._spec)
        zoom = np.array([width / self._spec.shape[1], height / self._spec.shape[0]] * 2)
        corners = (found.corners - (left, top, left, top)) * (zoom.max() if self._spec.resize == "letterbox" else zoom)
        return found._replace(corners=corners.clip(0, (width, height, width, height)))


def _decoded(manifest: DetectorManifest, outputs: list[Port], search: Search) -> Candidates:
    size = manifest.input.shape[0], manifest.input.shape[1]
    classes = np.array(manifest.watched.classes)[search.classes]
    return decode_outputs(manifest.layout, outputs, size, classes, search.lowest)


class UncutFinder:
    def __init__(self, manifest: DetectorManifest, model: Function) -> None:
        self._manifest, self._model, self._canvas = manifest, model, _Canvas(manifest.input, model)

    def __call__(self, picture: np.ndarray, search: Search) -> Candidates:
        outputs = self._model(self._canvas.filled(picture))
        return self._canvas.finished(_decoded(self._manifest, outputs, search), picture)


def _at_size(bundle: DetectorBundle, cut: Cut, stage: int, size: Size) -> bytes:
    fields = [field for field in cut.size_fields if field.stage == stage]
    if not fields or size == bundle.manifest.input.shape[:2]:
        return bundle.stages[stage]
    content = bytearray(bundle.stages[stage])
    for field in fields:
        struct.pack_into(
            bundle.manifest.size_pair, content, field.offset, size[0] // field.stride, size[1] // field.stride
        )
    return bytes(content)


class CutFinder:
    """A level's branch runs only if the trunk leaves something possible there. At the model's own size it is exact."""

    def __init__(self, bundle: DetectorBundle, cut: Cut, size: Size, open_stage: Open) -> None:
        self._manifest, self._cut, self._width = bundle.manifest, cut, size[1]
        self._planar, self._trunk_has_scores = bundle.manifest.engine == "onnx", bundle.manifest.family == "yolov8"
        self._trunk, *self._branches = (open_stage(_at_size(bundle, cut, n, size)) for n in range(len(cut.levels) + 1))
        is_own_size = size == bundle.manifest.input.shape[:2]
        self._ending = open_stage(bundle.stages[-1]) if cut.ending_inputs and is_own_size else None
        spec = bundle.manifest.input
        self._canvas = _Canvas(structs.replace(spec, shape=(*size, *spec.shape[2:])), self._trunk)

    def __call__(self, picture: np.ndarray, search: Search) -> Candidates:
        return self._canvas.finished(self.candidates(self._canvas.filled(picture), search), picture)

    def candidates(self, tensor: np.ndarray, search: Search) -> Candidates:
        """Before suppression, and in the tensor's pixels."""
        features = self._trunk(tensor)
        if self._ending is None:
            return self._from_levels(features, search)
        # Only the scores are wanted of the levels, and the trunk of a YOLOv8 has given those.
        least = search.needed - ROUNDING
        found = self._from_levels(features, Search(search.classes, 1.0 if self._trunk_has_scores else least, 1.0))
        if found.best.max() <= least:
            return found
        outputs = self._ending(*(features[index].array for index in self._cut.ending_inputs))
        return _decoded(self._manifest, outputs, search)

    def _from_levels(self, features: list[Port], search: Search) -> Candidates:
        read = self._by_classes if self._trunk_has_scores else self._by_objectness
        levels = [read(number, level, features, search) for number, level in enumerate(self._cut.levels)]
        corners, scores, classes, best = zip(*levels, strict=True)
        return Candidates(np.concatenate(corners), np.concatenate(scores), np.concatenate(classes), np.max(best, 0))

    def _by_classes(self, number: int, level: Level, features: list[Port], search: Search) -> Candidates:
        gate = features[number]
        logits = by_place(gate.array, self._planar, level)[:, search.classes]
        best = sigmoid(gate.real(logits.max(axis=0)))
        if best.max() <= search.needed:
            return _nothing(best)
        (boxes,) = self._branches[number](*(features[index].array for index in level.inputs))
        scores = sigmoid(gate.real(logits))
        places, classes = np.nonzero(scores > search.lowest)
        return Candidates(self._corners(level, boxes, places), scores[places, classes], classes, best)

    def _by_objectness(self, number: int, level: Level, features: list[Port], search: Search) -> Candidates:
        gate = features[number]
        objectness = sigmoid(gate.real(by_place(gate.array, self._planar, level)))
        if objectness.max() <= min(search.needed, search.lowest):
            return _nothing(np.full(len(search.classes), objectness.max()))
        boxes, logits = self._branches[number](*(features[index].array for index in level.inputs))
        likely = np.flatnonzero(objectness > min(_FAINTEST, search.lowest))
        own_logits = by_place(logits.array, self._planar, level)[likely][:, search.classes]
        scores = objectness[likely] * sigmoid(logits.real(own_logits))
        rows, classes = np.nonzero(scores > search.lowest)
        best = scores.max(axis=0, initial=0)
        return Candidates(self._corners(level, boxes, likely[rows]), scores[rows, classes], classes, best)

    def _corners(self, level: Level, boxes: Port, places: np.ndarray) -> np.ndarray:
        values = boxes.real(by_place(boxes.array, self._planar, level)[places])
        return corners_at(self._manifest.family, level, -(-self._width // level.stride), places, values)


def _nothing(best: np.ndarray) -> Candidates:
    return Candidates(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.intp), best)
