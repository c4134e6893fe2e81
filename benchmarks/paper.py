"""The PAD paper's experiments (Meegahapola et al., arXiv 1907.02711), run through the product."""

import json
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from benchmarks import publish
from benchmarks.suite import Result, Suite
from edge_pad._datasets import open_samples
from edge_pad._measure import accuracy_at, evaluate, observe
from edge_pad._opening import load_classifier
from edge_pad_converter import convert
from edge_pad_converter._model_files import open_model
from models import datasets
from models.train import RECIPES

# The paper's own figures, in percent.
TABLE_3 = {"LeNet-MNIST": (99.4, 99.1, 96.3), "LeNet-CIFAR5": (80, 79, 76)}
TABLE_4 = {
    "MA1": (99.03, 98.40, 98.27, 97.88, 99.34),
    "MA2": (99.44, 99.17, 99.04, 98.82, 99.59),
    "MA3": (99.56, 99.31, 99.15, 99.08, 99.66),
    "CA1": (88.17, 88.11, 88.24, 86.85, 89.63),
    "CA2": (89.31, 84.11, 84.05, 79.25, 92.95),
    "CA3": (92.75, 89.11, 85.74, 78.31, 94.97),
    "FMA1": (91.81, 91.22, 91.32, 89.77, 93.23),
}
TABLE_5 = {
    "notMNIST": (100.00, 99.98, 99.98),
    "Fashion-MNIST": (79.77, 97.69, 79.27),
    "Modified-MNIST": (41.74, 98.32, 41.71),
    "MNIST": (0.68, 15.36, 0.89),
}
ALPHA, BETA = 0.95, 0.65

# Networks that others trained to the end, with their pixels' means and deviations.
_IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_RESNETS = {"ResNet-20": ("cifar_resnet20.onnx", *_IMAGENET), "ResNet-56": ("cifar_resnet56.onnx", *_IMAGENET)}

_RULES = {"softmax": "Softmax", "kl": "KL", "z": "Z", "ensand": "EnsAND", "ensopt": "EnsOPT"}
_ALWAYS = 1e30  # a threshold that lets every sample leave


def _tflite(suite: Suite, name: str) -> Path:
    path = suite.work / f"{name}.tflite"
    if not path.exists():
        path.write_bytes(open_model(suite.net(name)).content)
    return path


def bundle(suite: Suite, name: str) -> Path:
    """With tables at the paper's layer, and an exit that nothing takes."""
    path = suite.work / f"{name}.pad"
    if not path.exists():
        train, val = (suite.split(RECIPES[name].dataset, split) for split in ("train", "val"))
        convert(_tflite(suite, name), train, path, holdout=val, mean=0, at="prior", score="kl", threshold=0)
    return path


def _accuracies(suite: Suite, name: str) -> Result:
    model = load_classifier(bundle(suite, name))
    assert model.bundle.manifest.final.layer == "prior"
    return evaluate(model, suite.samples(model, RECIPES[name].dataset))["paper_rules"]


def _lossless_accuracies(suite: Suite, name: str) -> Result:
    """The tables come from 5,000 training pictures. An exit that nothing takes spares the search for a plan."""
    (file, mean, std), path = _RESNETS[name], suite.work / f"{name}-lossless.pad"
    with np.load(suite.data / "cifar10_lossless.npz") as arrays:
        train, test = ((arrays[f"x_{split}"], arrays[f"y_{split}"]) for split in ("train", "test"))
    convert(suite.models / file, train, path, mean=mean, std=std, at="GlobalAveragePool", score="kl", threshold=0)
    model = load_classifier(path)
    return evaluate(model, open_samples(test, model.input.shape))["paper_rules"]


def lossless_table(suite: Suite) -> None:
    results = {name: suite.kept(f"{name}.paper", partial(_lossless_accuracies, suite, name)) for name in _RESNETS}
    rows = [[name, *(f"{100 * ours[rule]:.2f}" for rule in _RULES)] for name, ours in results.items()]
    publish.table("paper-lossless", ["Network", *_RULES.values()], rows)


def _by_depth(suite: Suite) -> Result:
    train, val, test = (datasets.load("cifar10", split, suite.data) for split in ("train", "val", "test"))
    path, result = suite.work / "depth.pad", {}
    for layer in (*(f"depth{depth}" for depth in range(1, 7)), "prior"):
        row = result[layer] = dict[str, float]()
        for score in ("kl", "z"):
            options = {"at": layer, "score": score, "threshold": _ALWAYS}
            convert(_tflite(suite, "CA2"), train, path, holdout=val[0][::20], mean=0, **options)  # type: ignore[arg-type]
            row[score] = float(np.mean([said.index for said in map(load_classifier(path).predict, test[0])] == test[1]))
    return result


