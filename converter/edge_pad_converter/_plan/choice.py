"""Which plans a bundle holds: the fastest here, and spares for boards on which other previews pay, or none do."""

import math
from collections.abc import Sequence
from dataclasses import replace

from edge_pad_converter._fit import Candidate
from edge_pad_converter._plan.planner import Exits, PlanLimits, Planner, own_exits

_SPARE_EXITS = 2
_IDLE_CUTS = 0.01  # the part of its time that the fastest plan may lose by passing the cuts of a spare one


def _fastest(planner: Planner, pool: Sequence[Candidate], limits: PlanLimits) -> Exits:
    """The fallback cap is there to spare hard inputs, so it must not force a preview that serves them worse."""
    best = planner.search(pool, limits)
    if own_exits(best) == best:
        return best
    rival = planner.search(own_exits(pool), replace(limits, fallback=planner.reach(best)[-1]))
    return rival if planner.time(rival) < planner.time(best) else best


def _without_new_cuts(pool: Sequence[Candidate], best: Exits) -> list[Candidate]:
    """Plans share their stages, so a new cut in a track of `best` would slow it down."""
    tracks = {exit.source.track for exit in best}
    return [c for c in pool if c in best or (c.source.track not in tracks and not own_exits([c]))]


def _with_spares(planner: Planner, pool: Sequence[Candidate], limits: PlanLimits, best: Exits) -> list[Exits]:
    previews = [exit for exit in best if exit not in own_exits(best)]
    if not previews:
        return [best] if best else []

    def spare(among: Sequence[Candidate], held: Exits, exits: int) -> Exits:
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


def choose_plans(planner: Planner, pool: Sequence[Candidate], limits: PlanLimits) -> list[Exits]:
    """The fastest plan; one with previews of the other precision; and one with no previews.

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
