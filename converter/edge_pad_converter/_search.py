"""From a problem to draft plans, and to the bundle that holds them."""

import difflib
from dataclasses import dataclass

import numpy as np

from edge_pad._bench import slowest_path
from edge_pad._bundle import Bundle
from edge_pad._errors import EdgePadError, log, some
from edge_pad._interpreter import Runner
from edge_pad._model import Model
from edge_pad._preprocess import bind_input
from edge_pad._tables import Tables, stored_bytes
from edge_pad_converter import _pixel_range, _priors, _tracks
from edge_pad_converter._activations import Activations, collect
from edge_pad_converter._assemble import assemble
from edge_pad_converter._bounds import passing_rate
from edge_pad_converter._candidates import Candidate, candidates, exit_tables, scores_for
from edge_pad_converter._caps import Caps
from edge_pad_converter._classifier import Classifier
from edge_pad_converter._graph import Cut
from edge_pad_converter._planner import Costs, Draft, Exits, Limits, Planner
from edge_pad_converter._problem import Problem
from edge_pad_converter._profile import seconds
from edge_pad_converter._tracks import MAIN, Track

_SMALL_MODEL = 0.5e-3  # seconds. Running every layer may cost 15% more than it did for such a model, else 5%.
# On the samples that it was trained on, a model is surer, which flatters an exit's agreement with it. It is also more
# often right, which makes an exit's loss of accuracy look worse than it is.
_CAUTION = {"disagreement": 0.7, "accuracy_drop": 1.2}


@dataclass(frozen=True)
class Found:
    bundle: Bundle
    uncut: Bundle  # the same with no exits, for when they turn out not to pay
    drafts: list[Draft]  # the first is the fastest here; the other is for boards on which previews do not pay
    exits: list[Candidate]  # in the manifest's order
    answers: np.ndarray  # the model's, on the fitting samples
    truth: np.ndarray | None
    digests: set[bytes]


def find_cut(model: Classifier, layer: str) -> Cut:
    cuts = [cut for cut in model.graph.cuts if cut.position <= model.hidden.position]
    for matches in (lambda cut: cut.layer == layer, lambda cut: layer.lower() in map(str.lower, cut.layers)):
        if named := [cut for cut in cuts if matches(cut)]:
            return named[-1]
    similar = difflib.get_close_matches(layer, dict.fromkeys(cut.layer for cut in cuts), n=4, cutoff=0)
    raise EdgePadError(
        f"The model cannot be cut at {layer!r}: that is no hidden layer's name, or a connection skips over it. The "
        f"nearest names are {some(similar)}; `edge-pad inspect MODEL` lists them all."
    )


class _Search:
    def __init__(self, problem: Problem, with_exits: bool) -> None:
        self.problem, options, model = problem, problem.options, problem.model
        self.reference = Runner(model.graph.content)
        named = [find_cut(model, layer) for layer in options.at]
        self.tracks = [Track(MAIN, model.graph, {})]
        if with_exits:
            log.info("Timing the layers")
            self.tracks = [_tracks.main_track(model, self.reference, named)]
            if not named and all(score.by_gap for score in scores_for(options)):
                self.tracks[:0] = _tracks.previews(model, problem.tensors, self.reference, options.max_slowdown - 1)
        log.info("Collecting activations")
        unpooled = bool(named) and not any(score.by_gap for score in scores_for(options))
        self.seen: Activations = collect(problem, self.tracks, unpooled)
        if self.seen.truth is not None:
            _pixel_range.warn_if_near_chance(self.seen.answers, self.seen.truth, model.classes)
        self.lesson = _priors.lesson(problem, self.seen)
        self.final = _priors.final_tables(self.lesson, self.seen)
        self.raw = next(problem.fitting.samples.read(problem.input, problem.fitting.positions))[1]
        self._fitted: dict[Candidate, Tables] = {}
        self.uncut = self.bundle([])

    def bundle(self, exits: list[Candidate]) -> Bundle:
        for exit in exits:
            if exit not in self._fitted:
                self._fitted[exit] = exit_tables(exit, self.seen, self.lesson)
        heads = {exit: self._fitted[exit] for exit in exits}
        return assemble(self.problem, self.lesson.classes, self.final, self.tracks, heads)

    def costs(self) -> Costs:
        model = Model(self.uncut)
        flat, fill = self.raw.ravel(), bind_input(self.problem.input, self.reference.input)
        whole = float(seconds([self.reference.invoke])[0])
        # Taking the model's own time out of the call leaves the overhead, which a difference would bury in noise.
        model.predict(self.raw)
        model._early.route[:] = [(feed, lambda: None, gate) for feed, _, gate in model._early.route]
        call, filling = seconds([lambda: model.predict(self.raw), lambda: fill(flat)], repeats=5)
        return Costs(whole, call, filling, stage=(call - filling) / 3)

    def _slowest(self, plans: list[Exits], exits: Exits) -> float:
        held = _union(plans)
        return slowest_path(self.bundle(held), [held.index(exit) for exit in exits], self.raw)

    def plans(self, planner: Planner, pool: list[Candidate], costs: Costs) -> list[Exits]:
        allowance = _priors.table_allowance(self.problem)
        size = max(allowance - stored_bytes(self.final), allowance // 2)
        cap = self.problem.options.max_slowdown
        fallback = min(cap, 1.15 if costs.whole < _SMALL_MODEL else 1.05)
        return Caps(planner, self._slowest).plans(planner.shortlist(pool), Limits(cap, fallback, size))


def _union(plans: list[Exits]) -> list[Candidate]:
    return list(dict.fromkeys(exit for plan in plans for exit in plan))


def search(problem: Problem, with_exits: bool) -> Found:
    state, options = _Search(problem, with_exits), problem.options
    drafts = []
    if state.seen.features:
        log.info(f"Fitting heads at {len(state.seen.features)} sites, on {len(state.seen.answers)} samples")
        costs, scores = state.costs(), scores_for(options)
        count = len(problem.held_out) // (len(state.lesson.classes) if options.per_class else 1)
        target = passing_rate(options.metric, options.budget, options.confidence, max(count, 1))
        planner = Planner(state.tracks, costs, target * _CAUTION[options.metric] / (1.5 if options.per_class else 1))
        sites = list(state.seen.features)
        pool = candidates(sites, [s for s in scores if not s.slow_to_fit], state.seen, state.lesson, options)
        sites = planner.promising(pool) if pool and not options.at else sites
        pool += candidates(sites, [s for s in scores if s.slow_to_fit], state.seen, state.lesson, options)
        log.info("Planning")
        plans = [planner.best_at_each_cut(pool)] if options.at else state.plans(planner, pool, costs)
        drafts = [planner.draft(plan) for plan in plans]
    exits, seen = _union([draft.exits for draft in drafts]), state.seen
    return Found(state.bundle(exits), state.uncut, drafts, exits, seen.answers, seen.truth, seen.digests)
