"""A copy in int8 of a model in TensorFlow 1's uint8, for which processors have no fast instructions.

Its sums are the same to the bit. Activations move by 128, and weights lose their zero point. The few weights that then
lie beyond 127 are split in two, and the second part gets a copy of its input channel. A depthwise convolution cannot
add two channels, so those of its channels that need it are computed once more, by a narrow ordinary convolution.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec import structs

from edge_pad._engine import open_function
from edge_pad._format import DetectorBundle
from edge_pad_converter._detect.recognition import Recognised
from edge_pad_converter._graph import Buffer, add_tensor, made, new_op, op_name, pack, unpack

_UINT8, _INT8 = schema.TensorType.UINT8, schema.TensorType.INT8
_LARGEST = 127  # of a weight; Arm's kernels may overflow on -128
_FEWEST_WEIGHTS = 96 * 96  # int8 starts at such a layer; ahead of it the copies of channels cost more than it saves
_INT8_VERSIONS = {"CONV_2D": 3, "DEPTHWISE_CONV_2D": 3, "ADD": 2, "CONCATENATION": 2, "QUANTIZE": 2}
_WINDOW = ("padding", "strideW", "strideH", "dilationWFactor", "dilationHFactor", "fusedActivationFunction")


def _split(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights that fit int8, with more input channels; and the channels of which those take a copy."""
    parts, rest, copied = [weights.clip(-_LARGEST, _LARGEST)], weights - weights.clip(-_LARGEST, _LARGEST), []
    while len(channels := np.flatnonzero(rest.any(axis=(0, 1, 2)))):
        parts.append(rest[..., channels].clip(-_LARGEST, _LARGEST))
        rest[..., channels] -= parts[-1]
        copied += channels.tolist()
    return np.concatenate(parts, axis=3), np.array(copied, int)


