"""Does a manifest agree with itself? Its agreement with stages and tables is checked as they are bound."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise

from edge_pad._base import damaged
from edge_pad._format.detector import DetectorManifest
from edge_pad._format.manifest import (
    FALSE_ALARM_RATES,
    RULES,
    SIGNALS,
    Manifest,
    Piece,
    Plan,
    Promise,
    Setting,
    Taught,
    Watched,
    engine_of,
)
from edge_pad._format.tables import TAUGHT


def _setting_fits(setting: Setting, exits: int) -> bool:
    curves = setting.selective_calibration
    return (
        len(setting.thresholds) == exits
        and len(setting.calibration) == len(setting.measured.exit_shares) == exits + 1
        and (curves is None or len(curves) == exits + 1)
        and all(len(setting.alarms.get(rule, ())) == len(FALSE_ALARM_RATES) for rule in RULES)
    )


def _plan_fits(plan: Plan, manifest: Manifest, promise: Promise) -> bool:
    exits = len(plan.exits)
    if any(index >= len(manifest.exits) for index in plan.exits):
        return False
    stages = [manifest.exits[index].stage for index in plan.exits]
    return (
        stages == sorted(set(stages))
        and len(plan.planned_shares) == exits + 1
        and len(plan.costs) in (0, exits + 1)
        and all(len(point) == exits for point in plan.path)
        and promise.budget in [setting.budget for setting in plan.settings]
        and all(_setting_fits(setting, exits) for setting in [*plan.settings, plan.uncertified] if setting)
    )


def _teaching_fits(taught: Taught, manifest: Manifest) -> bool:
    return (
        (not taught.plans or [plan.exits for plan in taught.plans] == [plan.exits for plan in manifest.plans])
        and all(_plan_fits(plan, manifest, taught.promise or manifest.promise) for plan in taught.plans)
        and (taught.whole is None or _setting_fits(taught.whole, 0))
    )


def _pieces_fit(pieces: Sequence[Piece], stages: Sequence[bytes], most_bytes: int) -> bool:
    inside = all(p.stage < len(stages) and p.offset + p.length <= len(stages[p.stage]) for p in pieces)
    in_order = all(before.start + before.length <= after.start for before, after in pairwise(pieces))
    return inside and in_order and sum(piece.length for piece in pieces) <= most_bytes


def _watched_fit(watched: Watched, labels: Sequence[str]) -> bool:
    classes = watched.classes
    return max(classes) < len(labels) and len({labels[index] for index in classes}) == len(classes)


def check_references(m: Manifest, stages: Sequence[bytes], most_bytes: int) -> None:
    tracks = [track for track, _ in groupby(stage.track for stage in m.stages)]
    channels = m.input.shape[-1] if m.input.shape else 0
    spreads = [m.final.spreads, *(exit.spreads for exit in m.exits)]
    checks = {
        "version": m.version >= 1,
        "labels": len(m.labels) >= 2 or m.final.kind == "embedding",
        "classes": max(m.classes, default=-1) < len(m.labels) and len(set(m.classes)) == len(m.classes),
        "input": channels and all(len(values) in (1, channels) for values in (m.input.mean, m.input.std)),
        "picture size": m.input.resize is None or len(m.input.shape) == 2 or m.input.shape[2:] in ((1,), (3,)),
        "channel axis": not m.input.channels_first or len(m.input.shape) == 3,
        "pixels": (pixels := m.input.pixels) is None
        or (m.input.resize and {len(pixels.mean), len(pixels.std)} <= {1, *m.input.shape[2:]}),
        "engine": m.stages[-1].engine is None
        and all(engine_of(own) == (stage.engine or m.engine) for stage, own in zip(m.stages, stages, strict=True)),
        "tracks": len(tracks) == len(set(tracks)),
        "exits": all(exit.stage < len(m.stages) - 1 for exit in m.exits),
        "tables": m.has_tables or not (m.exits or any(not name.startswith(f"{TAUGHT}/") for name in m.tables)),
        "spreads": not m.has_tables or all(set(own) == set(SIGNALS) for own in spreads),
        "plan": m.plan is None or m.plan < len(m.plans),
        "plans": all(_plan_fits(plan, m, m.promise) for plan in m.plans),
        "whole": _setting_fits(m.whole, 0),
        "taught": m.taught is None or _teaching_fits(m.taught, m),
        "pieces": _pieces_fit(m.pieces, stages, most_bytes),
        "watched": m.watched is None or _watched_fit(m.watched, m.labels),
    }
    _require(checks)


def check_detector(m: DetectorManifest, stages: Sequence[bytes], whole: bytes) -> None:
    spec, fields = m.input, m.cut.size_fields if m.cut else []
    checks = {
        "watched": _watched_fit(m.watched, m.labels),
        "picture size": spec.resize in ("squash", "letterbox") and spec.shape[2:] in ((1,), (3,)),
        "input": all(len(values) in (1, *spec.shape[2:]) for values in (spec.mean, spec.std)),
        "engine": all(engine_of(stage) == m.engine for stage in (whole, *stages)),
        "stages": not (m.cut and m.int8_copy),
        "sizes": all(field.stage < len(stages) and field.offset + 16 <= len(stages[field.stage]) for field in fields),
    }
    _require(checks)


def _require(checks: Mapping[str, object]) -> None:
    for name, holds in checks.items():
        if not holds:
            raise damaged(f"its manifest contradicts itself in: {name}")
