"""`edge-pad eval`: what early exits change, whether that fits the bound, and how far the answers can be trusted."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, binomial_cdf, calibration_error
from edge_pad._bound import TESTS, Evidence, groups_of, losses_of, weigh
from edge_pad._datasets import Samples
from edge_pad._engine import rule_accuracies
from edge_pad._format import Metric, Structure
from edge_pad._model import ClassifierModel, Model, MultiLabelModel, true_classes
from edge_pad._tasks import Question

_SURPRISE = 0.05  # a count that the bound makes rarer than this contradicts it
_MOST_COMPARED = 20_000

WHOLE = "whole model"
COVERAGES = (1.0, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)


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


def exit_shares(model: Model, taken: Sequence[str | None]) -> dict[str, float]:
    counts = Counter(taken)
    return {name or WHOLE: counts[name] / len(taken) for name in (*model.exits, None)}


def evaluate_objects(model: Model, data: str) -> dict[str, Any]:
    """What a model finds in separate pictures, and how often the whole model counts otherwise."""
    task = model.task(Question(count=not isinstance(model, MultiLabelModel)))
    objects, pictures, losses = Counter[str](), Counter[str](), []
    for _, picture in model.named_samples([data]):
        answer = model.predict(picture)
        losses.append(task.loss(answer, model.predict(picture, early_exit=False)))
        objects.update(found.label for found in answer.objects)
        pictures.update({found.label for found in answer.objects})
    rows = [{"label": label, "pictures": pictures[label], "objects": count} for label, count in objects.most_common()]
    return {"samples": len(losses), "disagreement": sum(losses) / max(len(losses), 1), "per_class": rows}


def per_class(
    labels: Sequence[str], answers: np.ndarray, whole: np.ndarray, truth: np.ndarray | None
) -> list[dict[str, Any]]:
    """A row for each class that occurs. Disagreement is among the samples that the whole model gives to the class."""
    rows = []
    for index in np.unique(whole if truth is None else np.concatenate([whole, truth])):
        given = whole == index
        row: dict[str, Any] = {"label": labels[index], "answers": int(given.sum())}
        row["disagreement"] = float(np.mean(answers[given] != index)) if given.any() else None
        if truth is not None:
            members = truth == index
            for name, said in (("recall", answers), ("whole_model_recall", whole)):
                row[name] = float(np.mean(said[members] == index)) if members.any() else None
        rows.append(row)
    return rows


def accuracy_at(coverages: Sequence[float], sureness: np.ndarray, correct: np.ndarray) -> list[float]:
    """The accuracy of the surest answers, for each share of them."""
    ordered = correct[np.argsort(-sureness, kind="stable")]
    return [float(ordered[: max(1, round(share * len(ordered)))].mean()) for share in coverages]


def observe(model: ClassifierModel, samples: Samples) -> dict[str, np.ndarray]:
    """Columns of what the model says about each readable sample, with exits and without."""
    rows = []
    for position, sample in samples.read(model.input):
        raw = sample.ravel()
        original, row = model.predictor.answer(model.plan.whole, raw), {}
        if model.bundle.manifest.has_tables:
            model.predictor.add_paper_scores(original)
            kl, z = original.kl, original.z
            assert kl is not None and z is not None
            row = {"kl_answer": kl.argmin(), "kl": kl.min(), "z_answer": z.argmin(), "z": z.min()}
        whole = model.plan.revise(original, raw)
        early = model.plan.answer(model.plan.early, raw) if model.exits else whole
        rows.append({
            "position": position, "answer": early.index, "exit": early.exit, "confidence": early.confidence,
            "abstained": early.abstained, "novelty": early.novelty, "unknown": early.unknown,
            "whole": whole.index, "whole_novelty": whole.novelty, "whole_unknown": whole.unknown,
            "largest_output": whole.output.max(), "original": original.index, **row,
        })  # fmt: skip
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def auroc(familiar: np.ndarray, foreign: np.ndarray) -> float:
    """The chance that a foreign sample scores above a familiar one; ties count half."""
    ordered = np.sort(familiar)
    below = np.searchsorted(ordered, foreign, "left") + np.searchsorted(ordered, foreign, "right")
    return float(below.mean() / (2 * len(ordered)))


def _with_labels(model: ClassifierModel, observed: dict[str, np.ndarray], truth: np.ndarray) -> dict[str, Any]:
    correct, answered = observed["answer"] == truth, ~observed["abstained"]
    curve = accuracy_at(COVERAGES, observed["confidence"], correct)
    has_priors = "kl" in observed and not model.plan.head  # taught classes have no prior tables
    return {
        "accuracy": float(correct.mean()),
        "whole_model_accuracy": float(np.mean(observed["whole"] == truth)),
        "answered_accuracy": float(correct[answered].mean()) if answered.any() else None,
        "calibration_error": calibration_error(observed["confidence"], correct),
        "coverage": [{"coverage": c, "accuracy": a} for c, a in zip(COVERAGES, curve, strict=True)],
        "paper_rules": rule_accuracies(observed["whole"], observed["kl_answer"], observed["z_answer"], truth)
        if has_priors
        else None,
    }


def _teaching(
    model: ClassifierModel, observed: dict[str, np.ndarray], truth: np.ndarray | None
) -> dict[str, Any] | None:
    """The taught whole model against the original one."""
    if (head := model.plan.head) is None:
        return None
    labels = np.array(model.labels, object)
    before, after = np.array(model.predictor.answers, object)[observed["original"]], labels[observed["whole"]]
    moves = Counter(zip(before[before != after], after[before != after], strict=True))
    report: dict[str, Any] = {
        "replaced": head.basis.replaces,
        "changed": float(np.mean(before != after)),
        "moves": [{"from": old, "to": new, "samples": count} for (old, new), count in moves.most_common()],
    }
    if truth is not None:
        was_right, is_right = before == labels[truth], after == labels[truth]
        report |= {"original_accuracy": float(was_right.mean()), "accuracy": float(is_right.mean())}
        report |= {"mended": int(np.sum(is_right & ~was_right)), "broken": int(np.sum(was_right & ~is_right))}
    return report


def evaluate(model: ClassifierModel, samples: Samples, foreign: Samples | None = None) -> dict[str, Any]:
    samples, foreign = model.in_view(samples), foreign and model.in_view(foreign)
    classes = true_classes(model, samples)
    if foreign is not None and model.plan.alarm is None:
        raise EdgePadError("This bundle was made without samples, so nothing is unknown to it. Leave out --foreign.")
    observed = observe(model, samples)
    truth = None if classes is None else classes[observed["position"]]
    changed = observed["answer"] != observed["whole"]
    rows, evidence = np.arange(len(changed)), Evidence.of_distinct(len(changed))
    if model.exits:
        rows, evidence = tested_rows(samples, model.bundle.manifest, observed["position"], classes)
    tested = {name: column[rows] for name, column in observed.items()}
    report = {
        "samples": len(changed),
        "counted": evidence.count,
        "unreadable": len(samples.unreadable),
        "disagreement": float(changed.mean()),
        "disagreement_limit": evidence.upper_limit(changed[rows], 0.95),
        "bound": bound_verdict(model, samples, tested, None if truth is None else truth[rows], evidence),
        "teaching": _teaching(model, observed, truth),
        "has_tables": model.plan.alarm is not None,
        "exit_shares": exit_shares(model, observed["exit"].tolist()),
        "unknown": float(observed["unknown"].mean()),
        "false_alarms": model.predictor.policy.false_alarms,
        "answered": float(1 - observed["abstained"].mean()),
        "per_class": per_class(model.labels, observed["answer"], observed["whole"], truth),
        **({} if truth is None else _with_labels(model, observed, truth)),
    }
    if foreign is not None:
        strange = observe(model, foreign)
        report["foreign"] = {
            name: {
                "auroc": auroc(observed[f"{prefix}novelty"], strange[f"{prefix}novelty"]),
                "rejected": float(strange[f"{prefix}unknown"].mean()),
                "false_alarms": float(observed[f"{prefix}unknown"].mean()),
            }
            for name, prefix in (("with_exits", ""), ("whole_model", "whole_"))
        }
    return report
