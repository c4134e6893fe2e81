"""`edge-pad bench` and `edge-pad eval` for a detector on separate pictures: the bundle against the model as it came."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from edge_pad._measure.bench import hardware, milliseconds
from edge_pad._measure.timing import Contender, interleave
from edge_pad._model import ObjectModel

_MOST_BYTES = 200 << 20  # of the pictures that are timed, which are kept in memory
_MOST_TIMED = 32  # a run takes tens of milliseconds, and varies little


def _some(pictures: Iterable[np.ndarray], limit: int) -> list[np.ndarray]:
    kept, size = [], 0
    for picture in pictures:
        kept.append(picture)
        size += picture.nbytes
        if len(kept) == limit or size > _MOST_BYTES:
            break
    return kept


def compare_detector(
    model: ObjectModel, pictures: Iterable[np.ndarray], limit: int | None, threads: int = 1, delegate: Any = None
) -> dict[str, Any]:
    """Both sides resize each picture, and decode and suppress its boxes."""
    kept = _some(pictures, limit or _MOST_TIMED)
    contenders: dict[str, Contender] = {
        "whole": (partial(model.predict, early_exit=False), kept),
        "ours": (model.predict, kept),
    }
    times = interleave(contenders, 3.0)
    return {
        "samples": len(kept),
        "edge_pad": milliseconds(times["ours"]),
        "whole_model": milliseconds(times["whole"]),
        "speedup": float(times["whole"].mean() / times["ours"].mean()),
        "threads": threads,
        "hardware": hardware(model.bundle.manifest.engine, delegate),
    }


def evaluate_detector(model: ObjectModel, pictures: Iterable[np.ndarray]) -> dict[str, Any]:
    """What it finds, and how often the model as it came counts otherwise."""
    objects, holding, samples, changed = Counter[str](), Counter[str](), 0, 0
    for picture in pictures:
        found = model.predict(picture)
        objects.update(entry.label for entry in found.objects)
        holding.update({entry.label for entry in found.objects})
        samples += 1
        changed += found.counts != model.predict(picture, early_exit=False).counts
    rows = [{"label": label, "pictures": holding[label], "objects": count} for label, count in objects.most_common()]
    return {"samples": samples, "disagreement": changed / max(samples, 1), "per_class": rows}
