"""Teaching a bundle: adding a class to it. Three seeds, or ten draws of dogs; reported on `test`."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import publish
from benchmarks.suite import CASES, Result, Suite
from edge_pad._base import percent
from edge_pad._datasets import open_samples
from edge_pad._engine import plain_interpreter
from edge_pad._measure import Contender, interleave, ready_tensors
from edge_pad._model import ClassifierModel, recertify
from edge_pad._opening import load_classifier
from edge_pad_converter._write import teachable_bundle
from models import datasets

_SEEDS = range(3)
_NEW_CLASSES = {"trucks": ("cifar10", 9), "cats": ("cifar10", 3), "ankle boots": ("fashion", 9)}
_DOGS = range(2085620, 2113979)  # the WordNet numbers of ImageNet's dog breeds, with which the photos' names begin
_DRAWS = 10


def few(classes: np.ndarray, shots: int, seed: int) -> np.ndarray:
    """`shots` positions for each class, sorted by class as folders are."""
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.permutation(np.flatnonzero(classes == c))[:shots] for c in np.unique(classes)])


def _new_classes(suite: Suite, model: ClassifierModel) -> dict[str, list[np.ndarray]]:
    """For each, pictures to teach from and pictures to report on."""
    photos = np.array([raw for _, raw in open_samples(suite.data / "foreign", model.input.shape).read(model.input)])
    return {
        title: [x[y == index] for x, y in (datasets.load(dataset, split, suite.data) for split in ("val", "test"))]
        for title, (dataset, index) in _NEW_CLASSES.items()
    } | {"any photograph but a flower": [photos[::3], photos[1::3]]}


def _adding(suite: Suite) -> Result:
    model, result = load_classifier(suite.bundle("flowers_mobilenetv2")[0]), {}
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


def _dogs_and_others(suite: Suite) -> tuple[list[Path], list[Path]]:
    photos = sorted((suite.data / "foreign").iterdir())
    dogs = [photo for photo in photos if int(photo.name[1:9]) in _DOGS]
    return dogs, [photo for photo in photos if photo not in dogs]


def _teach_dogs(model: ClassifierModel, dogs: list[Path], seed: int) -> list[Path]:
    """Teach ten, each of another breed, and return the rest."""
    shuffled = [dogs[index] for index in np.random.default_rng(seed).permutation(len(dogs))]
    model.reset()
    for photo in shuffled[:10]:
        model.learn(photo, "dog")
    return shuffled[10:]


def _dogs(suite: Suite) -> Result:
    converted = load_classifier(suite.bundle("flowers_mobilenetv2")[0])
    bare = teachable_bundle(suite.models / CASES["flowers_mobilenetv2_int8"].file, keeps_classes=True)
    (dogs, others), result = _dogs_and_others(suite), {}
    for model, how in ((converted, ""), (ClassifierModel(bare), ", without samples")):
        shares = []
        for seed in range(_DRAWS):
            groups = _teach_dogs(model, dogs, seed), others
            said = [[model.predict(photo) for photo in group] for group in groups]
            shares.append([np.mean([p.label == "dog" and not p.unknown for p in group]) for group in said])
        for title, values in zip(("The other dogs", "The other photos"), np.transpose(shares), strict=True):
            result[title + how] = [values.mean(), values.min(), values.max()]
    return result


def _speed(suite: Suite) -> Result:
    """On flowers alone, after the first draw of dogs."""
    path, dogs = suite.bundle("flowers_mobilenetv2")[0], _dogs_and_others(suite)[0]
    models = {title: load_classifier(path) for title in ("As converted", "Certified again")}
    unseen = _teach_dogs(models["Certified again"], dogs, 0)
    parts = models["As converted"]
    raws, flowers = (
        suite.in_memory(models["As converted"], "flowers")[0],
        suite.samples(models["As converted"], "flowers", "val"),
    )
    holdout = [
        parts.read(photo).reshape(parts.input.shape) for photo in [*map(flowers.get, range(len(flowers))), *unseen]
    ]
    recertify(models["Certified again"], open_samples(np.array(holdout), parts.input.shape))
    contenders: dict[str, Contender] = {title: (model.predict, raws) for title, model in models.items()}
    plain = {
        "whole": parts.bundle.whole_model(),
        "Plain int8": (suite.models / CASES["flowers_mobilenetv2_int8"].file).read_bytes(),
    }
    contenders |= {
        title: (plain_interpreter(content), ready_tensors(content, parts.input, raws))
        for title, content in plain.items()
    }
    times = interleave(contenders, 0)
    result: Result = {}
    for title, model in models.items():
        early = [(raw, said) for raw in raws if (said := model.predict(raw)).exit]
        changed = sum(said.index != model.predict(raw, early_exit=False).index for raw, said in early)
        result[title] = [times["whole"].mean() / times[title].mean(), len(early) / len(raws), changed / len(raws)]
    return {**result, "Plain int8": [times["whole"].mean() / times["Plain int8"].mean(), None, None]}


def run(suite: Suite) -> None:
    for name, measure, heading in (
        ("adding", _adding, ["New class", "Recalled and not unknown", "Flowers right before", "After"]),
        ("dogs", _dogs, ["Called a dog, and not unknown", f"Mean of {_DRAWS} draws", "Least", "Most"]),
    ):
        result = suite.kept(name, partial(measure, suite))
        publish.table(name, heading, [[title, *(f"{100 * v:.1f}" for v in values)] for title, values in result.items()])
    speeds = suite.kept("taught-speed", partial(_speed, suite))
    rows = [[title, f"{speedup:.2f}x", *map(percent, shares)] for title, (speedup, *shares) in speeds.items()]
    publish.table("taught-speed", ["Flowers bundle", "Speed-up", "Leave early", "Changed by exits"], rows)
