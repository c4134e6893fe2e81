"""A model file as a plain function. Unlike a `Runner`, it takes several inputs, and its shapes may change."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine.litert import open_interpreter
from edge_pad._engine.port import Port
from edge_pad._engine.providers import open_session, session_options
from edge_pad._engine.runner import is_onnx

_ONNX_TYPES = {"tensor(float)": "f4", "tensor(int8)": "i1", "tensor(uint8)": "u1"}


class Function(Protocol):
    """Not for two threads at once. Its outputs are new arrays, with their axes as the model has them."""

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        """For its first input. `shape` is needed where the model leaves that open."""

    def __call__(self, *inputs: np.ndarray) -> list[Port]: ...


def _does_not_run(error: Exception) -> EdgePadError:
    return EdgePadError(f"The model does not run: {' '.join(str(error).split())[:400]}")


def _scaling(detail: dict[str, Any]) -> tuple[float, float]:
    scale, zero = detail["quantization"]
    return (float(scale), float(zero)) if scale and np.dtype(detail["dtype"]).kind != "f" else (1.0, 0.0)


class _LitertFunction:
    def __init__(self, content: bytes, threads: int, delegate: Any) -> None:
        self._interpreter = interpreter = open_interpreter(content, threads, delegate)
        self._inputs = interpreter.get_input_details()
        self._outputs = [(detail["index"], *_scaling(detail)) for detail in interpreter.get_output_details()]

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        detail = self._inputs[0]
        return Port(np.zeros(shape or detail["shape"], detail["dtype"]), *_scaling(detail))

    def __call__(self, *inputs: np.ndarray) -> list[Port]:
        interpreter = self._interpreter
        try:
            for detail, array in zip(self._inputs, inputs, strict=True):
                interpreter.set_tensor(detail["index"], array)
            interpreter.invoke()
            return [Port(interpreter.get_tensor(index), scale, zero) for index, scale, zero in self._outputs]
        except (ValueError, RuntimeError) as error:
            raise _does_not_run(error) from error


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
            raise _does_not_run(error) from error
        return [Port(array) for array in outputs]


def open_function(content: bytes, threads: int = 1, delegate: Any = None) -> Function:
    if not isinstance(threads, int) or not 1 <= threads <= 256:
        raise EdgePadError(f"The number of threads must be a whole number from 1 to 256, not {threads!r}.")
    return (_OnnxFunction if is_onnx(content, delegate) else _LitertFunction)(content, threads, delegate)
