"""One .tflite in one interpreter, with its input and outputs as arrays that stay in place."""

import ctypes
import importlib
import threading
import timeit
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, damaged, without_native_stderr
from edge_pad._engine.port import Port, does_not_run, scaling_of

# A graph of these ops alone keeps no state and has static shapes, so its tensors never move after allocation.
_STATIC_OPS = frozenset({
    "ABS", "ADD", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DELEGATE", "DEPTHWISE_CONV_2D", "DEQUANTIZE", "DIV",
    "ELU", "EXPAND_DIMS", "FULLY_CONNECTED", "GELU", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "MAXIMUM", "MAX_POOL_2D",
    "MEAN", "MINIMUM", "MUL", "PAD", "PRELU", "QUANTIZE", "REDUCE_MAX", "RELU", "RELU6", "RESHAPE", "RESIZE_BILINEAR",
    "SOFTMAX", "SQUEEZE", "SUB", "TANH", "TRANSPOSE",
})  # fmt: skip

_SHORT = 1e-3  # seconds; a longer stage always gains from more threads
_WAKING = 50e-6  # seconds that workers take to wake from a longer sleep than those of a timing loop

_first_opening = threading.Lock()  # taken once, and never released

EDGE_TPU_OP = b"edgetpu-custom-op"
# A model that holds this op cannot even be opened without its delegate. `load` puts that here while it converts one.
edge_tpu_delegate: ContextVar[Any] = ContextVar("edge_tpu_delegate", default=None)


@cache
def backend() -> ModuleType:
    for package in ("ai_edge_litert", "tflite_runtime"):
        try:
            return importlib.import_module(f"{package}.interpreter")
        except ImportError:
            continue
    raise EdgePadError("No TFLite interpreter can be imported. Install ai-edge-litert, or tflite-runtime with numpy<2.")


def _load_delegate(delegate: Any) -> Any:
    if callable(delegate):
        return delegate()
    try:
        return backend().load_delegate(str(delegate))
    except (OSError, ValueError, AttributeError) as error:
        raise EdgePadError(f"Cannot load the delegate {delegate}: {error}. Give a TFLite delegate library.") from error


def open_interpreter(content: bytes, threads: int = 1, delegate: Any = None) -> Any:
    """An allocated interpreter. `delegate` is a library's path, or a function that makes one delegate."""
    if delegate is None and EDGE_TPU_OP in content and (delegate := edge_tpu_delegate.get()) is None:
        raise EdgePadError(
            "This model is compiled for the Edge TPU. Give it to watch, run, eval or bench with --delegate "
            "libedgetpu.so.1. For the processor, give the .tflite that went into edgetpu_compiler."
        )
    delegates = None if delegate is None else [_load_delegate(delegate)]
    runtime = backend()
    try:
        interpreter = runtime.Interpreter(model_content=content, num_threads=threads, experimental_delegates=delegates)
        # LiteRT announces XNNPACK on stderr, once in each process, and has no setting for that.
        is_first = delegate is None and _first_opening.acquire(blocking=False)
        with without_native_stderr() if is_first else nullcontext():
            interpreter.allocate_tensors()
    except (ValueError, RuntimeError, MemoryError) as error:
        if "Flex" in str(error) or "Select TensorFlow op" in str(error):
            raise EdgePadError(
                "This .tflite needs TensorFlow's Flex ops, which the device runtime lacks. Give the Keras model "
                "(.keras or .h5) instead: edge-pad converts it at batch size 1, where LSTMs need no Flex ops."
            ) from error
        too_old = "find op for builtin opcode" in str(error)
        remedy = " The model needs a newer runtime: install the newest ai-edge-litert." if too_old else ""
        name = runtime.__name__.partition(".")[0]
        raise EdgePadError(f"{name} cannot run this model: {str(error).strip()}{remedy}") from error
    return interpreter


