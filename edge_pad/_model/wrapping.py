"""`edge_pad.wrap`: a user's own function as a detector."""

import multiprocessing
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, require_choice, require_share
from edge_pad._format import Input, Watched
from edge_pad._model.detector import Detector, DetectorModel, Search
from edge_pad._model.results import Row, candidates_of, rows_of
from edge_pad._tasks import USUAL_THRESHOLD, Candidates, class_positions


def wrap(
    function: Callable[..., Any],
    classes: str | Sequence[str] | None = None,
    *,
    size: int = 640,
    threshold: float = USUAL_THRESHOLD,
    timeout: float = 60.0,
    channel_order: str = "rgb",
) -> DetectorModel:
    """Make a model of a function that finds objects, or of Ultralytics' `YOLO`; see docs/engines.md.

    The function gets a picture: RGB, uint8, (height, width, 3). Within `timeout` seconds it gives (label, confidence,
    (left, top, right, bottom)) for each object, or Ultralytics' or supervision's result. `size` is its model's input.
    """
    require_choice("The channel order", channel_order, ("rgb", "bgr"))
    require_share("The threshold", threshold)
    if not (callable(function) and isinstance(size, int) and size > 0 and 0 < timeout < 1e6):
        raise EdgePadError("wrap takes a function, a size over 0, and a timeout from 0 to 1e6. For a file, use load.")
    wanted = [name.strip() for name in classes.split(",")] if isinstance(classes, str) else list(classes or ())
    return DetectorModel(_FunctionDetector(function, wanted, size, threshold, timeout), bgr=channel_order == "bgr")


class _FunctionDetector(Detector):
    def __init__(self, function: Any, classes: list[str], size: int, threshold: float, timeout: float) -> None:
        names = getattr(function, "names", None)
        self._is_yolo = self._takes_bgr = isinstance(names, Mapping)  # Ultralytics reads an array as BGR
        self.labels = list(names.values()) if isinstance(names, Mapping) else classes
        if not self.labels or not all(isinstance(name, str) and name for name in (*self.labels, *classes)):
            raise EdgePadError('Give wrap the names of the classes to watch, such as classes=["person", "car"].')
        self.watched = Watched(class_positions(classes or self.labels, self.labels), threshold)
        self.input = Input((size, size, 3), resize="letterbox")
        self._function, self._timeout, self._process = function, timeout, 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_thread": None, "_process": 0}

    def detect(self, picture: np.ndarray, search: Search) -> Candidates:
        """The function runs on a thread of its own, always the same, so that a call that hangs can be given up."""
        if self._process != os.getpid():  # at first, and after a fork
            self._process, self._thread = os.getpid(), ThreadPool(1)
            weakref.finalize(self, self._thread.close)
        try:
            rows = self._thread.apply_async(self._rows, (picture, search.lowest)).get(self._timeout)
        except multiprocessing.TimeoutError:
            raise EdgePadError(
                f"The wrapped function has not answered in {self._timeout:g} seconds. If it is only slow, give wrap "
                "a longer timeout."
            ) from None
        asked = [self.watched.classes[position] for position in search.classes]
        return candidates_of(rows, self.labels, asked, search.lowest, picture.shape)

    def _rows(self, picture: np.ndarray, lowest: float) -> list[Row]:
        given = (picture[..., ::-1] if self._takes_bgr else picture).copy()  # the function may draw on it
        options = {"conf": lowest, "verbose": False} if self._is_yolo else {}
        try:
            rows, seen_as_bgr = rows_of(self._function(given, **options))
        except EdgePadError:
            raise
        except (Exception, SystemExit) as error:
            raise EdgePadError(f"The wrapped function raised {error!r}.") from error
        if seen_as_bgr is given and not self._takes_bgr:  # as in `lambda picture: yolo(picture)`
            self._takes_bgr = True
            return self._rows(picture, lowest)
        return rows
