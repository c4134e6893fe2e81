"""From a model of either format to plain layers, and from layers to graphs for the runtimes that can serve it.

The ONNX side needs the onnx extra, so it is imported only for an ONNX model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph.formats import open_graph, to_int8
from edge_pad_converter._graph.graph import Cut, Graph
from edge_pad_converter._graph.layers import Layer, Layers, NotCovered, Shape
from edge_pad_converter._graph.tflite import lifting
from edge_pad_converter._graph.tflite.flatbuffer import made
from edge_pad_converter._graph.tflite.graph import TfliteGraph
from edge_pad_converter._graph.tflite.lowering import lower
from edge_pad_converter._graph.tflite.resizing import behind_input


def lift(graph: Graph, end: int, channels_first: bool = False) -> list[Layer]:
    """The layers from the input to the tensor `end`. Raises NotCovered.

    They take the input's real values, with the channels last.
    """
    if isinstance(graph, TfliteGraph):
        return lifting.lift(graph, end, channels_first)
    from edge_pad_converter._graph.onnx import lifting as onnx_lifting

    return onnx_lifting.lift(cast(Any, graph), end, channels_first)


def last_picture(graph: Graph) -> Cut:
    """The last cut that still has rows and columns. Raises NotCovered."""
    pictures = [cut for cut in graph.cuts if len(cut.shape) == 4 and min(cut.shape[1:3]) > 1]
    if not pictures:
        raise NotCovered("no convolutions")
    return pictures[-1]


@dataclass(frozen=True)
class Rebuilt:
    """Layers that are to run in front of `model`, on its input after that has shrunk to each of `sizes` in turn."""

    model: Graph
    channels_first: bool  # whether the model takes them so
    layers: Layers
    sizes: Sequence[Shape] = ()

    @property
    def _given(self) -> Shape:
        shape = self.model.shape(self.model.input)[1:]
        return (*shape[1:], shape[0]) if self.channels_first else shape

    @property
    def _sample(self) -> Shape:
        return (*self.sizes[-1], self._given[-1]) if self.sizes else self._given

    @property
    def runtimes(self) -> list[Callable[[np.ndarray | None], Graph]]:
        return [self.in_litert] if isinstance(self.model, TfliteGraph) else [self.in_litert, self.in_own_runtime]

    def in_own_runtime(self, calibration: np.ndarray | None = None) -> Graph:
        """With `calibration`, which holds some inputs of the first layer, it is in int8."""
        if isinstance(self.model, TfliteGraph):
            return self.in_litert(calibration)
        from edge_pad_converter._graph.onnx import lowering

        body = lowering.lower(self.layers, self._sample)
        if calibration is not None:
            body = cast(Any, open_graph(to_int8(body.content, list(calibration[:, None]))))
        return lowering.behind_input(body, self._given, self.sizes)

    def in_litert(self, calibration: np.ndarray | None = None) -> Graph:
        body = lower(self.layers, self._sample)
        if calibration is not None:
            body = TfliteGraph(to_int8(body.content, list(calibration[:, None])))
        if isinstance(self.model, TfliteGraph):  # an export hands the same tensor to every track
            return behind_input(body, self.model.main.tensors[self.model.input], self.sizes, self.channels_first)
        real = made(schema.TensorT, shape=[1, *self._given], type=schema.TensorType.FLOAT32)
        return behind_input(body, real, self.sizes, channels_first=False)
