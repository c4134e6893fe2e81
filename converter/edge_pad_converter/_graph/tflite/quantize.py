"""Smaller and faster forms of a float .tflite. Inputs and outputs stay float."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError, temporary_writes
from edge_pad_converter._graph.graph import Graph
from edge_pad_converter._graph.tflite import quantizer_script
from edge_pad_converter._graph.tflite.flatbuffer import TYPES, add_tensor, new_op, op_name, pack, unpack
from edge_pad_converter._graph.tflite.graph import WEIGHTED_OPS, TfliteGraph

CALIBRATION_SAMPLES = 100


def to_int8(content: bytes, tensors: Sequence[np.ndarray]) -> bytes:
    """The activations' ranges are taken from `tensors`."""
    if len(unpack(content).subgraphs) > 1:
        raise EdgePadError("A model with loops, such as an LSTM, cannot be quantized to int8. Use float16, or neither.")
    with temporary_writes(), tempfile.TemporaryDirectory() as folder:
        files = model, samples, output = [Path(folder, name) for name in ("model.tflite", "x.npy", "int8.tflite")]
        model.write_bytes(content)
        np.save(samples, tensors)
        command = [sys.executable, quantizer_script.__file__, *map(str, files)]
        child = subprocess.run(command, capture_output=True, errors="replace")
        if child.returncode:
            cause = child.stderr.strip().rpartition("\n")[2]
            raise EdgePadError(f"The model cannot be quantized to int8. Use float16, or neither. {cause}")
        return output.read_bytes()


def to_float16(graph: Graph) -> bytes:
    """Weights stored as float16, which the interpreter widens at load. Those beyond float16's range stay."""
    if not isinstance(graph, TfliteGraph):
        raise EdgePadError("--quantize float16 is for LiteRT alone. For an ONNX model use int8, or neither.")
    model = graph.part([graph.input], [graph.output])
    main, widening = model.subgraphs[0], []
    weighted = [op for op in main.operators if op_name(model, op) in WEIGHTED_OPS]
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
