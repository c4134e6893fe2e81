"""Model files: reading, cutting, resizing, quantizing, timing and building them."""

from edge_pad_converter._graph.classifier import MAX_CHANNELS, Classifier, analyse, find_cut
from edge_pad_converter._graph.flatbuffer import made, pack, unpack
from edge_pad_converter._graph.ops_builder import Builder
from edge_pad_converter._graph.profile import seconds, time_shares
from edge_pad_converter._graph.quantize import CALIBRATION_SAMPLES, to_float16, to_int8
from edge_pad_converter._graph.resizing import shrunk
from edge_pad_converter._graph.tflite import Cut, Graph, empty_model

__all__ = [
    "CALIBRATION_SAMPLES",
    "MAX_CHANNELS",
    "Builder",
    "Classifier",
    "Cut",
    "Graph",
    "analyse",
    "empty_model",
    "find_cut",
    "made",
    "pack",
    "seconds",
    "shrunk",
    "time_shares",
    "to_float16",
    "to_int8",
    "unpack",
]
