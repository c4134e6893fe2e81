"""Other ways to run the same model."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import numpy as np

from edge_pad._format import Bundle, Tables
from edge_pad_converter import convert
from edge_pad_converter._fit import Examples, Method


def _class_means(examples: Examples) -> Tables:
    means = np.stack([examples.features[members].mean(0) for members in examples.by_class()])
    return {"weights": means, "bias": -0.5 * np.square(means).sum(1)}


@contextlib.contextmanager
def nearest_class_mean() -> Iterator[None]:
    """E2CM's rule (arXiv 2103.01148) as the score "ncm": Euclidean distance to class means, and no previews."""
    search = "edge_pad_converter._plan.search"
    with (
        mock.patch("edge_pad_converter._prepare.options.SCORE_OPTIONS", ("ncm",)),
        mock.patch(f"{search}.methods_for", return_value=[Method("ridge", "ncm", _class_means)]),
        mock.patch(f"{search}.previews", return_value=[]),
    ):
        yield


def rival_bundle(ours: Bundle, score: str, data: object, holdout: Path, path: Path) -> Path:
    """Our planner, kernels and bound with another score, so that only the rule differs."""
    if not path.exists():
        model, spec = path.with_suffix(".tflite"), ours.manifest.input
        model.write_bytes(ours.whole_model())
        labels = ours.manifest.labels
        with nearest_class_mean() if score == "ncm" else contextlib.nullcontext():
            convert(model, data, path, holdout=holdout, labels=labels, mean=spec.mean, std=spec.std, score=score)
    return path


def onnx_runtime(content: bytes, path: Path, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    if not path.exists():
        path.with_suffix(".tflite").write_bytes(content)
        words = ["--tflite", str(path.with_suffix(".tflite")), "--output", str(path), "--opset", "17"]
        subprocess.run([sys.executable, "-m", "tf2onnx.convert", *words], check=True, capture_output=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its idle threads would otherwise go on spinning, and take a core from whoever is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(str(path), options)
    name = session.get_inputs()[0].name
    return lambda tensor: session.run(None, {name: tensor})[0]
