"""The detector in a bundle: which of its stages run, and the cheaper ways through them that a stream may take."""

import struct
import time
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, Size, damaged
from edge_pad._engine import Function, open_function
from edge_pad._families import FAMILIES, require_reachable
from edge_pad._format import DetectorBundle, Input
from edge_pad._input import placement
from edge_pad._model.detector import Detect, Detector, DetectorRunner, Search
from edge_pad._model.finders import CutFinder, UncutFinder
from edge_pad._stream import Approximation
from edge_pad._tasks import Candidates, Detections, lowest_score

Route = Size | Literal["uncut", "int8 copy"]  # a size stands for the cut stages, on an input that large
CopyUse = Literal["exact", "approximate"]

_SIZES_KEPT = 16  # each has interpreters of its own, and each shape of picture that is watched needs two
_SCALES = {"smaller picture": 0.7, "no padding": 1.0}  # of each side; 0.7 halves the work
_INT8_SHARE = 0.55  # of a uint8 model's time, as measured on a processor with dot-product instructions
_PROBES = 3
_WORTH_IT = 0.85  # of the model's own time; a processor without dot-product instructions gains less


class BundleDetector(Detector):
    bundle: DetectorBundle

    def __init__(self, bundle: DetectorBundle, threads: int = 1, delegate: Any = None, uncut: bool = False) -> None:
        manifest = bundle.manifest
        if manifest.family not in FAMILIES:
            raise EdgePadError(f"This edge-pad does not know the bundle's family, {manifest.family!r}. Upgrade it.")
        self.bundle, self.input, self.labels, self.watched = bundle, manifest.input, manifest.labels, manifest.watched
        self._family, self._threads = FAMILIES[manifest.family], threads
        self._open = partial(open_function, threads=threads, delegate=delegate)
        self._finder = lru_cache(_SIZES_KEPT)(self._open_finder)
        self._stage = lru_cache(len(bundle.stages) + 1)(self._open)  # an ONNX stage serves every size
        self._lowest = lowest_score(self.watched.threshold)  # down to this score, an edited NMS lists boxes
        # An accelerator gets the file as it came: copying features to it and back would cost more than a cut saves.
        uncut = uncut or delegate is not None
        self._cut = None if uncut else manifest.cut
        self._copy_use: CopyUse | None = None
        if manifest.int8_copy and not uncut:
            self._copy_use = use_of_copy(self._open(bundle.whole_model()), self._open(bundle.stages[0]))
        self._exact: Route = manifest.size if self._cut else "int8 copy" if self._copy_use == "exact" else "uncut"
        every_stage = Search(np.array([len(self.watched.classes) - 1]), needed=-1.0, lowest=1.0)
        self.detect(np.zeros((8, 8, 3), np.uint8), every_stage)

    def _open_finder(self, route: Route) -> Detect:
        if self._cut and isinstance(route, Size):
            return CutFinder(self.bundle, self._cut, route, self._stage)
        content = self.bundle.whole_model() if route == "uncut" else self.bundle.stages[0]
        if self._family.list_all:
            content = self._family.list_all(content, self._lowest)
        return UncutFinder(self.bundle, self._open(content))

    def detect(self, picture: np.ndarray, search: Search, route: Route | None = None) -> Candidates:
        if self._family.list_all and search.lowest < self._lowest:
            self._lowest = search.lowest
            self._finder.cache_clear()
        try:
            return self._finder(route or self._exact)(picture, search)
        except EdgePadError:
            raise
        except (LookupError, ValueError, TypeError, struct.error) as error:
            raise damaged(f"its stages do not give what its manifest says: {error}") from error

    def check_threshold(self, threshold: float) -> None:
        if not self._family.list_all:
            require_reachable(self.bundle.manifest, self._cut is not None, threshold)

    def as_it_came(self) -> Detector:
        return self if self._exact == "uncut" else BundleDetector(self.bundle, self._threads, uncut=True)

    def approximations(self, runner: DetectorRunner) -> list[Approximation]:
        if self._copy_use == "approximate":
            return [_Int8Copy(self, runner)]
        if self._cut is None or not self._cut.resizable:
            return []
        step = max(level.stride for level in self._cut.levels)
        return [_OtherSize(self, runner, name, scale, step) for name, scale in _SCALES.items()]


def use_of_copy(model: Function, copy: Function) -> CopyUse | None:
    """What a uint8 model's int8 copy is good for here. Its sums are the same anywhere, but not their rounding.

    One value that is rounded otherwise spreads to all the boxes, so a few probes tell whether any is.
    """
    blank, random = model.blank_input().array, np.random.default_rng(0)
    is_same, seconds = True, np.zeros((_PROBES, 2))
    for probe in range(_PROBES):
        tensor, outputs = random.integers(0, 256, blank.shape).astype(blank.dtype), []
        for side, function in enumerate((model, copy)):
            start = time.process_time()
            outputs.append(function(tensor))
            seconds[probe, side] = time.process_time() - start
        is_same &= all(np.array_equal(own.array, other.array) for own, other in zip(*outputs, strict=True))
    own_time, copy_time = seconds.min(axis=0)
    if copy_time > _WORTH_IT * own_time:
        return None
    return "exact" if is_same else "approximate"


class _Int8Copy:
    costs: Mapping[str | None, float] = {"int8 copy": _INT8_SHARE}

    def __init__(self, detector: BundleDetector, runner: DetectorRunner) -> None:
        self._detect, self._runner = partial(detector.detect, route="int8 copy"), runner

    def answer(self, prepared: np.ndarray, share: float) -> Detections:
        return self._runner.run(self._detect, prepared, "int8 copy")


def _trimmed_size(height: int, width: int, spec: Input, scale: float, step: int) -> Size:
    """An input with as little of the letterbox's padding as leaves each pixel in its place within a cell."""
    rows, columns = (max(round(side * scale / step), 1) * step for side in spec.shape[:2])
    inner = placement(Size(width, height), structs.replace(spec, shape=(rows, columns, 3)))
    unit = step if spec.align == "corner" or scale < 1 else 2 * step  # a centred picture loses a cell on each side
    return Size(columns - (columns - inner.width) // unit * unit, rows - (rows - inner.height) // unit * unit)


class _OtherSize:
    def __init__(self, detector: BundleDetector, runner: DetectorRunner, name: str, scale: float, step: int) -> None:
        self._detector, self._runner, self._name, self._scale, self._step = detector, runner, name, scale, step
        self._share = scale**2 * 0.75  # of the model's own input; until a frame tells, as for one of 4:3

    @property
    def costs(self) -> Mapping[str | None, float]:
        return {self._name: self._share, None: 1.0}

    def answer(self, prepared: np.ndarray, share: float) -> Detections:
        own = self._detector.bundle.manifest.size
        size = _trimmed_size(prepared.shape[0], prepared.shape[1], self._detector.input, self._scale, self._step)
        self._share = size.width * size.height / (own.width * own.height)
        detect = partial(self._detector.detect, route=size)
        return self._runner.run(detect, prepared, None if size == own else self._name)
