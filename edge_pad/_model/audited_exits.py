"""Single answers under a stream's ledger, for a bundle whose held-out samples the model may have been trained on.

A model is surer of such samples, so its exits change more answers elsewhere than they did there. The ledger needs no
samples. It checks early answers at random, and the more often the more of them it finds changed.
"""

from collections.abc import Callable

from edge_pad._bound import Ledger
from edge_pad._stream import Pace
from edge_pad._tasks import Prediction

_LEAST_DOUBT = 0.005  # a confidence that was fitted on training samples is too high
_PRIOR_CHANGES, _PRIOR_DOUBT = 1.0, 3.0  # the whole model shares most of an exit's mistakes, and those change nothing


class AuditedExits:
    """An early answer's risk is taken to be its doubt, 1 - confidence, times the changes found for each doubt."""

    def __init__(self, budget: float, seed: int = 0) -> None:
        self._ledger = Ledger(budget, seed)  # seeded, so that the same inputs in the same order get the same answers
        self._pace = Pace(self._ledger)
        self._changes, self._doubt = _PRIOR_CHANGES, _PRIOR_DOUBT

    def checked(self, said: Prediction, run_whole: Callable[[], Prediction]) -> Prediction:
        """`said`, unless an audit finds that the whole model gives another class."""
        doubt = 1 - said.confidence + _LEAST_DOUBT
        if said.exit is not None and self._ledger.audit(self._pace.audit_chance(doubt * self._changes / self._doubt)):
            whole = run_whole()
            is_changed = whole.index != said.index
            self._ledger.charge(is_changed)
            self._changes += is_changed
            self._doubt += doubt
            said = whole if is_changed else said
        self._ledger.credit()
        return said
