"""When must the model look, whatever the risk seems to be?

A quiet scene teaches nothing about what happens when it wakes, and rare events fit inside any budget of frames. So a
frame is computed whenever one of its cells has moved further than a bar. Only experience raises that bar.
"""

from edge_pad._stream.shortcuts.scene import STIRRING

_RAISE = 2.0  # for each surprise that leaves the answer as it was
# For each frame the bar sinks by a share, so a scene that never rests pays for one surprise in 700 frames. Where
# nothing stirs it sinks faster, and is back within a minute.
_SINKING_IN_MOTION, _SINKING_AT_REST = 0.001, 0.005


class Surprise:
    """For each frame `see`, and `harmless` if it is then computed and has the same answer."""

    def __init__(self) -> None:
        self._surprised = False  # by the frame that was seen last
        self._bar = STIRRING

    def see(self, peak: float, frames: int) -> bool:
        """`peak` is that of `Scene.compare`, for a frame that comes this many after the one that was seen last."""
        bar = self._bar * (1 - (_SINKING_IN_MOTION if peak > STIRRING else _SINKING_AT_REST)) ** frames
        self._bar = bar if bar > STIRRING else STIRRING
        self._surprised = peak > self._bar
        return self._surprised

    def harmless(self) -> None:
        if self._surprised:
            self._bar *= _RAISE

    def alert(self) -> None:
        self._bar = STIRRING
