"""From a problem to draft plans, and to the network that holds them."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from edge_pad._base import log
from edge_pad._bound import passing_rate
from edge_pad._engine import Runner, bind_input, open_runner
from edge_pad._format import Network, stored_bytes
from edge_pad._input import raw_reader
from edge_pad._model import Mode, Policy, Predictor
from edge_pad_converter import _fit
from edge_pad_converter._fit import CandidateExit, TrainedPreviews, Trials
from edge_pad_converter._graph import Graph, find_cut, seconds, shares_after
from edge_pad_converter._plan.planner import Costs, DraftPlan, Exits, PlanLimits, Planner, choose_plans
from edge_pad_converter._prepare import MAIN, Problem, Track, collect

# Passing every exit on the model's own layers may add this many seconds, but at least 5% and at most 15% of its time.
_FALLBACK_SECONDS, _FALLBACK_SHARES = 75e-6, (0.05, 0.15)
_MARGIN = 0.01  # kept below each cap, for what the costs miss
_SLOWDOWN_WITH_INT8 = 1.8  # at least, since the int8 copy may take a larger share on the device than here
_SAMPLES_BESIDE_TRAINING = 12_000  # for the other heads, which matter less behind a trained preview
# On the samples that it was trained on, a model is surer, which flatters an exit's agreement with it. It is also more
# often right, which makes an exit's loss of accuracy look worse than it is.
_CAUTION = {"disagreement": 0.7, "accuracy_drop": 1.2}


def measure_costs(uncut: Network, graph: Graph, reference: Runner, raw: np.ndarray) -> Costs:
    """What the runtime adds to the stages' own time."""
    spec = uncut.structure.input
    predictor = Predictor(uncut, Policy())
    mode = Mode(predictor.cascade.route(), calibration=[(0.0, 0.0)], alarm=0.0, least_confidence=0.0)
    read, fill, flat = raw_reader(spec.in_rgb()), bind_input(spec, reference.input), raw.ravel()
    # Taking the model's own time out of the call leaves the overhead, which a difference would bury in noise.
    predictor.answer(mode, flat)
    idle = replace(mode, route=[(feed, lambda: None, gate) for feed, _, gate in mode.route])
    last_op = open_runner(graph.stages(graph.cuts[-2:])[-1])  # next to no work, so its time is that of being a stage
    calls = [lambda: predictor.answer(idle, read(raw)), lambda: fill(flat), last_op.invoke]
    call, feed, stage = shares_after(reference, calls, rounds=45).tolist()
    return Costs(call, feed, min(stage, call))


@dataclass(frozen=True)
class Proposal:
    """What planning hands to certification."""

    network: Network
    uncut: Network  # the same with no exits, for when they turn out not to pay
    drafts: list[DraftPlan]  # the first is the fastest here; the others are for `tune`, on other boards
    exits: list[CandidateExit]  # in the network's order
    answers: np.ndarray  # the model's, on the fitting samples
    truth: np.ndarray | None
    digests: set[bytes]
    max_slowdown: float  # the cap that the drafts keep


def _tracks(problem: Problem, reference: Runner) -> tuple[list[Track], TrainedPreviews, float]:
    """Every track in running order, those of them that were trained, and the cap on the slowest path."""
    options, model = problem.options, problem.model
    named, cap = [find_cut(model, layer) for layer in options.at], options.slowdown_cap()
    trained, untrained = TrainedPreviews(), []
    if not named and cap > 1 + _MARGIN and all(method.score.by_gap for method in _fit.methods_for(options.score)):
        if options.effort == "full" and options.score != "whitened":
            trained = _fit.trained_previews(problem, reference)
        log.info("Timing the layers")
        int8, int8_share = _fit.faster_int8(problem, reference)
        if int8_share and not options.max_slowdown:  # the usual room for previews comes on top of the int8 copy
            cap = max(_SLOWDOWN_WITH_INT8, round(cap + int8_share, 1))
        untrained = _fit.previews(model, int8, reference, cap - 1)
    return [*trained.tracks, *untrained, _fit.main_track(model, reference, named)], trained, cap


def _aimed_loss(problem: Problem, classes: int) -> float:
    options = problem.options
    count = problem.held_out_count // (classes if options.per_class else 1)
    passing = passing_rate(options.metric, options.budget, options.level, max(count, 1))
    return passing * _CAUTION[options.metric] / (1.5 if options.per_class else 1)


def _limits(problem: Problem, whole_seconds: float, cap: float, final_bytes: int) -> PlanLimits:
    allowance = _fit.table_allowance(problem)
    fallback = 1 + float(np.clip(_FALLBACK_SECONDS / whole_seconds, *_FALLBACK_SHARES))
    return PlanLimits(cap - _MARGIN, min(cap - _MARGIN, fallback), max(allowance - final_bytes, allowance // 2))


def _plans(problem: Problem, trials: Trials, planner: Planner, limits: PlanLimits) -> list[Exits]:
    options, sources = problem.options, list(trials.activations.features)
    methods = _fit.methods_for(options.score)
    log.info(f"Fitting heads at {len(sources)} places, on {len(trials.activations.answers)} samples")
    pool = trials.candidates(sources, [method for method in methods if not method.slow_to_fit])
    sources = planner.promising(pool) if pool and not options.at else sources
    pool += trials.candidates(sources, [method for method in methods if method.slow_to_fit])
    log.info("Planning")
    return [planner.best_at_each_cut(pool)] if options.at else choose_plans(planner, planner.shortlist(pool), limits)


def search(problem: Problem, with_exits: bool) -> Proposal:
    options, model = problem.options, problem.model
    reference = open_runner(model.graph.content)
    without_exits = [Track(MAIN, model.graph, {})], TrainedPreviews(), options.slowdown_cap()
    tracks, trained, cap = _tracks(problem, reference) if with_exits else without_exits
    log.info("Collecting activations")
    unpooled = bool(options.at) and not any(method.score.by_gap for method in _fit.methods_for(options.score))
    activations = collect(problem, tracks, unpooled, _SAMPLES_BESIDE_TRAINING if trained.tracks else None)
    targets = _fit.head_targets(problem, activations)
    final = _fit.final_tables(targets, activations)
    uncut = _fit.build_network(problem, targets.classes, final, tracks, {})
    drafts = []
    if activations.features:
        raw = next(problem.fitting.samples.read(problem.input, problem.fitting.positions))[1]
        costs = measure_costs(uncut, model.graph, reference, raw)
        planner = Planner(tracks, costs, _aimed_loss(problem, len(targets.classes)))
        unseen, whole_seconds = min(trained.trials, len(activations.answers)), float(seconds([reference.invoke])[0])
        trials = Trials(unseen, activations, targets, options.metric, reference, whole_seconds)
        plans = _plans(problem, trials, planner, _limits(problem, whole_seconds, cap, stored_bytes(final)))
        drafts = [planner.draft(plan) for plan in plans]
    exits = list(dict.fromkeys(exit for draft in drafts for exit in draft.exits))
    heads = {exit: _fit.exit_tables(exit, activations, targets) for exit in exits}
    network = _fit.build_network(problem, targets.classes, final, tracks, heads)
    network = _fit.with_spreads(network, problem.fitting, activations.positions, targets.reserved)
    uncut = replace(uncut, structure=structs.replace(uncut.structure, final=network.structure.final))
    digests = activations.digests | trained.digests
    return Proposal(network, uncut, drafts, exits, activations.answers, activations.truth, digests, cap)
