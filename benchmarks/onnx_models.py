"""ONNX models against the whole file in ONNX Runtime, with ONNX Runtime's plain int8 beside them."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import publish
from benchmarks.slowest_path import slowest_path
from benchmarks.suite import Result, Suite
from edge_pad._engine import plain_interpreter
from edge_pad._format import read_bundle
from edge_pad._measure import Contender, interleave, ready_tensors
from edge_pad._opening import load_classifier
from edge_pad_converter._graph import CALIBRATION_SAMPLES, to_int8

# The data set, and how many of its train, val and test samples are used. All of them would take the ViT hours.
_CASES: dict[str, tuple[str, tuple[int | None, ...]]] = {
    "cifar_resnet20": ("cifar10", (None, None, None)),
    "cifar_resnet56": ("cifar10", (None, None, None)),
    "flowers_resnet18": ("flowers", (None, None, None)),
    "flowers_convnext": ("flowers", (None, None, None)),
    "flowers_vit": ("flowers", (250, 300, 150)),
}
_IMAGENET_PIXELS = ("--mean", "123.675,116.28,103.53", "--std", "58.395,57.12,57.375")
_PIXELS = {"flowers_vit": ("--mean", "127.5", "--std", "127.5")}


def _part(suite: Suite, dataset: str, split: str, count: int | None) -> Path:
    """A fixed random part of a split's class folders, as links."""
    whole, folder = suite.split(dataset, split), suite.work / f"{dataset}-{split}-{count}"
    if count is None:
        return whole
    if not folder.exists():
        files = sorted(whole.glob("*/*.jpg"))
        for index in np.random.default_rng(0).permutation(len(files))[:count]:
            (folder / files[index].parent.name).mkdir(parents=True, exist_ok=True)
            (folder / files[index].relative_to(whole)).symlink_to(files[index].resolve())
    return folder


def _file(suite: Suite, name: str) -> Path:
    return next(path for folder in (suite.models, suite.nets) if (path := folder / f"{name}.onnx").exists())


def _converted(suite: Suite, name: str) -> tuple[Path, Result]:
    dataset, (train, val, _) = _CASES[name]
    splits = _part(suite, dataset, "train", train), _part(suite, dataset, "val", val)
    return suite.convert(name, _file(suite, name), *splits, *_PIXELS.get(name, _IMAGENET_PIXELS))


def _measure(suite: Suite, name: str) -> Result:
    (dataset, counts), path = _CASES[name], _converted(suite, name)[0]
    model, bundle = load_classifier(path), read_bundle(path)
    spec, whole = model.input, bundle.whole_model()
    raws = suite.in_memory(model, dataset)[0][: counts[2]]
    fitting = suite.samples(model, dataset, "train")
    chosen = np.random.default_rng(0).permutation(len(fitting))[:CALIBRATION_SAMPLES]
    int8 = to_int8(whole, ready_tensors(whole, spec, [raw for _, raw in fitting.read(spec, chosen)]))
    tensors = ready_tensors(whole, spec, raws)
    runs = {"whole": plain_interpreter(_file(suite, name).read_bytes()), "int8": plain_interpreter(int8)}
    # Answers are noted as the calls are timed, by the input's identity, so that the slow models run only once.
    answers: dict[str, dict[int, int]] = {"whole": {}, "int8": {}, "ours": {}}

    def plain(title: str, tensor: np.ndarray) -> None:
        answers[title][id(tensor)] = int(runs[title](tensor).argmax())

    def ours(raw: np.ndarray) -> None:
        answers["ours"][id(raw)] = model.predict(raw).index

    contenders: dict[str, Contender] = {title: (partial(plain, title), tensors) for title in runs}
    times = interleave({**contenders, "ours": (ours, raws)}, 5)
    said = {title: np.array(list(own.values())) for title, own in answers.items()}
    manifest = bundle.manifest
    exits = [] if manifest.plan is None else manifest.plans[manifest.plan].exits
    return {
        "whole_ms": float(times["whole"].mean() * 1e3),
        "speedup": {title: float(times["whole"].mean() / times[title].mean()) for title in times},
        "changed": {title: float(np.mean(said[title] != said["whole"])) for title in said},
        "exits": list(model.exits),
        "slowest": slowest_path(bundle.network, whole, exits, raws[0], 2),
    }


def run(suite: Suite) -> None:
    rows = []
    for name in _CASES:
        result = suite.kept(f"{name}.onnx", partial(_measure, suite, name))
        ours, int8 = (f"{result['speedup'][title]:.2f}x, {result['changed'][title]:.1%}" for title in ("ours", "int8"))
        gain = result["speedup"]["ours"] / max(result["speedup"]["int8"], 1)
        cells = [f"{result['whole_ms']:.3g} ms", ours, int8, f"**{gain:.2f}x**", f"{result['slowest']:.2f}"]
        summary = _converted(suite, name)[1]
        rows.append([name, *cells, f"{summary['seconds']:.0f} s, {summary['peak_gb']:.1f} GB"])
    heading = ["Model", "Whole model", "edge-pad, changed", "Plain int8, changed", "Against best plain"]
    publish.table("onnx", [*heading, "Slowest path", "Conversion"], rows)
