"""The edits that each format does in its own way. The ONNX side is imported only when a model needs it."""

import contextlib
import importlib
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._base import EdgePadError
from edge_pad._engine import onnx_library
from edge_pad._format import engine_of
from edge_pad_converter._graph.graph import Cut, Graph, ends_to_try
from edge_pad_converter._graph.layers import Layer, Layers, NotCovered, Shape, products_in
from edge_pad_converter._graph.profile import work_of
from edge_pad_converter._graph.tflite import graph as tflite_graph
from edge_pad_converter._graph.tflite import layers as tflite_layers
from edge_pad_converter._graph.tflite import quantize as tflite_quantize
from edge_pad_converter._graph.tflite.flatbuffer import made
from edge_pad_converter._graph.tflite.graph import TfliteGraph
from edge_pad_converter._graph.tflite.layers import behind_input

_SWOLLEN = 2  # times the work: grouped convolutions grow as they are rebuilt, and from here cannot win


def _onnx(module: str) -> ModuleType:
    onnx_library("onnx"), onnx_library("onnxruntime")  # these say what to install
    return importlib.import_module(f"edge_pad_converter._graph.onnx.{module}")


def open_graph(content: bytes, run: bool = True) -> Graph:
    """A run gives every tensor's true shape. It keeps them all in memory, which is too much for a large detector."""
    return (TfliteGraph if engine_of(content) == "litert" else _onnx("graph").OnnxGraph)(content, run)


def weights_in(content: bytes) -> list[tuple[int, int]]:
    """The offset and length of each tensor of weights in a model's file."""
    return (tflite_graph if engine_of(content) == "litert" else _onnx("graph")).weights_in(content)


def to_int8(content: bytes, tensors: Sequence[np.ndarray]) -> bytes:
    """The activations' ranges are taken from `tensors`. Inputs and outputs stay float."""
    return (tflite_quantize if engine_of(content) == "litert" else _onnx("quantize")).to_int8(content, tensors)


def shrunk(graph: Graph, size: tuple[int, int], zoom: bool = False, hidden: Cut | None = None) -> Graph | None:
    """The deepest part of the graph that runs on a smaller picture, behind ops that shrink the input.

    `zoom` first trims the borders, which keeps things nearer to the size at which the model knows them. Where
    dense layers lie between the pictures and `hidden`, they are tried too.
    """
    for end in ends_to_try(graph, hidden):
        # Opening the result runs it, which works out the new shapes, and fails where an op has the old size built in.
        with contextlib.suppress(EdgePadError, ValueError, RuntimeError):
            if isinstance(graph, TfliteGraph):
                resized = behind_input(graph, end.tensor, graph.main.tensors[graph.input], [size], False, zoom)
            else:
                resized = _onnx("resizing").behind_input(graph, end.tensor, graph.shape(graph.input), [size], zoom)
            if resized.cuts and resized.cuts[-1].tensor == resized.output:
                return resized
    return None


def lift(graph: Graph, end: int, channels_first: bool = False) -> list[Layer]:
    """The layers from the input to the tensor `end`. Raises NotCovered.

    They take the input's real values, with the channels last.
    """
    return (tflite_layers if isinstance(graph, TfliteGraph) else _onnx("lifting")).lift(graph, end, channels_first)


def rebuilt(
    model: Graph, channels_first: bool, layers: Layers, sizes: Sequence[Shape], engine: str,
    calibration: np.ndarray | None = None,
) -> Graph:  # fmt: skip
    """Layers as a graph for `engine`. It takes the input of `model`, and first shrinks that to each of `sizes` in turn.

    With `calibration`, which holds some inputs of the first layer, it is in int8.
    """
    shape = model.shape(model.input)[1:]
    given = (*shape[1:], shape[0]) if channels_first else shape
    sample = (*sizes[-1], given[-1]) if sizes else given
    body = (tflite_layers if engine == "litert" else _onnx("lowering")).lower(layers, sample)
    if calibration is not None:
        body = open_graph(to_int8(body.content, list(calibration[:, None])))
    if not isinstance(body, TfliteGraph):
        return _onnx("resizing").behind_input(body, body.output, (1, *given), sizes) if sizes else body
    if isinstance(model, TfliteGraph):  # an export hands the same tensor to every track
        return behind_input(body, body.output, model.main.tensors[model.input], sizes, channels_first)
    real = made(schema.TensorT, shape=[1, *given], type=schema.TensorType.FLOAT32)
    return behind_input(body, body.output, real, sizes, channels_first=False)


def int8_makers(
    graph: Graph, end: int, tensors: Sequence[np.ndarray], examples: np.ndarray, channels_first: bool
) -> list[Callable[[], Graph]]:
    """The ways to make the graph in int8, as far as the tensor `end`. `examples` are `tensors` as layers take them.

    An ONNX model is also rebuilt for each runtime, which sheds the ops that exporters spell awkwardly.
    """

    def as_it_is() -> Graph:
        return open_graph(to_int8(graph.stage(graph.input, [end]), tensors))

    makers: list[Callable[[], Graph]] = [as_it_is] if graph.is_float else []
    if not isinstance(graph, TfliteGraph):
        with contextlib.suppress(NotCovered):
            layers = lift(graph, end, channels_first)
            if products_in(layers, examples.shape[1:])[-1] < _SWOLLEN * work_of(graph):
                for engine in ("litert", "onnx"):
                    makers.append(partial(rebuilt, graph, channels_first, layers, (), engine, examples))
    return makers
