"""`edge-pad tune`: keep whichever certified plan is fastest on this machine."""

import dataclasses
from typing import Any

import msgspec
import numpy as np

from edge_pad._engine import Cascade
from edge_pad._format import Bundle
from edge_pad._measure.timing import path_costs, plain_interpreter, ready_tensors


def tune(bundle: Bundle, threads: int = 1, delegate: Any = None) -> tuple[Bundle, list[dict[str, Any]]]:
    """The bundle with its fastest plan in use, and what each plan would cost.

    Stage times do not depend on the input, and the exit shares come from the fitting samples. The choice is therefore
    independent of the held-out samples, and the chosen plan's bound stands as it was certified.
    """
    manifest, whole = bundle.manifest, bundle.whole_model()
    raw = np.random.default_rng(0).standard_normal(manifest.input.shape) * manifest.input.std + manifest.input.mean
    raw = raw.astype(np.float32)
    baseline = (plain_interpreter(whole, threads, delegate), ready_tensors(whole, manifest.input, [raw])[0])
    rows: list[dict[str, Any]] = []
    for index in [None, *range(len(manifest.plans))]:
        exits, shares = ([], [1.0]) if index is None else _planned(bundle, index)
        route = Cascade(bundle.network, threads, delegate).route(exits, [0.0] * len(exits))
        costs = path_costs(route, raw.ravel(), *baseline)
        rows.append({
            "plan": index,
            "exits": [manifest.exits[exit].name for exit in exits],
            "speedup": float(1 / (costs @ shares)),
            "slowest_path": float(costs[-1]),
            "allowed": index is None or bool(costs[-1] <= manifest.promise.max_slowdown),
        })  # fmt: skip
    best = max((row for row in rows if row["allowed"]), key=lambda row: row["speedup"])
    tuned = dataclasses.replace(bundle, manifest=msgspec.structs.replace(manifest, plan=best["plan"]))
    return tuned, [{**row, "chosen": row is best} for row in rows]


def _planned(bundle: Bundle, index: int) -> tuple[list[int], list[float]]:
    plan = bundle.manifest.plans[index]
    return plan.exits, plan.planned_shares