class _Signer:
    """Tensors go by their numbers in the uint8 model. Ops other than convolutions and sums stay in uint8."""

    def __init__(self, model: schema.ModelT) -> None:
        self.model, self.graph = model, model.subgraphs[0]
        self.ops: list[schema.OperatorT] = []
        self.twins: dict[int, int] = {}  # in int8
        self.only_signed: set[int] = set()
        self.depthwise: dict[int, schema.OperatorT] = {}  # by their outputs

    def scaling(self, index: int) -> tuple[float, int]:
        quantization = self.graph.tensors[index].quantization
        return float(quantization.scale[0]), int(quantization.zeroPoint[0])

    def tensor(self, scale: float, zero: int = 0, data: np.ndarray | None = None, **fields: object) -> int:
        quantization = made(schema.QuantizationParametersT, scale=[scale], zeroPoint=[zero])
        return add_tensor(self.model, self.graph, data, quantization=quantization, **fields)

    def like(self, index: int, channels: int | None = None) -> int:
        (scale, zero), shape = self.scaling(index), list(self.graph.tensors[index].shape)
        return self.tensor(scale, zero - 128, shape=[*shape[:-1], channels or shape[-1]], type=_INT8)

    def op(self, kind: str, inputs: list[int], output: int, options: object = None) -> int:
        self.ops.append(new_op(self.model, kind, inputs, [output], options, _INT8_VERSIONS[kind]))
        return output

    def signed(self, index: int) -> int:
        if index not in self.twins:
            self.twins[index] = self.op("QUANTIZE", [index], self.like(index))
        return self.twins[index]

    def unsigned(self, index: int) -> None:
        if index in self.only_signed:
            self.only_signed.remove(index)
            self.op("QUANTIZE", [self.twins[index]], index)

    def weights(self, op: schema.OperatorT) -> np.ndarray:
        described = self.graph.tensors[op.inputs[1]]
        values = self.model.buffers[described.buffer].data.reshape(described.shape)
        return values.astype(np.int16) - self.scaling(op.inputs[1])[1]

    def like_weights(self, op: schema.OperatorT, values: np.ndarray) -> int:
        return self.tensor(self.scaling(op.inputs[1])[0], data=values.astype(np.int8))

    def picked(self, index: int, channels: np.ndarray) -> int:
        """These channels of a tensor. A convolution takes them faster than a gather does."""
        ones = channels[:, None, None, None] == np.arange(self.graph.tensors[index].shape[3])
        bias = self.tensor(self.scaling(index)[0], data=np.zeros(len(channels), np.int32))
        inputs = [self.signed(index), self.tensor(1.0, data=ones.astype(np.int8)), bias]
        return self.op(
            "CONV_2D", inputs, self.like(index, len(channels)), made(schema.Conv2DOptionsT, strideW=1, strideH=1)
        )

    def recomputed(self, op: schema.OperatorT, channels: np.ndarray) -> int:
        """These channels of a depthwise convolution, with their whole weights."""
        weights, copied = _split(self.weights(op)[..., channels] * np.eye(len(channels), dtype=int)[:, None, None])
        own_bias = self.model.buffers[self.graph.tensors[op.inputs[2]].buffer].data.view(np.int32)[channels]
        bias = self.tensor(self.scaling(op.inputs[2])[0], data=own_bias)
        inputs = [
            self.picked(op.inputs[0], np.append(channels, channels[copied])),
            self.like_weights(op, weights),
            bias,
        ]
        options = made(schema.Conv2DOptionsT, **{name: getattr(op.builtinOptions, name) for name in _WINDOW})
        return self.op("CONV_2D", inputs, self.like(op.outputs[0], len(channels)), options)

    def convolution_inputs(self, op: schema.OperatorT) -> list[int]:
        source, (weights, extra) = op.inputs[0], _split(self.weights(op))
        if before := self.depthwise.get(source):
            clipped = np.flatnonzero((np.abs(self.weights(before)) > _LARGEST).any(axis=(0, 1, 2)))
            weights, extra = np.concatenate([weights, weights[..., clipped]], axis=3), np.append(extra, clipped)
            weights[..., clipped] = 0
        joined = self.signed(source)
        if len(extra):
            parts = [joined, self.recomputed(before, extra) if before else self.picked(source, extra)]
            options = made(schema.ConcatenationOptionsT, axis=3)
            joined = self.op("CONCATENATION", parts, self.like(source, weights.shape[3]), options)
        return [joined, self.like_weights(op, weights), op.inputs[2]]

    def add(self, op: schema.OperatorT) -> None:
        kind, tensors = op_name(self.model, op), [self.graph.tensors[index] for index in op.inputs]
        is_sum = kind == "ADD" and all(self.model.buffers[tensor.buffer].data is None for tensor in tensors)
        is_wide = kind == "CONV_2D" and np.prod(tensors[1].shape) >= _FEWEST_WEIGHTS
        goes_on = (is_sum or kind.endswith("CONV_2D")) and op.inputs[0] in self.twins
        if not (is_wide or goes_on) or tensors[0].type != _UINT8:
            for index in op.inputs:
                self.unsigned(index)
            self.ops.append(op)
            return
        if is_sum:
            inputs = [self.signed(index) for index in op.inputs]
        elif kind == "CONV_2D":
            inputs = self.convolution_inputs(op)
        else:
            clipped = self.weights(op).clip(-_LARGEST, _LARGEST)
            inputs = [self.signed(op.inputs[0]), self.like_weights(op, clipped), op.inputs[2]]
            self.depthwise[op.outputs[0]] = op
        self.twins[op.outputs[0]] = self.op(kind, inputs, self.like(op.outputs[0]), op.builtinOptions)
        self.only_signed.add(op.outputs[0])


def _signed_copy(content: bytes) -> bytes | None:
    """None for a model that has no convolution in uint8."""
    signer = _Signer(model := unpack(content))
    graph = signer.graph
    for op in graph.operators:
        signer.add(op)
    if not signer.twins:
        return None
    for index in graph.outputs:
        signer.unsigned(index)
    read = {graph.tensors[index].buffer for op in signer.ops for index in op.inputs}
    model.buffers = [buffer if index in read else Buffer() for index, buffer in enumerate(model.buffers)]
    graph.operators, model.metadata, model.signatureDefs = signer.ops, None, None
    return pack(model)


def with_int8_copy(uncut: DetectorBundle, detector: Recognised) -> DetectorBundle | None:
    """The device decides what to use it for, since its speed and its rounding depend on the processor."""
    is_unsigned = uncut.manifest.engine == "litert" and detector.input.array.dtype == np.uint8
    if not is_unsigned or (content := _signed_copy(uncut.shell)) is None:
        return None
    open_function(content)(detector.input.array)
    return DetectorBundle(structs.replace(uncut.manifest, int8_copy=True), [content], uncut.shell)
