"""Certifying each drafted plan for each budget, and choosing the one to use; or else saying why none passed."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from edge_pad import _bound
from edge_pad._bound import Evidence, Replay, Terms
from edge_pad._format import FALSE_ALARM_RATES, RULES, Measured, Plan, Promise, Setting
from edge_pad_converter._certify.trace import Trace
from edge_pad_converter._plan import DraftPlan, Proposal
from edge_pad_converter._prepare import STANDARD_BUDGETS, Options, Problem

_FEW = 3  # times the least number of samples that can certify; below that, a failure says little about the exits

SIGMOIDS = (
    "The model has one sigmoid for each of several labels, and an exit could only name the strongest. So that `output` "
    "holds every label's own score, there are no exits."
)


@dataclass(frozen=True)
class Certificate:
    promise: Promise
    plans: list[Plan]
    plan: int | None  # the one in use
    whole: Setting

    def without_exits(self) -> "Certificate":
        return replace(self, plans=[], plan=None)


def _trial_losses(draft: DraftPlan, thresholds: np.ndarray) -> np.ndarray:
    """The losses on the planner's trials, which are the first of the fitting samples."""
    passes = [exit.certainty >= threshold for exit, threshold in zip(draft.exits, thresholds, strict=True)]
    taken = _bound.first_taken(np.array(passes))
    at_each_head = np.vstack([*(exit.losses for exit in draft.exits), np.zeros_like(taken)])
    return at_each_head[taken, np.arange(len(taken))]


def _path_while(draft: DraftPlan, holds: Callable[[np.ndarray], bool]) -> np.ndarray:
    """The start of the path, as far as the trials' losses satisfy `holds`."""
    last = _bound.last_certified((_trial_losses(draft, point) for point in draft.path), holds)
    return draft.path[: 0 if last is None else last + 1]


def _mean_time(draft: DraftPlan, setting: Setting) -> float:
    return float(draft.costs @ setting.measured.exit_shares)


def _plan(proposal: Proposal, draft: DraftPlan, trace: Trace, options: Options, level: float) -> Plan:
    exits = [proposal.exits.index(exit) for exit in draft.exits]
    replay = trace.through(exits)
    planned, costs = draft.exit_shares.tolist(), draft.costs.tolist()
    if options.threshold is not None:
        threshold = options.threshold if draft.exits[0].method.score.by_gap else -options.threshold
        return Plan(exits, planned, [_bound.fixed_setting(replay, np.array([threshold]), level)], costs=costs)
    groups = _bound.groups_of(options.metric, proposal.answers, proposal.truth)
    trial_groups = groups[: len(draft.exits[0].losses)]
    classes = np.unique(groups).tolist() if options.per_class else None
    settings = {}
    for budget in sorted({*STANDARD_BUDGETS, options.budget}):
        path = _path_while(draft, _bound.spares_classes(trial_groups, budget))
        setting = _bound.certified_setting(replay, path, Terms(options.metric, budget, level, classes))
        if not options.at and _mean_time(draft, setting) >= 1:
            setting = _bound.fixed_setting(replay, np.full(len(exits), np.inf), level, budget)
        settings[budget] = setting
    few = replay.evidence.count < _FEW * _bound.samples_needed(options.metric, options.budget, level)
    uncertified = _for_streams(draft, replay, options) if few and not settings[options.budget].has_exits else None
    path = _path_while(draft, _bound.spares_classes(trial_groups, options.budget))
    return Plan(exits, planned, list(settings.values()), uncertified, costs, _bound.stored_path(path))


def _for_streams(draft: DraftPlan, replay: Replay, options: Options) -> Setting | None:
    """Thresholds at which the trials use half the budget. A stream's audits need no more assurance than that."""
    path = _path_while(draft, lambda losses: losses.mean() <= options.budget / 2)
    return _bound.fixed_setting(replay, path[-1], options.level) if len(path) and np.isfinite(path[-1]).any() else None


