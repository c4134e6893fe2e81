"""Walking each plan's path on the held-out samples, to the boldest thresholds that keep the bound."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_pad._bound import TESTS, first_taken, last_certified, losses_of
from edge_pad._format import Plan, Promise, Setting
from edge_pad_converter._certify.replay import Replay
from edge_pad_converter._certify.trace import Trace
from edge_pad_converter._plan import Draft, Proposal
from edge_pad_converter._prepare import STANDARD_BUDGETS, Options

_CLASS_LOSS = 0.08  # the part of a class that may be lost whatever the class's size, or three budgets if that is more


@dataclass(frozen=True)
class Certificate:
    promise: Promise
    plans: list[Plan]
    plan: int | None  # the one in use
    whole: Setting

    def without_exits(self) -> "Certificate":
        return replace(self, plans=[], plan=None)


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


def _thresholds(proposal: Proposal, draft: Draft, replay: Replay, options: Options, budget: float) -> np.ndarray:
    whole, truth = replay.trace.final.answers, replay.trace.truth
    groups, test = groups_of(options, whole, truth), TESTS[options.metric]
    fitting = groups_of(options, proposal.answers, proposal.truth)
    spares_trials = _spares_classes(fitting[: len(draft.exits[0].losses)], budget)
    spares = _spares_classes(groups, budget)
    parts = [groups == group for group in np.union1d(groups, fitting)] if options.per_class else [groups >= 0]

    def holds(losses: np.ndarray) -> bool:
        return spares(losses) and all(test(losses[part], budget, options.level) for part in parts)

    gentle = last_certified((_trial_losses(draft, point) for point in draft.path), spares_trials)
    path = draft.path[: 0 if gentle is None else gentle + 1]
    last = last_certified(
        (losses_of(options.metric, replay.answers(replay.taken(p)), whole, truth) for p in path), holds
    )
    if last is None or (not options.at and draft.costs[replay.taken(path[last])].mean() >= 1):
        return np.full(len(draft.exits), np.inf)
    return path[last]


def _plan(proposal: Proposal, draft: Draft, trace: Trace, options: Options) -> Plan:
    replay = replay_of(proposal, draft, trace)
    if options.threshold is None:
        budgets = sorted({*STANDARD_BUDGETS, options.budget})
        settings = [replay.setting(b, _thresholds(proposal, draft, replay, options, b), options.level) for b in budgets]
    else:
        threshold = options.threshold if draft.exits[0].method.score.by_gap else -options.threshold
        settings = [replay.setting(None, np.array([threshold]), options.level)]
    return Plan([proposal.exits.index(exit) for exit in draft.exits], draft.exit_shares.tolist(), settings)


def replay_of(proposal: Proposal, draft: Draft, trace: Trace) -> Replay:
    return Replay.of(trace, [proposal.exits.index(exit) for exit in draft.exits])


def certify(proposal: Proposal, trace: Trace, options: Options) -> Certificate:
    budget = options.budget if options.threshold is None else None
    promise = Promise(
        options.metric, budget, options.level, options.per_class, len(trace.positions), options.max_slowdown
    )
    plans = [_plan(proposal, draft, trace, options) for draft in proposal.drafts]
    whole = Replay.of(trace, []).setting(None, np.zeros(0), options.level)
    return Certificate(promise, plans, 0 if plans else None, whole)
