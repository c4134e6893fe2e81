"""What a uint8 detector's int8 copy is good for here. Its sums are the same anywhere, but not their rounding."""

import time
from typing import Literal

import numpy as np

from edge_pad._engine import Function

CopyUse = Literal["exact", "approximate"]

_PROBES = 3
_WORTH_IT = 0.85  # of the model's own time; a processor without dot-product instructions gains less


def use_of_copy(model: Function, copy: Function) -> CopyUse | None:
    """One value that is rounded otherwise spreads to all the boxes, so a few probes tell whether any is."""
    blank, random = model.blank_input().array, np.random.default_rng(0)
    is_same, seconds = True, np.zeros((_PROBES, 2))
    for probe in range(_PROBES):
        tensor, outputs = random.integers(0, 256, blank.shape).astype(blank.dtype), []
        for side, function in enumerate((model, copy)):
            start = time.process_time()
            outputs.append(function(tensor))
            seconds[probe, side] = time.process_time() - start
        is_same &= all(np.array_equal(own.array, other.array) for own, other in zip(*outputs, strict=True))
    own_time, copy_time = seconds.min(axis=0)
    if copy_time > _WORTH_IT * own_time:
        return None
    return "exact" if is_same else "approximate"
