"""Running a classifier to see what teaching needs of a sample."""

import hashlib
import math
from functools import cached_property

import numpy as np

from edge_pad._base import sigmoid, softmax
from edge_pad._engine import FinalHead, Visit, follow, not_finite, unit_length
from edge_pad._format import Bundle
from edge_pad._input import to_raw
from edge_pad._learn import Basis, Lesson, Sighting, TaughtHead, pictures_of_nothing
from edge_pad._model.predictor import Predictor


def final_sighting(final: FinalHead, best: int, certainty: float, layout: np.ndarray) -> Sighting:
    return Sighting(unit_length(final.features, final.width), best, certainty, layout)


class Observer:
    """Not for two threads at once."""

    def __init__(self, untaught: Bundle, predictor: Predictor) -> None:
        self._bundle, self._cascade, self._final = untaught, predictor.cascade, predictor.cascade.final
        self._whole = predictor.cascade.route()

    @cached_property
    def _visit(self) -> Visit:
        """Asks the exits of every plan, since `tune` or a stream may choose any of them later."""
        return self._cascade.visitor()

    def empty_head(self, replaces: bool) -> TaughtHead:
        return TaughtHead(Basis(self._bundle, replaces, self._nothing), {})

    def lesson(self, basis: Basis, raw: np.ndarray, label: str, name: str | None) -> Lesson:
        """Without a name, it is named after its content."""
        heads = self._visit(raw) if basis.sights_exits else [(0, self._final, *follow(self._whole, raw)[1:3])]
        seen = {
            index: Sighting(unit_length(head.features, head.width), head.answers[best], certainty)
            for index, head, best, certainty in heads
        }
        *early, last = (seen[index] for index in sorted(seen))
        if not all(math.isfinite(one.certainty) and np.isfinite(one.unit).all() for one in seen.values()):
            raise not_finite()
        last = final_sighting(self._final, last.answer, last.certainty, basis.layout(raw))
        strange = basis.has_own_novelty and self._final.novelty(last.answer, raw) > basis.usual_alarm
        return Lesson(name or hashlib.blake2b(raw.tobytes(), digest_size=8).hexdigest(), label, [*early, last], strange)

    def doubt(self, head: TaughtHead | None, raw: np.ndarray, rule: str) -> tuple[float, np.ndarray]:
        """How much a label would help, from 0 up, and the sample's features at unit length."""
        final, (_, best, certainty, _) = self._final, follow(self._whole, raw)
        if head is None or not head.labels:
            return 1.0 if head else 1 - float(sigmoid(np.array(certainty))), unit_length(final.features, final.width)
        seen = final_sighting(final, best, certainty, head.layout(raw))
        return head.doubt(seen, softmax(final.logits(final.scores)), rule), seen.unit

    @cached_property
    def _nothing(self) -> np.ndarray:
        spec, units = self._bundle.manifest.input, []
        for picture in pictures_of_nothing() if spec.resize else ():
            follow(self._whole, to_raw(picture, spec).ravel())
            units.append(unit_length(self._final.features, self._final.width))
        return np.array(units, np.float32).reshape(-1, self._final.width)
