"""What a bundle holds and promises, as plain data."""

from typing import Any

import msgspec

from edge_pad._format import TAUGHT, AnyBundle, Bundle, DetectorBundle, Taught, Watched, stored_bytes, under
from edge_pad._learn import TaughtHead, read_head
from edge_pad._model import USUAL_BUDGET, ActivePlan, Policy


def _taught(taught: Taught, head: TaughtHead) -> dict[str, Any]:
    counts = [int(count) for count in head.counts]
    certified = taught.promise is not None
    facts = {"labels": taught.labels, "replace": taught.replace, "samples": counts, "certified": certified}
    view = taught.view
    return facts | ({"region": [view.x, view.y, view.width, view.height]} if view else {})


def _sizes(bundle: Bundle) -> dict[str, int]:
    stages = bundle.manifest.stages
    own = sum(
        len(content) for stage, content in zip(stages, bundle.stages, strict=True) if stage.track == stages[-1].track
    )
    tables = {name: table for name, table in bundle.tables.items() if not name.startswith(f"{TAUGHT}/")}
    sizes = {"model": own, "previews": sum(map(len, bundle.stages)) - own, "tables": stored_bytes(tables)}
    taught = sum(table.nbytes for table in under(TAUGHT, bundle.tables).values())
    return {**sizes, "teaching": taught} if taught else sizes


def _watched(watched: Watched | None, labels: list[str]) -> dict[str, Any]:
    names = list(dict.fromkeys(labels[index] for index in watched.classes)) if watched else []
    return {"classes": names, "threshold": watched.threshold} if watched else {}


def _detector(bundle: DetectorBundle) -> dict[str, Any]:
    manifest, stages = bundle.manifest, sum(map(len, bundle.stages))
    return {
        "format": manifest.version,
        "family": manifest.family,
        "labels": [label for label in manifest.labels if label],
        **_watched(manifest.watched, manifest.labels),
        "input": msgspec.to_builtins(manifest.input),
        "cut": manifest.cut is not None,
        "resizable": manifest.cut is not None and manifest.cut.resizable,
        "int8_copy": manifest.int8_copy,
        "budget": manifest.stream_budget or USUAL_BUDGET,
        "bytes": {"model": len(bundle.shell), **({"stages": stages} if stages else {})},
    }


def describe(bundle: AnyBundle) -> dict[str, Any]:
    if isinstance(bundle, DetectorBundle):
        return _detector(bundle)
    manifest, head = ActivePlan.manifest_of(bundle), read_head(bundle)
    indices, setting = Policy().setting(manifest)
    exits, measured = [manifest.exits[index] for index in indices], setting.measured
    stale = manifest.taught is not None and manifest.taught.promise is None  # measured before the teaching
    plan = None if manifest.plan is None else manifest.plans[manifest.plan]
    return {
        "format": manifest.version,
        "labels": list(head.labels) if head else manifest.labels,
        **_watched(manifest.watched, manifest.labels),
        "input": msgspec.to_builtins(manifest.input),
        "bound": msgspec.to_builtins(manifest.promise),
        "exits": [
            {"name": exit.name, "score": exit.score, "grid": [exit.pooling.rows, exit.pooling.columns], "share": share}
            for exit, threshold, share in zip(exits, setting.thresholds, measured.exit_shares, strict=False)
            if threshold is not None
        ],
        "whole_model_share": measured.exit_shares[-1],
        "disagreement": measured.disagreement,
        "disagreement_limit": 1.0 if stale and exits else measured.disagreement_limit,  # nothing is certified then
        "accuracy": None if stale else measured.accuracy,
        "whole_model_accuracy": None if stale else manifest.whole.measured.accuracy,
        "budgets": [
            {"budget": s.budget, "early_share": 1 - s.measured.exit_shares[-1], "disagreement": s.measured.disagreement}
            for s in (plan.settings if plan and any(s.has_exits for s in plan.settings) else [])
            if s.budget is not None
        ],
        "bytes": _sizes(bundle),
        "taught": _taught(manifest.taught, head) if manifest.taught and head else None,
        "has_tables": manifest.has_tables,
        "speedup": manifest.notes.speedup if exits else 1.0,
        "hardware": manifest.notes.hardware,
        "no_exits_because": None if exits else manifest.notes.no_exits_because,
        "caveats": list(manifest.notes.caveats),
    }
