"""A classifier's early exits, as an approximation that a stream may try."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_pad._format import Manifest
from edge_pad._model.predictor import Mode
from edge_pad._tasks import Prediction


def exit_costs(manifest: Manifest, exits: list[int]) -> dict[str | None, float]:
    """As measured at conversion. Where the bundle does not say, exits are taken to be evenly spaced."""
    names = [*(manifest.exits[index].name for index in exits), None]
    measured = next((plan.costs for plan in manifest.plans if plan.exits == exits), [])
    has_previews = manifest.stages[0].track != manifest.stages[-1].track
    slowest = (1 + manifest.promise.max_slowdown) / 2 if has_previews else 1.05
    evenly = [*(number / len(names) for number in range(1, len(names))), slowest]
    return dict(zip(names, measured if len(measured) == len(names) else evenly, strict=True))


@dataclass(frozen=True)
class Exits:
    costs: dict[str | None, float]
    mode: Mode
    run: Callable[[Mode, np.ndarray], Prediction]

    def answer(self, prepared: np.ndarray, risk_limit: float) -> Prediction:
        return self.run(self.mode, prepared)
