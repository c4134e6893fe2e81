"""The edits that each format does in its own way. The ONNX side is imported only when a model needs it."""

import importlib
from collections.abc import Callable, Sequence
from types import ModuleType

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad._base import EdgePadError
from edge_pad._engine import onnx_library
from edge_pad._format import engine_of
from edge_pad_converter._graph.graph import Cut, Graph
from edge_pad_converter._graph.tflite import graph as tflite_graph
from edge_pad_converter._graph.tflite import quantize as tflite_quantize
from edge_pad_converter._graph.tflite import resizing as tflite_resizing
from edge_pad_converter._graph.tflite.flatbuffer import pack, unpack
from edge_pad_converter._graph.tflite.graph import TfliteGraph


def _onnx(module: str) -> ModuleType:
    onnx_library("onnx"), onnx_library("onnxruntime")  # these say what to install
    return importlib.import_module(f"edge_pad_converter._graph.onnx.{module}")


def open_graph(content: bytes) -> Graph:
    return TfliteGraph(content) if engine_of(content) == "litert" else _onnx("graph").OnnxGraph(content)


def settled_onnx(content: bytes, picture_size: Callable[[], tuple[int, int]]) -> bytes:
    return _onnx("settling").settled(onnx_library("onnx").load_from_string(content), picture_size)


def sized_tflite(content: bytes, picture_size: Callable[[], tuple[int, int]]) -> bytes:
    """`picture_size` is asked only if the model leaves that open, which TFLite stores as a picture of one pixel."""
    main = schema.Model.GetRootAs(content).Subgraphs(0)
    source = main.Tensors(main.Inputs(0)) if main.InputsLength() == 1 else None
    if source is None or source.ShapeSignatureLength() != 4 or source.ShapeLength() != 4:
        return content
    if [(source.ShapeSignature(axis), source.Shape(axis)) for axis in (1, 2)] != [(-1, 1)] * 2:
        return content
    model = unpack(content)
    tensor = model.subgraphs[0].tensors[main.Inputs(0)]
    tensor.shape, tensor.shapeSignature = [1, *picture_size(), source.Shape(3)], None
    return pack(model)


def weights_in(content: bytes) -> list[tuple[int, int]]:
    """The offset and length of each tensor of weights in a model's file."""
    return (tflite_graph if engine_of(content) == "litert" else _onnx("graph")).weights_in(content)


def to_int8(content: bytes, tensors: Sequence[np.ndarray]) -> bytes:
    """The activations' ranges are taken from `tensors`. Inputs and outputs stay float."""
    return (tflite_quantize if engine_of(content) == "litert" else _onnx("quantize")).to_int8(content, tensors)


def to_float16(graph: Graph) -> bytes:
    if not isinstance(graph, TfliteGraph):
        raise EdgePadError("--quantize float16 is for LiteRT alone. For an ONNX model use int8, or neither.")
    return tflite_quantize.to_float16(graph)


def shrunk(graph: Graph, size: tuple[int, int], zoom: bool = False, hidden: Cut | None = None) -> Graph | None:
    """The deepest part of the graph that runs on a smaller picture, behind ops that shrink the input.

    `zoom` first trims the borders, which keeps things nearer to the size at which the model knows them. Where
    dense layers lie between the pictures and `hidden`, they are tried too.
    """
    if isinstance(graph, TfliteGraph):
        return tflite_resizing.shrunk(graph, size, zoom, hidden)
    return _onnx("resizing").shrunk(graph, size, zoom, hidden)
