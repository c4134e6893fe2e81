"""Model files: reading, cutting, resizing, quantizing, timing and building them."""

from edge_pad_converter._graph.classifier import MAX_CHANNELS, Classifier, analyse, find_cut, gives_features
from edge_pad_converter._graph.formats import int8_makers, lift, open_graph, rebuilt, shrunk, to_int8, weights_in
from edge_pad_converter._graph.graph import Cut, Graph, Operator
from edge_pad_converter._graph.layers import Layer, Layers, NotCovered, Shape, products_in, shapes_in
from edge_pad_converter._graph.profile import clock, fastest_of, seconds, shares_after, time_shares, work_of, work_to
from edge_pad_converter._graph.tflite.flatbuffer import Buffer, add_tensor, made, new_op, op_name, pack, unpack
from edge_pad_converter._graph.tflite.graph import TfliteGraph, as_numbers, empty_model
from edge_pad_converter._graph.tflite.ops_builder import Builder, Tensor
from edge_pad_converter._graph.tflite.quantize import CALIBRATION_SAMPLES, to_float16
