"""How soon a message follows its event."""

import contextlib
import statistics
import subprocess
from functools import partial

import edge_pad
from benchmarks import publish, servers
from benchmarks.inboxes import Webhook
from benchmarks.suite import Result, Suite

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


def run(suite: Suite) -> None:
    seconds = suite.kept("notify-delays", partial(delays, suite))["seconds"]
    rows = [
        [f"From an event to the webhook, the median of {len(seconds)}", f"{statistics.median(seconds):.2f} s"],
        ["The slowest of them", f"{max(seconds):.2f} s"],
    ]
    publish.table("notifications", ["What", "Measured"], rows)
