"""A detector as one stream sees it: it looks only for what was asked, and can also look at a smaller picture."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from msgspec import structs

from edge_pad._format import Cut, Input
from edge_pad._input import placement
from edge_pad._model.finders import Route, Search, Size
from edge_pad._model.int8_copy import CopyUse
from edge_pad._stream import Approximation
from edge_pad._tasks import NEAR_MISS_BAND, Detections, Question, lowest_score

_SCALES = {"smaller picture": 0.7, "no padding": 1.0}  # of each side; 0.7 halves the work
_INT8_SHARE = 0.55  # of a uint8 model's time, as measured on a processor with dot-product instructions


class _Detector(Protocol):
    cut: Cut | None
    copy_use: CopyUse | None
    exact: Route

    @property
    def input(self) -> Input: ...

    def prepare(self, picture: Any) -> np.ndarray: ...

    def find(
        self, picture: np.ndarray, search: Search, route: Route, threshold: float, exit: str | None
    ) -> Detections: ...


class Lookout:
    """An `Answerer`."""

    revision = 0

    def __init__(self, model: _Detector, classes: np.ndarray, threshold: float, question: Question) -> None:
        self._model, self._threshold, self.input, self.prepare = model, threshold, model.input, model.prepare
        lowest = lowest_score(threshold)
        # Whether one is there follows from the best score alone. A number or a zone needs the near misses' boxes too.
        needed = max(threshold - NEAR_MISS_BAND, lowest) if question.count or question.zone else threshold
        self._search = Search(classes, needed, lowest)

    def whole(self, prepared: np.ndarray) -> Detections:
        return self.find(prepared, self._model.exact, None)

    def find(self, picture: np.ndarray, route: Route, exit: str | None) -> Detections:
        return self._model.find(picture, self._search, route, self._threshold, exit)

    def approximations(self) -> list[Approximation]:
        if self._model.copy_use == "approximate":
            return [_Int8Copy(self)]
        cut = self._model.cut
        if cut is None or not cut.resizable:
            return []
        step = max(level.stride for level in cut.levels)
        return [_OtherSize(self, name, scale, step) for name, scale in _SCALES.items()]


def trimmed_size(height: int, width: int, spec: Input, scale: float, step: int) -> Size:
    """An input with as little of the letterbox's padding as leaves each pixel in its place within a cell."""
    rows, columns = (max(round(side * scale / step), 1) * step for side in spec.shape[:2])
    inner = placement(height, width, structs.replace(spec, shape=(rows, columns, 3)))
    unit = step if spec.align == "corner" or scale < 1 else 2 * step  # a centred picture loses a cell on each side
    return rows - (rows - inner.height) // unit * unit, columns - (columns - inner.width) // unit * unit


class _Int8Copy:
    def __init__(self, lookout: Lookout) -> None:
        self._lookout = lookout

    @property
    def costs(self) -> Mapping[str | None, float]:
        return {"int8 copy": _INT8_SHARE}

    def answer(self, prepared: np.ndarray, share: float) -> Detections:
        return self._lookout.find(prepared, "int8 copy", "int8 copy")


class _OtherSize:
    def __init__(self, lookout: Lookout, name: str, scale: float, step: int) -> None:
        self._lookout, self._name, self._scale, self._step = lookout, name, scale, step
        self._share = scale**2 * 0.75  # of the model's own input; until a frame tells, as for one of 4:3

    @property
    def costs(self) -> Mapping[str | None, float]:
        return {self._name: self._share, None: 1.0}

    def answer(self, prepared: np.ndarray, share: float) -> Detections:
        spec = self._lookout.input
        size = trimmed_size(prepared.shape[0], prepared.shape[1], spec, self._scale, self._step)
        self._share = size[0] * size[1] / (spec.shape[0] * spec.shape[1])
        return self._lookout.find(prepared, size, None if size == spec.shape[:2] else self._name)
