"""From a picture to candidate boxes, by a detector as it came or by its cut stages. Not for two threads at once."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from msgspec import structs

from edge_pad._base import Size, damaged, sigmoid
from edge_pad._engine import Function, Port
from edge_pad._families import FAMILIES, by_place, corners_at
from edge_pad._format import DetectorBundle, DetectorCut, Level, Shortlist
from edge_pad._input import bind_picture, placement
from edge_pad._model.detector import Search
from edge_pad._tasks import Candidates, suppressed

ROUNDING = 0.05  # an 8-bit ending moves a score by no more than this, which the converter checks
_FAINTEST = 0.01  # an objectness under this is not worth multiplying by the classes' scores


class _Finder(ABC):
    """Puts a picture into the model's input, and brings the boxes back to the picture's pixels."""

    def __init__(self, bundle: DetectorBundle, first_stage: Function, size: Size) -> None:
        manifest = bundle.manifest
        self._family, self._watched = FAMILIES[manifest.family], np.array(manifest.watched.classes)
        self._decoder, self._overlap = self._family.decoder(bundle), manifest.overlap
        self._spec = spec = structs.replace(manifest.input, shape=(size.height, size.width, manifest.input.shape[2]))
        port = first_stage.blank_input((1, *spec.tensor_shape))
        self._tensor, self._fill = port.array, bind_picture(spec, port.array, port.scale, port.zero)

    @abstractmethod
    def candidates(self, tensor: np.ndarray, search: Search) -> Candidates:
        """Before NMS, and in the tensor's pixels."""

    def _decoded(self, outputs: list[Port], search: Search) -> Candidates:
        return self._decoder(outputs, self._watched[search.classes], search.lowest)

    def __call__(self, picture: np.ndarray, search: Search) -> Candidates:
        self._fill(picture)
        found = self.candidates(self._tensor, search)
        if not len(found.scores):
            return found
        found, (height, width) = suppressed(found, self._overlap), picture.shape[:2]
        top, left, _, _ = placement(Size(width, height), self._spec)
        zoom = np.array([width / self._spec.shape[1], height / self._spec.shape[0]] * 2)
        corners = (found.corners - (left, top, left, top)) * (zoom.max() if self._spec.resize == "letterbox" else zoom)
        return found._replace(corners=corners.clip(0, (width, height, width, height)))


class UncutFinder(_Finder):
    def __init__(self, bundle: DetectorBundle, model: Function) -> None:
        super().__init__(bundle, model, bundle.manifest.size)
        self._model = model

    def candidates(self, tensor: np.ndarray, search: Search) -> Candidates:
        return self._decoded(self._model(tensor), search)


def _at_size(bundle: DetectorBundle, cut: DetectorCut, stage: int, size: Size) -> bytes:
    fields = [field for field in cut.size_fields if field.stage == stage]
    if not fields or size == bundle.manifest.size:
        return bundle.stages[stage]
    content = bytearray(bundle.stages[stage])
    for field in fields:
        rows, columns = size.height // field.stride, size.width // field.stride
        struct.pack_into(bundle.manifest.size_pair, content, field.offset, rows, columns)
    return bytes(content)


class CutFinder(_Finder):
    """A level's branch runs only if the trunk leaves something possible there. At the model's own size it is exact."""

    def __init__(
        self, bundle: DetectorBundle, cut: DetectorCut, size: Size, open_stage: Callable[[bytes], Function]
    ) -> None:
        self._trunk, *self._branches = (open_stage(_at_size(bundle, cut, n, size)) for n in range(len(cut.levels) + 1))
        super().__init__(bundle, self._trunk, size)
        if (head := self._family.head_for(bundle.manifest.layout)) is None:
            raise damaged(f"a model of the family {self._family.name} has no cut")
        self._head, self._cut, self._width, self._planar = head, cut, size.width, bundle.manifest.engine == "onnx"
        # A built-in NMS has its own threshold, and a limit that unwatched classes can use up. Our decoder has neither.
        skips_nms = cut.resizable and isinstance(bundle.manifest.layout, Shortlist)
        runs_ending = cut.ending_inputs and size == bundle.manifest.size and not skips_nms
        self._ending = open_stage(bundle.stages[-1]) if runs_ending else None

    def candidates(self, tensor: np.ndarray, search: Search) -> Candidates:
        features = self._trunk(tensor)
        if self._ending is None:
            return self._from_levels(features, search)
        # Only the scores are wanted of the levels, and without an objectness the trunk has given those.
        least = search.needed - ROUNDING
        found = self._from_levels(features, Search(search.classes, least if self._head.objectness else 1.0, 1.0))
        if found.best.max() <= least:
            return found
        outputs = self._ending(*(features[index].array for index in self._cut.ending_inputs))
        return self._decoded(outputs, search)

    def _from_levels(self, features: list[Port], search: Search) -> Candidates:
        read = self._by_objectness if self._head.objectness else self._by_classes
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
        return corners_at(self._head, level, -(-self._width // level.stride), places, values)


def _nothing(best: np.ndarray) -> Candidates:
    return Candidates(np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.intp), best)
