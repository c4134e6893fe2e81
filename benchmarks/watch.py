"""`edge-pad watch` as a process: its CPU use on a camera."""

import contextlib
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import publish, servers
from benchmarks.serve_process import EDGE_PAD, cpu_seconds
from benchmarks.suite import Result, Suite

_MODELS = {"person_float": ("0", "255"), "imagenet_mobilenetv2_int8": ("127.5", "127.5")}  # mean, std
_WARM_UP, _MEASURED = 20.0, 60.0  # seconds

DECODE = """
import sys, av
camera = av.open(sys.argv[1], options={"rtsp_transport": "tcp"})
camera.streams.video[0].thread_count = 1
for frame in camera.decode(video=0):
    pass
"""
_PLAIN = """
import os, sys, cv2
from ai_edge_litert.interpreter import Interpreter
os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp"
cv2.setNumThreads(1)
camera = cv2.VideoCapture(sys.argv[1], cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
model = Interpreter(sys.argv[2], num_threads=1)
model.allocate_tensors()
given, taken = model.get_input_details()[0]["index"], model.get_output_details()[0]["index"]
while True:
    picture = cv2.cvtColor(cv2.resize(camera.read()[1], (224, 224)), cv2.COLOR_BGR2RGB)
    model.set_tensor(given, picture[None])
    model.invoke()
    model.get_tensor(taken).argmax()
"""


def classifier_bundle(suite: Suite, name: str) -> Path:
    path, (mean, std) = suite.work / f"watch-{name}.pad", _MODELS[name]
    if not path.exists():
        model = suite.models / "stream" / f"{name}.tflite"
        flags = ["-o", str(path), "--mean", mean, "--std", std]
        subprocess.run([*EDGE_PAD, "convert", str(model), *flags], check=True, stdout=subprocess.DEVNULL)
    return path


def _quiet_clip(suite: Suite) -> Path:
    """As a camera would send it: 30 frames a second, 2 Mbit/s, a key frame every two seconds, no B-frames."""
    path = suite.work / "watch-quiet-720p.mp4"
    if not path.exists():
        encoding = "-vf scale=1280:720 -c:v libx264 -preset veryfast -b:v 2M -maxrate 2M -bufsize 4M -g 60 -bf 0"
        source = ["-t", "90", "-i", str(suite.data / "video" / "mouse.mp4")]
        subprocess.run(["ffmpeg", "-v", "error", *source, *encoding.split(), str(path)], check=True)
    return path


def cpu(suite: Suite) -> Result:
    """Each program's share of a core. They all read the same stream at once, so they meet the same conditions."""
    name, clip = "imagenet_mobilenetv2_int8", _quiet_clip(suite)
    bundle = classifier_bundle(suite, name)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.mediamtx(suite.work))
        stack.enter_context(servers.camera(clip, server))
        time.sleep(2)
        url = f"rtsp://{servers.HOST}:{server.port}/camera"
        watch = ["-m", "edge_pad", "watch", bundle, url]
        commands: dict[str, list[object]] = {
            "A plain OpenCV script": ["-c", _PLAIN, url, suite.models / "stream" / f"{name}.tflite"],
            "Decoding alone": ["-c", DECODE, url],
            "`watch`": watch,
            "`watch --max-fps 0.5`": [*watch, "--max-fps", 0.5],
            "`watch --max-cpu 2%`": [*watch, "--max-cpu", "2%"],
        }
        running = {key: stack.enter_context(servers.Process(sys.executable, words)) for key, words in commands.items()}
        time.sleep(_WARM_UP)
        before = {key: cpu_seconds(program.process) for key, program in running.items()}
        time.sleep(_MEASURED)
        return {key: (cpu_seconds(program.process) - before[key]) / _MEASURED for key, program in running.items()}


def run(suite: Suite) -> None:
    shares = suite.kept("watch-cpu", partial(cpu, suite))
    plain, decoding = shares["A plain OpenCV script"], shares["Decoding alone"]
    rows = [[key, f"{share:.1%}", f"{share / plain:.0%}", f"{share / decoding:.2f}x"] for key, share in shares.items()]
    publish.table("watch-cpu", ["Program", "Of one core", "Of the script's", "Against decoding"], rows)