def _cluttered_digits(suite: Suite) -> np.ndarray:
    """Our stand-in for Modified-MNIST: test digits laid over grey photographs."""
    digits, photos = (datasets.load(name, "test", suite.data)[0] for name in ("mnist", "cifar10"))
    backgrounds = photos[: len(digits), 2:-2, 2:-2].mean(3, keepdims=True)
    return np.maximum(digits, backgrounds).astype(np.uint8)


def _observed(suite: Suite) -> dict[str, dict[str, np.ndarray]]:
    model = load_classifier(bundle(suite, "MA3"))
    sets = [
        suite.data / "notmnist.npz",
        suite.split("fashion", "test"),
        _cluttered_digits(suite),
        suite.split("mnist", "test"),
    ]
    return {
        name: observe(model, open_samples(data, model.input.shape)) for name, data in zip(TABLE_5, sets, strict=True)
    }


def _rejections(seen: dict[str, np.ndarray], beta: float) -> list[float]:
    doubted, far = seen["largest_output"] < ALPHA, seen["kl"] > beta
    return [doubted.mean(), far.mean(), (doubted & far).mean()]


def _rotation_plot(suite: Suite) -> Figure:
    model, (x, y) = load_classifier(bundle(suite, "MA1")), datasets.load("mnist", "test", suite.data)
    one, angles = Image.fromarray(x[y == 1][0, ..., 0]), np.arange(-90, 91, 5)
    turned = [one.rotate(angle, Image.Resampling.BILINEAR) for angle in angles.tolist()]
    said = [model.predict(picture, scores=True) for picture in turned]
    figure = Figure((10, 3.8), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, title, values in zip(
        panels, ("softmax", "KL score"), ([p.output for p in said], [p.kl for p in said]), strict=True
    ):
        axes.plot(angles, np.array(values), label=list(model.labels))
        axes.set(xlabel="rotation of a 1, in degrees", ylabel=title, xticks=angles[::6])
        strip = axes.inset_axes((0, 1.02, 1, 0.16))
        strip.imshow(np.hstack([np.asarray(picture) for picture in turned[::3]]), cmap="gray_r")
        strip.axis("off")
    panels[1].legend(title="class", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure


def _coverage_plot(seen: dict[str, np.ndarray], truth: np.ndarray) -> Figure:
    figure, shares = Figure((6.5, 3.4), layout="constrained"), np.linspace(0.5, 1, 251)
    axes = figure.subplots()
    rules = {
        "softmax": ("whole", seen["largest_output"]),
        "KL": ("kl_answer", -seen["kl"]),
        "Z": ("z_answer", -seen["z"]),
    }
    for title, (answers, sureness) in rules.items():
        axes.plot(
            100 * shares, 100 * np.array(accuracy_at(shares.tolist(), sureness, seen[answers] == truth)), label=title
        )
    axes.set(xlabel="coverage, %", ylabel="accuracy of the answered, %")
    axes.legend(frameon=False)
    return figure


def _beside(ours: list[float], theirs: tuple[float, ...]) -> list[str]:
    return [f"{100 * own:.2f} ({other:g})" for own, other in zip(ours, theirs, strict=False)]


def run(suite: Suite) -> None:
    for title, table, count in (("paper-4", TABLE_4, 5), ("paper-3", TABLE_3, 3)):
        rows = []
        for name, theirs in table.items():
            ours = suite.kept(f"{name}.paper", partial(_accuracies, suite, name))
            epochs = json.loads(suite.net(name).with_suffix(".json").read_text())["epochs"]
            rows.append([name, epochs, *_beside([ours[rule] for rule in _RULES], theirs)])
        publish.table(title, ["Network", "Epochs", *list(_RULES.values())[:count]], rows)
    lossless_table(suite)

    depths = suite.kept("depth", partial(_by_depth, suite))
    heading = ["CA2", *(f"conv {depth}" for depth in range(1, 7)), "flattened"]
    publish.table(
        "paper-depth", heading, [[_RULES[s], *(f"{100 * d[s]:.1f}" for d in depths.values())] for s in ("kl", "z")]
    )

    seen, model = _observed(suite), load_classifier(bundle(suite, "MA3"))
    matched = float(
        np.quantile(observe(model, suite.samples(model, "mnist", "val"))["kl"], 1 - TABLE_5["MNIST"][1] / 100)
    )
    publish.table(
        "paper-5",
        ["Rejected, %", "S1", "S2", "S3", f"S2 at β = {matched:.2f}"],
        [
            [name, *_beside(_rejections(seen[name], BETA), theirs), f"{100 * _rejections(seen[name], matched)[1]:.2f}"]
            for name, theirs in TABLE_5.items()
        ],
    )
    publish.figure("rotation", _rotation_plot(suite))
    publish.figure("coverage", _coverage_plot(seen["MNIST"], datasets.load("mnist", "test", suite.data)[1]))
