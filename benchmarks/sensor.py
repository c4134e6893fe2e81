"""A sensor from ten pictures: a parking space, five flowers, and the time that teaching takes.

Constants are chosen on the first five days of `parking`, on `foreign` and on five of the videos. Figures are reported
on the last five days, on the flowers of `test` and on the other videos. Each picture runs through the model once.
"""

import itertools
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from benchmarks import publish
from benchmarks.sensor_pictures import COVERS, LIGHT, TURNS, changed
from benchmarks.suite import IMAGENET_MODEL, Result, Suite
from benchmarks.teaching import few
from edge_pad._input import as_pixels
from edge_pad._learn import Lesson, TaughtHead, space
from edge_pad._model import ClassifierModel
from edge_pad._sources import open_recording
from edge_pad_converter._write import teachable_bundle

MODELS = {"MobileNetV2": "stream/imagenet_mobilenetv2_int8.tflite", "MobileNetV1 0.25": IMAGENET_MODEL}
_DRAWS = 20
_FIRST_LATER_DAY, _THIRD_DAY = "2012-12-16", "2012-12-11"
_TUNING_VIDEOS = ("room.mp4", "bottles.mp4", "cars.mp4", "highway.avi", "traffic.flv")
_OTHER_VIDEOS = ("hallway.mpg", "street.mp4", "mouse.mp4", "light_change.avi")
_OTHER_VALUES = {"_LAYOUT_SHARE": (0.0, 0.3, 0.9), "_VIEW_EDGE": (0.18, 0.34)}


class Backbone:
    def __init__(self, path: Path) -> None:
        self.model = ClassifierModel(teachable_bundle(path, keeps_classes=False))
        self.empty = self.model.observer.empty_head(replaces=True)

    def see(self, pictures: Iterable[Any], labels: Iterable[str] = itertools.repeat("")) -> list[Lesson]:
        pairs = zip(pictures, labels, strict=False)
        return [self.model.observer.lesson(self.empty.basis, self.model.read(x), label, None) for x, label in pairs]

    def taught(self, lessons: Sequence[Lesson], shots: int, seed: int) -> TaughtHead:
        return self.empty.with_lessons(lessons[at] for at in few(np.array([x.label for x in lessons]), shots, seed))


def _answers(head: TaughtHead, tests: Sequence[Lesson]) -> tuple[np.ndarray, np.ndarray]:
    """Which are right, and which unknown."""
    said = [head.revise(test.seen, np.zeros(0), 0.0) for test in tests]
    right = [head.labels[one.index] == test.label for one, test in zip(said, tests, strict=True)]
    return np.array(right), np.array([one.novelty > head.basis.usual_alarm for one in said])


def _recognised(head: TaughtHead, tests: Sequence[Lesson]) -> float:
    right, unknown = _answers(head, tests)
    return float(np.mean(right & ~unknown))


def _by_centroid(head: TaughtHead, tests: Sequence[Lesson]) -> float:
    """The nearest class mean by cosine, on the model's features."""
    means = np.array([np.mean([x.seen.unit for x in own], 0) for own in head.by_label.values()])
    best = (np.array([x.seen.unit for x in tests]) @ means.T / np.linalg.norm(means, axis=1)).argmax(1)
    return float(np.mean([head.taught[row] == test.label for row, test in zip(best, tests, strict=True)]))


@dataclass(frozen=True)
class Trial:
    lessons: list[Lesson]  # to draw from
    later: list[Lesson]
    light: list[Lesson]
    strange: list[list[Lesson]]  # covered, turned, another scene

    @classmethod
    def of(cls, net: Backbone, days: tuple[list[Path], list[Path]], scenes: Iterable[Any]) -> "Trial":
        lessons, later = (net.see(files, (file.parent.name for file in files)) for files in days)
        labels = np.array([file.parent.name for file in days[1]])
        some = [
            days[1][at] for label in np.unique(labels) for at in np.resize(np.flatnonzero(labels == label)[::3], 48)
        ]
        pictures = [as_pixels(file) for file in some]
        light = net.see(changed(pictures, LIGHT), (file.parent.name for file in some))
        strange = [changed(pictures, COVERS), changed(pictures[::2], TURNS), scenes]
        return cls(lessons, later, light, [net.see(kind) for kind in strange])

    def figures(self, net: Backbone, draws: int) -> list[float]:
        heads = [net.taught(self.lessons, 5, seed) for seed in range(draws)]
        ours, plain = ([score(head, self.later) for head in heads] for score in (_recognised, _by_centroid))
        light = [np.mean([score(head, self.light) for head in heads]) for score in (_recognised, _by_centroid)]
        flagged = [np.mean([_answers(head, kind)[1] for head in heads]) for kind in self.strange]
        return np.array([np.mean(ours), min(ours), np.mean(plain), min(plain), *light, *flagged]).tolist()


def _days(suite: Suite, split: str, end: str = "9999") -> tuple[list[Path], list[Path]]:
    files = sorted(file for file in (suite.data / "parking").glob("*/*.jpg") if file.name < end)
    return [file for file in files if file.name < split], [file for file in files if file.name >= split]


