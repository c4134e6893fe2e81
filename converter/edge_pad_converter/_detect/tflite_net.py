"""A detector's graph in a .tflite file."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from edge_pad._engine import Port
from edge_pad_converter._detect.net import Net, Op, Tensor
from edge_pad_converter._graph import (
    TYPES,
    Buffer,
    add_tensor,
    copy_ops,
    copy_subgraphs,
    empty_model,
    op_name,
    pack,
    unpack,
)

SSD_ENDING = "TFLite_Detection_PostProcess"

_SAME_KIND = {"NON_MAX_SUPPRESSION_V4": "SUPPRESS", "NON_MAX_SUPPRESSION_V5": "SUPPRESS", "TOPK_V2": "TOPK"}
_SHAPE_INPUTS = {"RESIZE_NEAREST_NEIGHBOR": 1, "RESIZE_BILINEAR": 1, "RESHAPE": 1, "SLICE": 2}


class TfliteNet(Net):
    channels_first = False

    def __init__(self, content: bytes) -> None:
        self._model = unpack(content)
        self._main = self._model.subgraphs[0]
        self.input, self.outputs = int(self._main.inputs[0]), [int(index) for index in self._main.outputs]
        super().__init__(map(self._described, self._main.operators))

    def _described(self, op: schema.OperatorT) -> Op:
        custom = self._model.operatorCodes[op.opcodeIndex].customCode
        kind = custom.decode(errors="replace") if custom else op_name(self._model, op)
        return Op(_SAME_KIND.get(kind, kind), tuple(map(int, op.inputs)), tuple(map(int, op.outputs)))

    def options(self, op: Op) -> dict[str, Any]:
        """Of a custom op."""
        return flexbuffers.Loads(bytes(self._main.operators[self.ops.index(op)].customOptions))

    def shape(self, tensor: Tensor) -> tuple[int, ...]:
        shape = self._main.tensors[tensor].shape
        return () if shape is None else tuple(map(int, shape))

    def blank(self, tensor: Tensor) -> Port:
        described = self._main.tensors[tensor]
        array = np.zeros(self.shape(tensor), {code: dtype for dtype, code in TYPES.items()}[described.type])
        if array.dtype.kind == "f":
            return Port(array)
        return Port(array, float(described.quantization.scale[0]), float(described.quantization.zeroPoint[0]))

    def with_channels(self, chain: Sequence[Op], channels: Sequence[int]) -> Tensor:
        return self._narrowed(chain[-1].outputs[0], channels, chain)

    def _narrowed(self, index: Any, channels: Sequence[int], chain: Sequence[Op]) -> int:
        """Weights and biases have their output channels first, and results have them last."""
        maker, is_constant = self.makers.get(index), index not in self.variables
        if index < 0 or not (is_constant or maker in chain):
            return index
        tensor, shape = copy.deepcopy(self._main.tensors[index]), list(self.shape(index))
        count = shape[0 if is_constant else -1]
        shape[0 if is_constant else -1] = len(channels)
        tensor.shape, tensor.shapeSignature = shape, None
        if (data := self._model.buffers[tensor.buffer].data) is not None:
            tensor.buffer = len(self._model.buffers)
            self._model.buffers.append(Buffer(data.reshape(count, -1)[list(channels)].reshape(-1)))
        for name in ("scale", "zeroPoint", "min", "max"):
            if (values := np.asarray(getattr(tensor.quantization, name, None))).size > 1:
                setattr(tensor.quantization, name, values[list(channels)])
        self._main.tensors.append(tensor)
        narrowed = len(self._main.tensors) - 1
        if maker is not None:
            op = copy.copy(self._main.operators[self.ops.index(maker)])
            op.inputs, op.outputs = [self._narrowed(given, channels, chain) for given in maker.inputs], [narrowed]
            self._main.operators.append(op)
            self._note(self._described(op))
        return narrowed

    def _file(self, positions: Sequence[int], inputs: Sequence[Any], outputs: Sequence[Any], marked: bool) -> bytes:
        model, places = empty_model(), dict[int, int]()
        graph = model.subgraphs[0]
        copy_ops(self._model, [self._main.operators[position] for position in positions], model, graph, places, inputs)
        graph.inputs, graph.outputs = [places[index] for index in inputs], [places[index] for index in outputs]
        copy_subgraphs(self._model, model, graph.operators)
        if marked:
            self._mark_sizes(model)
        return pack(model)

    def _mark_sizes(self, model: schema.ModelT) -> None:
        """The interpreter works out every other shape from these."""
        graph = model.subgraphs[0]
        for tensor in (graph.tensors[index] for index in graph.inputs):
            tensor.shape, tensor.shapeSignature = self.marked(tensor.shape), None
        for op in graph.operators:
            kind = op_name(model, op)
            if (place := _SHAPE_INPUTS.get(kind, len(op.inputs))) < len(op.inputs):
                data = model.buffers[graph.tensors[op.inputs[place]].buffer].data
                if data is not None:
                    sizes = self.marked(data.view(np.int32).tolist(), may_infer=kind == "RESHAPE")
                    op.inputs[place] = add_tensor(model, graph, np.array(sizes, np.int32))
