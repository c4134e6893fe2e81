import json
import os
import queue
import subprocess
import sys
import threading

import numpy as np
import pytest

from benchmarks import servers
from edge_pad._sources.decoder import Codec

from . import toys


@pytest.fixture(scope="session")
def scenes(model, fashion):
    """Two pictures of 112 pixels, by the labels that the model is sure of."""
    found = {}
    for x in fashion[0][:60]:
        said = model.predict(x, early_exit=False)
        if said.confidence > 0.97 and not said.unknown:
            found.setdefault(said.label, x.repeat(4, 0).repeat(4, 1).repeat(3, 2))
    return dict(list(found.items())[:2])


@pytest.fixture(scope="session")
def visits(write_clip, scenes, tmp_path_factory):
    """At 10 frames a second: 2 s of A, a blip of B, 1 s of A, 2 s of B, and 2 s of A."""
    a, b = scenes.values()
    pictures = [a] * 20 + [b] * 3 + [a] * 10 + [b] * 20 + [a] * 20
    return write_clip(tmp_path_factory.mktemp("clips") / "visits.mp4", pictures)


@pytest.fixture(scope="session")
def noise():
    return list(np.random.default_rng(0).integers(0, 256, (50, 48, 64, 3), np.uint8))


@pytest.fixture
def rtsp_server(require, tmp_path):
    """Makes RTSP servers, which are killed after the test."""
    require("mediamtx", "ffmpeg")
    yield from _started(lambda **options: servers.mediamtx(tmp_path, **options))


@pytest.fixture
def camera():
    yield from _started(servers.camera)


@pytest.fixture
def broker(require, tmp_path):
    pytest.importorskip("paho.mqtt")
    require("mosquitto", "openssl")
    yield from _started(lambda **options: servers.mosquitto(tmp_path, **options))


@pytest.fixture
def listener():
    yield from _started(Listener)


@pytest.fixture
def watch(bundle):
    """Starts `edge-pad watch --json` on the fixture's bundle, as a process of its own."""
    yield from _started(lambda *words, **environment: Watching(bundle, words, environment))


def _started(start):
    made = []
    yield lambda *args, **options: made.append(start(*args, **options)) or made[-1]
    for one in made:
        one.kill()


class Watching:
    def __init__(self, bundle, words, environment):
        command = [sys.executable, "-m", "edge_pad", "watch", "--json", *map(str, (bundle, *words))]
        environment = os.environ | {"EDGE_PAD_NUMBA": "0"} | environment  # it starts sooner
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=environment, stdout=pipe, stderr=pipe, text=True)
        self.rows, self.log = [], []
        self._readers = [
            threading.Thread(target=lambda: self.rows.extend(map(json.loads, self.process.stdout))),
            threading.Thread(target=lambda: self.log.extend(self.process.stderr)),
        ]
        for reader in self._readers:
            reader.start()

    def said(self, text):
        return sum(text in line for line in self.log)

    def stop(self):
        self.process.terminate()
        return self._ended()

    def kill(self):
        self.process.kill()
        return self._ended()

    def _ended(self):
        status = self.process.wait(30)
        for reader in self._readers:
            reader.join()
        self.process.stdout.close()
        self.process.stderr.close()
        return status


class Listener:
    """An MQTT client that hears everything, as Home Assistant might."""

    def __init__(self, server, login=None, certificate=None):
        from paho.mqtt.client import CallbackAPIVersion, Client

        self.messages, subscribed = [], queue.Queue()
        self.client = Client(CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        if login:
            self.client.username_pw_set(*login)
        if certificate:
            self.client.tls_set(str(certificate))
        self.client.on_connect = lambda client, *_: client.subscribe("#")
        self.client.on_subscribe = lambda *_: subscribed.put(True)
        self.client.on_message = lambda _, __, message: self.messages.append(
            (message.topic, message.payload.decode("latin-1"))
        )
        self.client.connect(servers.HOST, server.port)
        self.client.loop_start()
        subscribed.get(timeout=30)

    def on(self, topic):
        return [payload for heard, payload in list(self.messages) if heard == topic]

    def wait_for(self, topic, payload):
        servers.wait_for(lambda: self.on(topic)[-1:] == [payload])

    def kill(self):
        self.client.disconnect()
        self.client.loop_stop()


@pytest.fixture(scope="session")
def colours(tmp_path_factory):
    """A bundle that says "red", "green" or "blue"."""
    folder = tmp_path_factory.mktemp("colours")
    toys.convert(toys.colour_classifier(folder / "colours.onnx"), None, folder / "colours.pad", std=255)
    return folder / "colours.pad"


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    return toys.square_detector(tmp_path_factory.mktemp("detector") / "pets.onnx")


@pytest.fixture(scope="session")
def pets(write_clip, tmp_path_factory):
    """At 10 frames a second, 2 s each of: nothing, a cat at the top, two cats and a dog at the bottom, nothing."""
    crowd = [(toys.RED, 1, 6), (toys.RED, 4, 6), (toys.GREEN, 6, 6)]
    pictures = [toys.picture(*squares) for squares in ([], [(toys.RED, 1, 1)], crowd, []) for _ in range(20)]
    return write_clip(tmp_path_factory.mktemp("clips") / "pets.mp4", pictures)


@pytest.fixture
def decoded(monkeypatch):
    """A list that gains each packet that is decoded."""
    packets, decode = [], Codec.decode

    def counted(codec, packet):
        packets.extend([] if packet is None else [packet.size])
        return decode(codec, packet)

    monkeypatch.setattr(Codec, "decode", counted)
    return packets
