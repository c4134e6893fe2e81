"""Walking each plan's path on the held-out samples, to the boldest thresholds that keep the bound."""

import dataclasses
from collections.abc import Callable

import msgspec
import numpy as np

from edge_pad._bundle import Bundle
from edge_pad._manifest import Plan
from edge_pad_converter import _settings
from edge_pad_converter._bounds import TESTS, last_certified
from edge_pad_converter._candidates import losses_of
from edge_pad_converter._options import STANDARD_BUDGETS, Options
from edge_pad_converter._planner import Draft, first_taken
from edge_pad_converter._search import Found
from edge_pad_converter._settings import Replay
from edge_pad_converter._trace import Trace

_CLASS_LOSS = 0.08  # the part of a class that may be lost whatever the class's size, or three budgets if that is more


def groups_of(options: Options, answers: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    """The class that a sample's loss counts against."""
    return truth if options.metric == "accuracy_drop" and truth is not None else answers


def _spares_classes(groups: np.ndarray, budget: float) -> Callable[[np.ndarray], bool]:
    """Not a certified bound but a brake: a budget over all samples could be spent on erasing one rare class."""
    allowed = np.maximum(max(_CLASS_LOSS, 3 * budget) * np.bincount(groups), 1)
    return lambda losses: bool((np.bincount(groups, losses) <= allowed).all())


def _trial_losses(draft: Draft, thresholds: np.ndarray) -> np.ndarray:
    taken = first_taken(np.array([e.certainty >= t for e, t in zip(draft.exits, thresholds, strict=True)]))
    return np.vstack([*(exit.losses for exit in draft.exits), 0 * taken])[taken, np.arange(len(taken))]


def _thresholds(found: Found, draft: Draft, replay: Replay, options: Options, budget: float) -> np.ndarray:
    whole, truth = replay.trace.final.answers, replay.trace.truth
    groups, test = groups_of(options, whole, truth), TESTS[options.metric]
    fitting = groups_of(options, found.answers, found.truth)
    spares_trials = _spares_classes(fitting[: len(draft.exits[0].losses)], budget)
    spares = _spares_classes(groups, budget)
    parts = [groups == group for group in np.union1d(groups, fitting)] if options.per_class else [groups >= 0]

    def holds(losses: np.ndarray) -> bool:
        return spares(losses) and all(test(losses[part], budget, options.confidence) for part in parts)

    gentle = last_certified((_trial_losses(draft, point) for point in draft.path), spares_trials)
    path = draft.path[: 0 if gentle is None else gentle + 1]
    last = last_certified(
        (losses_of(options.metric, replay.answers(replay.taken(p)), whole, truth) for p in path), holds
    )
    if last is None or (not options.at and draft.costs[replay.taken(path[last])].mean() >= 1):
        return np.full(len(draft.exits), np.inf)
    return path[last]


def replay_of(found: Found, draft: Draft, trace: Trace) -> Replay:
    exits = [found.exits.index(exit) for exit in draft.exits]
    return Replay.of(trace, exits, [_settings.strangest(exit.score.by_gap) for exit in draft.exits])


def _plan(found: Found, draft: Draft, trace: Trace, options: Options) -> Plan:
    replay = replay_of(found, draft, trace)
    if options.threshold is None:
        budgets = sorted({*STANDARD_BUDGETS, options.budget})
        settings = [
            replay.setting(b, _thresholds(found, draft, replay, options, b), options.confidence) for b in budgets
        ]
    else:
        threshold = options.threshold if draft.exits[0].score.by_gap else -options.threshold
        settings = [replay.setting(None, np.array([threshold]), options.confidence)]
    return Plan([found.exits.index(exit) for exit in draft.exits], draft.shares.tolist(), settings)


def without_exits(bundle: Bundle, trace: Trace, options: Options) -> Bundle:
    """`bundle` with its whole model calibrated, and no plan in use."""
    manifest, replace = bundle.manifest, msgspec.structs.replace
    manifest = replace(
        manifest,
        final=replace(manifest.final, spreads=_settings.spreads(trace.final)),
        promise=replace(manifest.promise, samples=len(trace.positions)),
        whole=Replay.of(trace, [], []).setting(None, np.zeros(0), options.confidence),
    )
    return dataclasses.replace(bundle, manifest=manifest)


def certify(found: Found, trace: Trace, options: Options) -> Bundle:
    bundle, replace = without_exits(found.bundle, trace, options), msgspec.structs.replace
    exits = [
        replace(exit, spreads=_settings.spreads(record), strangest=_settings.strangest(candidate.score.by_gap))
        for exit, record, candidate in zip(bundle.manifest.exits, trace.exits, found.exits, strict=True)
    ]
    plans = [_plan(found, draft, trace, options) for draft in found.drafts]
    return dataclasses.replace(
        bundle, manifest=replace(bundle.manifest, exits=exits, plans=plans, plan=0 if plans else None)
    )
