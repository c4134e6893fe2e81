"""What a bundle holds and promises, as plain data."""

from typing import Any

import msgspec

from edge_pad._format import TAUGHT, Bundle, stored_bytes
from edge_pad._model import Policy


def describe(bundle: Bundle) -> dict[str, Any]:
    manifest = bundle.manifest
    indices, setting = ([], manifest.whole) if manifest.taught else Policy().setting(manifest)
    exits = [manifest.exits[index] for index in indices]
    own_track = manifest.stages[-1].track
    sizes = [
        (stage.track == own_track, len(content)) for stage, content in zip(manifest.stages, bundle.stages, strict=True)
    ]
    return {
        "format": manifest.version,
        "labels": manifest.labels,
        "input": msgspec.to_builtins(manifest.input),
        "bound": msgspec.to_builtins(manifest.promise),
        "exits": [
            {"name": exit.name, "score": exit.score, "grid": [exit.pooling.rows, exit.pooling.columns], "share": share}
            for exit, threshold, share in zip(exits, setting.thresholds, setting.measured.exit_shares, strict=False)
            if threshold is not None
        ],
        "whole_model_share": setting.measured.exit_shares[-1],
        "disagreement": setting.measured.disagreement,
        "disagreement_limit": setting.measured.disagreement_limit,
        "accuracy": setting.measured.accuracy,
        "whole_model_accuracy": manifest.whole.measured.accuracy,
        "budgets": [
            {"budget": s.budget, "early_share": 1 - s.measured.exit_shares[-1], "disagreement": s.measured.disagreement}
            for s in (manifest.plans[manifest.plan].settings if exits and manifest.plan is not None else [])
            if s.budget is not None
        ],
        "bytes": {
            "model": sum(size for own, size in sizes if own),
            "previews": sum(size for own, size in sizes if not own),
            "tables": stored_bytes({n: t for n, t in bundle.tables.items() if not n.startswith(f"{TAUGHT}/")}),
        },
        "taught": msgspec.to_builtins(manifest.taught),
    }
