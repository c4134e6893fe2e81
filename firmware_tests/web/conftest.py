import json
import os
import re
import shutil
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
import pytest

from benchmarks import servers
from edge_pad._config import ConfigFile

SIDE = 112  # pixels of a garment in the clips
FOX = np.broadcast_to(np.arange(160)[:, None] // 4, (72, 160, 3)).astype(np.uint8)
FOX[20:50, 40:70] = (250, 120, 30)


def drag(page, picture, *shares):
    picture.scroll_into_view_if_needed()
    box = picture.bounding_box()
    for step, (x, y) in enumerate(shares):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not step:
            page.mouse.down()
    page.mouse.up()


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


class Reply(NamedTuple):
    status: int
    headers: object
    content: bytes

    @property
    def data(self):
        return json.loads(self.content)


class Serving:
    """`edge-pad serve` on a folder's cameras.yaml, as a process of its own."""

    def __init__(self, folder, *words, demo=False, **environment):
        self.folder, self.file, self.log = folder, folder / "cameras.yaml", []
        command = [
            sys.executable,
            "-m",
            "edge_pad",
            *(("demo", "--serve") if demo else ("serve", str(self.file))),
            "--port",
            "0",
            *words,
        ]
        environment = os.environ | {"EDGE_PAD_NUMBA": "0"} | environment  # it starts sooner
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        self.process = subprocess.Popen(command, env=environment, text=True, **pipes)
        self._reader = threading.Thread(target=lambda: self.log.extend(self.process.stdout))
        self._reader.start()
        servers.wait_for(lambda: "The page is at" in "".join(self.log) or not self._reader.is_alive(), 60)
        assert self.process.poll() is None, "".join(self.log)
        self.url = re.search(r"The page is at (\S+)", "".join(self.log))[1]

    def ask(self, method, path, body=None, headers=(), **query):
        content = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        headers = {"Content-Type": "application/json", **dict(headers)}
        request = urllib.request.Request(f"{self.url}{path}?{urlencode(query)}", content, headers, method=method)
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return Reply(response.status, response.headers, response.read())

    def get(self, path, **query):
        return self.do("GET", path, None, **query)

    def do(self, method, path, body, **query):
        reply = self.ask(method, f"api/{path}", body, **query)
        assert reply.status == 200, reply.content
        return reply.data

    def camera(self, name):
        return self.get("status")["cameras"].get(name, {})

    def state(self, camera, sensor):
        return self.camera(camera).get("sensors", {}).get(sensor, {}).get("state")

    def rewrite(self, text):
        """Edits the settings file by hand, and waits until its sensors are there."""
        self.file.write_text(text)
        wanted = ConfigFile(self.file).written.cameras

        def shown():
            cameras = self.get("settings")["cameras"]
            return {name: {own: one["model"] for own, one in cameras[name]["sensors"].items()} for name in cameras}

        servers.wait_for(
            lambda: shown() == {name: {own: one.model for own, one in wanted[name].sensors.items()} for name in wanted}
        )

    def written(self, camera, sensor=None):
        found = ConfigFile(self.file).written.cameras[camera]
        return found.sensors[sensor] if sensor else found

    def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        status = self.process.wait(30)
        self._reader.join()
        self.process.stdout.close()
        return status


@pytest.fixture(scope="module")
def serve():
    """Starts `edge-pad serve`, and kills it after the module's tests."""
    for module in ("flask", "waitress", "av"):
        pytest.importorskip(module)
    started = []
    yield lambda *words, **environment: started.append(Serving(*words, **environment)) or started[-1]
    for one in started:
        one.stop(kill=True)


@pytest.fixture(scope="session")
def garments(model, fashion):
    """Two frames by their labels. The garment, which the model is sure of, is the left half of each."""
    found = {}
    for x in fashion[0][:60]:
        said = model.predict(x, early_exit=False)
        if said.confidence > 0.97 and not said.unknown:
            picture = x.repeat(4, 0).repeat(4, 1).repeat(3, 2)
            found.setdefault(said.label, np.hstack([picture, np.full_like(picture, 90)]))
    return dict(list(found.items())[:2])


@pytest.fixture(scope="session")
def make_folder(tmp_path_factory, bundle, garments, write_clip):
    """A folder with models/fashion.pad, videos/a.mp4 and b.mp4 of one garment each, and the given cameras.yaml."""

    def make(settings=None):
        folder = tmp_path_factory.mktemp("site")
        for name in ("models", "videos"):
            (folder / name).mkdir()
        shutil.copy(bundle, folder / "models" / "fashion.pad")
        for name, picture in zip("ab", garments.values(), strict=True):
            write_clip(folder / "videos" / f"{name}.mp4", [picture] * 10)
        if settings:
            (folder / "cameras.yaml").write_text(settings)
        return folder

    return make


@pytest.fixture(scope="module")
def site(serve, make_folder, write_clip):
    """One server for a module's tests, which each `rewrite` its settings. In fox.mp4, yolo.pad sees a fox."""
    folder = make_folder()
    write_clip(folder / "videos" / "fox.mp4", [FOX] * 10)
    for name in ("yolo.pad", "twin.pad"):
        shutil.copy(Path(__file__).parents[1] / "detect" / "yolo.pad", folder / "models" / name)
    return serve(folder)


@pytest.fixture(scope="module")
def browser(require):
    playwright = pytest.importorskip("playwright.sync_api")
    require("chromium")
    with playwright.sync_playwright() as driver:
        chromium = driver.chromium.launch(executable_path=servers.find("chromium"))
        playwright.expect.set_options(timeout=30_000)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser):
    """Opens a site's page. The test fails if a script does, or if the page asks anything of another server."""
    contexts, faults = [], []

    def opened(site, path="", phone=False):
        size = {"width": 360, "height": 740} if phone else {"width": 1280, "height": 900}
        contexts.append(browser.new_context(viewport=size, has_touch=phone))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith(site.url) or faults.append(asked.url))
        page.goto(site.url + path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert not faults
