"""Real servers on the loopback address, for the tests and the benchmarks. `.ci/servers` installs them."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"


def find(program: str) -> str | None:
    return shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_for(condition: Callable[[], Any], seconds: float = 30.0) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} seconds")
        time.sleep(0.02)
    return result


class Process:
    """A program that can be killed, frozen and started again."""

    def __init__(self, program: str, arguments: Sequence[object], port: int = 0) -> None:
        self.port = port
        self._command = [find(program) or program, *map(str, arguments)]
        self.start()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        nowhere = subprocess.DEVNULL
        self.process = subprocess.Popen(self._command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
        if self.port:
            wait_for(self._listens)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def freeze(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def _listens(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"{' '.join(self._command)} has ended")
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


def mosquitto(folder: Path, login: tuple[str, str] | None = None, tls: bool = False) -> Process:
    """It keeps nothing over a restart. With `tls`, the home-made `folder`/authority.crt has signed its certificate."""
    port = free_port()
    lines = [f"user {getpass.getuser()}", f"listener {port} {HOST}", f"allow_anonymous {str(not login).lower()}"]
    if login:
        subprocess.run(["mosquitto_passwd", "-c", "-b", folder / "passwords", *login], check=True, capture_output=True)
        lines.append(f"password_file {folder / 'passwords'}")
    if tls:
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        signed = f"-CA authority.crt -CAkey authority.key -addext subjectAltName=IP:{HOST}"
        for name, more in (("authority", ""), ("broker", signed)):
            words = f"{request} -subj /CN={name} -keyout {name}.key -out {name}.crt {more}".split()
            subprocess.run(words, cwd=folder, check=True, capture_output=True)
        lines += [f"certfile {folder / 'broker.crt'}", f"keyfile {folder / 'broker.key'}"]
    (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    return Process("mosquitto", ["-c", folder / "mosquitto.conf"], port)


def mediamtx(folder: Path, login: tuple[str, str] | None = None) -> Process:
    """RTSP over TCP, and no other listener. Anyone may publish; with `login`, only that user may read."""
    port = free_port()
    reader = {"user": login[0], "pass": login[1]} if login else {"user": "any"}
    settings = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"), False),
        "rtspAddress": f"{HOST}:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {**reader, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))  # JSON is YAML too
    return Process("mediamtx", [folder / "mediamtx.yml"], port)


def nginx(folder: Path, location: str) -> Process:
    """One process, which serves the given `location` block."""
    port = free_port()
    buffers = " ".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {}\n"
        f"http {{ access_log off; {buffers} server {{ listen {HOST}:{port}; {location} }} }}\n"
    )
    return Process("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], port)


def camera(clip: Path, server: Process, name: str = "camera", start: float = 0.0) -> Process:
    """Plays an H.264 clip to rtsp://HOST:PORT/NAME in real time, for ever, from `start` seconds into it."""
    output = ["-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://{HOST}:{server.port}/{name}"]
    return Process("ffmpeg", ["-re", "-stream_loop", "-1", "-ss", start, "-i", clip, "-an", "-c", "copy", *output])
