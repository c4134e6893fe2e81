"""Smaller and faster forms of a float .tflite. Inputs and outputs stay float."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import _pywrap_tensorflow_lite_calibration_wrapper as calibration

from edge_pad._errors import EdgePadError
from edge_pad_converter._flatbuffer import TYPES, add_tensor, new_op, op_name, pack, unpack
from edge_pad_converter._graph import Graph

CALIBRATION_SAMPLES = 100


def to_int8(content: bytes, tensors: Sequence[np.ndarray]) -> bytes:
    """LiteRT's own post-training quantizer, with the activations' ranges taken from `tensors`."""
    if len(unpack(content).subgraphs) > 1:
        raise EdgePadError("A model with loops, such as an LSTM, cannot be quantized to int8. Use float16, or neither.")
    float32, int8, int32 = (np.dtype(name).num for name in ("float32", "int8", "int32"))
    try:
        calibrator = calibration.CalibrationWrapper(content, [], [])
        calibrator.Prepare()
        for tensor in tensors:
            calibrator.FeedTensor([tensor])
        # Ops with no int8 form stay float. Dense layers get one scale each, which older runtimes need.
        return calibrator.QuantizeModel(float32, float32, True, int8, int32, False, True)
    except (ValueError, RuntimeError) as error:
        raise EdgePadError(f"The model cannot be quantized to int8: {error}") from error


def to_float16(graph: Graph) -> bytes:
    """Weights stored as float16, which the interpreter widens at load. Those beyond float16's range stay."""
    model = graph.part(graph.input, [graph.output])
    main, widening = model.subgraphs[0], []
    weighted = [
        op for op in main.operators if op_name(model, op) in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    ]
    for index in sorted({index for op in weighted for index in op.inputs[1:] if index >= 0}):
        tensor = main.tensors[index]
        data = model.buffers[tensor.buffer].data
        if data is not None and tensor.type == TYPES[np.dtype("float32")] and np.abs(data.view("f4")).max() < 65504:
            half = add_tensor(model, main, data.view("f4").astype(np.float16).reshape(tensor.shape))
            widening.append(new_op(model, "DEQUANTIZE", [half], [index], version=3))
            tensor.buffer = 0
    main.operators[:0] = widening
    used = {tensor.buffer for subgraph in model.subgraphs for tensor in subgraph.tensors}
    model.buffers = [buffer if index in used else model.buffers[0] for index, buffer in enumerate(model.buffers)]
    return pack(model)
