"""A running `edge-pad serve`, seen from outside: through /proc, its page's requests and its output."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import time
import urllib.request
from pathlib import Path
from typing import Any

from benchmarks import servers
from edge_pad._base import write_whole

EDGE_PAD = [sys.executable, "-m", "edge_pad"]


def cpu_seconds(process: subprocess.Popen[Any]) -> float:
    if process.poll() is not None:
        raise RuntimeError(f"{process.args!r} has ended")
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def footprint(process: subprocess.Popen[Any]) -> dict[str, Any]:
    status = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))
    files = len(os.listdir(f"/proc/{process.pid}/fd"))
    return {"mb": int(status["VmRSS"]) * 1.024e-3, "threads": int(status["Threads"]), "files": files}


class Served:
    """Its log goes to `folder`/log."""

    def __init__(self, folder: Path, settings: dict[str, Any], **environment: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log, self._file, self._port = folder / "log", folder / "cameras.yaml", servers.free_port()
        self.write(json.dumps(settings))  # JSON is YAML too
        with open(self.log, "w") as log:
            words = ["serve", str(self._file), "--port", str(self._port)]
            self.process = subprocess.Popen([*EDGE_PAD, *words], env=os.environ | environment, stdout=log, stderr=log)
        self._closing = threading.Event()

    def __enter__(self) -> "Served":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.process.terminate()
        self.process.wait()

    def write(self, settings: str) -> None:
        write_whole(self._file, settings.encode())

    def get(self, path: str) -> bytes | None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with (
            contextlib.suppress(OSError),
            direct.open(f"http://{servers.HOST}:{self._port}{path}", timeout=30) as reply,
        ):
            return bytes(reply.read())
        return None

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.get("/api/status") or "{}"))

    def is_ready(self) -> bool:
        """Has every sensor a confirmed state?"""
        cameras = self.status().get("cameras", {}).values()
        return bool(cameras) and all(one["available"] for camera in cameras for one in camera["sensors"].values())

    def open_page(self, cameras: list[str]) -> None:
        """Make the requests of an open overview, at about its pace."""

        def poll() -> None:
            while not self._closing.wait(0.3):
                self.get("/api/status")
                for camera in cameras:
                    self.get(f"/api/picture?camera={camera}&width=640")
                if time.monotonic() % 5 < 0.3:
                    self.get("/api/timeline")

        threading.Thread(target=poll, daemon=True).start()
