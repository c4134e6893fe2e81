"""Streams against a plain script, and against simpler ways to skip frames."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from msgspec.structs import replace

from benchmarks import publish
from benchmarks.streams_play import FRAMES, plain_script, play, race, there_and_back, with_decoding
from benchmarks.streams_rivals import every_nth_keys, least_computed, motion_gate_seconds, motion_keys
from benchmarks.suite import Result, Suite
from edge_pad._model import Model, load
from edge_pad._sources import Video
from edge_pad._tasks import Question
from edge_pad_converter import convert

MODELS: dict[str, dict[str, Any]] = {"person_float": {"std": 255}, "imagenet_mobilenetv2_int8": {}}
BUSY = ("room.mp4", "bottles.mp4", "cars.mp4", "hallway.mpg", "highway.avi", "street.mp4", "traffic.flv")
QUIET = "mouse.mp4"
SEEDS, SLOW_SEEDS = 5, 2  # the MobileNet takes minutes for each seed on a busy clip

_MODES = {"default": "", "ties": ", ties forgiven"}
_SIZES = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))


def _file(suite: Suite, name: str) -> Path:
    return suite.models / "stream" / f"{name}.tflite"


def _model(suite: Suite, name: str, filter: Any = None) -> Model:
    path = suite.work / f"stream-{name}-{filter}.pad"
    if not path.exists():
        convert(_file(suite, name), None, path, filter=filter, **MODELS[name])
    return load(path)


def _measure_clip(suite: Suite, name: str, clip: str) -> Result:
    model, script, path = _model(suite, name), plain_script(_file(suite, name)), suite.data / "video" / clip
    frames = [shot.rgb() for shot in Video(path)]
    order, said = there_and_back(len(frames)), [model.predict(frame) for frame in frames]
    played, whole = [frames[number] for number in order], [said[number] for number in order]
    rivals = {"nth": every_nth_keys(FRAMES), "motion": motion_keys(frames, order)}
    result: Result = {"motion_ms": 1e3 * motion_gate_seconds(frames[:1000])}
    answers = np.array([p.index for p in said])
    seeds = range(SLOW_SEEDS if "mobilenet" in name and clip in BUSY else SEEDS)
    for mode in _MODES:
        forgive = mode == "ties"
        runs = [play(model, script, played, whole, seed=seed, forgive_ties=forgive) for seed in seeds]
        row = {key: float(np.mean([run[key] for run in runs])) for key in runs[0]}
        task = model.task(Question(forgive_ties=forgive))
        given = np.unique(answers)
        changes = np.array([[task.loss(replace(p, index=int(answer)), p) for answer in given] for p in said])
        columns = np.searchsorted(given, answers[order])
        for rival, settings in rivals.items():
            shares = [changes[order, columns[keys]].mean() for keys in settings]
            row[rival] = least_computed(settings, shares, row["changed"])
        result[mode] = row
    result["decoding"] = with_decoding(model, script, path, seed=0)
    return result


def _mean(values: Sequence[float]) -> str:
    return f"{np.exp(np.log(values).mean()):.2f}x"


def _summary(clips: Sequence[Result], mode: str) -> list[str]:
    rows = [clip[mode] for clip in clips]
    motion = [1 / (row["motion"] + clip["motion_ms"] / row["plain_ms"]) for clip, row in zip(clips, rows, strict=True)]
    return [
        f"**{_mean([row['speedup'] for row in rows])}**",
        f"{np.mean([row['changed'] for row in rows]):.1%}",
        _mean([row["fewer_runs"] for row in rows]),
        _mean([row["first"] for row in rows]),
        _mean([clip["decoding"] for clip in clips]) if mode == "default" else "",
        _mean([1 / row["nth"] for row in rows]),
        _mean(motion),
    ]


def _speed_tables(suite: Suite) -> None:
    person, imagenet = MODELS
    cases = {"Person, 7 clips": (person, BUSY), "MobileNet, 7 clips": (imagenet, BUSY)}
    cases_and_quiet: dict[str, tuple[str, Sequence[str]]] = {**cases, "MobileNet, mouse": (imagenet, [QUIET])}
    results = {
        title: [suite.kept(f"stream-{name}-{clip}", partial(_measure_clip, suite, name, clip)) for clip in clips]
        for title, (name, clips) in cases_and_quiet.items()
    }
    heading = ["Speed-up", "Changed", "Fewer runs", "First 500", "With decoding", "Every Nth", "Motion gate"]
    rows = [[title + note, *_summary(clips, mode)] for title, clips in results.items() for mode, note in _MODES.items()]
    publish.table("streams", ["", *heading], rows)
    rows = [[title, *(", ".join(_summary(clips, mode)[:2]) for mode in _MODES)] for title, clips in results.items()]
    publish.table("stream headline", ["Model and clips", "Speed-up, changed", "With `--forgive-ties`"], rows)
    cells = [
        [title, *(f"{clip['default']['speedup']:.1f}x, {clip['default']['changed']:.1%}" for clip in results[title])]
        for title in cases
    ]
    publish.table("stream clips", ["", *(Path(clip).stem for clip in BUSY)], cells)


def _median_us(function: Callable[[Any], Any], frames: Sequence[np.ndarray], only_reused: bool = False) -> float:
    seconds = []
    for frame in frames:
        start = time.perf_counter()
        said = function(frame)
        if not only_reused or said.reused:
            seconds.append(time.perf_counter() - start)
    return 1e6 * float(np.median(seconds))


def _measure_costs(suite: Suite) -> Result:
    """Frames take turns from a pool that is larger than the caches, as a camera's do."""
    name = "imagenet_mobilenetv2_int8"
    picture = next(iter(Video(suite.data / "video" / "street.mp4"))).rgb()
    small, rows = cv2.resize(picture, (224, 224)), {}
    models = [_model(suite, name, filter) for filter in ("bilinear", "smooth")]
    for size in _SIZES:
        pool = [cv2.resize(picture, size) for _ in range(300_000_000 // (3 * size[0] * size[1]))]
        frames = [pool[number % len(pool)] for number in range(1000)]
        row = [_median_us(models[0].stream(budget=0.5, seed=0).predict, frames, only_reused=True)]
        for model in models:
            pairs = [[_median_us(model.predict, [one]) for one in (frame, small)] for frame in frames[:100]]
            row.append(float(np.median(np.subtract(*np.transpose(pairs)))))
        rows[f"{size[0]}x{size[1]}"] = row
    return {"rows": rows, "model_us": _median_us(models[0].predict, [small] * 50)}


def _measure_unrelated(suite: Suite, name: str) -> Result:
    paths = sorted((suite.data / "foreign").glob("*.jpg"))
    pictures = [cv2.resize(cv2.imread(str(path))[..., ::-1], (640, 480)) for path in paths]  # type: ignore[index]
    frames = [pictures[number] for number in np.resize(np.arange(len(pictures)), FRAMES)]
    stream = _model(suite, name).stream(seed=0)
    result = race(stream.predict, plain_script(_file(suite, name)), frames, baseline_share=1.0)
    return {**result, "reused": stream.report().shares["reused"]}


def _measure_int8(suite: Suite) -> Result:
    frames = [shot.rgb() for shot in Video(suite.data / "video" / BUSY[0])]
    int8, plain = (plain_script(_file(suite, name)) for name in ("person_int8", "person_float"))
    changed = float(np.mean([int8(frame) != plain(frame) for frame in frames]))
    return {**race(int8, plain, frames, baseline_share=1.0), "changed": changed}


def run(suite: Suite) -> None:
    cv2.setNumThreads(1)
    _speed_tables(suite)
    unrelated = {
        name: suite.kept(f"stream-{name}-unrelated", partial(_measure_unrelated, suite, name)) for name in MODELS
    }
    int8 = suite.kept("stream-int8", partial(_measure_int8, suite))
    rows = [
        [f"`{name}`, unrelated pictures", f"{r['plain_ms']:.2f}", f"{r['speedup']:.2f}x"]
        for name, r in unrelated.items()
    ]
    rows.append(
        [
            f"Plain `person_int8` on room ({int8['changed']:.1%} changed)",
            f"{int8['plain_ms']:.2f}",
            f"{int8['speedup']:.2f}x",
        ]
    )
    publish.table("stream others", ["", "The script, ms", "Speed-up"], rows)
    costs = suite.kept("stream-costs", partial(_measure_costs, suite))
    heading = ["Frame", "A reused answer", "`predict`, more than at 224 px: bilinear", "smooth"]
    rows = [
        [size, f"{reused:.0f} µs", *(f"{us / 1e3:.2f} ms" for us in more)]
        for size, (reused, *more) in costs["rows"].items()
    ]
    publish.table("stream costs", heading, rows)
