"""A model file as a plain function. Unlike a `Runner`, it takes several inputs, and its shapes may change."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine.litert import open_interpreter
from edge_pad._engine.ncnn import NcnnFunction
from edge_pad._engine.port import Port, does_not_run, scaling_of
from edge_pad._engine.providers import open_session, session_options
from edge_pad._engine.runner import is_onnx
from edge_pad._format import engine_of

_ONNX_TYPES = {"tensor(float)": "f4", "tensor(int8)": "i1", "tensor(uint8)": "u1"}


class Function(Protocol):
    """Not for two threads at once. Its outputs are new arrays, with their axes as the model has them."""

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        """For its first input. `shape` is needed where the model leaves that open."""

    def __call__(self, *inputs: np.ndarray) -> list[Port]: ...


class _LitertFunction:
    def __init__(self, content: bytes, threads: int, delegate: Any) -> None:
        self._interpreter = interpreter = open_interpreter(content, threads, delegate)
        self._inputs = interpreter.get_input_details()
        self._outputs = [(detail["index"], *scaling_of(detail)) for detail in interpreter.get_output_details()]

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        detail = self._inputs[0]
        return Port(np.zeros(shape or detail["shape"], detail["dtype"]), *scaling_of(detail))

    def __call__(self, *inputs: np.ndarray) -> list[Port]:
        interpreter = self._interpreter
        try:
            for detail, array in zip(self._inputs, inputs, strict=True):
                interpreter.set_tensor(detail["index"], array)
            interpreter.invoke()
            return [Port(interpreter.get_tensor(index), scale, zero) for index, scale, zero in self._outputs]
        except (ValueError, RuntimeError) as error:
            raise does_not_run(error) from error


class _OnnxFunction:
    def __init__(self, content: bytes, threads: int, provider: Any) -> None:
        self._session = session = open_session(content, session_options(threads), provider)
        self._names = [tensor.name for tensor in session.get_inputs()]

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        tensor = self._session.get_inputs()[0]
        if tensor.type not in _ONNX_TYPES:
            raise EdgePadError(f"The model takes a {tensor.type}. Export it with a float or an 8-bit input.")
        return Port(np.zeros(shape or tensor.shape, _ONNX_TYPES[tensor.type]))

    def __call__(self, *inputs: np.ndarray) -> list[Port]:
        try:
            outputs = self._session.run(None, dict(zip(self._names, inputs, strict=True)))
        except Exception as error:  # ONNX Runtime's exceptions share no base but this one
            raise does_not_run(error) from error
        return [Port(array) for array in outputs]


def open_function(content: bytes, threads: int = 1, delegate: Any = None) -> Function:
    if is_onnx(content, threads, delegate):
        return _OnnxFunction(content, threads, delegate)
    if engine_of(content) == "ncnn":
        return NcnnFunction(content, threads)
    return _LitertFunction(content, threads, delegate)
