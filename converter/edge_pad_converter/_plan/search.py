"""From a problem to draft plans, and to the network that holds them."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from edge_pad._base import log
from edge_pad._bound import passing_rate
from edge_pad._engine import Runner
from edge_pad._format import Network, Tables, stored_bytes
from edge_pad_converter._fit import (
    Candidate,
    build_network,
    candidates,
    exit_tables,
    final_tables,
    head_targets,
    main_track,
    methods_for,
    previews,
    table_allowance,
    with_spreads,
)
from edge_pad_converter._graph import find_cut
from edge_pad_converter._plan.costs import Costs, measure_costs, slowest_path
from edge_pad_converter._plan.planner import Draft, Exits, PlanLimits, Planner
from edge_pad_converter._plan.slowdown import SlowdownCheck
from edge_pad_converter._prepare import MAIN, Activations, Problem, Track, collect, warn_if_near_chance

_SMALL_MODEL = 0.5e-3  # seconds. Running every layer may cost 15% more than it did for such a model, else 5%.
# On the samples that it was trained on, a model is surer, which flatters an exit's agreement with it. It is also more
# often right, which makes an exit's loss of accuracy look worse than it is.
_CAUTION = {"disagreement": 0.7, "accuracy_drop": 1.2}


@dataclass(frozen=True)
class Proposal:
    """What planning hands to certification."""

    network: Network
    uncut: Network  # the same with no exits, for when they turn out not to pay
    drafts: list[Draft]  # the first is the fastest here; the other is for boards on which previews do not pay
    exits: list[Candidate]  # in the network's order
    answers: np.ndarray  # the model's, on the fitting samples
    truth: np.ndarray | None
    digests: set[bytes]


class _Search:
    def __init__(self, problem: Problem, with_exits: bool) -> None:
        self.problem, options, model = problem, problem.options, problem.model
        self.reference = Runner(model.graph.content)
        named = [find_cut(model, layer) for layer in options.at]
        by_gap = [method.score.by_gap for method in methods_for(options.score)]
        self.tracks = [Track(MAIN, model.graph, {})]
        if with_exits:
            log.info("Timing the layers")
            self.tracks = [main_track(model, self.reference, named)]
            if not named and all(by_gap):
                self.tracks[:0] = previews(model, problem.tensors, self.reference, options.max_slowdown - 1)
        log.info("Collecting activations")
        unpooled = bool(named) and not any(by_gap)
        self.activations: Activations = collect(problem, self.tracks, unpooled)
        if self.activations.truth is not None:
            warn_if_near_chance(self.activations.answers, self.activations.truth, model.classes)
        self.targets = head_targets(problem, self.activations)
        self.final = final_tables(self.targets, self.activations)
        self.raw = next(problem.fitting.samples.read(problem.input, problem.fitting.positions))[1]
        self._fitted: dict[Candidate, Tables] = {}
        self.uncut = self.network([])

    def network(self, exits: list[Candidate]) -> Network:
        for exit in exits:
            if exit not in self._fitted:
                self._fitted[exit] = exit_tables(exit, self.activations, self.targets)
        heads = {exit: self._fitted[exit] for exit in exits}
        return build_network(self.problem, self.targets.classes, self.final, self.tracks, heads)

    def _slowest(self, plans: list[Exits], exits: Exits) -> float:
        held = _union(plans)
        indices = [held.index(exit) for exit in exits]
        return slowest_path(self.network(held), self.problem.model.graph.content, indices, self.raw)

    def plans(self, planner: Planner, pool: list[Candidate], costs: Costs) -> list[Exits]:
        allowance = table_allowance(self.problem)
        size = max(allowance - stored_bytes(self.final), allowance // 2)
        cap = self.problem.options.max_slowdown
        fallback = min(cap, 1.15 if costs.whole < _SMALL_MODEL else 1.05)
        return SlowdownCheck(planner, self._slowest).plans(planner.shortlist(pool), PlanLimits(cap, fallback, size))


def _union(plans: list[Exits]) -> list[Candidate]:
    return list(dict.fromkeys(exit for plan in plans for exit in plan))


def search(problem: Problem, with_exits: bool) -> Proposal:
    state, options = _Search(problem, with_exits), problem.options
    drafts = []
    if state.activations.features:
        log.info(
            f"Fitting heads at {len(state.activations.features)} places, on {len(state.activations.answers)} samples"
        )
        costs, methods = measure_costs(state.uncut, state.reference, state.raw), methods_for(options.score)
        count = problem.held_out_count // (len(state.targets.classes) if options.per_class else 1)
        target = passing_rate(options.metric, options.budget, options.level, max(count, 1))
        planner = Planner(state.tracks, costs, target * _CAUTION[options.metric] / (1.5 if options.per_class else 1))
        sources = list(state.activations.features)
        pool = candidates(sources, [m for m in methods if not m.slow_to_fit], state.activations, state.targets, options)
        sources = planner.promising(pool) if pool and not options.at else sources
        pool += candidates(sources, [m for m in methods if m.slow_to_fit], state.activations, state.targets, options)
        log.info("Planning")
        plans = [planner.best_at_each_cut(pool)] if options.at else state.plans(planner, pool, costs)
        drafts = [planner.draft(plan) for plan in plans]
    exits, activations = _union([draft.exits for draft in drafts]), state.activations
    network = with_spreads(state.network(exits), problem.fitting, activations.positions, state.targets.reserved)
    uncut = replace(state.uncut, structure=structs.replace(state.uncut.structure, final=network.structure.final))
    return Proposal(network, uncut, drafts, exits, activations.answers, activations.truth, activations.digests)
