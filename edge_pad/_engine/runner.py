"""All that the rest of edge-pad knows of an engine: how to run one stage, or one model file."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine.litert import LitertFunction, LitertRunner, backend, plain_litert
from edge_pad._engine.ncnn import NcnnFunction
from edge_pad._engine.onnx_runtime import OnnxFunction, OnnxRunner, plain_session
from edge_pad._engine.port import Port
from edge_pad._engine.providers import Provider
from edge_pad._format import engine_of


class Runner(Protocol):
    """Write to `input.array`, call `invoke()`, read `outputs`. Not for two threads at once."""

    input: Port
    outputs: list[Port]
    invoke: Callable[[], None]

    def continue_from(self, previous: Any) -> Callable[[np.ndarray], bool]:
        """A feed, like `bind_input`'s, that hands this stage the first output of `previous`, of the same engine."""


class Function(Protocol):
    """A model file as a plain function. Unlike a `Runner`, it takes several inputs, and its shapes may change.

    Not for two threads at once. Its outputs are new arrays, with their axes as the model has them.
    """

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        """For its first input. `shape` is needed where the model leaves that open."""

    def __call__(self, *inputs: np.ndarray) -> list[Port]: ...


def is_onnx(content: bytes, threads: int, delegate: Any) -> bool:
    """Refuses options that do not suit the engine. `delegate` is what `accelerator` gave."""
    if not isinstance(threads, int) or not 1 <= threads <= 256:
        raise EdgePadError(f"The number of threads must be a whole number from 1 to 256, not {threads!r}.")
    onnx = engine_of(content) == "onnx"
    if engine_of(content) == "ncnn" and delegate is not None:
        raise EdgePadError("An NCNN model runs on the processor. Leave out --delegate and --provider.")
    if isinstance(delegate, Provider) and not onnx:
        raise EdgePadError(
            f"The provider {delegate.name} runs ONNX stages, but this bundle's are for LiteRT. Convert the model "
            "again with --engine onnx."
        )
    if onnx and not isinstance(delegate, Provider | None):
        raise EdgePadError("A delegate runs LiteRT stages, but this bundle's are for ONNX Runtime. Use --provider.")
    return onnx


def open_runner(content: bytes, threads: int = 1, delegate: Any = None) -> Runner:
    if is_onnx(content, threads, delegate):
        return OnnxRunner(content, threads, delegate)
    return LitertRunner(content, threads, delegate)


def open_function(content: bytes, threads: int = 1, delegate: Any = None) -> Function:
    if is_onnx(content, threads, delegate):
        return OnnxFunction(content, threads, delegate)
    if engine_of(content) == "ncnn":
        return NcnnFunction(content, threads)
    return LitertFunction(content, threads, delegate)


def plain_interpreter(content: bytes, threads: int = 1, delegate: Any = None) -> Callable[[np.ndarray], np.ndarray]:
    """The baseline for every speed-up: a whole model in its engine, with nothing of ours around it."""
    return (plain_session if is_onnx(content, threads, delegate) else plain_litert)(content, threads, delegate)


def engine_name(engine: str | None, delegate: Any = None) -> str:
    if engine == "litert":
        return backend().__name__.partition(".")[0]
    if engine != "onnx":
        return engine or "a wrapped function"
    return f"onnxruntime on {delegate.name}" if isinstance(delegate, Provider) else "onnxruntime"
