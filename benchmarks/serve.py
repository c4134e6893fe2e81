"""`edge-pad serve` as a process: eight cameras against plain scripts, one against `watch`, and a long run."""

import contextlib
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import publish, servers
from benchmarks.serve_process import Served, cpu_seconds, footprint
from benchmarks.serve_soak import soak
from benchmarks.suite import Result, Suite
from benchmarks.watch import classifier_bundle

DETECTORS = {"ssd": "ssd_mobilenet_v1.tflite", "yolov8": "yolov8n_int8.tflite"}

_CAMERAS, _FPS = 8, 5
_CLIP_SECONDS = 2400  # each camera starts at its own place in it
_WARM_UP, _MEASURED = (
    180.0,
    120.0,
)  # seconds; a new stream audits a third of its frames, and after three minutes a tenth

_PLAIN = """
import os, sys, pathlib, cv2, numpy as np
from ai_edge_litert.interpreter import Interpreter
from benchmarks.detect_plain import PlainDetector
os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp"
cv2.setNumThreads(1)
url, detector, family, classifier = sys.argv[1:]
detect, model = PlainDetector(pathlib.Path(detector), family, [0]), Interpreter(classifier, num_threads=1)
model.allocate_tensors()
given, taken = model.get_input_details()[0]["index"], model.get_output_details()[0]["index"]
camera = cv2.VideoCapture()
while True:
    if (frame := camera.read()[1]) is None:
        camera.open(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        continue
    detect(frame)
    model.set_tensor(given, cv2.cvtColor(cv2.resize(frame, (96, 96)), cv2.COLOR_BGR2RGB)[None] / np.float32(255))
    model.invoke()
    model.get_tensor(taken).argmax()
"""


def _quiet_room(suite: Suite) -> Path:
    """day.mp4 at half its speed, which makes 5 frames a second with no new encoding."""
    path, day = suite.work / "serve-quiet-day.mp4", suite.data / "video" / "day.mp4"
    if not path.exists():
        subprocess.run(["ffmpeg", "-v", "error", "-itsscale", "2", "-i", day, "-c", "copy", path], check=True)
    return path


def _cpu_shares(processes: dict[str, subprocess.Popen[Any]], warm_up: float) -> Result:
    time.sleep(warm_up)
    before = {name: cpu_seconds(process) for name, process in processes.items()}
    time.sleep(_MEASURED)
    return {name: (cpu_seconds(process) - before[name]) / _MEASURED for name, process in processes.items()}


def eight_cameras(suite: Suite, family: str) -> Result:
    """One plain script runs beside the service. Eight would not fit on two cores, and each would cost the same."""
    detector, classifier = suite.models / "detect" / DETECTORS[family], suite.models / "stream" / "person_float.tflite"
    sensors = {
        "people": {"model": str(detector), "classes": ["person"]},
        "scene": {"model": str(classifier), "std": 255},
    }
    clip = _quiet_room(suite)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.mediamtx(suite.work))
        broker = stack.enter_context(servers.mosquitto(suite.work))
        urls = {f"room{number}": f"rtsp://{servers.HOST}:{server.port}/room{number}" for number in range(_CAMERAS)}
        for number, name in enumerate(urls):
            stack.enter_context(servers.camera(clip, server, name, number * _CLIP_SECONDS / _CAMERAS))
        cameras = {name: {"source": url, "sensors": sensors} for name, url in urls.items()}
        settings = {"mqtt": f"mqtt://{servers.HOST}:{broker.port}", "cameras": cameras}
        served = stack.enter_context(Served(suite.work / f"serve-eight-{family}", settings))
        servers.wait_for(served.is_ready, 180)
        plain = stack.enter_context(
            servers.Process(sys.executable, ["-c", _PLAIN, urls["room0"], detector, family, classifier])
        )
        shares = _cpu_shares({"serve": served.process, "script": plain.process}, _WARM_UP)
        memory = {"serve_mb": footprint(served.process)["mb"], "script_mb": footprint(plain.process)["mb"]}
        rates = [camera["fps"] for camera in served.status()["cameras"].values()]
        if min(rates) < 0.9 * _FPS:
            raise RuntimeError(f"The cameras got only {rates} frames a second. Measure on an idle machine.")
        return shares | memory


def against_watch(suite: Suite) -> Result:
    """Both read one stream at once, with the same seed. The time that is measured holds one visit."""
    detector, clip = suite.models / "detect" / DETECTORS["ssd"], _quiet_room(suite)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.mediamtx(suite.work))
        stack.enter_context(servers.camera(clip, server))
        url = f"rtsp://{servers.HOST}:{server.port}/camera"
        camera = {"source": url, "sensors": {"people": {"model": str(detector), "classes": ["person"], "seed": 0}}}
        served = stack.enter_context(Served(suite.work / "serve-one", {"cameras": {"room": camera}}))
        words = ["-m", "edge_pad", "watch", detector, url, "--classes", "person", "--seed", 0]
        watch = stack.enter_context(servers.Process(sys.executable, words))
        servers.wait_for(served.is_ready, 180)
        return _cpu_shares({"serve": served.process, "watch": watch.process}, warm_up=30)


def long_run(suite: Suite, minutes: float = 60, outages: int = 59) -> Result:
    bundle, room = classifier_bundle(suite, "person_float"), suite.data / "video" / "room.mp4"
    return soak(bundle, suite.models / "detect" / DETECTORS["ssd"], room, suite.work / "serve-soak", minutes, outages)


def run(suite: Suite) -> None:
    rows = []
    for family, title in (("ssd", "SSD"), ("yolov8", "YOLOv8n")):
        found = suite.kept(f"serve-eight-{family}", partial(eight_cameras, suite, family))
        ours, theirs = found["serve"], _CAMERAS * found["script"]
        memory = [f"{found['serve_mb']:.0f} MB", f"{_CAMERAS * found['script_mb']:.0f} MB"]
        rows.append([title, f"{ours:.0%}", f"{theirs:.0%}", f"{ours / theirs:.2f}", *memory])
    publish.table("serve-eight", ["Detector", "CPU", "The scripts'", "Ratio", "Memory", "The scripts'"], rows)

    one = suite.kept("serve-one", partial(against_watch, suite))
    cells = [f"{one['serve']:.2%}", f"{one['watch']:.2%}", f"{one['serve'] / one['watch']:.2f}"]
    publish.table("serve-one", ["`serve`, of one core", "`watch`", "Ratio"], [cells])

    spells = suite.kept("serve-soak", partial(long_run, suite))["spells"]
    parts = {"Minutes 1 to 20": spells[:20], "21 to 40": spells[20:40], "41 to 60": spells[40:]}
    heading = ["", "Memory", "Threads", "Open files", "Delay, median", "Delay, at most"]
    publish.table("serve-soak", heading, [[title, *_soak_cells(part)] for title, part in parts.items()])


def _soak_cells(spells: list[Result]) -> list[object]:
    delays = [delay for spell in spells for delay in spell["delays"]]
    most = {key: max(spell[key] for spell in spells) for key in ("mb", "threads", "files")}
    times = (statistics.median(delays), max(delays))
    return [f"{most['mb']:.0f} MB", most["threads"], most["files"], *(f"{seconds:.2f} s" for seconds in times)]
