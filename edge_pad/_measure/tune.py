"""`edge-pad tune`: keep whichever certified plan is fastest on this machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs

from edge_pad._engine import Cascade, Visit, plain_interpreter
from edge_pad._format import Bundle, Manifest, Plan
from edge_pad._measure.timing import hardware, ready_tensors
from edge_pad._model import ActivePlan


@dataclass(frozen=True)
class _Timed:
    plan: int | None  # None is the whole model
    exits: list[int]  # those that are on
    shares: list[float]  # of the inputs that leave at each of them, and then at the end
    costs: np.ndarray  # the time to answer there, as a share of the whole model's

    @property
    def speedup(self) -> float:
        return float(1 / (self.costs @ self.shares))


def _certified_exits(manifest: Manifest, plan: Plan) -> tuple[list[int], list[float]]:
    """The exits that are on at the bundle's own budget, and the shares that they answered."""
    setting = plan.setting_within(manifest.promise.budget)
    if setting is None:
        return [], [1.0]
    on = [number for number, threshold in enumerate(setting.thresholds) if threshold is not None]
    shares = setting.measured.exit_shares
    return [plan.exits[number] for number in on], [shares[number] for number in (*on, -1)]


def _path_costs(visit: Visit, raw: np.ndarray, whole: Callable[[np.ndarray], Any], tensor: np.ndarray) -> np.ndarray:
    """For each head that is visited, the time to answer there as a share of the whole model's time."""
    clock = time.perf_counter
    rounds: list[list[float]] = []
    deadline = clock() + 1.0
    while len(rounds) < 15 or clock() < deadline:
        for _ in range(2):  # the second run of each finds its own weights in the cache
            start = clock()
            whole(tensor)
            baseline = clock() - start
        for _ in range(2):
            start = clock()
            marks = [clock() - start for _ in visit(raw)]
        rounds.append([mark / baseline for mark in marks])
    return np.median(rounds, axis=0)


def _time_plans(bundle: Bundle, manifest: Manifest, threads: int, delegate: Any) -> list[_Timed]:
    """Stage times do not depend on the input, so noise serves as one."""
    spec, whole = manifest.input, bundle.whole_model()
    raw = (np.random.default_rng(0).standard_normal(spec.shape) * spec.std + spec.mean).astype(np.float32)
    baseline = plain_interpreter(whole, threads, delegate), ready_tensors(whole, spec, [raw])[0]
    timed = []
    for index in [None, *range(len(manifest.plans))]:
        exits, shares = ([], [1.0]) if index is None else _certified_exits(manifest, manifest.plans[index])
        if exits or index is None:
            visit = Cascade(bundle.network, threads, delegate).visitor(exits)
            timed.append(_Timed(index, exits, shares, _path_costs(visit, raw.ravel(), *baseline)))
        else:
            timed.append(replace(timed[0], plan=index))
    return timed


def tune(bundle: Bundle, threads: int = 1, delegate: Any = None) -> tuple[Bundle, list[dict[str, Any]]]:
    """The bundle with its fastest plan in use, and what each plan would cost.

    A plan whose exits all failed certification is no candidate. The others' bounds hold together, so any may be chosen.
    """
    manifest = ActivePlan.manifest_of(bundle)
    timed = _time_plans(bundle, manifest, threads, delegate)
    certified = [one for one in timed if one.exits]
    allowed = [timed[0], *(one for one in certified if one.costs[-1] <= manifest.promise.max_slowdown)]
    best = max(allowed, key=lambda one: one.speedup)
    rows = [
        {
            "plan": one.plan,
            "exits": [manifest.exits[exit].name for exit in one.exits],
            "speedup": one.speedup,
            "slowest_path": float(one.costs[-1]),
            "allowed": any(one is other for other in allowed),
            "chosen": one is best,
        }
        for one in timed
    ]
    return (_with_choice(bundle, best, hardware(manifest.engine, delegate)) if certified else bundle), rows


def _with_choice(bundle: Bundle, best: _Timed, where: str) -> Bundle:
    plans = list(bundle.manifest.plans)
    if best.plan is not None and best.exits == plans[best.plan].exits:
        plans[best.plan] = structs.replace(plans[best.plan], costs=best.costs.tolist())
    reason = (
        "`edge-pad tune` found no plan that is faster here and within --max-slowdown." if best.plan is None else None
    )
    speedup: float | None = best.speedup
    # The notes hold the untaught figure, which `ActivePlan` scales.
    if bundle.manifest.taught and best.plan is not None:
        exits, shares = _certified_exits(bundle.manifest, plans[best.plan])
        speedup = float(1 / (best.costs @ shares)) if exits == best.exits else None
    notes = structs.replace(bundle.manifest.notes, no_exits_because=reason, speedup=speedup, hardware=where)
    return replace(bundle, manifest=structs.replace(bundle.manifest, plans=plans, plan=best.plan, notes=notes))
