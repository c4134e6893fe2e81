"""Pooling a tensor where it lies, on a GPU, so that only the few pooled features are copied back."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edge_pad._engine.pooling import as_grid, cell_width, window_for
from edge_pad._engine.port import Port
from edge_pad._engine.providers import Provider, onnx_library, open_session, session_options
from edge_pad._format import Pooling


def _pooling_model(shape: list[int], port: Port, planar: bool, pooling: Pooling) -> bytes:
    """What `bind_pooling` computes, as ONNX ops."""
    onnx = onnx_library("onnx")
    helper = onnx.helper
    nodes: list[Any] = []

    def op(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def constant(values: Any, dtype: str) -> str:
        return op("Constant", value=onnx.numpy_helper.from_array(np.array(values, dtype)))

    height, width, channels = as_grid(port.array.shape)
    values = op("Cast", "cut", to=onnx.TensorProto.FLOAT)
    if (port.scale, port.zero) != (1, 0):
        values = op("Mul", op("Sub", values, constant(port.zero, "f4")), constant(port.scale, "f4"))
    if planar:
        grid = op("Reshape", values, constant([1, channels, height, width], "i8"))
    else:
        grid = op("Transpose", op("Reshape", values, constant([1, height, width, channels], "i8")), perm=[0, 3, 1, 2])
    (tall, down), (wide, across) = window_for(height, pooling.rows), window_for(width, pooling.columns)
    sources = [grid, op("Abs", grid)] if pooling.magnitudes else [grid]
    means = [op("AveragePool", source, kernel_shape=[tall, wide], strides=[down, across]) for source in sources]
    cells = op("Transpose", op("Concat", *means, axis=1), perm=[0, 2, 3, 1])
    source = helper.make_tensor_value_info("cut", helper.np_dtype_to_tensor_dtype(port.array.dtype), shape)
    graph = helper.make_graph(nodes, "pooling", [source], [helper.make_empty_tensor_value_info(cells)])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8).SerializeToString()


def bind_device_pooling(
    value: Any, port: Port, planar: bool, provider: Provider, pooling: Pooling
) -> tuple[Callable[[], None], np.ndarray]:
    """`value` is the tensor on the device, and `port` describes it."""
    plain = replace(provider, chain=provider.chain[-1:])  # too small a graph to be worth a TensorRT engine
    session = open_session(_pooling_model(value.shape(), port, planar, pooling), session_options(), plain)
    features = np.zeros((1, pooling.rows, pooling.columns, cell_width(port.array.shape, pooling)), np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("cut", value)
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, np.float32, features.shape, features.ctypes.data)
    return partial(session.run_with_iobinding, binding), features.reshape(-1)
