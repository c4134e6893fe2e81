"""How firmly the model holds its answer, now and over the last few computed frames."""

import numpy as np

from edge_pad._base import bound, kernel

_SMOOTHING = 0.2  # the weight of the newest frame in the running mean of the logits
_FAR = 50.0  # no class counts as further behind than this


def _survey_numpy(
    mean: np.ndarray, logits: np.ndarray, floor: float, rate: float, answer: int, old: int, old_rival: int
) -> tuple[float, float, float, float, int]:
    behind = np.minimum(max(float(logits[answer]), floor) - np.maximum(logits.astype(np.float64), floor), _FAR)
    mean += rate * (behind - mean)
    others = np.delete(np.arange(len(mean)), answer)
    first, second = np.sort(np.append(behind[others], (_FAR, _FAR)))[:2]
    rival = int(others[mean[others].argmin()]) if len(others) else answer
    return float(behind[old_rival] - behind[old]), float(first), float(second), float(mean[rival] - mean[answer]), rival


@kernel(_survey_numpy, exact=True)
def _survey(
    mean: np.ndarray, logits: np.ndarray, floor: float, rate: float, answer: int, old: int, old_rival: int
) -> tuple[float, float, float, float, int]:
    top = max(np.float64(logits[answer]), floor)
    first = second = _FAR
    old_lead, rival = 0.0, answer
    for i in range(len(mean)):
        behind = min(top - max(np.float64(logits[i]), floor), _FAR)
        mean[i] += rate * (behind - mean[i])
        old_lead += behind * ((i == old_rival) - (i == old))
        if i != answer:
            second = min(second, max(first, behind))
            first = min(first, behind)
            if rival == answer or mean[i] < mean[rival]:
                rival = i
    return old_lead, first, second, mean[rival] - mean[answer], rival


class Margins:
    """All in logits, for the frame that was seen last."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        self.first = self.second = 0.0  # the answer's lead over the next class, and over the one after that
        self.steady = 0.0  # its lead in the running mean, over its rival there; negative after a flicker
        self.moved = 0.0  # how far the lead of the previous answer over its rival has moved
        self._survey = bound(_survey, np.zeros(classes), then=(np.zeros(1, np.float32), 0.0, 0.0, 0, 0, 0))
        self.answer = self._rival = 0
        self._lead = 0.0

    def see(self, logits: np.ndarray, floor: float, answer: int, afresh: bool) -> None:
        rate = 1.0 if afresh else _SMOOTHING
        lead, self.first, self.second, self.steady, rival = self._survey(
            logits, floor, rate, answer, self.answer, self._rival
        )
        self.moved = abs(lead - self._lead)
        self._lead = min(max(logits.item(answer), floor) - max(logits.item(rival), floor), _FAR)
        self.answer, self._rival = answer, rival
