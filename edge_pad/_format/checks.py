"""Does a manifest agree with itself? Its agreement with stages and tables is checked as they are bound."""

from collections.abc import Sequence
from itertools import groupby

from edge_pad._base import damaged
from edge_pad._format.manifest import FALSE_ALARM_RATES, RULES, SIGNALS, Manifest, Setting


def _fits(setting: Setting, exits: int) -> bool:
    return len(setting.thresholds) == len(setting.calibration) - 1 == len(
        setting.measured.exit_shares
    ) - 1 == exits and all(len(setting.alarms.get(rule, ())) == len(FALSE_ALARM_RATES) for rule in RULES)


def check_references(m: Manifest, stages: Sequence[bytes], most_bytes: int) -> None:
    tracks = [track for track, _ in groupby(stage.track for stage in m.stages)]
    channels = m.input.shape[-1] if m.input.shape else 0
    spreads = [m.final.spreads, *(exit.spreads for exit in m.exits)]
    checks = {
        "version": m.version >= 1,
        "classes": max(m.classes, default=0) < len(m.labels) and len(set(m.classes)) == len(m.classes),
        "input": channels and all(len(values) in (1, channels) for values in (m.input.mean, m.input.std)),
        "picture size": m.input.resize is None or len(m.input.shape) == 2 or m.input.shape[2:] in ((1,), (3,)),
        "tracks": len(tracks) == len(set(tracks)),
        "exits": all(exit.stage < len(m.stages) - 1 for exit in m.exits),
        "spreads": not m.has_tables or all(set(own) == set(SIGNALS) for own in spreads),
        "plan": m.plan is None or m.plan < len(m.plans),
        "plans": all(
            all(index < len(m.exits) for index in plan.exits)
            and len(plan.planned_shares) == len(plan.exits) + 1
            and m.promise.budget in [setting.budget for setting in plan.settings]
            and all(_fits(setting, len(plan.exits)) for setting in plan.settings)
            and (plan.uncertified is None or _fits(plan.uncertified, len(plan.exits)))
            for plan in m.plans
        ),
        "whole": _fits(m.whole, 0),
        "pieces": sum(piece.length for piece in m.pieces) <= most_bytes
        and all(p.stage < len(m.stages) and p.offset + p.length <= len(stages[p.stage]) for p in m.pieces),
    }
    for name, holds in checks.items():
        if not holds:
            raise damaged(f"its manifest contradicts itself in: {name}")
