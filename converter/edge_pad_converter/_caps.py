"""Holding plans to their caps. Planned costs are estimates and the caps are promises, so each path is measured."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from edge_pad_converter._candidates import Candidate
from edge_pad_converter._planner import Exits, Limits, Planner
from edge_pad_converter._tracks import MAIN

_SPARE_PLAN_EXITS = 2
_OPTIMISM = 0.02  # plans this far over a cap on paper get to be measured
_ATTEMPTS = 10


def _own(exits: Iterable[Candidate]) -> Exits:
    """Those on the model's own layers, and not on a preview."""
    return tuple(exit for exit in exits if exit.site.track.name == MAIN)


@dataclass(frozen=True)
class Caps:
    planner: Planner
    # The measured time of passing these exits, against the whole model's, in a bundle that holds those plans.
    measure: Callable[[list[Exits], Exits], float]

    def plans(self, pool: Sequence[Candidate], caps: Limits) -> list[Exits]:
        """The fastest plan, and one without previews if that has any."""
        best = self._settle(pool, caps, [])
        if _own(best) == best:
            return [best] if best else []
        if better := self._better_without_previews(best, _own(pool), caps):
            return [better]
        # The plans share their stages, so the spare plan's cuts lengthen the best plan's paths too.
        left = caps.size - sum(exit.size for exit in best)
        spare = self._settle(
            _own(pool), replace(caps, size=left, free=frozenset(best), exits=_SPARE_PLAN_EXITS), [best]
        )
        return [best, spare] if spare and self.measure([best, spare], best) <= caps.slowest else [best]

    def _settle(self, pool: Sequence[Candidate], caps: Limits, beside: list[Exits]) -> Exits:
        """Where a path is over its cap, plan again below it."""
        planner = self.planner
        limits = replace(caps, slowest=caps.slowest + _OPTIMISM, fallback=caps.fallback + _OPTIMISM)
        for _ in range(_ATTEMPTS):
            if not (exits := planner.search(pool, limits)):
                break
            own, plans = _own(exits), [*beside, exits]
            if own and (over := self.measure(plans, own) - caps.fallback) > 0:
                limits = replace(limits, fallback=planner.reach(own)[-1] - max(over / 2, 0.002))
            elif own != exits and (over := self.measure(plans, exits) - caps.slowest) > 0:
                limits = replace(limits, slowest=planner.reach(exits)[-1] - max(over / 4, 0.002))
            else:
                return exits
        return ()

    def _better_without_previews(self, best: Exits, pool: Exits, caps: Limits) -> Exits:
        """A plan that beats `best` both on average and on its slowest path, or nothing.

        With small caches, a single exit can cost more than the fallback cap allows. That cap is there to spare hard
        inputs, so it must not force a preview that serves them worse.
        """
        planner = self.planner
        if planner.time(planner.search(pool, replace(caps, fallback=caps.slowest))) >= planner.time(best):
            return ()
        slowest = self.measure([best], best)
        rival = self._settle(pool, replace(caps, fallback=min(slowest, caps.slowest)), [])

        def time(exits: Exits, measured: float) -> float:
            return planner.time(exits) + measured - float(planner.reach(exits)[-1])

        return rival if rival and time(rival, self.measure([rival], rival)) < time(best, slowest) else ()
