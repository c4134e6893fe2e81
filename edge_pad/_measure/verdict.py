"""Is a count of changed answers consistent with the bundle's bound?"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from edge_pad._base import binomial_cdf
from edge_pad._bound import TESTS, Evidence, groups_of, losses_of, weigh
from edge_pad._datasets import Samples
from edge_pad._format import Metric, Structure
from edge_pad._model import ClassifierModel

_SURPRISE = 0.05  # a count that the bound makes rarer than this contradicts it
_MOST_COMPARED = 20_000


def tested_rows(
    samples: Samples, bundle: Structure, positions: np.ndarray, classes: np.ndarray | None
) -> tuple[np.ndarray, Evidence]:
    """The indices into `positions` that the bound is tested on, and what they can prove."""
    tested, evidence = weigh(samples, bundle, positions[:: math.ceil(len(positions) / _MOST_COMPARED)], classes)
    return np.searchsorted(positions, tested), evidence


def chance_of_so_many(metric: Metric, losses: np.ndarray, budget: float) -> float:
    """The chance of losses this great, if the true share were just the budget."""
    if metric == "disagreement":
        changed = int(losses.sum())
        return 1 - binomial_cdf(changed - 1, len(losses), min(max(budget, 1e-9), 1 - 1e-9)) if changed else 1.0
    variance = max(float(np.mean(losses != 0)), budget) - budget**2
    return 1 - NormalDist(budget, math.sqrt(variance / len(losses))).cdf(float(losses.mean()) - 0.5 / len(losses))


def _outcome(metric: Metric, parts: list[np.ndarray], budget: float, level: float) -> str:
    if any(chance_of_so_many(metric, losses, budget) < _SURPRISE / len(parts) for losses in parts):
        return "exceeded"
    return "confirmed" if all(TESTS[metric](losses, budget, level) for losses in parts) else "consistent"


def bound_verdict(
    model: ClassifierModel, samples: Samples, seen: dict[str, np.ndarray], truth: np.ndarray | None, evidence: Evidence
) -> dict[str, Any] | None:
    """`seen` and `truth` are for the tested samples. None where no exit is on."""
    active = model.plan
    if not active.early.exits:
        return None
    manifest, setting = active.manifest, active.setting
    metric = manifest.promise.metric if setting.budget else "disagreement"
    budget = setting.budget or max(setting.measured.disagreement_limit, 1e-9)
    certified = active.head is None or active.certificate is not None
    verdict = {"metric": metric, "budget": budget, "certified": certified, "budget_that_holds": None}
    if metric == "accuracy_drop" and truth is None:
        return {**verdict, "outcome": "needs labels"}
    groups = groups_of(metric, seen["whole"], truth) if manifest.promise.per_class else np.zeros_like(seen["whole"])

    def by_group(answers: np.ndarray) -> list[np.ndarray]:
        losses = losses_of(metric, answers, seen["whole"], truth)
        masks = (groups == group for group in np.unique(groups))
        return [trial for mask in masks for trial in evidence.among(mask).trials(losses[mask])]

    outcome = _outcome(metric, by_group(seen["answer"]), budget, manifest.promise.level)
    if outcome == "exceeded" and manifest.plan is not None:
        plan = manifest.plans[manifest.plan]
        smaller = [s for s in plan.settings if s.budget and s.budget < budget and s.has_exits]
        for cautious in sorted(smaller, key=lambda s: -(s.budget or 0)):
            mode = model.predictor.mode(plan.exits, cautious)
            raws = samples.read(model.input, seen["position"])
            answers = np.array([active.answer(mode, raw.ravel()).index for _, raw in raws])
            if all(losses.mean() <= budget for losses in by_group(answers)):
                verdict["budget_that_holds"] = cautious.budget
                break
    return {**verdict, "outcome": outcome}
