"""Teaching a bundle: replacing its classes, and adding one. Three seeds; reported on `test`."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import edge_pad
from benchmarks import publish
from benchmarks.suite import IMAGENET_MODEL, Result, Suite
from edge_pad._data import open_samples
from edge_pad._model import parts_of
from models import datasets

_SEEDS = range(3)
_SHOTS = (5, 10, 20)
_NEW_CLASSES = {"trucks": ("cifar10", 9), "cats": ("cifar10", 3), "ankle boots": ("fashion", 9)}


def few(classes: np.ndarray, shots: int, seed: int) -> np.ndarray:
    """`shots` positions for each class, sorted by class as folders are."""
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(np.flatnonzero(classes == c))[:shots] for c in np.unique(classes)])


def _replacing(suite: Suite) -> Result:
    """The bundle is converted on other photographs, so it has seen no flower before the lesson."""
    model_path, photos = suite.models / IMAGENET_MODEL, suite.data / "foreign"
    model = edge_pad.load(
        suite.convert("imagenet", model_path, photos, suite.split("cifar10", "val"), "--max-slowdown", "1")[0]
    )
    raws, names, features = {}, {}, {}
    for split in ("train", "val", "test"):
        samples = open_samples(suite.split("flowers", split), parts_of(model).input.shape)
        raws[split], names[split] = [raw for _, raw in samples.read(parts_of(model).input)], np.array(samples.tags)
        rows = [
            parts_of(model).predictor.cascade.final.features.copy()
            for raw in raws[split]
            if model.predict(raw, early_exit=False)
        ]
        features[split] = np.array(rows)
    units = {split: normalize(rows) for split, rows in features.items()}

    def trial(rows: np.ndarray) -> list[float]:
        model.reset(keep_classes=False)
        for row in rows:
            model.learn(raws["train"][row], str(names["train"][row]))
        taught = np.mean([model.predict(raw).label for raw in raws["test"]] == names["test"])
        classes = np.unique(names["train"])
        means = normalize([units["train"][rows][names["train"][rows] == name].mean(0) for name in classes])
        imprinted = np.mean(classes[(units["test"] @ means.T).argmax(1)] == names["test"])
        fits = [
            (LogisticRegression(C=c, max_iter=500).fit(x["train"][rows], names["train"][rows]), x)
            for x in (features, units)
            for c in np.logspace(-3, 3, 7)
        ]
        best, x = max(fits, key=lambda fit: fit[0].score(fit[1]["val"], names["val"]))
        return [float(taught), float(imprinted), best.score(x["test"], names["test"])]

    means = [np.mean([trial(few(names["train"], shots, seed)) for seed in _SEEDS], axis=0) for shots in _SHOTS]
    titles = ("`edge-pad learn --replace`", "Nearest class mean (imprinting)", "Logistic regression, tuned on `val`")
    return dict(zip(titles, np.transpose(means).tolist(), strict=True))


def _new_classes(suite: Suite, model: edge_pad.Model) -> dict[str, list[np.ndarray]]:
    """For each, pictures to teach from and pictures to report on."""
    photos = np.array(
        [
            raw
            for _, raw in open_samples(suite.data / "foreign", parts_of(model).input.shape).read(parts_of(model).input)
        ]
    )
    return {
        title: [x[y == index] for x, y in (datasets.load(dataset, split, suite.data) for split in ("val", "test"))]
        for title, (dataset, index) in _NEW_CLASSES.items()
    } | {"any photograph but a flower": [photos[::3], photos[1::3]]}


def _adding(suite: Suite) -> Result:
    model, result = edge_pad.load(suite.bundle("flowers_mobilenetv2")[0]), {}
    raws, truth = suite.in_memory(model, "flowers")
    before = np.mean([model.predict(raw).index for raw in raws] == truth)
    for title, (lessons, tests) in _new_classes(suite, model).items():
        runs = []
        for seed in _SEEDS:
            model.reset()
            for picture in np.random.default_rng(seed).permutation(lessons)[:10]:
                model.learn(picture, title)
            found = [said.label == title and not said.unknown for said in map(model.predict, tests[:200])]
            runs.append([np.mean(found), before, np.mean([model.predict(raw).index for raw in raws] == truth)])
        result[title] = np.mean(runs, axis=0).tolist()
    return result


def run(suite: Suite) -> None:
    for name, measure, heading in (
        ("replacing", _replacing, ["Flowers, samples a class", *map(str, _SHOTS)]),
        ("adding", _adding, ["New class", "Recalled and not unknown", "Flowers right before", "After"]),
    ):
        result = suite.kept(name, partial(measure, suite))
        publish.table(name, heading, [[title, *(f"{100 * v:.1f}" for v in values)] for title, values in result.items()])
