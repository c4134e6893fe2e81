"""One raw sample through a route, to a prediction."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._engine import Cascade, ExitRule, Route, all_agree, follow, kl_and_z, novelty_by_rule, novelty_signals
from edge_pad._format import Network, Setting
from edge_pad._model.policy import Policy
from edge_pad._tasks import Prediction

Referrals = dict[int, Callable[[int], bool]]  # by a gate's number: must its best position go on to the whole model?


@dataclass(frozen=True, eq=False)
class Mode:
    """A route, with the numbers that turn its result into a prediction."""

    route: Route
    calibration: list[tuple[float, float]]
    alarm: float
    least_confidence: float
    indices: Sequence[int] = ()  # of each gate's exit in the bundle

    @property
    def exits(self) -> tuple[str, ...]:
        return tuple(gate.head.name for _, _, gate in self.route if gate and gate.head.name)


class Predictor:
    """Not for two threads at once."""

    def __init__(self, network: Network, policy: Policy, threads: int = 1, delegate: Any = None) -> None:
        self.cascade = Cascade(network, threads, delegate)
        self.policy, self.labels = policy, tuple(network.structure.labels)
        self.answers = self.labels or ("",)  # an embedding model has one nameless answer
        stages = network.structure.stages
        self._own_stages = sum(stage.track == stages[-1].track for stage in stages)

    def mode(self, exits: Sequence[int], setting: Setting) -> Mode:
        route = self.cascade.route(exits, setting.thresholds)
        policy = self.policy
        return Mode(route, policy.calibration(setting), policy.alarm(setting), policy.least_confidence(setting), exits)

    def answer(self, mode: Mode, raw: np.ndarray, referrals: Referrals | None = None) -> Prediction:
        gate, position, certainty, novelty = follow(mode.route, raw)
        if referrals and gate.number in referrals and referrals[gate.number](position):
            gate, position, certainty, novelty = follow(self._onward(mode.route, gate), raw)
        head, rule = gate.head, self.policy.unknown_rule
        if rule != "distance":
            novelty = float(novelty_by_rule(rule, novelty_signals(head, position, raw), head.spreads))
        slope, intercept = mode.calibration[gate.number]
        confidence = 0.5 + 0.5 * math.tanh(0.5 * (slope * certainty + intercept))
        index = head.answers[position]
        prediction = Prediction(
            index, self.answers[index], confidence, head.name, novelty > mode.alarm, novelty,
            confidence < mode.least_confidence, head.scores.tobytes(), head, self.labels,
        )  # fmt: skip
        if self.policy.ensand:  # no exit is on then
            self.add_paper_scores(prediction)
        return prediction

    def _onward(self, route: Route, gate: ExitRule) -> Route:
        """From a gate to the model's end, past every later exit."""
        here = next(place for place, step in enumerate(route) if step[2] is gate)
        between = route[max(here + 1, len(route) - self._own_stages) : -1]
        return [*((feed, invoke, None) for feed, invoke, _ in between), route[-1]]

    def add_paper_scores(self, prediction: Prediction) -> None:
        """For the sample that ran through the whole model last."""
        prediction.kl, prediction.z = kl, z = kl_and_z(self.cascade.final)
        if self.policy.ensand and not all_agree(prediction.index, kl.argmin(), z.argmin()):
            prediction.abstained = True