def _scenes(suite: Suite, videos: Sequence[str], photos: Path) -> list[Any]:
    """As many pieces of other cameras' frames as photographs."""
    pieces = []
    for name in videos:
        for frame in itertools.islice(open_recording(suite.data / "video" / name), 0, 120, 40):
            pieces += [piece for half in np.array_split(frame.rgb(), 2) for piece in np.array_split(half, 4, axis=1)]
    files = sorted(photos.rglob("*.jpg"))
    return [*pieces, *files[:: len(files) // len(pieces)]]


def _parking(suite: Suite, model: str) -> Result:
    net, scenes = Backbone(suite.models / model), _scenes(suite, _OTHER_VIDEOS, suite.split("flowers", "test"))
    days = _days(suite, _FIRST_LATER_DAY)
    trial = Trial.of(net, days, scenes)
    early = [lesson for lesson, file in zip(trial.lessons, days[0], strict=True) if file.name < _THIRD_DAY]
    two_days = Trial(early, trial.later, trial.light, trial.strange)
    return {"five days": trial.figures(net, _DRAWS), "two days": two_days.figures(net, _DRAWS)}


def _constants(suite: Suite) -> Result:
    net, scenes = Backbone(suite.models / MODELS["MobileNetV2"]), _scenes(suite, _TUNING_VIDEOS, suite.data / "foreign")
    trial = Trial.of(net, _days(suite, _THIRD_DAY, end=_FIRST_LATER_DAY), scenes)
    result = {"as chosen": trial.figures(net, 5)}
    for name, values in _OTHER_VALUES.items():
        for value in values:
            with mock.patch.object(space, name, value):
                result[f"{name} = {value}"] = trial.figures(net, 5)
    return result


def _flowers(suite: Suite, model: str) -> list[float]:
    net = Backbone(suite.models / model)
    train, test = (sorted(suite.split("flowers", split).glob("*/*.jpg")) for split in ("train", "test"))
    pool, tests = (net.see(files, (file.parent.name for file in files)) for files in (train[::4], test))
    heads = [net.taught(pool, 10, seed) for seed in range(_DRAWS)]
    scores = [(_answers(head, tests)[0].mean(), _recognised(head, tests), _by_centroid(head, tests)) for head in heads]
    return np.mean(scores, axis=0).tolist()


def _times(suite: Suite) -> Result:
    """Medians, after a first run of the command that compiles the kernels."""
    files, folder, path = _days(suite, _FIRST_LATER_DAY)[0], suite.work / "lessons", suite.work / "sensor.pad"
    drawn = [files[at] for at in few(np.array([file.parent.name for file in files]), 20, 0)]
    for file in drawn[::2]:
        (folder / file.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / file.parent.name)
    model_file = suite.models / MODELS["MobileNetV2"]
    words = [sys.executable, "-m", "edge_pad", "learn", model_file, "--data", folder, "--replace", "-o", path]
    commands = [_timed(partial(subprocess.run, words, check=True, capture_output=True)) for _ in range(4)]
    model, rows = Backbone(model_file).model, []
    model.reset(keep_classes=False)
    for file in drawn[::2] + drawn[1::2]:
        picture = as_pixels(file)
        learning, first = (
            _timed(partial(model.learn, picture, file.parent.name)),
            _timed(partial(model.predict, picture)),
        )
        answer = _timed(partial(model.predict, picture))
        rows.append([answer, learning + first - 2 * answer, _timed(partial(model.save, path))])
    answer, lesson, saving = np.median(rows[20:], axis=0).tolist()
    return {
        "`learn` for 20 pictures, from the command to the bundle": f"{np.median(commands[1:]):.1f} s",
        "An answer": f"{1000 * answer:.0f} ms",
        "One more lesson in a running process, beyond its run of the model": f"{1000 * lesson:.0f} ms",
        "Writing the bundle": f"{1000 * saving:.0f} ms",
    }


def _timed(work: Any) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _shares(figures: Sequence[float]) -> list[str]:
    shown = [f"{100 * figure:.1f}" for figure in figures]
    return [f"{shown[0]} ({shown[1]})", f"{shown[2]} ({shown[3]})", *shown[4:]]


def run(suite: Suite) -> None:
    heading = [
        "Later days, mean (worst draw)", "The same by nearest centroid", "In other light",
        "The same by nearest centroid", "`unknown` if covered", "`unknown` if turned", "`unknown` for another scene",
    ]  # fmt: skip
    columns = {
        f"{title}, lessons from {days}": _shares(figures)
        for title, model in MODELS.items()
        for days, figures in suite.kept(f"sensor-{Path(model).stem}", partial(_parking, suite, model)).items()
    }
    publish.table("sensor", ["Percent", *columns], zip(heading, *columns.values(), strict=True))
    flowers = suite.kept("sensor-flowers", lambda: {title: _flowers(suite, model) for title, model in MODELS.items()})
    rows = [[title, *(f"{100 * share:.1f}" for share in shares)] for title, shares in flowers.items()]
    publish.table("sensor-flowers", ["Five flowers, percent", "Right", "And not `unknown`", "Nearest centroid"], rows)
    tried = suite.kept("sensor-constants", partial(_constants, suite))
    publish.table("sensor-constants", ["First days", *heading], [[name, *_shares(x)] for name, x in tried.items()])
    publish.table("sensor-times", ["MobileNetV2", "Time"], suite.kept("sensor-times", partial(_times, suite)).items())
