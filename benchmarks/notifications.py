"""How soon a message follows its event, and what clips cost a quiet camera."""

import contextlib
import statistics
import subprocess
import sys
import time
from functools import partial

import edge_pad
from benchmarks import publish, servers
from benchmarks.inboxes import Webhook
from benchmarks.serve_process import cpu_seconds
from benchmarks.suite import Result, Suite

_WARM_UP, _MEASURED = 25.0, 60.0  # seconds
_VISITS = 5


def delays(suite: Suite) -> Result:
    """From an event's `at` until the webhook has it. Each visit has a new `watch`, so that none is left out."""
    model, clip, found = suite.models / "detect" / "ssd_mobilenet_v1.tflite", suite.work / "notify-visit.mp4", []
    encoding = "-vf scale=1920:1080 -c:v libx264 -preset ultrafast -g 20 -bf 0 -y"
    source = ["-ss", "1", "-t", "10", "-i", str(suite.data / "video" / "room.mp4")]
    subprocess.run(["ffmpeg", "-v", "error", *source, *encoding.split(), str(clip)], check=True)
    with Webhook() as webhook, servers.mediamtx(suite.work) as server, servers.camera(clip, server):
        url = f"rtsp://{servers.HOST}:{server.port}/camera"
        for _ in range(_VISITS):
            with contextlib.closing(edge_pad.watch(model, url, classes="person", notify=webhook.url)) as events:
                arrival = next(event for event in events if event.count)
                servers.wait_for(lambda: webhook.taken)
            found.append(webhook.taken.pop()["came"] - arrival.at.timestamp())
    return {"seconds": found}


def cpu(suite: Suite) -> Result:
    """Two of each, reading the same stream at once. It shows an empty room, with a sensor's noise."""
    model, clip = suite.models / "detect" / "ssd_mobilenet_v1.tflite", suite.work / "notify-quiet.mp4"
    scene = ["-i", str(suite.data / "video" / "room.mp4")]
    looks = "trim=end_frame=1,scale=1920:1080,loop=199:1,setpts=N/20/TB,noise=alls=4:allf=t"
    encoding = f"-vf {looks} -r 20 -c:v libx264 -preset superfast -b:v 4M -maxrate 4M -bufsize 4M -g 40 -bf 0 -y"
    subprocess.run(["ffmpeg", "-v", "error", *scene, *encoding.split(), str(clip)], check=True)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(servers.mediamtx(suite.work))
        stack.enter_context(servers.camera(clip, server))
        url = f"rtsp://{servers.HOST}:{server.port}/camera"
        watch = ["-m", "edge_pad", "watch", model, url, "--classes", "person", "--seed", 0]
        commands = [watch, [*watch, "--clips", suite.work / "notify-clips"]] * 2
        running = [stack.enter_context(servers.Process(sys.executable, words)) for words in commands]
        time.sleep(_WARM_UP)
        before = [cpu_seconds(program.process) for program in running]
        time.sleep(_MEASURED)
        shares = [(cpu_seconds(one.process) - used) / _MEASURED for one, used in zip(running, before, strict=True)]
    return {"without": shares[::2], "with": shares[1::2]}


def run(suite: Suite) -> None:
    seconds = suite.kept("notify-delays", partial(delays, suite))["seconds"]
    shares = suite.kept("notify-cpu", partial(cpu, suite))
    rows = [
        [f"From an event to the webhook, the median of {len(seconds)}", f"{statistics.median(seconds):.2f} s"],
        ["The slowest of them", f"{max(seconds):.2f} s"],
        *(
            [f"A quiet camera {key} clips, of one core", ", ".join(map("{:.2%}".format, own))]
            for key, own in shares.items()
        ),
        ["What clips add", f"{sum(shares['with']) / sum(shares['without']) - 1:+.1%}"],
    ]
    publish.table("notifications", ["What", "Measured"], rows)
