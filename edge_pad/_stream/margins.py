"""How firmly the model holds its answer, now and over the last few computed frames."""

import math

import numpy as np

from edge_pad._base import bound, kernel

_SMOOTHING = 0.2  # the weight of the newest frame in the running mean of the logits
_FAR = 50.0  # no class counts as further behind than this

_Survey = tuple[float, float, float, float, float, int]


def _survey_numpy(
    mean: np.ndarray, scores: np.ndarray, floor: float, rate: float, answer: int, old: int, old_rival: int
) -> _Survey:
    logits = np.log(np.maximum(scores, floor, dtype=np.float64)) if floor else scores.astype(np.float64)
    behind = np.minimum(logits[answer] - logits, _FAR)
    mean += rate * (behind - mean)
    others = np.delete(np.arange(len(mean)), answer)
    first, second = np.sort(np.append(behind[others], (_FAR, _FAR)))[:2].tolist()
    rival = int(others[mean[others].argmin()]) if len(others) else answer
    old_lead, steady = behind[old_rival] - behind[old], mean[rival] - mean[answer]
    return float(old_lead), float(behind[rival]), first, second, float(steady), rival


@kernel(_survey_numpy, exact=True)
def _survey(
    mean: np.ndarray, scores: np.ndarray, floor: float, rate: float, answer: int, old: int, old_rival: int
) -> _Survey:
    top = np.float64(scores[answer])
    first = second = _FAR
    old_lead, lead, rival = 0.0, 0.0, answer
    for i in range(len(mean)):
        score = np.float64(scores[i])
        behind = min(math.log(max(top, floor) / max(score, floor)) if floor else top - score, _FAR)
        mean[i] += rate * (behind - mean[i])
        old_lead += behind * ((i == old_rival) - (i == old))
        if i != answer:
            second = min(second, max(first, behind))
            first = min(first, behind)
            if rival == answer or mean[i] < mean[rival]:
                lead, rival = behind, i
    return old_lead, lead, first, second, mean[rival] - mean[answer], rival


class Margins:
    """All in logits, for the frame that was seen last."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        self.answer = self._rival = 0
        self.first = self.second = 0.0  # the answer's lead over the next class, and over the one after that
        self.steady = 0.0  # its lead in the running mean, over its rival there; negative after a flicker
        self.moved = 0.0  # how far the lead of the previous answer over its rival has moved
        self._lead = 0.0
        self._survey = bound(_survey, np.zeros(classes), then=(np.zeros(1, np.float32), 0.0, 0.0, 0, 0, 0))

    def see(self, scores: np.ndarray, floor: float, answer: int, afresh: bool) -> None:
        """`scores` is float32, one for each class: logits if `floor` is 0, else probabilities that are no finer."""
        rate = 1.0 if afresh else _SMOOTHING
        old_lead, lead, self.first, self.second, self.steady, self._rival = self._survey(
            scores, floor, rate, answer, self.answer, self._rival
        )
        self.answer, self.moved, self._lead = answer, abs(old_lead - self._lead), lead
