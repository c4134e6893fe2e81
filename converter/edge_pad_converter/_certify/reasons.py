"""Why a bundle has no exits, and what else its user should know, with what to do about it."""

import numpy as np

from edge_pad._bound import Evidence, groups_of, least_budget, samples_needed
from edge_pad_converter._certify.plans import Certificate
from edge_pad_converter._certify.trace import Trace
from edge_pad_converter._plan import Proposal
from edge_pad_converter._prepare import Options, Problem

SIGMOIDS = (
    "The model has one sigmoid for each of several labels, and an exit could only name the strongest. So that `output` "
    "holds every label's own score, there are no exits."
)


def _too_few(options: Options, evidence: Evidence, own_split: bool = False, of: str = "") -> str | None:
    count, needed = evidence.count, samples_needed(options.metric, options.budget, options.level)
    if count >= needed or options.threshold is not None:
        return None
    remedy = f"Give {2 * needed} or more different samples as --data" if own_split else f"Add {needed - count} or more"
    if evidence.has_copies:
        remedy = "That allows for copies and bursts, so add more varied ones"
    if budget := least_budget(options.metric, options.level, count):
        remedy += f", or allow more with {options.budget_flag} {budget:g}"
    return (
        f"Too few samples: a bound of {100 * options.budget:g}% at {100 * options.level:g}% confidence needs at "
        f"least {needed} held-out samples{of}, and there are {count}. {remedy}."
    )


def _too_few_of_a_class(problem: Problem, proposal: Proposal, trace: Trace) -> str | None:
    options = problem.options
    groups = groups_of(options.metric, trace.whole, trace.truth)
    present = np.union1d(groups, groups_of(options.metric, proposal.answers, proposal.truth))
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
