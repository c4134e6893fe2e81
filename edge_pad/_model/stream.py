"""The public face of a stream."""

import numbers
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._model.prediction import Prediction
from edge_pad._model.shortcuts import Shortcuts
from edge_pad._model.stream_report import StreamReport

if TYPE_CHECKING:
    from edge_pad._model.model import Parts

_BYTES = np.dtype(np.uint8)


def _check(budget: float, max_age: int, seed: int | None) -> None:
    if not isinstance(budget, numbers.Real) or not 0 <= budget < 1:
        raise EdgePadError(f"The budget must be at least 0 and under 1 (write 2% as 0.02), not {budget!r}.")
    if not isinstance(max_age, numbers.Real) or not max_age >= 0:
        raise EdgePadError(f"max_age is a number of frames from 0 up, not {max_age!r}.")
    if seed is not None and not isinstance(seed, numbers.Integral):
        raise EdgePadError(f"The seed must be a whole number or None, not {seed!r}.")


def shortcuts_of(stream: "Stream") -> Shortcuts:
    return stream._shortcuts


class Stream:
    """One camera's frames, in order; make one with `Model.stream`. Several streams may share a model."""

    def __init__(
        self, _parts: "Parts", _lock: threading.Lock, _budget: float, _max_age: int, _forgive: bool, _seed: int | None
    ) -> None:
        _check(_budget, _max_age, _seed)
        self._shortcuts = Shortcuts(_parts, _lock, _budget, _max_age, _forgive, _seed)
        self._read, self._shape, self._takes_pictures = _parts.read, _parts.input.shape, _parts.input.resize is not None

    def predict(self, frame: Any) -> Prediction:
        """Classify the next frame, which is anything that `Model.predict` takes. A uint8 array is the fastest."""
        if self._takes_pictures and isinstance(frame, np.ndarray) and frame.dtype == _BYTES:
            glance = frame[0] if frame.ndim == 4 and len(frame) == 1 else frame
            return self._shortcuts.step(np.asarray(glance), self._read, frame, 0.0)
        raw = self._read(frame)
        return self._shortcuts.step(raw.reshape(self._shape), np.asarray, raw, 0.0)

    def report(self) -> StreamReport:
        """What answered the frames so far, and how many answers are thought to have changed."""
        return self._shortcuts.report()
