"""The finished bundle's speed on the held-out samples."""

from typing import Any

from edge_pad._engine import plain_interpreter
from edge_pad._format import Bundle
from edge_pad._measure import Contender, draw, hardware, interleave, milliseconds, ready_tensors
from edge_pad._model import ClassifierModel
from edge_pad_converter._certify.trace import Trace
from edge_pad_converter._graph import clock, seconds

_FEWEST, _MOST = 64, 1000  # samples
_PATIENCE = 10.0  # seconds for the whole model to run on them


def held_out_speed(bundle: Bundle, trace: Trace) -> dict[str, Any]:
    """By processor time, since it decides whether the exits stay, and a busy machine must not."""
    spec, content = bundle.manifest.input, bundle.whole_model()
    whole, raws = plain_interpreter(content), draw(trace.samples, spec, _MOST, trace.positions.tolist())
    (tensor,) = ready_tensors(content, spec, raws[:1])
    raws = raws[: max(_FEWEST, int(_PATIENCE / seconds([lambda: whole(tensor)])[0]))]
    contenders: dict[str, Contender] = {
        "whole": (whole, ready_tensors(content, spec, raws)),
        "ours": (ClassifierModel(bundle).predict, raws),
    }
    times = interleave(contenders, 1.0, clock)
    return {
        "speedup": float(times["whole"].mean() / times["ours"].mean()),
        "whole_model": milliseconds(times["whole"]),
        "hardware": hardware(bundle.manifest.engine),
    }
