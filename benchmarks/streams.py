"""Classifiers on video, in one pass with decoding: against a plain script, and against simpler ways to skip frames."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks import publish, streams_costs
from benchmarks.streams_play import changes_of, gate_pass, open_video, play, seed_for
from benchmarks.streams_rivals import every_nth, last_computed
from benchmarks.suite import Result, Suite
from edge_pad._config import SensorSettings
from edge_pad._engine import open_interpreter
from edge_pad._measure import compare_events, interleave
from edge_pad._model import Model
from edge_pad._opening import load
from edge_pad._sources import open_recording
from edge_pad_converter import convert

PERSON, PERSON_INT8, MOBILENET = "person_float", "person_int8", "imagenet_mobilenetv2_int8"
BUSY = ("room.mp4", "bottles.mp4", "cars.mp4", "hallway.mpg", "highway.avi", "street.mp4", "traffic.flv")
ROWS = {
    "Person, 7 busy clips": (PERSON, BUSY),
    "Person, the quiet room": (PERSON, ("day.mp4",)),
    "MobileNet, 7 busy clips": (MOBILENET, BUSY),
    "MobileNet, the quiet room": (MOBILENET, ("day.mp4",)),
}


def plain_script(suite: Suite, name: str) -> Callable[[np.ndarray], int]:
    """What a user would write for OpenCV's frames: cv2.resize, and the whole model."""
    interpreter = open_interpreter((suite.models / "stream" / f"{name}.tflite").read_bytes())
    source, sink = interpreter.get_input_details()[0], interpreter.get_output_details()[0]["index"]
    index, size, kind = source["index"], tuple(source["shape"][2:0:-1].tolist()), source["dtype"]

    def classify(frame: np.ndarray) -> int:
        small: np.ndarray = cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_BGR2RGB)[None]
        if kind != np.uint8:
            small = small / np.float32(255) if kind == np.float32 else (small - np.uint8(128)).view(np.int8)
        interpreter.set_tensor(index, small)
        interpreter.invoke()
        return int(interpreter.get_tensor(sink).argmax())

    return classify


def _model(suite: Suite, name: str) -> Model:
    if not (path := suite.work / f"stream-{name}.pad").exists():
        convert(suite.models / "stream" / f"{name}.tflite", None, path, std=255 if name == PERSON else None)
    return load(path)


def _reference(suite: Suite, name: str, path: Path) -> Result:
    model, (wanted, speedup) = _model(suite, name), gate_pass(plain_script(suite, name), path)
    labels = [model.predict(frame.rgb()).label for frame in open_recording(path)]
    return {"labels": labels, "gate": wanted, "gate_speedup": speedup}


def _measure_clip(suite: Suite, name: str, clip: str) -> Result:
    """Every Nth frame gets as many runs as edge-pad took, and so the same speed."""
    path, settings = suite.data / "video" / clip, SensorSettings(model=name, seed=seed_for(name, clip))
    reference = suite.kept(f"whole-{name}-{clip}", partial(_reference, suite, name, path))
    ours, whole = play(_model(suite, name), plain_script(suite, name), path, settings), np.array(reference["labels"])
    nth = whole[last_computed(every_nth(len(whole), 1 / (1 - ours.shares["reused"])))]
    gated = whole[last_computed(np.resize(reference["gate"], len(whole)))]
    wanted = changes_of(ours.times, whole, settings)
    result: Result = {"speedup": ours.plain_seconds / ours.seconds, "gate_speedup": reference["gate_speedup"]}
    result |= {"reused": ours.shares["reused"], "events": len(wanted)}
    for side, answers in {"ours": ours.values, "nth": nth, "gate": gated}.items():
        events = compare_events(wanted, ours.changes if side == "ours" else changes_of(ours.times, answers, settings))
        result[side] = {"changed": float(np.mean(answers != whole)), "missed": len(events.missed)}
    return result


def _measure_int8(suite: Suite) -> Result:
    """The plain script on the person model's int8 file, against the same on the float one. Both decode."""
    speedups, changed = [], []
    for clip in BUSY:
        answers: dict[str, list[int]] = {PERSON: [], PERSON_INT8: []}

        def step(name: str, clip: str = clip, answers: dict[str, list[int]] = answers) -> Callable[[int], None]:
            video, script = open_video(suite.data / "video" / clip), plain_script(suite, name)
            return lambda _: answers[name].append(script(video.read()[1]))

        seconds = interleave({name: (step(name), range(300)) for name in answers}, 0)
        speedups.append(seconds[PERSON].sum() / seconds[PERSON_INT8].sum())
        changed.append(np.mean(np.not_equal(answers[PERSON], answers[PERSON_INT8])))
    return {"speedup": _mean(speedups), "changed": float(np.mean(changed))}


def _mean(values: Iterable[float]) -> str:
    return f"{np.exp(np.mean(np.log(list(values)))):.2f}x"


def _row(clips: Sequence[Result]) -> list[str]:
    def harm(side: str) -> str:
        return f"{np.mean([clip[side]['changed'] for clip in clips]):.1%}, {sum(c[side]['missed'] for c in clips)}"

    speedup, gate_speedup = (_mean(clip[key] for clip in clips) for key in ("speedup", "gate_speedup"))
    reused, events = np.mean([clip["reused"] for clip in clips]), sum(clip["events"] for clip in clips)
    return [str(events), f"**{speedup}**", f"{reused:.0%}", harm("ours"), harm("nth"), gate_speedup, harm("gate")]


def run(suite: Suite) -> None:
    cv2.setNumThreads(1)
    rows = [
        [title, *_row([suite.kept(f"stream-{name}-{c}", partial(_measure_clip, suite, name, c)) for c in clips])]
        for title, (name, clips) in ROWS.items()
    ]
    int8 = suite.kept("stream-int8", partial(_measure_int8, suite))
    rows.append(["Plain int8 of Person, 7 busy clips", "", int8["speedup"], "", f"{int8['changed']:.1%}", "", "", ""])
    harm = "changed, missed"
    heading = ["", "Events", "Speed-up", "Reused", harm.capitalize(), f"Every Nth: {harm}", "Motion gate", harm]
    publish.table("streams", heading, rows)
    streams_costs.publish_costs(suite, {"Person": _model(suite, PERSON), "MobileNet": _model(suite, MOBILENET)})
    streams_costs.publish_unrelated(suite)
