"""Faster inference for TFLite and ONNX classifiers and detectors. The names here are the whole public interface.

Each is imported on first use, so that the command line starts, and handles Ctrl-C, before NumPy and Numba load.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edge_pad._base import EdgePadError
    from edge_pad._bound import AuditReport
    from edge_pad._learn import Learner
    from edge_pad._model import Model, wrap
    from edge_pad._opening import load
    from edge_pad._scan import Visit, scan
    from edge_pad._sinks import Event
    from edge_pad._stream import Stream, StreamReport
    from edge_pad._tasks import DetectedObject, Detections, Prediction
    from edge_pad._watch import watch

    __version__: str

__all__ = [
    "AuditReport",
    "DetectedObject",
    "Detections",
    "EdgePadError",
    "Event",
    "Learner",
    "Model",
    "Prediction",
    "Stream",
    "StreamReport",
    "Visit",
    "load",
    "scan",
    "watch",
    "wrap",
]

_FOLDERS = {
    "AuditReport": "_bound",
    "DetectedObject": "_tasks",
    "Detections": "_tasks",
    "EdgePadError": "_base",
    "Event": "_sinks",
    "Learner": "_learn",
    "Model": "_model",
    "Prediction": "_tasks",
    "Stream": "_stream",
    "StreamReport": "_stream",
    "Visit": "_scan",
    "load": "_opening",
    "scan": "_scan",
    "watch": "_watch",
    "wrap": "_model",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        value = importlib.import_module("importlib.metadata").version("edge-pad")
    elif name in _FOLDERS:
        value = getattr(importlib.import_module(f"{__name__}.{_FOLDERS[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
