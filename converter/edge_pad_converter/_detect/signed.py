"""A copy in int8 of a model in TensorFlow 1's uint8, for which processors have no fast instructions.

Activations only move by 128. Weights lose their zero point, so those that then lie beyond 127 are rounded again, with
the rest of their channel. The copy's scores are therefore very near the model's, but not the same.
"""

import copy

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec import structs

from edge_pad._engine import open_function
from edge_pad._format import DetectorBundle
from edge_pad._tasks import decode_outputs
from edge_pad_converter._detect.recognition import Detector
from edge_pad_converter._graph import Buffer, add_tensor, new_op, op_name, pack, unpack

_UINT8, _INT8 = schema.TensorType.UINT8, schema.TensorType.INT8
_CHANNEL_AXES = {"CONV_2D": 0, "DEPTHWISE_CONV_2D": 3}
_VERSION = 3  # of those two ops, from which they take int8
_NEAR = 0.15  # a copy whose score on the probe is further off than this is not worth a stream's try


def _scaling(tensor: schema.TensorT) -> tuple[float, int]:
    return float(tensor.quantization.scale[0]), int(tensor.quantization.zeroPoint[0])


def _store(model: schema.ModelT, tensor: schema.TensorT, values: np.ndarray) -> None:
    tensor.buffer = len(model.buffers)
    model.buffers.append(Buffer(values.reshape(-1)))


def _sign_weights(model: schema.ModelT, op: schema.OperatorT, axis: int) -> None:
    source, weights, bias = (model.subgraphs[0].tensors[index] for index in op.inputs)
    scale, zero = _scaling(weights)
    values = model.buffers[weights.buffer].data.reshape(weights.shape).astype(np.float64) - zero
    others = tuple(other for other in range(4) if other != axis)
    widening = np.maximum(np.abs(values).max(axis=others, keepdims=True) / 127, 1)
    _store(model, weights, np.rint(values / widening).astype(np.int8))
    _store(model, bias, np.rint(model.buffers[bias.buffer].data.view(np.int32) / widening.ravel()).astype(np.int32))
    weights.type = _INT8
    for tensor, step, own_axis in ((weights, scale, axis), (bias, scale * _scaling(source)[0], 0)):
        tensor.quantization = schema.QuantizationParametersT()
        tensor.quantization.scale = (step * widening).ravel().tolist()
        tensor.quantization.zeroPoint = [0] * widening.size
        tensor.quantization.quantizedDimension = own_axis
    model.operatorCodes[op.opcodeIndex].version = max(model.operatorCodes[op.opcodeIndex].version, _VERSION)


def _converted(model: schema.ModelT, index: int, like: schema.TensorT, ops: list[schema.OperatorT]) -> int:
    """The tensor in the type and the scale of `like`, by one more op if it is not so already."""
    graph = model.subgraphs[0]
    tensor = graph.tensors[index]
    if tensor.type != _INT8 or (like.type, _scaling(like)) == (_INT8, _scaling(tensor)):
        return index
    result = add_tensor(model, graph, shape=tensor.shape, type=like.type, quantization=like.quantization)
    ops.append(new_op(model, "QUANTIZE", [index], [result], version=2))
    return result


def _signed_copy(content: bytes) -> bytes | None:
    """None for a model whose convolutions are not in uint8."""
    model = unpack(content)
    graph = model.subgraphs[0]
    convolutions = [(op, axis) for op in graph.operators if (axis := _CHANNEL_AXES.get(op_name(model, op))) is not None]
    if not convolutions or any(graph.tensors[op.inputs[1]].type != _UINT8 for op, _ in convolutions):
        return None
    unsigned = copy.deepcopy(graph.tensors)
    for op, axis in convolutions:
        _sign_weights(model, op, axis)
    for tensor in graph.tensors:
        if tensor.type == _UINT8 and model.buffers[tensor.buffer].data is None:
            tensor.type, tensor.quantization.zeroPoint = _INT8, [_scaling(tensor)[1] - 128]
    ops: list[schema.OperatorT] = []
    for op in graph.operators:
        if (kind := op_name(model, op)) == "CONCATENATION":  # in int8 it cannot rescale its inputs itself
            op.inputs = [_converted(model, index, graph.tensors[op.outputs[0]], ops) for index in op.inputs]
        elif kind == "CUSTOM":  # the decoding of boxes takes no int8
            op.inputs = [_converted(model, index, unsigned[index], ops) for index in op.inputs]
        ops.append(op)
    used = {tensor.buffer for tensor in graph.tensors}
    model.buffers = [buffer if index in used else Buffer() for index, buffer in enumerate(model.buffers)]
    graph.operators, model.metadata, model.signatureDefs = ops, None, None
    return pack(model)


def with_int8_copy(uncut: DetectorBundle, detector: Detector) -> DetectorBundle | None:
    is_unsigned = uncut.manifest.engine == "litert" and detector.probe.dtype == np.uint8
    if not is_unsigned or (content := _signed_copy(detector.content)) is None:
        return None
    outputs = open_function(content)((detector.probe ^ 128).view(np.int8))
    theirs, ours = (
        decode_outputs(detector.layout, ports, detector.net.size, np.arange(detector.classes), 1.0).best.max()
        for ports in (detector.outputs, outputs)
    )
    if abs(ours - theirs) > _NEAR:
        return None
    return DetectorBundle(structs.replace(uncut.manifest, int8_copy=True), [content], uncut.shell)
