"""A model of either format as plain layers."""

from typing import Any, cast

from edge_pad_converter._graph.graph import Cut, Graph
from edge_pad_converter._graph.layers import Layer, NotCovered
from edge_pad_converter._graph.tflite import lifting
from edge_pad_converter._graph.tflite.graph import TfliteGraph


def lift(graph: Graph, end: int, channels_first: bool = False) -> list[Layer]:
    """The layers from the input to the tensor `end`. Raises NotCovered.

    They take the input's real values, with the channels last.
    """
    if isinstance(graph, TfliteGraph):
        return lifting.lift(graph, end, channels_first)
    from edge_pad_converter._graph.onnx import lifting as onnx_lifting  # it needs the onnx extra

    return onnx_lifting.lift(cast(Any, graph), end)


def last_picture(graph: Graph) -> Cut:
    """The last cut that still has rows and columns. Raises NotCovered."""
    pictures = [cut for cut in graph.cuts if len(cut.shape) == 4 and min(cut.shape[1:3]) > 1]
    if not pictures:
        raise NotCovered("no convolutions")
    return pictures[-1]
