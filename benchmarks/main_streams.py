"""`watch` on cameras' main streams, in processor time, as a share of decoding every frame and doing nothing else.

It needs `yard0.mp4` and `yard0.json` in the data folder: the clip and the output of `make_yard.py`.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

import av
import cv2
import numpy as np

from benchmarks import publish, servers
from benchmarks.detect_plain import PlainDetector
from benchmarks.main_stream_clips import CAMERAS, quiet_recording
from benchmarks.serve_process import EDGE_PAD, Served, cpu_seconds, footprint
from benchmarks.streams_rivals import MotionGate
from benchmarks.suite import Result, Suite
from benchmarks.watch import DECODE
from edge_pad._rules import Change, Vote
from edge_pad._sources.recordings import slot_of
from edge_pad._tasks import Reading

_MODEL, _FPS, _NTH = "detect/yolov8n_int8.tflite", 10, 10
_TURN = 0.2  # seconds
# A live camera's balance is at its cap after 42 minutes. This starts it there, in place of the wait.
_AFTER_AN_HOUR = """
import sys
from edge_pad._bound import ledger
from edge_pad._cli import main
start = ledger.Ledger.__init__
ledger.Ledger.__init__ = lambda self, *given: start(self, *given) or setattr(self, "balance", ledger.MOST_SAVED)
sys.exit(main(sys.argv[1:]))
"""


def _watch_words(suite: Suite, source: object) -> list[str]:
    flags = ["--classes", "person", "--max-fps", _FPS, "--json"]
    return [str(word) for word in ("watch", suite.models / _MODEL, source, *flags)]


def _in_turns(commands: Sequence[Sequence[str]], weights: Sequence[float]) -> list[tuple[float, str]]:
    """Each command's processor time and output. One runs at a time, so that a drift of the machine meets all alike."""
    children = [subprocess.Popen(words, stdout=subprocess.PIPE, text=True) for words in commands]
    results: dict[int, tuple[float, str]] = {}
    for child in children:
        os.kill(child.pid, signal.SIGSTOP)
    while len(results) < len(children):
        for number, child in enumerate(children):
            if number not in results:
                os.kill(child.pid, signal.SIGCONT)
                time.sleep(_TURN * weights[number])
                os.kill(child.pid, signal.SIGSTOP)
                ended, status, usage = os.wait4(child.pid, os.WNOHANG)
                if ended:
                    assert (status, child.stdout is None) == (0, False)
                    results[number] = usage.ru_utime + usage.ru_stime, child.communicate()[0]
    return [results[number] for number in range(len(children))]


def against_decoding(suite: Suite, clip: Path) -> Result:
    """The whole process, with its start and the model's conversion."""
    commands = [[*EDGE_PAD, *_watch_words(suite, clip)], [sys.executable, "-c", DECODE, str(clip)]]
    (ours, output), (decoding, _) = _in_turns(commands, (0.5, 1.0))
    arrivals = [event["time"] for event in map(json.loads, output.splitlines()) if event["count"]]
    return {"seconds": ours, "decoding": decoding, "arrivals": arrivals}


def live(suite: Suite, clip: Path, warm_up: float = 25.0, measured: float = 120.0) -> Result:
    """Both read one RTSP stream at once."""
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.mediamtx(suite.work))
        stack.enter_context(servers.camera(clip, server))
        time.sleep(2)
        url = f"rtsp://{servers.HOST}:{server.port}/camera"
        commands = {"seconds": ["-c", _AFTER_AN_HOUR, *_watch_words(suite, url)], "decoding": ["-c", DECODE, url]}
        running = {key: stack.enter_context(servers.Process(sys.executable, words)) for key, words in commands.items()}
        time.sleep(warm_up)
        before = {key: cpu_seconds(program.process) for key, program in running.items()}
        time.sleep(measured)
        return {key: cpu_seconds(program.process) - before[key] for key, program in running.items()}


def eight_cameras(suite: Suite, clip: Path, seconds: float = 60.0) -> Result:
    """The most memory that `serve` takes. The wide budget lets the cameras doze, and go back, from the start."""
    sensors = {"people": {"model": str(suite.models / _MODEL), "classes": ["person"], "budget": 0.2}}
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.mediamtx(suite.work))
        stack.enter_context(servers.camera(clip, server))
        camera = {"source": f"rtsp://{servers.HOST}:{server.port}/camera", "sensors": sensors}
        served = stack.enter_context(
            Served(suite.work / "eight-1080p", {"cameras": {f"c{n}": camera for n in range(8)}})
        )
        most, end = 0.0, time.monotonic() + seconds
        while time.monotonic() < end:
            most = max(most, footprint(served.process)["mb"])
            time.sleep(0.5)
        return {"mb": most, "decoded": [camera["decoded"] for camera in served.status()["cameras"].values()]}


