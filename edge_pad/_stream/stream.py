"""The public face of a stream."""

from collections.abc import Callable
from typing import Any

import numpy as np

from edge_pad._sources import BgrPicture, Frame, RgbPicture
from edge_pad._stream.frame_stream import FrameStream
from edge_pad._stream.report import StreamReport


class Stream:
    """One camera's frames, in order; make one with `Model.stream`. Several streams may share a model."""

    def __init__(self, _frames: FrameStream, _as_frame: Callable[[Any], np.ndarray], _bgr: bool) -> None:
        self._frames, self._as_frame = _frames, _as_frame
        self._picture = BgrPicture if _bgr else RgbPicture

    def predict(self, frame: Any) -> Any:
        """Answer the next frame, which is anything that `Model.predict` takes. A uint8 array is the fastest."""
        return self._frames.answer(Frame(0, 0.0, self._picture(self._as_frame(frame))))

    def report(self) -> StreamReport:
        """What answered the frames so far, and how many answers are thought to have changed."""
        return self._frames.report()
