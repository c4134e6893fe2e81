"""Where ONNX Runtime runs a stage, and opening a session there."""

import hashlib
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError, import_extra, require_choice

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"


@dataclass(frozen=True)
class Provider:
    """An accelerator for ONNX stages. It travels where a LiteRT stage's delegate does."""

    name: str
    chain: tuple[str, ...]  # ONNX Runtime's providers: the first takes every op that it can
    device: str  # where the tensors between stages stay


_PROVIDERS = {
    "cpu": None,
    "cuda": Provider("cuda", (_CUDA,), "cuda"),
    "tensorrt": Provider("tensorrt", (_TENSORRT, _CUDA), "cuda"),
}
PROVIDER_NAMES = tuple(_PROVIDERS)


def accelerator(delegate: Any, provider: str) -> Any:
    """What the user's two options come to: a delegate, a `Provider`, or None for the plain CPU."""
    require_choice("The provider", provider, PROVIDER_NAMES)
    if delegate is not None and _PROVIDERS[provider]:
        raise EdgePadError("A delegate is for LiteRT bundles, and a provider for ONNX ones. Give one of them.")
    return _PROVIDERS[provider] or delegate


@cache
def onnx_library(name: str) -> Any:
    return import_extra(name, "onnx", "ONNX models need the onnx extra")


def provider_settings(provider: Provider | None, content: bytes) -> list[tuple[str, dict[str, Any]]]:
    """TensorRT takes minutes to build an engine, so they are kept between runs, in a folder for each graph's content.

    ONNX Runtime names an engine after the graph's tensors, not its weights: a retrained model would get the old one.
    """
    chain: dict[str, dict[str, Any]] = {name: {} for name in (provider.chain if provider else (_CPU,))}
    if _TENSORRT in chain:
        key = hashlib.sha256(onnx_library("onnxruntime").__version__.encode() + content).hexdigest()[:32]
        try:
            folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edge-pad", "tensorrt", key)
            folder.mkdir(parents=True, exist_ok=True)
        except (OSError, RuntimeError):  # no writable home
            return list(chain.items())  # then they are built at every start
        chain[_TENSORRT] = {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)}
    return list(chain.items())


def _missing(provider: Provider, cause: str) -> EdgePadError:
    return EdgePadError(
        f"The provider {provider.name} cannot be used: {cause}. Install a GPU build of ONNX Runtime that matches "
        "this machine's CUDA and TensorRT (docs/jetson.md says where), or use the provider cpu."
    )


def session_options(threads: int = 1) -> Any:
    options = onnx_library("onnxruntime").SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4  # errors reach us as exceptions
    # Each stage has its own threads. Those of an idle stage must not spin, and take the cores from the next one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A stage holds all its weights. One that names a file must not get it.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    return options


def open_session(content: bytes, options: Any, provider: Provider | None = None) -> Any:
    runtime = onnx_library("onnxruntime")
    if provider and provider.chain[0] not in runtime.get_available_providers():
        raise _missing(provider, f"this ONNX Runtime has only {', '.join(runtime.get_available_providers())}")
    settings = provider_settings(provider, content)
    try:
        session = runtime.InferenceSession(content, options, settings, enable_fallback=False)
    except Exception as error:  # its exceptions share no base but this one
        raise EdgePadError(f"ONNX Runtime cannot run this model: {' '.join(str(error).split())[:400]}") from error
    if provider and session.get_providers()[0] != provider.chain[0]:
        raise _missing(provider, "its libraries did not load")
    return session