def _timed_frames(clip: Path, skip: Literal["DEFAULT", "NONKEY"] = "DEFAULT") -> Iterator[tuple[Any, float]]:
    with av.open(str(clip)) as video:
        stream = video.streams.video[0]
        stream.thread_count, stream.codec_context.skip_frame = 1, skip
        began = time.process_time()
        for frame in video.decode(stream):
            yield frame, time.process_time() - began
            began = time.process_time()


class _Rival:
    """A script that gives its last answer again where it skips a frame. Its events come from our own vote."""

    def __init__(self) -> None:
        self.seconds, self.runs, self.arrivals = 0.0, 0, list[float]()
        self._vote, self._there = Vote(1.0), 0

    def see(self, at: float, there: int | None) -> None:
        self.runs, self._there = self.runs + (there is not None), self._there if there is None else there
        news = self._vote.see(at, {"person": Reading(self._there, 1.0)}, None)
        self.arrivals += [found.time for found in news if isinstance(found, Change) and found.value]


def rivals(suite: Suite, clip: Path, walkers: Sequence[Result]) -> Result:
    """One pass for all of them. Each is charged for the decoding, its own gate, and the runs that it asks for.

    A run costs the same on every frame, so the model really runs only while a walker is there, and on key frames.
    """
    cv2.setNumThreads(1)
    plain, gate = PlainDetector(suite.models / _MODEL, "yolov8", [0]), MotionGate()
    script, nth, gated, keys = (_Rival() for _ in range(4))
    key_frames = _timed_frames(clip, "NONKEY")
    decoding, last_slot, runs = 0.0, -1, list[float]()
    for frame, seconds in _timed_frames(clip):
        decoding += seconds
        if frame.key_frame:
            keys.seconds += next(key_frames)[1]
        if (slot := slot_of(frame.time, _FPS)) == last_slot:
            continue
        last_slot, began = slot, time.process_time()
        moves = gate.wants(frame.to_ndarray()[: frame.height])
        gated.seconds, began = gated.seconds + time.process_time() - began, time.process_time()
        there = 0
        if frame.key_frame or any(one["start"] <= frame.time <= one["end"] for one in walkers):
            there = int(bool(plain(frame.to_ndarray(format="bgr24", threads=1))))
            runs.append(time.process_time() - began)
        for rival, looks in ((script, True), (nth, slot % _NTH == 0), (gated, moves), (keys, frame.key_frame)):
            rival.see(frame.time, there if looks else None)
    named = {
        "A plain script, with the model on every look": script,
        f"The model on every {_NTH}th look": nth,
        "Frigate's motion gate, then the model": gated,
        "Key frames only (`skip_frame=nokey`)": keys,
    }
    return {
        name: {
            "seconds": rival.seconds + np.mean(runs) * rival.runs + decoding * (rival is not keys),
            "decoding": decoding,
            "arrivals": rival.arrivals,
        }
        for name, rival in named.items()
    }


def _share(result: Result) -> str:
    return f"{result['seconds'] / result['decoding']:.2f}"


def _yard_row(name: str, result: Result, walkers: Sequence[Result]) -> list[str]:
    """A walker's delay runs from their first frame to their event, and includes the second of `--hold`."""
    near = [walker for walker in walkers if walker["height"] > 100]
    told = [[at - one["start"] for at in result["arrivals"] if one["start"] <= at <= one["end"] + 3] for one in near]
    delays = [own[0] for own in told if own]
    return [name, _share(result), f"{len(near) - len(delays)} of {len(near)}", f"{np.mean(delays):.1f} s"]


def run(suite: Suite) -> None:
    yard, walkers = suite.data / "yard0.mp4", json.loads((suite.data / "yard0.json").read_text())
    results = suite.kept("yard-rivals", partial(rivals, suite, yard, walkers))
    results["**edge-pad**"] = suite.kept("yard", partial(against_decoding, suite, yard))
    heading = ["", "Processor time, where decoding alone is 1", "Near walkers missed", "Mean delay"]
    publish.table("main-stream", heading, [_yard_row(name, result, walkers) for name, result in results.items()])
    rows = []
    for name, camera in CAMERAS.items():
        clip = quiet_recording(camera, suite.data / "video", suite.work / f"{name}.mp4", seconds=300)
        pair = [suite.kept(f"{name}-{how.__name__}", partial(how, suite, clip)) for how in (against_decoding, live)]
        rows.append([camera.about, *map(_share, pair)])
    publish.table("quiet-cameras", ["Camera", "Five minutes from a file", "Live, with a full balance"], rows)
    memory = suite.kept("eight-1080p", partial(eight_cameras, suite, suite.work / "office.mp4"))
    publish.table(
        "eight-1080p", ["Cameras at 1920x1080", "Memory of `serve`, at most"], [[8, f"{memory['mb']:.0f} MB"]]
    )
