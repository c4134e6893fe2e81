"""Choosing exits and their thresholds, from the fitting samples alone.

Times are shares of the whole model's. A price turns expected mistakes into time; at a given price the best thresholds
are an optimal-stopping problem, and lowering the price traces the path from cautious to bold.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from edge_pad._bound import first_taken
from edge_pad_converter._fit import CandidateExit
from edge_pad_converter._prepare import MAIN, FeatureSource, Track

MOST_EXITS = 6

_PRICES = np.geomspace(3e3, 1e-4, 100)
_BETWEEN = 6  # points on the path for each price
_WORTHWHILE = 0.007  # the part of the time that one more exit must save
_PROMISING = 5  # sources on the model's own layers, and as many on all its previews together
_LUCK = 15  # trials' worth of time that the best of many further exits seems to save by chance

Exits = tuple[CandidateExit, ...]
_SPARE_EXITS = 2
_IDLE_CUTS = 0.01  # the part of its time that the fastest plan may lose by passing the cuts of a spare one


@dataclass(frozen=True)
class Costs:
    """Shares of the whole model's time."""

    call: float  # what `predict` adds to every answer
    feed: float  # writing the input into one more track
    stage: float  # what one more stage adds by being one


@dataclass(frozen=True)
class PlanLimits:
    slowest: float  # for the longest path
    fallback: float  # for the longest path without its previews
    size: int  # bytes of tables, beyond those in `free`
    free: frozenset[CandidateExit] = frozenset()
    exits: int = MOST_EXITS


@dataclass(frozen=True)
class DraftPlan:
    """A plan before certification."""

    exits: Exits
    path: np.ndarray  # (points, exits): thresholds from cautious to bold; infinite where an exit is off
    exit_shares: np.ndarray  # at the point aimed for
    costs: np.ndarray  # the time to answer at each exit, and at the end


def own_exits(exits: Iterable[CandidateExit]) -> Exits:
    """Those on the model's own layers, and not on a preview."""
    return tuple(exit for exit in exits if exit.source.track.name == MAIN)


def _charge(exits: Exits) -> float:
    """A factor on a plan's time, so that neither noise in the costs nor luck in the trials can add an exit."""
    if not exits:
        return 1.0
    return (1 + _WORTHWHILE) ** len(exits) * (1 + _LUCK / len(exits[0].losses)) ** (len(exits) - 1)


