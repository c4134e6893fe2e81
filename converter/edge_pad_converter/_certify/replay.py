"""What given thresholds do on the held-out samples, and the calibration that goes with them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import sigmoid, upper_limit
from edge_pad._bound import Record, first_taken
from edge_pad._format import FALSE_ALARM_RATES, RULES, Manifest, Measured, Setting
from edge_pad._model import Policy
from edge_pad_converter._certify.trace import Trace
from edge_pad_converter._fit import fit_logistic

_BORROWED = 20  # the weight, in samples, that those who leave elsewhere have in an exit's calibration


@dataclass(frozen=True)
class Replay:
    """One plan's exits and the model's end, replayed on a trace."""

    trace: Trace
    records: list[Record]

    @classmethod
    def of(cls, trace: Trace, exits: Sequence[int]) -> "Replay":
        return cls(trace, [*(trace.exits[index] for index in exits), trace.final])

    def taken(self, thresholds: np.ndarray) -> np.ndarray:
        passes = [r.eligible & (r.certainty >= t) for r, t in zip(self.records[:-1], thresholds, strict=True)]
        return first_taken(np.reshape(passes, (len(passes), len(self.trace.positions))).astype(bool))

    def answers(self, taken: np.ndarray) -> np.ndarray:
        return _pick([record.answers for record in self.records], taken)

    def confidence(self, taken: np.ndarray, calibration: Sequence[tuple[float, float]]) -> np.ndarray:
        return _pick([sigmoid(a * r.certainty + b) for r, (a, b) in zip(self.records, calibration, strict=True)], taken)

    def setting(self, budget: float | None, thresholds: np.ndarray, confidence: float) -> Setting:
        taken, truth = self.taken(thresholds), self.trace.truth
        count, answers = len(taken), self.answers(taken)
        calibration = [_calibration(record, taken == place) for place, record in enumerate(self.records)]
        alarms = {rule: _alarms(_pick([r.novelty[rule] for r in self.records], taken)) for rule in RULES}
        changed = int((answers != self.trace.final.answers).sum())
        measured = Measured(
            (np.bincount(taken, minlength=len(self.records)) / count).tolist(),
            changed / count,
            upper_limit(changed, count, confidence),
            None if truth is None else float(np.mean(answers == truth)),
        )
        selective = (
            [] if truth is None else _selective(self.confidence(taken, calibration), answers == truth, confidence)
        )
        stored = [float(threshold) if math.isfinite(threshold) else None for threshold in thresholds]
        return Setting(budget, stored, calibration, alarms, selective, measured)


def _pick(columns: Sequence[np.ndarray], taken: np.ndarray) -> np.ndarray:
    return np.array(columns)[taken, np.arange(len(taken))]


def _calibration(record: Record, leaving: np.ndarray) -> tuple[float, float]:
    """Fitted on those who leave here: the samples that reach a late exit are the hard ones."""
    weights = np.where(leaving, 1.0, min(_BORROWED / len(leaving), 1.0))
    (slope,), intercept = fit_logistic(record.certainty[:, None], record.belief, weights)
    return float(slope), intercept


def _alarms(novelty: np.ndarray) -> list[float]:
    """Conformal quantiles. A rate too small for this many samples gets a level beyond them all."""
    ordered = np.append(np.sort(novelty), novelty.max() + 1)
    return [float(ordered[math.ceil(len(ordered) * (1 - rate)) - 1]) for rate in FALSE_ALARM_RATES]


def _selective(confidence: np.ndarray, correct: np.ndarray, level: float) -> list[tuple[float, float]]:
    table = []
    for least in np.unique(np.append(np.quantile(confidence, np.linspace(0.01, 0.95, 48), method="lower"), 0)):
        answered = correct[confidence >= least]
        table.append((float(least), round(1 - upper_limit(int((~answered).sum()), len(answered), level), 5)))
    return table


def in_use(manifest: Manifest, trace: Trace) -> tuple[Replay, np.ndarray]:
    """The replay of a bundle's default setting, and where each held-out sample leaves it."""
    exits, setting = Policy().setting(manifest)
    replay = Replay.of(trace, exits)
    return replay, replay.taken(np.array([np.inf if t is None else t for t in setting.thresholds]))
