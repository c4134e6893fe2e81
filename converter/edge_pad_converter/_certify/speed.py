"""The finished bundle's speed on the held-out samples."""

from typing import Any

from edge_pad._format import Bundle
from edge_pad._measure import compare, draw
from edge_pad._model import ClassifierModel
from edge_pad_converter._certify.trace import Trace


def held_out_speed(bundle: Bundle, trace: Trace) -> dict[str, Any]:
    raws = draw(trace.samples, bundle.manifest.input, 1000, trace.positions.tolist())
    return compare(ClassifierModel(bundle), raws, seconds=1.0)
