"""An ONNX model in int8, through ONNX Runtime's quantizer. Inputs and outputs stay float."""

import contextlib
import io
import logging
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from edge_pad._base import EdgePadError, temporary_writes

_WARNINGS, _ERRORS = 2, 3  # ONNX Runtime's levels of logging; the first is its default


class _CalibrationData(quantization.CalibrationDataReader):
    def __init__(self, name: str, tensors: Sequence[np.ndarray]) -> None:
        self._feeds = ({name: tensor} for tensor in tensors)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The quantizer gives advice through the root logger, which would then be set up to print for good."""
    root, handler = logging.getLogger(), logging.NullHandler()
    root.addHandler(handler)
    onnxruntime.set_default_logger_severity(_ERRORS)  # its sessions would remark on the graph
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        root.removeHandler(handler)
        onnxruntime.set_default_logger_severity(_WARNINGS)


def to_int8(content: bytes, tensors: Sequence[np.ndarray]) -> bytes:
    """Convolutional nets take their ranges from `tensors`. Transformers' vary too much, and are found as they run."""
    model = onnx.load_from_string(content)
    kinds = [node.op_type for node in model.graph.node]
    opset = max(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    # Weights of 7 bits keep x86 processors without VNNI from saturating their sums.
    shared = {"per_channel": opset >= 13, "reduce_range": True, "weight_type": quantization.QuantType.QInt8}
    with temporary_writes(), tempfile.TemporaryDirectory() as folder, _quietly():
        output = Path(folder, "int8.onnx")
        try:
            if kinds.count("MatMul") > kinds.count("Conv"):
                quantization.quantize_dynamic(model, output, ["MatMul"], **shared)
            else:
                samples, unsigned = _CalibrationData(model.graph.input[0].name, tensors), quantization.QuantType.QUInt8
                quantization.quantize_static(model, output, samples, activation_type=unsigned, **shared)
        except OSError:
            raise
        except Exception as error:  # it raises every kind
            raise EdgePadError(f"The model cannot be quantized to int8: {str(error)[:300]}") from error
        quantized = onnx.load(output)
    del quantized.graph.value_info[:]
    return quantized.SerializeToString()
