"""`edge-pad watch` for a long time, while its camera and its broker are killed, frozen and started again.

The camera plays two scenes in turn, and notes when it sends each. So every answer can be dated from outside: it is as
far behind as the last moment at which it was true.
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import av
import numpy as np

from benchmarks import servers
from benchmarks.suite import Result
from edge_pad._sources import Video

_RATE, _SCENE = 10, 30  # frames a second; frames in a scene
_HANG = 7.0  # seconds, which is longer than `watch` waits for a frame

Timed = list[tuple[float, int]]  # a time on the monotonic clock, and a class


def _write_scenes(room: Path, answers: list[Result], path: Path) -> None:
    """For class 0 and then class 1, the stretch of the video of which the model is surest."""
    starts = []
    for index in (0, 1):
        sureness = np.array([row["confidence"] * (row["index"] == index) for row in answers])
        starts.append(int(np.lib.stride_tricks.sliding_window_view(sureness, _SCENE).min(1).argmax()))
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", _RATE, options={"g": str(_RATE), "bf": "0", "crf": "18"})
        stream.width, stream.height = next(iter(Video(room))).picture.size
        for start in starts:
            for frame in itertools.islice(Video(room), start, start + _SCENE):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(frame.rgb(), "rgb24")))
        output.mux(stream.encode())


def _play(clip: Path, url: str, sent: Timed, stop: threading.Event) -> None:
    """Publish the clip in real time, over and over, until told to stop or until the server is gone."""
    with contextlib.suppress(av.FFmpegError), av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
        stream, count, began = None, 0, time.monotonic()
        while True:
            with av.open(str(clip)) as source:
                stream = stream or output.add_stream_from_template(source.streams.video[0])
                for packet in itertools.islice(source.demux(), 2 * _SCENE):
                    if stop.wait(began + count / _RATE - time.monotonic()):
                        return
                    packet.pts = packet.dts = round(count / _RATE / (packet.time_base or 1))
                    packet.stream = stream
                    sent.append((time.monotonic(), count // _SCENE % 2))
                    output.mux(packet)
                    count += 1


def _footprint(pid: int) -> Result:
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    files = len(os.listdir(f"/proc/{pid}/fd"))
    return {"mb": int(status["VmRSS"]) * 1.024e-3, "threads": int(status["Threads"]), "files": files}


def _lateness(sent: Timed, heard: Timed, ended: float) -> Result:
    """`delays` run from each change of scene to the first answer that shows it."""
    changes = [after for before, after in itertools.pairwise(sent) if before[1] != after[1]]
    delays, behind = [], 0.0
    for (_, held), (now, index) in itertools.pairwise(heard):
        since, truth = max((change for change in changes if change[0] <= now), default=sent[0])
        if held != truth:  # `held` stood until now
            behind = max(behind, now - since)
            delays += [now - since] if index == truth else []
    silence = float(np.diff([*(now for now, _ in heard), ended]).max())
    return {"delays": delays, "behind": behind, "silence": silence, "first": heard[0][0] - sent[0][0]}


def soak(bundle: Path, room: Path, answers: list[Result], work: Path, minutes: float, outages: int) -> Result:
    """One entry for each spell between outages. The outages take turns: the feed ends, the server dies, it hangs."""
    work.mkdir(exist_ok=True)
    _write_scenes(room, answers, work / "scenes.mp4")
    heard: Timed = []
    spells = []
    with servers.mediamtx(work) as rtsp, servers.mosquitto(work) as broker, open(work / "log", "w") as log:
        url = f"rtsp://{servers.HOST}:{rtsp.port}/camera"
        flags = ["--mqtt", f"mqtt://{servers.HOST}:{broker.port}", "--snapshots", work / "snapshots"]
        flags += ["--state", work / "state.json", "--every-frame", "--json"]
        command = [sys.executable, "-m", "edge_pad", "watch", bundle, url, *flags]
        environment = os.environ | {"EDGE_PAD_SNAPSHOTS_MB": "5"}
        watch = subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE, stderr=log)
        assert watch.stdout is not None
        rows = ((time.monotonic(), json.loads(line)["index"]) for line in watch.stdout)
        threading.Thread(target=heard.extend, args=(rows,), daemon=True).start()
        began = time.monotonic()
        try:
            for number in range(outages + 1):
                sent: Timed = []
                stop, first = threading.Event(), len(heard)
                feed = threading.Thread(target=_play, args=(work / "scenes.mp4", url, sent, stop), daemon=True)
                feed.start()
                time.sleep(began + (number + 1) * 60 * minutes / (outages + 1) - time.monotonic())
                spells.append(_footprint(watch.pid) | _lateness(sent[:], heard[first:], time.monotonic()))
                print(f"Spell {number}: {spells[-1] | {'delays': len(spells[-1]['delays'])}}", file=sys.stderr)
                if number < outages:
                    _break(number, rtsp, broker, stop)
                    feed.join()
        finally:
            watch.terminate()
            status = watch.wait()
    return {"spells": spells, "status": status, "reconnects": (work / "log").read_text().count(" is back")}


def _break(number: int, rtsp: servers.Process, broker: servers.Process, stop_feed: threading.Event) -> None:
    if number % 5 == 4:
        broker.kill()
        broker.start()
    if number % 3 == 2:
        rtsp.freeze()
        time.sleep(_HANG)
    if number % 3:
        rtsp.kill()
    stop_feed.set()
    time.sleep(1)
    if number % 3:
        rtsp.start()
