"""Calibration, abstaining, unknown inputs and rare classes, on `test`."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import edge_pad
from benchmarks import publish
from benchmarks.suite import CASES, Result, Suite
from edge_pad._base import percent
from edge_pad._datasets import open_samples
from edge_pad._format import RULES
from edge_pad._measure import evaluate, interleave
from edge_pad._opening import load_classifier
from models import datasets

_TARGET = 0.95
_RARE = 0.02
_RARE_CLASSES = (6,)  # shirts, which the model finds hardest


def _check_share(path: Path, raws: list[np.ndarray]) -> float:
    """The unknown check's share of `predict`. It is timed in place, where the stages have just emptied the cache."""
    timed, clock, spent = load_classifier(path), time.perf_counter, [0.0]

    def watched(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = clock()
            result = function(*arguments)
            spent[0] += clock() - start
            return result

        return call

    for head in (gate.head for _, _, gate in timed.plan.early.route if gate):
        head.distance, head.spots = watched(head.distance), watched(head.spots)
    final = timed.predictor.cascade.final
    final.pool = watched(final.pool)  # only the check needs the last layer pooled
    timed.predict(raws[0])
    spent[0] = 0.0
    times = interleave({"timed": (timed.predict, raws), "plain": (load_classifier(path).predict, raws)}, 2)
    return spent[0] / len(times["timed"]) / times["plain"].mean()


def _model(suite: Suite, name: str) -> Result:
    path = suite.bundle(name)[0]
    try:
        model, refused = load_classifier(path, target_accuracy=_TARGET), {}
    except edge_pad.EdgePadError:  # its held-out samples do not assure the target
        model, refused = load_classifier(path), {"answered": None, "answered_accuracy": None}
    report = evaluate(model, suite.samples(model, CASES[name].data)) | refused
    return {**report, "check": _check_share(path, suite.in_memory(model, CASES[name].data)[0])}


def _foreign(suite: Suite, path: Path, familiar: str, foreign: Path) -> Result:
    models = {rule: load_classifier(path, unknown_rule=rule) for rule in RULES}
    strange = open_samples(foreign, models["distance"].input.shape)
    return {rule: evaluate(m, suite.samples(m, familiar), strange)["foreign"] for rule, m in models.items()}


def _rare(suite: Suite, rare: int) -> Result:
    """The demo model, fitted and certified on samples in which one class is scarce."""
    splits = []
    for split in ("train", "val"):
        x, y = (part[:10_000] for part in datasets.fashion(split))
        keep = (y != rare) | (np.cumsum(y == rare) <= _RARE / (1 - _RARE) * np.sum(y != rare))
        splits.append(suite.work / f"rare-{split}.npz")
        np.savez(splits[-1], x=x[keep], y=y[keep])
    flags = "--mean", "0", "--effort", "quick"
    path, summary = suite.convert(f"rare-{rare}", Path(CASES["demo"].file), splits[0], splits[1], *flags)
    model = load_classifier(path)
    return {**evaluate(model, suite.samples(model, "fashion"))["per_class"][rare], "speedup": summary["speedup"]}


def run(suite: Suite) -> None:
    reports = {name: suite.kept(f"{name}.trust", partial(_model, suite, name)) for name in CASES}
    publish.table(
        "trust",
        [
            "Model",
            "Calibration error",
            "Answered at a target of 95%",
            "Their accuracy",
            "False alarms",
            "Cost of `unknown`",
        ],
        [
            [
                name,
                f"{100 * r['calibration_error']:.1f} points",
                *(percent(r[key]) for key in ("answered", "answered_accuracy", "unknown", "check")),
            ]
            for name, r in reports.items()
        ],
    )

    flowers, demo = (suite.bundle(name)[0] for name in ("flowers_mobilenetv2", "demo"))
    trials = {
        "flowers": ("flowers_mobilenetv2, other photos", flowers, "flowers", suite.data / "foreign"),
        "mnist": ("demo, MNIST", demo, "fashion", suite.split("mnist", "test")),
    }
    rows = []
    for key, (title, path, familiar, foreign) in trials.items():
        found = suite.kept(f"{key}.foreign", partial(_foreign, suite, path, familiar, foreign))
        for mode in ("whole_model", "with_exits"):
            cells = (
                f"{f['auroc']:.3f}, {f['rejected']:.0%} at {f['false_alarms']:.1%}"
                for f in (found[r][mode] for r in RULES)
            )
            rows.append([f"{title}, {mode.replace('_', ' ')}", *cells])
    publish.table("foreign", ["AUROC, rejected at false alarms", *(f"`{rule}`" for rule in RULES)], rows)

    rare = {datasets.FASHION_LABELS[n]: suite.kept(f"rare-{n}", partial(_rare, suite, n)) for n in _RARE_CLASSES}
    publish.table(
        "rare",
        ["Class at 2%", "Whole model's recall", "With exits", "Kept", "Speed-up"],
        [
            [
                name,
                f"{r['whole_model_recall']:.1%}",
                f"{r['recall']:.1%}",
                f"{r['recall'] / r['whole_model_recall']:.0%}",
                f"{r['speedup']:.2f}x",
            ]
            for name, r in rare.items()
        ],
    )
