"""Model files: reading, cutting, resizing, quantizing, timing and building them."""

from edge_pad_converter._graph.classifier import MAX_CHANNELS, Classifier, analyse, find_cut
from edge_pad_converter._graph.flatbuffer import made, pack, unpack
from edge_pad_converter._graph.layers import Layer, Layers, NotCovered, Shape, cuts_in, products_in, shapes_in
from edge_pad_converter._graph.lifting import lift
from edge_pad_converter._graph.lowering import lower
from edge_pad_converter._graph.ops_builder import Builder
from edge_pad_converter._graph.profile import seconds, shares_after, time_shares, work_of, work_to
from edge_pad_converter._graph.quantize import CALIBRATION_SAMPLES, to_float16, to_int8
from edge_pad_converter._graph.resizing import behind_input, shrunk
from edge_pad_converter._graph.tflite import Cut, Graph, empty_model

__all__ = [
    "CALIBRATION_SAMPLES",
    "MAX_CHANNELS",
    "Builder",
    "Classifier",
    "Cut",
    "Graph",
    "Layer",
    "Layers",
    "NotCovered",
    "Shape",
    "analyse",
    "behind_input",
    "cuts_in",
    "empty_model",
    "find_cut",
    "lift",
    "lower",
    "made",
    "pack",
    "products_in",
    "seconds",
    "shapes_in",
    "shares_after",
    "shrunk",
    "time_shares",
    "to_float16",
    "to_int8",
    "unpack",
    "work_of",
    "work_to",
]