def _settled(content: bytes, threads: int, delegate: Any) -> Any:
    """An interpreter that has run once, which settles every shape and buffer."""
    interpreter = open_interpreter(content, threads, delegate)
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    if len(inputs) != 1 or not outputs:
        raise EdgePadError(f"A stage has one input and at least one output, not {len(inputs)} and {len(outputs)}.")
    try:
        interpreter.set_tensor(inputs[0]["index"], np.zeros(inputs[0]["shape"], inputs[0]["dtype"]))
        interpreter.invoke()
    except (ValueError, RuntimeError) as error:
        raise does_not_run(error) from error
    return interpreter


def _seconds(interpreter: Any) -> float:
    first = timeit.timeit(interpreter.invoke, number=1)
    return first if first > 10 * _SHORT else min(timeit.repeat(interpreter.invoke, number=1, repeat=5))


def _with_useful_threads(content: bytes, threads: int, delegate: Any) -> Any:
    """Each interpreter has workers of its own, which sleep between runs. A short stage is over before they wake."""
    interpreter = _settled(content, threads, delegate)
    if threads == 1 or delegate is not None or (together := _seconds(interpreter)) > _SHORT:
        return interpreter
    alone = _settled(content, 1, None)
    return interpreter if together + _WAKING < _seconds(alone) else alone


class LitertRunner:
    def __init__(self, content: bytes, threads: int = 1, delegate: Any = None) -> None:
        interpreter = self._interpreter = _with_useful_threads(content, threads, delegate)
        details = interpreter.get_input_details() + interpreter.get_output_details()
        self._indices = [detail["index"] for detail in details]
        in_place = delegate is None and all(op["op_name"] in _STATIC_OPS for op in interpreter._get_ops_details())
        try:
            self.input, *self.outputs = [self._port(detail, in_place) for detail in details]
        except (ValueError, RuntimeError) as error:
            raise EdgePadError(f"The model's input or output cannot be read: {str(error).strip()}") from error
        self.invoke: Callable[[], None] = interpreter.invoke if in_place else self._invoke_with_copies

    def continue_from(self, previous: Any) -> Callable[[np.ndarray], bool]:
        source, target = previous.outputs[0].array, self.input.array
        if (source.shape, source.dtype) != (target.shape, target.dtype):
            raise damaged("a stage does not continue the stage before it")

        def carry(raw: np.ndarray) -> bool:
            target[...] = source
            return True

        return carry

    def _port(self, detail: dict[str, Any], in_place: bool) -> Port:
        array = self._interpreter.get_tensor(detail["index"])
        if in_place:
            # The interpreter refuses to run while one of its own views is alive, so view the memory by address.
            address = self._interpreter.tensor(detail["index"])().ctypes.data
            memory: Any = (ctypes.c_byte * array.nbytes).from_address(address)
            memory.owner = self._interpreter
            array = np.frombuffer(memory, array.dtype).reshape(array.shape)
        return Port(array, *scaling_of(detail))

    def _invoke_with_copies(self) -> None:
        interpreter = self._interpreter
        interpreter.reset_all_variables()  # a fused LSTM would otherwise remember the previous sample
        interpreter.set_tensor(self._indices[0], self.input.array)
        interpreter.invoke()
        for index, port in zip(self._indices[1:], self.outputs, strict=True):
            port.array[...] = interpreter.get_tensor(index)


def plain_litert(content: bytes, threads: int, delegate: Any) -> Callable[[np.ndarray], np.ndarray]:
    """A whole model, called as TFLite's own examples call it."""
    interpreter = open_interpreter(content, threads, delegate)
    source, sink = interpreter.get_input_details()[0]["index"], interpreter.get_output_details()[0]["index"]

    def run(tensor: np.ndarray) -> np.ndarray:
        interpreter.set_tensor(source, tensor)
        interpreter.invoke()
        return interpreter.get_tensor(sink)

    return run


class LitertFunction:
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