def certify(proposal: Proposal, trace: Trace, options: Options) -> Certificate:
    count, budget = trace.evidence.count, options.budget if options.threshold is None else None
    levels = _bound.levels_for(len(proposal.drafts), count, Terms(options.metric, options.budget, options.level))
    tested = zip(proposal.drafts, levels, strict=False)
    plans = [_plan(proposal, draft, trace, options, level) for draft, level in tested]
    times = {
        index: _mean_time(proposal.drafts[index], setting)
        for index, plan in enumerate(plans)
        if (setting := plan.setting_within(budget)) and setting.has_exits
    }
    for_streams = next((index for index, plan in enumerate(plans) if plan.uncertified), None)
    chosen = min(times, key=times.__getitem__, default=for_streams)
    promise = Promise(options.metric, budget, options.level, options.per_class, count, proposal.max_slowdown)
    return Certificate(promise, plans, chosen, _bound.fixed_setting(trace.through([]), np.zeros(0), options.level))


def certificate_without_samples(options: Options) -> Certificate:
    alarms = {rule: [0.0] * len(FALSE_ALARM_RATES) for rule in RULES}
    uncalibrated = [(1.0, 0.0)]  # the confidence is the model's own probability
    whole = Setting(None, [], uncalibrated, alarms, [], Measured([1.0], 0.0, 0.0, None))
    promise = Promise("disagreement", options.budget, options.level, False, 0, options.slowdown_cap())
    return Certificate(promise, [], None, whole)


def _too_few(options: Options, evidence: Evidence, own_split: bool = False, of: str = "") -> str | None:
    count, needed = evidence.count, _bound.samples_needed(options.metric, options.budget, options.level)
    if count >= needed or options.threshold is not None:
        return None
    remedy = f"Give {2 * needed} or more different samples as --data" if own_split else f"Add {needed - count} or more"
    if evidence.has_copies:
        remedy = "That allows for copies and bursts, so add more varied ones"
    if budget := _bound.least_budget(options.metric, options.level, count):
        remedy += f", or allow more with {options.budget_flag} {budget:g}"
    return (
        f"Too few samples: a bound of {100 * options.budget:g}% at {100 * options.level:g}% confidence needs at "
        f"least {needed} held-out samples{of}, and there are {count}. {remedy}."
    )


def _too_few_of_a_class(problem: Problem, proposal: Proposal, trace: Trace) -> str | None:
    options = problem.options
    groups = _bound.groups_of(options.metric, trace.whole, trace.truth)
    present = np.union1d(groups, _bound.groups_of(options.metric, proposal.answers, proposal.truth))
    rarest = min(present, key=lambda group: trace.evidence.among(groups == group).count)
    return _too_few(options, trace.evidence.among(groups == rarest), of=f" of {problem.labels[rarest]!r}")


def why_no_exits(
    problem: Problem, proposal: Proposal, trace: Trace, certificate: Certificate, own_split: bool
) -> str | None:
    """None where the plan in use has certified exits."""
    options, plan = problem.options, None if certificate.plan is None else certificate.plans[certificate.plan]
    if plan and (setting := plan.setting_within(certificate.promise.budget)) and setting.has_exits:
        return None
    if problem.model.sigmoids:
        return SIGMOIDS
    reason = _too_few(options, trace.evidence, own_split)
    if not reason and not proposal.drafts:
        return "No exit pays: checking would cost more time than the skipped layers take."
    if not reason and options.per_class:
        reason = _too_few_of_a_class(problem, proposal, trace)
    if not reason:
        passing = [s.budget for p in certificate.plans for s in p.settings if s.budget and s.has_exits]
        remedy = f"{options.budget_flag} {min(passing):g} lets" if passing else "More held-out samples may let"
        reason = f"No exit pays within the bound. {remedy} one through."
    for_streams = "Streams use the exits all the same, since their audits hold them to the budget."
    return f"{reason} {for_streams}" if plan else reason


def caveats(trace: Trace) -> tuple[str, ...]:
    if trace.truth is not None:
        return ()
    return (
        "Confidence was fitted without labels, so it follows the model's own probabilities, and is only as honest "
        "as they are. Give labelled samples to calibrate it.",
    )
