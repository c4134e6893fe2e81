"""Servers on the loopback address that receive notifications."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from benchmarks.servers import HOST, Process, free_port


class Webhook(ThreadingHTTPServer):
    """It answers with `status`, once `may_answer` is set. `taken` has each accepted message, and when it came."""

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Handler)
        self.url = f"json://{HOST}:{self.server_port}/s3cret"
        self.status, self.may_answer = 200, threading.Event()
        self.taken: list[dict[str, Any]] = []
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.may_answer.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Webhook

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.may_answer.wait()
        if (status := self.server.status) == 200:
            self.server.taken.append(message | {"came": time.time()})
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


def ntfy(folder: Path, pictures: bool = True) -> Process:
    port = free_port()
    lines = [f"listen-http: {HOST}:{port}", f"base-url: http://{HOST}:{port}"]
    lines += [f"attachment-cache-dir: {folder / 'attachments'}"] if pictures else []
    (folder / "ntfy.yml").write_text("\n".join(lines))
    return Process("ntfy", ["serve", "--config", folder / "ntfy.yml"], port)