class Planner:
    def __init__(self, tracks: Sequence[Track], costs: Costs, target: float) -> None:
        """`target` is the mean loss that the held-out samples will probably certify."""
        self._order, self._costs, self._target = {track: n for n, track in enumerate(tracks)}, costs, target

    def _sorted(self, exits: Sequence[CandidateExit]) -> Exits:
        return tuple(sorted(exits, key=lambda e: (self._order[e.source.track], e.source.cut.position)))

    def reach(self, exits: Exits) -> np.ndarray:
        """The time to answer at each exit, and at the end."""
        costs, times = self._costs, []
        now, track, done = costs.call - costs.feed, None, 0.0
        for exit in [*exits, None]:
            name, share = (exit.source.track.name, exit.source.time_share) if exit else (MAIN, 1.0)
            now += share + costs.feed if name != track else share - done + costs.stage
            now += exit.cost if exit else 0
            track, done = name, share
            times.append(now)
        return np.array(times)

    def idle_cost(self, exits: Exits, beside: Exits) -> float:
        """What the cuts of `exits` add to the slowest path of the plan `beside`, which shares their stages."""
        new = {exit.source.cut for exit in own_exits(exits)} - {exit.source.cut for exit in own_exits(beside)}
        return len(new) * self._costs.stage

    def _allowed(self, exits: Exits, limits: PlanLimits) -> bool:
        own = own_exits(exits)
        return (
            len(exits) <= limits.exits
            and len({(exit.source.track, exit.source.cut) for exit in exits}) == len(exits)
            and sum(exit.size for exit in exits if exit not in limits.free) <= limits.size
            and self.reach(exits)[-1] <= limits.slowest
            and (not own or self.reach(own)[-1] <= limits.fallback)
        )

    def _solve(self, exits: Exits, price: float, sweeps: int = 2) -> tuple[np.ndarray, float, float]:
        """Thresholds, mean time and mean risk. Each sweep goes backwards, and sets one threshold at a time."""
        times = self.reach(exits)
        if not exits:
            return np.zeros(0), float(times[0]), 0.0
        count = len(exits[0].order)
        thresholds, passes = np.full(len(exits), np.inf), np.zeros((len(exits), count), bool)
        for _ in range(sweeps if len(exits) > 1 else 1):
            gone = np.logical_or.accumulate(passes, axis=0)
            onward = np.full(count, times[-1])
            for index in reversed(range(len(exits))):
                exit = exits[index]
                here = times[index] + price * exit.risk
                saving = (onward - here) * (~gone[index - 1] + 1e-3 if index else 1)
                totals = np.cumsum(saving[exit.order])
                last = int(totals.argmax())
                thresholds[index] = exit.certainty[exit.order[last]] if totals[last] > 0 else np.inf
                passes[index] = exit.certainty >= thresholds[index]
                onward = np.where(passes[index], here, onward)
        time = float(times[first_taken(passes)].mean())
        return thresholds, time, (float(onward.mean()) - time) / price

    def _price(self, exits: Exits) -> float:
        """The lowest price at which the risk meets the target."""
        low, high = math.log(_PRICES[-1]), math.log(_PRICES[0])
        for _ in range(11):
            middle = (low + high) / 2
            low, high = (low, middle) if self._solve(exits, math.exp(middle))[2] <= self._target else (middle, high)
        return math.exp(high)

    def time(self, exits: Exits) -> float:
        """The mean time at the target, with a small charge for each exit."""
        return self._solve(exits, self._price(exits))[1] * _charge(exits)

    def _neighbours(self, exits: Exits, pool: Sequence[CandidateExit]) -> Iterator[Exits]:
        """One exit more or fewer, or one swapped for another."""
        for leaving in (None, *exits):
            rest = [exit for exit in exits if exit is not leaving]
            if leaving:
                yield tuple(rest)
            for joining in pool:
                if joining not in exits:
                    yield self._sorted([*rest, joining])

    def _improve(self, exits: Exits, pool: Sequence[CandidateExit], limits: PlanLimits) -> tuple[float, Exits]:
        best = self.time(exits)
        while True:
            price = self._price(exits)

            def value(other: Exits, price: float = price) -> float:
                _, time, risk = self._solve(other, price, sweeps=1)
                return time * _charge(other) + price * risk

            allowed = [other for other in self._neighbours(exits, pool) if self._allowed(other, limits)]
            timed = [(self.time(other), other) for other in sorted(allowed, key=value)[:4]]
            if not timed or min(time for time, _ in timed) > best * 0.998:
                return best, exits
            best, exits = min(timed, key=lambda pair: pair[0])

    def promising(self, pool: Sequence[CandidateExit]) -> list[FeatureSource]:
        """Where a stronger head is worth fitting: the sources that would do best with fewer mistakes."""
        hopeful = Planner(list(self._order), self._costs, 3 * self._target)
        ranked = [c.source for c in sorted(pool, key=lambda candidate: hopeful.time((candidate,)))]
        sources = []
        for track in self._order:
            at_cut = {source.cut: source for source in reversed(ranked) if source.track is track}
            best = sorted(at_cut.values(), key=ranked.index)
            sources += best[: max(1, min(_PROMISING, len(best) * 2 // 3))]
        sources.sort(key=ranked.index)
        on_previews = [source for source in sources if source.track.name != MAIN]
        return [source for source in sources if source not in on_previews[_PROMISING:]]

    def shortlist(self, pool: Sequence[CandidateExit]) -> list[CandidateExit]:
        """At each cut, the two best heads and the best small one."""
        by_cut: dict[object, list[CandidateExit]] = {}
        for candidate in sorted(pool, key=lambda candidate: self.time((candidate,))):
            by_cut.setdefault((candidate.source.track, candidate.source.cut), []).append(candidate)
        small = [next((c for c in group[2:] if c.size < group[0].size / 3), group[0]) for group in by_cut.values()]
        return list(dict.fromkeys([*(c for group in by_cut.values() for c in group[:2]), *small]))

    def search(self, pool: Sequence[CandidateExit], limits: PlanLimits) -> Exits:
        """Local search from the best single exit of each track. Empty if nothing beats the whole model."""
        pool = [candidate for candidate in pool if self._allowed((candidate,), limits)]
        starts = {c.source.track: c for c in sorted(pool, key=lambda c: -self.time((c,)))}
        results = [self._improve((start,), pool, limits) for start in starts.values()]
        return min([(self.time(()), ()), *results], key=lambda pair: pair[0])[1]

    def best_at_each_cut(self, pool: Sequence[CandidateExit]) -> Exits:
        ranked = sorted(pool, key=lambda c: (self.time((c,)), c.losses.mean()), reverse=True)
        return self._sorted(list({candidate.source.cut: candidate for candidate in ranked}.values()))

    def draft(self, exits: Exits) -> DraftPlan:
        solved = np.minimum.accumulate([self._solve(exits, price, sweeps=3)[0] for price in _PRICES])
        # Between two prices, move evenly through the trial samples, so that the path has no long jumps.
        steps = np.linspace(0, len(_PRICES) - 1, (len(_PRICES) - 1) * _BETWEEN + 1)
        path = np.empty((len(steps), len(exits)))
        for index, exit in enumerate(exits):
            levels = np.append(np.inf, exit.certainty[exit.order])
            leaving = np.searchsorted(-levels, -solved[:, index], "right") - 1
            path[:, index] = levels[np.interp(steps, np.arange(len(_PRICES)), leaving).astype(int)]
        path = path[np.append(True, (path[1:] != path[:-1]).any(1))]
        aimed = self._solve(exits, self._price(exits))[0]
        taken = first_taken(np.array([exit.certainty >= t for exit, t in zip(exits, aimed, strict=True)]))
        return DraftPlan(exits, path, np.bincount(taken, minlength=len(exits) + 1) / len(taken), self.reach(exits))


def _fastest(planner: Planner, pool: Sequence[CandidateExit], limits: PlanLimits) -> Exits:
    """The fallback cap is there to spare hard inputs, so it must not force a preview that serves them worse."""
    best = planner.search(pool, limits)
    if own_exits(best) == best:
        return best
    rival = planner.search(own_exits(pool), replace(limits, fallback=planner.reach(best)[-1]))
    return rival if planner.time(rival) < planner.time(best) else best


def _without_new_cuts(pool: Sequence[CandidateExit], best: Exits) -> list[CandidateExit]:
    """Plans share their stages, so a new cut in a track of `best` would slow it down."""
    tracks = {exit.source.track for exit in best}
    return [c for c in pool if c in best or (c.source.track not in tracks and not own_exits([c]))]


def _with_spares(planner: Planner, pool: Sequence[CandidateExit], limits: PlanLimits, best: Exits) -> list[Exits]:
    previews = [exit for exit in best if exit not in own_exits(best)]
    if not previews:
        return [best] if best else []

    def spare(among: Sequence[CandidateExit], held: Exits, exits: int) -> Exits:
        size = limits.size - sum(exit.size for exit in held)
        return planner.search(among, replace(limits, size=size, free=frozenset(held), exits=exits))

    quantized = previews[0].source.track.quantized
    others = [c for c in _without_new_cuts(pool, best) if own_exits([c]) or c.source.track.quantized != quantized]
    other = spare(others, best, limits.exits)
    own = spare(own_exits(pool), (*best, *other), _SPARE_EXITS)
    idle = planner.idle_cost(own, best)
    too_dear = idle * planner.draft(best).exit_shares[-1] > _IDLE_CUTS * planner.time(best)
    if too_dear or planner.reach(best)[-1] + idle > limits.slowest:
        own = spare(own_exits(best), best, limits.exits)
    return list(dict.fromkeys(plan for plan in (best, other, own) if plan))


def choose_plans(planner: Planner, pool: Sequence[CandidateExit], limits: PlanLimits) -> list[Exits]:
    """The fastest plan here, and spares for other boards: one with previews of the other precision, and one with none.

    A trained preview can be judged only on the trials that it never saw, and among few trials some plan looks fast by
    luck. So the best plan without it is found first, on all the trials, and gives way only to one that is faster on
    the same trials by more than the standard error of a share.
    """
    untrained = [candidate for candidate in pool if not candidate.source.track.heads]
    best = _fastest(planner, untrained, limits)
    if len(untrained) < len(pool):
        count = min(len(candidate.losses) for candidate in pool)
        on_few = {candidate: candidate.on_first(count) for candidate in pool}
        rival = _fastest(planner, list(on_few.values()), limits)
        to_beat = planner.time(tuple(on_few[exit] for exit in best)) * (1 - 0.5 / math.sqrt(count))
        if any(exit.source.track.heads for exit in rival) and planner.time(rival) < to_beat:
            return _with_spares(planner, list(on_few.values()), limits, rival)
    return _with_spares(planner, untrained, limits, best)
