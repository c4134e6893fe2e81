"""`edge-pad serve` for a long time with an open page, through outages of a camera and the broker, and through reloads.

The camera plays two scenes in turn, and notes when it sends each. So every state that reaches the broker can be dated
from outside. A second camera is left alone, and must never be dropped.
"""

import contextlib
import itertools
import json
import sys
import threading
import time
from pathlib import Path
from typing import Any

import av
import numpy as np
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import edge_pad
from benchmarks import servers
from benchmarks.serve_process import Served, footprint
from benchmarks.suite import Result
from edge_pad._base import write_whole
from edge_pad._sources import Video

_RATE, _SCENE = 10, 30  # frames a second; frames in a scene
_HANG = 7.0  # seconds, which is longer than the service waits for a frame

Timed = list[tuple[float, int]]  # a time on the monotonic clock, and a class


def _write_scenes(room: Path, bundle: Path, path: Path) -> None:
    """For class 0 and then class 1, the stretch of the video of which the model is surest."""
    starts, answers = [], [answer for _, answer in edge_pad.load(bundle).predict_many(room)]
    for index in (0, 1):
        sureness = np.array([answer.confidence * (answer.index == index) for answer in answers])
        starts.append(int(np.lib.stride_tricks.sliding_window_view(sureness, _SCENE).min(1).argmax()))
    with av.open(str(path), "w") as output:
        stream = output.add_stream("libx264", _RATE, options={"g": str(_RATE), "bf": "0", "crf": "18"})
        stream.width, stream.height = 640, 360
        for start in starts:
            for frame in itertools.islice(Video(room), start, start + _SCENE):
                output.mux(stream.encode(av.VideoFrame.from_ndarray(frame.rgb(), "rgb24").reformat(640, 360)))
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


def _delays(sent: Timed, heard: Timed) -> list[float]:
    """From each change of scene to the state that shows it. The first scene is spent on connecting."""
    changes = [after for before, after in itertools.pairwise(sent) if before[1] != after[1]]
    firsts = (
        next((now - since for now, state in heard if now > since and state == scene), None) for since, scene in changes
    )
    return [delay for delay in firsts if delay is not None]


def _listen(broker: servers.Process, heard: Timed) -> Any:
    client: Any = Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("edge-pad/door/scene/class/1")
    client.on_message = lambda _, __, message: heard.append((time.monotonic(), int(message.payload == b"ON")))
    client.reconnect_delay_set(1, 1)
    client.connect(servers.HOST, broker.port)
    client.loop_start()
    return client


def _settings(spell: int, work: Path, detector: Path, ports: tuple[int, int, int]) -> dict[str, Any]:
    """In every other spell, there is one more camera, and one sensor has other settings."""
    door, steady = (f"rtsp://{servers.HOST}:{port}/camera" for port in ports[:2])
    scene = {"model": str(work / "scene.pad"), "hold": 0, "snapshots": str(work / "snapshots")}
    people = {"model": str(detector), "classes": ["person"], "max_fps": 0.5, "count": bool(spell % 2)}
    cameras = {
        "door": {"source": door, "sensors": {"scene": scene | {"state": str(work / "state.json")}, "people": people}},
        "steady": {"source": steady, "max_fps": 2, "sensors": {"scene": scene | {"hold": 1}}},
    }
    if spell % 2:
        cameras["extra"] = cameras["steady"]
    return {"mqtt": f"mqtt://{servers.HOST}:{ports[2]}", "history_mb": 5, "cameras": cameras}


def soak(bundle: Path, detector: Path, room: Path, work: Path, minutes: float, outages: int) -> Result:
    """One entry for each spell between outages. The outages take turns: the feed ends, the server dies, it hangs."""
    (work / "steady").mkdir(parents=True, exist_ok=True)
    clip, heard, spells = work / "scenes.mp4", list[tuple[float, int]](), []
    _write_scenes(room, bundle, clip)
    write_whole(work / "scene.pad", bundle.read_bytes())
    with contextlib.ExitStack() as stack:
        rtsp, steady = (stack.enter_context(servers.mediamtx(folder)) for folder in (work, work / "steady"))
        broker = stack.enter_context(servers.mosquitto(work))
        stack.enter_context(servers.camera(clip, steady))
        stack.callback(_listen(broker, heard).loop_stop)
        ports = rtsp.port, steady.port, broker.port
        served = stack.enter_context(Served(work, _settings(0, work, detector, ports), EDGE_PAD_SNAPSHOTS_MB="5"))
        served.open_page(["door", "steady"])
        servers.wait_for(lambda: "The camera steady is connected" in served.log.read_text(), 120)
        began, url = time.monotonic(), f"rtsp://{servers.HOST}:{rtsp.port}/camera"
        for number in range(outages + 1):
            sent: Timed = []
            stop, ends = threading.Event(), began + (number + 1) * 60 * minutes / (outages + 1)
            feed = threading.Thread(target=_play, args=(clip, url, sent, stop), daemon=True)
            feed.start()
            servers.wait_for(served.is_ready, 120)
            time.sleep(_SCENE / _RATE)
            first = len(sent)
            write_whole(work / "scene.pad", bundle.read_bytes())
            time.sleep(max(ends - time.monotonic(), 0))
            spells.append(footprint(served.process) | {"delays": _delays(sent[first:], heard[:])})
            print(
                f"Spell {number}: {spells[-1] | {'delays': max(spells[-1]['delays'], default=None)}}", file=sys.stderr
            )
            served.write("cameras: [broken")
            _break(number, rtsp, broker, stop)
            served.write(json.dumps(_settings(number + 1, work, detector, ports)))
            feed.join()
    log = served.log.read_text()
    counts = {
        "reconnects": "door is back",
        "steady_connects": "steady is connected",
        "steady_drops": "steady is back",
        "reloads": "Took up",
        "bugs": "Traceback",
    }
    return {
        "spells": spells,
        "status": served.process.returncode,
        **{key: log.count(text) for key, text in counts.items()},
    }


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
