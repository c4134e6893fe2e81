"""The task of a detector or a multi-label model: for each watched class, whether it is there, or how many are."""

import difflib
import math
from collections.abc import Sequence

from msgspec import structs

from edge_pad._base import EdgePadError, log_odds, some
from edge_pad._tasks.detections import DetectedObject, Detections
from edge_pad._tasks.task import Question, Reading
from edge_pad._tasks.zone import Point, Zone

USUAL_THRESHOLD = 0.5
TIE_BAND = 0.1  # with `forgive_ties`, a score this near to the threshold may count either way
NEAR_MISS_BAND = 0.15  # a score this far under the threshold is still worth telling of

_FAR = 12.0  # logits; no score counts as further from the threshold than this
_LOGITS_FOR_A_BOX = 10.0  # a box's edges jitter by about a tenth of its size while its score does by one logit


def _log_odds(score: float) -> float:
    return log_odds(score, floor=1e-6)  # an 8-bit score of 0 is not endlessly sure


def lowest_score(threshold: float) -> float:
    """The score down to which a stream's answers list candidates: two logits under the threshold."""
    return min(1 / (1 + math.exp(2 - _log_odds(threshold))), max(threshold - NEAR_MISS_BAND, threshold / 100))


def class_positions(wanted: Sequence[str], labels: Sequence[str]) -> list[int]:
    """Every place among `labels` that has one of the user's class names. Letter case and spaces do not matter."""

    def plain(name: str) -> str:
        return " ".join(name.casefold().replace("_", " ").split())

    places = {key: place for place, label in reversed(list(enumerate(labels))) if (key := plain(label))}
    places |= {label: place for place, label in enumerate(labels) if label}
    for name in wanted:
        if name not in places and plain(name) not in places:
            known = {plain(label): label for label in labels if label}
            near = difflib.get_close_matches(plain(name), known, n=3, cutoff=0)
            if all(label.isdecimal() for label in known):
                raise EdgePadError(
                    f"The model holds no class names, so {name!r} cannot be found. Give --labels FILE, or the class's "
                    f"number, from 0 to {len(labels) - 1}."
                )
            raise EdgePadError(f"The model has no class {name!r}. The nearest names are {some(map(known.get, near))}.")
    ranks = {labels[places[name if name in places else plain(name)]]: -rank for rank, name in enumerate(wanted[::-1])}
    return sorted((place for place, label in enumerate(labels) if label in ranks), key=lambda at: ranks[labels[at]])


class ObjectTask:
    """An answer is changed if any class's is. Boxes are no part of it, except that a zone is judged by them."""

    def __init__(self, subjects: Sequence[str], threshold: float, question: Question) -> None:
        self.subjects, self.threshold = tuple(subjects), threshold
        self._most = math.inf if question.count else 1
        self._band = TIE_BAND if question.forgive_ties else 0.0
        self._lowest = lowest_score(threshold)
        self.set_zone(question.zone)

    def set_zone(self, corners: Sequence[Point]) -> None:
        self.zone = Zone(corners) if corners else None
        self._last: tuple[object, dict[str | None, Reading]] = None, {}

    def in_zone(self, answer: Detections) -> Detections:
        inside = [found for found in answer.objects if self._place_lead(found) > 0]
        counts = {name: sum(found.label == name for found in inside) for name in answer.counts}
        return structs.replace(answer, objects=inside, counts=counts)

    def summary(self, answer: Detections) -> str:
        return ", ".join(f"{count} {label}" for label, count in answer.counts.items() if count) or "nothing"

    def readings(self, answer: Detections) -> dict[str | None, Reading]:
        """The confidence of "none" is what the best score leaves; that of a near miss is the missed object's own."""
        source, readings = self._last
        if source is not answer._best:  # a reused answer shares it with the computed one
            readings = {name: self._reading(answer, name) for name in self.subjects}
            self._last = answer._best, readings
        return readings

    def _reading(self, answer: Detections, name: str) -> Reading:
        scores = self._scores(answer, name)
        if number := self._number(scores, self.threshold):
            return Reading(number, scores[0])
        if answer.counts[name]:
            return Reading(0, answer._best[name], "zone")
        best = answer._best[name] if self.zone is None else max(scores, default=0.0)
        return Reading(0, best, "threshold") if best > self.threshold - NEAR_MISS_BAND > 0 else Reading(0, 1 - best)

    def loss(self, given: Detections, whole: Detections) -> float:
        for name in self.subjects:
            told, scores = self._told(given, name), self._scores(whole, name)
            surely, perhaps = (self._number(scores, self.threshold + side * self._band) for side in (1, -1))
            if not surely <= told <= perhaps:
                return 1.0
        return 0.0

    def margin(self, given: Detections, computed: Detections) -> float:
        margin = _FAR
        for name in self.subjects:
            told = self._told(given, name)
            if told:  # the weakest object that it takes must stay
                margin = min(margin, self._lead(computed, name, told, self.threshold - self._band))
            if told < self._most:  # and the next must not come
                margin = min(margin, -self._lead(computed, name, told + 1, self.threshold + self._band))
        return max(margin, -_FAR)

    def _told(self, answer: Detections, name: str) -> int:
        return answer.counts[name] and self._number(self._scores(answer, name), self.threshold)

    def _number(self, scores: Sequence[float], threshold: float) -> int:
        return int(min(sum(score > threshold for score in scores), self._most))

    def _scores(self, answer: Detections, name: str) -> list[float]:
        """Of the candidates that stand in the zone, the best first."""
        if self.zone is None and self._most == 1:
            return [answer._best[name]]
        own = (found for found in answer._candidates if found.label == name)
        return [found.confidence for found in own if self._place_lead(found) > 0]

    def _lead(self, answer: Detections, name: str, rank: int, threshold: float) -> float:
        """By how many logits the class's object of this rank, from 1, counts; negative if it does not."""
        line, best = _log_odds(threshold), answer._best[name]
        if self.zone is None and rank == 1:
            return _log_odds(best) - line
        own = [found for found in answer._candidates if found.label == name]
        leads = sorted((min(_log_odds(o.confidence) - line, self._place_lead(o)) for o in own), reverse=True)
        unlisted = _log_odds(min(best, self._lowest) if own else best) - line
        return max([*leads[rank - 1 : rank], unlisted])

    def _place_lead(self, found: DetectedObject) -> float:
        if self.zone is None or found.box is None:
            return math.inf
        left, top, right, bottom = found.box
        return _LOGITS_FOR_A_BOX * self.zone.depth(found.box) / max(right - left, bottom - top, 1.0)
