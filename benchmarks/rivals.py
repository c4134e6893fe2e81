"""Other ways to run the same model, and edge-pad with other flags, in one race with one thread."""

import contextlib
import importlib.util
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks import publish, speed
from benchmarks.suite import CASES, Result, Suite
from edge_pad._format import Bundle, Tables, read_bundle
from edge_pad._opening import load_classifier
from edge_pad_converter import convert
from edge_pad_converter._fit import Examples, Method
from edge_pad_converter._prepare.options import SCORE_OPTIONS

_CASES = ("digits_dscnn", "flowers_mobilenetv2_int8")  # each takes three more conversions
_SAMPLES = 10_000  # class means need no more


def _class_means(examples: Examples) -> Tables:
    means = np.stack([examples.features[members].mean(0) for members in examples.by_class()])
    return {"weights": means, "bias": -0.5 * np.square(means).sum(1)}


@contextlib.contextmanager
def nearest_class_mean() -> Iterator[None]:
    """E2CM's rule (arXiv 2103.01148) as the score "ncm": Euclidean distance to class means, and no previews."""
    search = "edge_pad_converter._plan.search"
    with (
        mock.patch("edge_pad_converter._prepare.options.SCORE_OPTIONS", (*SCORE_OPTIONS, "ncm")),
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
            convert(
                model,
                data,
                path,
                holdout=holdout,
                labels=labels,
                mean=spec.mean,
                std=spec.std,
                score=score,
                effort="quick",
            )
    return path


def onnx_runtime(content: bytes, path: Path) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime

    if not path.exists():
        path.with_suffix(".tflite").write_bytes(content)
        words = ["--tflite", str(path.with_suffix(".tflite")), "--output", str(path), "--opset", "17"]
        subprocess.run([sys.executable, "-m", "tf2onnx.convert", *words], check=True, capture_output=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(path), options)
    name = session.get_inputs()[0].name
    return lambda tensor: session.run(None, {name: tensor})[0]


def _measure(suite: Suite, name: str) -> Result:
    case, path = CASES[name], suite.bundle(name)[0]
    contenders, truth = speed.contenders_for(suite, name, threads=1)
    bundle, tensors, raws = read_bundle(path), contenders[speed.WHOLE][1], contenders[speed.OURS][1]
    fitting, holdout = (
        speed.fitting_samples(suite, load_classifier(path), case.data, _SAMPLES),
        suite.split(case.data, "val"),
    )
    paths = {
        title: rival_bundle(bundle, score, fitting, holdout, suite.work / f"{name}-{score}.pad")
        for title, score in (("the paper's KL rule", "kl"), ("nearest class mean", "ncm"))
    }
    paths["edge-pad, `--effort quick`"] = suite.bundle(name, "--effort", "quick")[0]
    contenders |= {title: (load_classifier(other).predict, raws) for title, other in paths.items()}
    if importlib.util.find_spec("tf2onnx"):
        contenders["ONNX Runtime"] = (onnx_runtime(bundle.whole_model(), suite.work / f"{name}-onnx.onnx"), tensors)
    answers = speed.answers_of(contenders, truth)
    return {title: times | answers[title] for title, times in speed.times_of(contenders).items()}


def _cell(row: Result | None) -> str:
    return f"{row['speedup']:.2f}x, {row['changed']:.2%}, {row['accuracy']:.2%}" if row else ""


def run(suite: Suite) -> None:
    results = [suite.kept(f"{name}.rivals", partial(_measure, suite, name)) for name in _CASES]
    titles = dict.fromkeys(title for result in results for title in result if title != speed.WHOLE)
    rows = [[title, *(_cell(result.get(title)) for result in results)] for title in titles]
    publish.table("rivals", ["Speed-up, changed, accuracy", *_CASES], rows)
