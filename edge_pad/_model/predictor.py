"""One raw sample through a route, to a prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import Cascade, Route, follow, novelty_by_rule
from edge_pad._format import Network, Setting
from edge_pad._model.policy import Policy
from edge_pad._model.prediction import Prediction


@dataclass(frozen=True, slots=True)
class Mode:
    """A route, with the numbers that turn its result into a prediction."""

    route: Route
    calibration: list[tuple[float, float]]
    alarm: float
    least_confidence: float

    @property
    def exits(self) -> tuple[str, ...]:
        return tuple(gate.head.name for _, _, gate in self.route if gate and gate.head.name)


class Predictor:
    """Not for two threads at once."""

    def __init__(self, network: Network, policy: Policy, threads: int = 1, delegate: Any = None) -> None:
        if not isinstance(threads, int) or not 1 <= threads <= 256:
            raise EdgePadError(f"The number of threads must be a whole number from 1 to 256, not {threads!r}.")
        self.cascade = Cascade(network, threads, delegate)
        self.policy, self.labels = policy, tuple(network.structure.labels)

    def mode(self, exits: Sequence[int], setting: Setting) -> Mode:
        route = self.cascade.route(exits, setting.thresholds)
        policy = self.policy
        return Mode(route, policy.calibration(setting), policy.alarm(setting), policy.least_confidence(setting))

    def answer(self, mode: Mode, raw: np.ndarray) -> Prediction:
        gate, position, certainty, novelty = follow(mode.route, raw)
        head, rule = gate.head, self.policy.unknown_rule
        if rule != "distance":
            novelty = float(novelty_by_rule(rule, head.signals(position, raw), head.spreads))
        slope, intercept = mode.calibration[gate.number]
        confidence = 0.5 + 0.5 * math.tanh(0.5 * (slope * certainty + intercept))
        index = head.answers[position]
        return Prediction(
            index, self.labels[index], confidence, head.name, novelty > mode.alarm, novelty,
            confidence < mode.least_confidence, head.scores.tobytes(), head, self.labels,
        )  # fmt: skip

    def add_paper_scores(self, prediction: Prediction) -> None:
        """For the sample that ran through the whole model last."""
        prediction.kl, prediction.z = kl, z = self.cascade.final.paper_scores()
        if self.policy.ensand and not prediction.index == int(kl.argmin()) == int(z.argmin()):
            prediction.abstained = True
