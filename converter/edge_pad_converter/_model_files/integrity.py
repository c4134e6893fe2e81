"""Is a user's model whole? The interpreter trusts its file, and one wrong byte can crash it."""

import math
import subprocess
import sys
from collections.abc import Iterator

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._base import EdgePadError
from edge_pad_converter._graph import as_numbers, unpack
from edge_pad_converter._model_files import trial_script

MAX_TENSOR_VALUES = 1 << 29

_SECONDS = 120
_ITEM_BYTES = {
    getattr(schema.TensorType, name.upper()): np.dtype(name).itemsize
    for name in ("float32", "float16", "int64", "int32", "int16", "int8", "uint8")
}


def _tensor_faults(model: schema.ModelT, graph: schema.SubGraphT, tensor: schema.TensorT) -> Iterator[str]:
    shape = as_numbers(tensor.shape)
    data = model.buffers[tensor.buffer].data
    if min(shape, default=0) < -1 or math.prod(map(abs, shape)) > MAX_TENSOR_VALUES:
        yield f"a tensor has the shape {list(shape[:8])}"
    if data is not None and tensor.sparsity is None and len(data) < math.prod(shape) * _ITEM_BYTES.get(tensor.type, 0):
        yield "a tensor has too few weights"
    blocks = None if tensor.quantization is None else tensor.quantization.details
    if not all(-1 <= getattr(blocks, name, 0) < len(graph.tensors) for name in ("scales", "zeroPoints")):
        yield "a tensor's scales are missing"
    scales = None if tensor.quantization is None else tensor.quantization.scale
    if scales is not None and not (np.isfinite(scales) & (np.asarray(scales) >= 0)).all():
        yield "a quantization scale is negative or not finite"


def _op_faults(model: schema.ModelT, graph: schema.SubGraphT) -> Iterator[str]:
    count, ops = len(graph.tensors or ()), graph.operators or ()
    written = [index for op in ops for index in as_numbers(op.outputs)]
    read = [index for op in ops for index in as_numbers(op.inputs) + as_numbers(op.intermediates) if index != -1]
    ends = as_numbers(graph.inputs) + as_numbers(graph.outputs)
    if any(not 0 <= index < count for index in (*written, *read, *ends)):
        yield "an op names a tensor that does not exist"
    if any(op.opcodeIndex >= len(model.operatorCodes) for op in ops):
        yield "an op is of no known kind"
    overwrites_weights = any(model.buffers[graph.tensors[n].buffer].data is not None for n in written)
    if overwrites_weights or len(set(written)) < len(written):
        yield "an op overwrites another tensor"


def _faults(content: bytes) -> Iterator[str]:
    model = unpack(content)
    if not model.subgraphs or not model.subgraphs[0].operators:
        yield "it has no ops"
    for graph in model.subgraphs:
        yield from _op_faults(model, graph)
        for tensor in graph.tensors or ():
            yield from _tensor_faults(model, graph, tensor)


def _crashes(content: bytes) -> str | None:
    command = [sys.executable, trial_script.__file__]
    try:
        child = subprocess.run(command, input=content, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return f"one run takes more than {_SECONDS} seconds"
    return "it crashes the interpreter" if child.returncode not in (0, 1) else None  # 1: Python failed, not the model


def _damaged(name: str, cause: object) -> EdgePadError:
    return EdgePadError(f"{name} is a damaged model file: {cause}. Export or download it again.")


def check_integrity(content: bytes, name: str) -> None:
    try:
        fault = next(_faults(content), None) if content[4:8] == b"TFL3" else None
    except Exception as error:  # the generated reader checks nothing, and fails in any way
        raise _damaged(name, "its structure cannot be read, as when a file is cut short") from error
    if fault := fault or _crashes(content):
        raise _damaged(name, fault)
