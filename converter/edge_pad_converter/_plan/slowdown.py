"""Holding plans to their caps. Planned costs are estimates and the caps are promises, so each path is measured."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edge_pad_converter._fit import Candidate
from edge_pad_converter._plan.planner import Exits, PlanLimits, Planner, own_exits

_SPARE_PLAN_EXITS = 2
_OPTIMISM = 0.02  # plans this far over a cap on paper get to be measured
_ATTEMPTS = 10


@dataclass(frozen=True)
class SlowdownCheck:
    planner: Planner
    # The measured time of passing these exits, against the whole model's, in a bundle that holds those plans.
    measure: Callable[[list[Exits], Exits], float]

    def plans(self, pool: Sequence[Candidate], caps: PlanLimits) -> list[Exits]:
        """The fastest plan, and one without previews if that has any."""
        best, slowest = self._settle(pool, caps, [])
        if own_exits(best) == best:
            return [best] if best else []
        if better := self._better_without_previews(best, slowest, own_exits(pool), caps):
            return [better]
        # The plans share their stages, so the spare plan's cuts lengthen the best plan's paths too.
        left = caps.size - sum(exit.size for exit in best)
        spare, _ = self._settle(
            own_exits(pool), replace(caps, size=left, free=frozenset(best), exits=_SPARE_PLAN_EXITS), [best]
        )
        return [best, spare] if spare and self.measure([best, spare], best) <= caps.slowest else [best]

    def _settle(self, pool: Sequence[Candidate], caps: PlanLimits, beside: list[Exits]) -> tuple[Exits, float]:
        """A plan and its slowest path as measured. Where a path is over its cap, plan again below it."""
        planner = self.planner
        limits = replace(caps, slowest=caps.slowest + _OPTIMISM, fallback=caps.fallback + _OPTIMISM)
        for _ in range(_ATTEMPTS):
            if not (exits := planner.search(pool, limits)):
                break
            own, plans = own_exits(exits), [*beside, exits]
            if own and (measured := self.measure(plans, own)) > caps.fallback:
                over = measured - caps.fallback
                limits = replace(limits, fallback=planner.reach(own)[-1] - max(over / 2, 0.002))
            elif own != exits and (measured := self.measure(plans, exits)) > caps.slowest:
                over = measured - caps.slowest
                limits = replace(limits, slowest=planner.reach(exits)[-1] - max(over / 4, 0.002))
            else:
                return exits, measured
        return (), math.inf

    def _better_without_previews(self, best: Exits, slowest: float, pool: Exits, caps: PlanLimits) -> Exits:
        """A plan that beats `best` both on average and on its slowest path, or nothing.

        With small caches, a single exit can cost more than the fallback cap allows. That cap is there to spare hard
        inputs, so it must not force a preview that serves them worse.
        """
        planner = self.planner
        if planner.time(planner.search(pool, replace(caps, fallback=caps.slowest))) >= planner.time(best):
            return ()
        rival, rival_slowest = self._settle(pool, replace(caps, fallback=slowest), [])

        def time(exits: Exits, measured: float) -> float:
            return planner.time(exits) + measured - float(planner.reach(exits)[-1])

        return rival if rival and time(rival, rival_slowest) < time(best, slowest) else ()
