"""A running estimate of the speed-up, for Home Assistant."""

import collections
import statistics

from edge_pad._tasks import Prediction


class SpeedUp:
    """The usual time of an answer from the whole model, over the mean time of all answers. Decoding is in neither."""

    def __init__(self) -> None:
        self._whole: collections.deque[float] = collections.deque(maxlen=101)
        self._answers, self._seconds = 0, 0.0

    def count(self, said: Prediction, seconds: float) -> None:
        self._answers += 1
        self._seconds += seconds
        if not said.reused and said.exit is None:
            self._whole.append(seconds)

    def take(self) -> float:
        """Over the answers since the last call."""
        answers, seconds = self._answers, self._seconds
        self._answers, self._seconds = 0, 0.0
        return statistics.median(self._whole) * answers / seconds if self._whole and seconds else 1.0
