"""One ONNX graph in one session, with its input and outputs bound to memory that stays in place."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, damaged
from edge_pad._engine.pooling import as_grid, cell_width, window_for
from edge_pad._engine.port import Port, does_not_run
from edge_pad._engine.providers import Provider, onnx_library, open_session, session_options
from edge_pad._format import Pooling

# A stage's metadata under this key gives, for each input and output that needs it: [scale, zero, channels first].
PORTS_KEY = "edge_pad.ports"

_TYPES = {"tensor(float)": "f4", "tensor(int8)": "i1", "tensor(uint8)": "u1", "tensor(int16)": "i2"}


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
    """Pools `value` where it lies, on a GPU, so that only the few features are copied back. `port` describes it."""
    plain = replace(provider, chain=provider.chain[-1:])  # too small a graph to be worth a TensorRT engine
    session = open_session(_pooling_model(value.shape(), port, planar, pooling), session_options(), plain)
    features = np.zeros((1, pooling.rows, pooling.columns, cell_width(port.array.shape, pooling)), np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("cut", value)
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, np.float32, features.shape, features.ctypes.data)
    return partial(session.run_with_iobinding, binding), features.reshape(-1)


def _memory(tensor: Any) -> np.ndarray:
    if tensor.type not in _TYPES or not all(isinstance(size, int) for size in tensor.shape):
        raise EdgePadError(f"The model has a {tensor.type} of shape {tensor.shape}. Export it in float32 or int8.")
    return np.zeros(tensor.shape, _TYPES[tensor.type])


def _descriptions(session: Any) -> dict[str, tuple[float, float, bool]]:
    try:
        described = json.loads(session.get_modelmeta().custom_metadata_map.get(PORTS_KEY, "{}"))
        return {name: (float(scale), float(zero), bool(planar)) for name, (scale, zero, planar) in described.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise damaged("a stage's description of its tensors cannot be read") from error


class OnnxRunner:
    """On a GPU, grids of activations stay there: their ports pool on the device, and their arrays are not filled."""

    def __init__(self, content: bytes, threads: int = 1, provider: Provider | None = None) -> None:
        session = self._session = open_session(content, session_options(threads), provider)
        if len(session.get_inputs()) != 1:
            raise EdgePadError(f"A stage has one input, not {len(session.get_inputs())}.")
        self._provider, self._binding = provider, session.io_binding()
        self._values = onnx_library("onnxruntime").OrtValue
        described, (source,) = _descriptions(session), session.get_inputs()
        self._input_name, self.input = source.name, Port(_memory(source), *described.get(source.name, (1.0, 0.0))[:2])
        self._bound_outputs: list[tuple[np.ndarray, Any]] = []  # each one's form, and the value that holds it
        self.outputs = [self._bind_output(tensor, *described.get(tensor.name, ())) for tensor in session.get_outputs()]
        self._source = self._values.ortvalue_from_numpy(self.input.array)
        self._binding.bind_ortvalue_input(self._input_name, self._source)
        self.invoke: Callable[[], None] = partial(session.run_with_iobinding, self._binding)
        if provider:
            self.invoke = self._invoke_on_device
        try:
            self.invoke()
        except Exception as error:  # ONNX Runtime's exceptions share no base but this one
            raise does_not_run(error) from error

    def _bind_output(self, tensor: Any, scale: float = 1.0, zero: float = 0.0, planar: bool = False) -> Port:
        memory = _memory(tensor)
        array = np.moveaxis(memory, 1, -1) if planar and memory.ndim > 2 else memory
        if self._provider and memory.size != max(memory.shape, default=1):
            value = self._values.ortvalue_from_shape_and_type(memory.shape, memory.dtype, self._provider.device)
            pooler = partial(bind_device_pooling, value, Port(array, scale, zero), planar, self._provider)
            port = Port(array, scale, zero, pooler)
        else:
            value, port = self._values.ortvalue_from_numpy(memory), Port(array, scale, zero)
        self._binding.bind_ortvalue_output(tensor.name, value)
        self._bound_outputs.append((memory, value))
        return port

    def _invoke_on_device(self) -> None:
        # Binding is what copies an input to the device, so it is done afresh. A tensor that is there already stays.
        self._binding.bind_ortvalue_input(self._input_name, self._source)
        self._session.run_with_iobinding(self._binding)

    def continue_from(self, previous: Any) -> Callable[[np.ndarray], bool]:
        memory, value = previous._bound_outputs[0]
        if (memory.shape, memory.dtype) != (self.input.array.shape, self.input.array.dtype):
            raise damaged("a stage does not continue the stage before it")
        self._source = value
        self._binding.bind_ortvalue_input(self._input_name, value)
        return lambda raw: True  # nothing is copied


def plain_session(content: bytes, threads: int, provider: Provider | None) -> Callable[[np.ndarray], np.ndarray]:
    """A whole model, called as ONNX Runtime's own examples call it."""
    session = open_session(content, session_options(threads), provider)
    name = session.get_inputs()[0].name
    return lambda tensor: session.run(None, {name: tensor})[0]


class OnnxFunction:
    def __init__(self, content: bytes, threads: int, provider: Any) -> None:
        self._session = session = open_session(content, session_options(threads), provider)
        self._names = [tensor.name for tensor in session.get_inputs()]

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        tensor = self._session.get_inputs()[0]
        if tensor.type not in _TYPES or tensor.type == "tensor(int16)":
            raise EdgePadError(f"The model takes a {tensor.type}. Export it with a float or an 8-bit input.")
        return Port(np.zeros(shape or tensor.shape, _TYPES[tensor.type]))

    def __call__(self, *inputs: np.ndarray) -> list[Port]:
        try:
            outputs = self._session.run(None, dict(zip(self._names, inputs, strict=True)))
        except Exception as error:  # ONNX Runtime's exceptions share no base but this one
            raise does_not_run(error) from error
        return [Port(array) for array in outputs]
