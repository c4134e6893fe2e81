"""Cameras. The network ones are real servers; a USB camera and the Pi's module are stood in for."""

import concurrent.futures
import contextlib
import http.client
import math
import socketserver
import sys
import threading
import time
import types
from pathlib import Path

import numpy as np
import pytest

from benchmarks.servers import HOST, free_port, wait_for
from edge_pad import EdgePadError
from edge_pad._sources import Frame, Outage, Source, devices, live, sources
from edge_pad._sources.packets import Skipper

from .cameras import serving, until

pytestmark = pytest.mark.native


def test_a_wrong_password_is_an_error_at_once(rtsp_server, camera, visits):
    server = rtsp_server(login=("admin", "right"))
    camera(visits, server)
    for login, reason in (("admin:secret@", "refuses the user name or the password"), ("", "wants a login")):
        with pytest.raises(EdgePadError, match=reason) as raised:
            until(Frame, Source(f"rtsp://{login}{HOST}:{server.port}/camera"))
        assert "secret" not in str(raised.value)


def test_a_refused_password_ends_watch_with_the_status_that_stops_its_unit(cli, bundle, rtsp_server, camera, visits):
    server = rtsp_server(login=("admin", "right"))
    camera(visits, server)
    status = cli("watch", bundle, f"rtsp://admin:wrong@{HOST}:{server.port}/camera")[0]
    assert (
        f"RestartPreventExitStatus={status}\n" in (Path(__file__).parents[2] / "examples/edge-pad@.service").read_text()
    )


def test_a_refused_password_is_tried_ever_more_rarely():
    def connect(*_):
        raise live.Denied("no")

    source, pauses = live.Live("camera", connect, math.inf), []
    source._closed.wait = lambda seconds: pauses.append(seconds) or (len(pauses) == 9 and source.close())
    list(source)
    assert pauses == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]


def test_an_rtsp_digest_that_ffmpeg_lacks_is_named():
    answers = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline():
                headers = http.client.parse_headers(self.rfile)
                answers.append(headers["Authorization"] or "")
                challenge = 'WWW-Authenticate: Digest realm="camera", nonce="1", algorithm="SHA-256"'
                self.wfile.write(f"RTSP/1.0 401 No\r\nCSeq: {headers['CSeq']}\r\n{challenge}\r\n\r\n".encode())

    with serving(Handler) as server, pytest.raises(EdgePadError) as raised:
        until(Frame, Source(f"rtsp://admin:toy@{server.place}/camera"))
    assert "refuses the user name" in str(raised.value)
    assert ("choose the MD5 digest" in str(raised.value)) == (not any(answers))


def test_with_forever_a_missing_camera_is_an_outage_until_it_is_closed():
    source = Source(f"rtsp://admin:secret@{HOST}:{free_port()}/camera", forever=True)
    news = iter(source)
    assert next(news) == Outage("Connection refused") == Outage(source.down)
    threading.Timer(0.3, source.close).start()
    assert list(news) == []


def test_a_camera_that_never_answers_is_an_error_in_the_end(write_clip, monkeypatch):
    monkeypatch.setattr(sources, "_NETWORK_PATIENCE", 0.5)
    news = iter(Source(f"rtsp://{HOST}:{free_port()}/camera"))
    assert next(news) == Outage("Connection refused")
    with pytest.raises(EdgePadError, match="Connection refused"):
        next(news)


def test_an_rtsp_camera_is_found_again_after_a_kill_and_after_a_stall(rtsp_server, camera, visits, monkeypatch):
    monkeypatch.setattr(live, "STALL", 1.5)
    monkeypatch.setenv("EDGE_PAD_SOURCE_PASSWORD", "p@ss#1")
    server, threads = rtsp_server(login=("admin", "p@ss#1")), threading.active_count()
    feed = camera(visits, server)
    with contextlib.closing(iter(Source(f"rtsp://admin@{HOST}:{server.port}/camera"))) as news:
        first = until(Frame, news)
        server.kill()
        feed.kill()
        until(Outage, news)
        server.start()
        feed.start()
        second = next(news)  # however many attempts it takes, the outage is told once
        server.freeze()
        assert until(Outage, news).reason.startswith("nothing came")  # well before FFmpeg gives up
        server.thaw()
        third = next(news)
    assert first.time < second.time < third.time
    wait_for(lambda: threading.active_count() == threads)


def test_run_fails_when_it_loses_its_camera(cli, bundle, rtsp_server, camera, visits, monkeypatch):
    server = rtsp_server()
    camera(visits, server)
    url = f"rtsp://admin:secret@{HOST}:{server.port}/camera"
    until(Frame, Source(url))
    monkeypatch.setattr("edge_pad._cli.run.show", lambda _, row, __: print(row["input"]) or server.kill())
    status, out, err = cli("run", bundle, url)
    assert (status, out.split()[0]) == (2, f"rtsp://{HOST}:{server.port}#0")
    assert f"Lost rtsp://{HOST}" in err
    assert "secret" not in err


@pytest.mark.parametrize(("decoding", "stated"), [(0.01, 0.04), (0.01, 0.0), (0.06, 0.04), (0.2, 0.04)])
def test_decoding_skips_only_if_it_is_too_slow_and_is_never_a_second_behind(decoding, stated):
    """A camera at 25 frames a second, whose stamps say `stated` seconds a frame."""
    skipper, now, busy, lags = Skipper(), 0.0, 0.0, []
    for number in range(5000):
        waited = max(number * 0.04 - now, 0)
        now += waited
        skipper.account(busy, waited, stated)
        busy = decoding if skipper.wants(number % 25 == 0, now, wanted_at=0) else 0.0001
        now += busy
        lags += [now - number * 0.04] if busy == decoding else []
    assert max(lags) < 1
    assert len(lags) == 5000 if decoding < 0.04 else len(lags) > 500


def test_a_missing_usb_camera_and_the_pis_module_both_point_to_picamera(cli, bundle, tmp_path, monkeypatch):
    pytest.importorskip("cv2")
    monkeypatch.setattr(devices, "_DEVICES", tmp_path)
    status, _, err = cli("run", bundle, "camera:63")
    assert status == 2
    assert "it does not open" in err
    assert "`picamera`" in err
    (tmp_path / "video63").mkdir()
    (tmp_path / "video63" / "name").write_text("unicam-image\n")
    assert "camera:N cannot read. Give `picamera`" in cli("run", bundle, "camera:63")[2]


def test_opencvs_frames_come_in_rgb_and_its_end_is_an_outage(write_clip, tmp_path, monkeypatch):
    """OpenCV's own capture reads a file here, in place of a device."""
    cv2 = pytest.importorskip("cv2")
    clip = write_clip(tmp_path / "red.mp4", [np.full((48, 64, 3), (200, 100, 0), np.uint8)] * 3)
    pictures = devices.usb_pictures(str(clip), lambda: 0.0)
    assert np.abs(next(pictures).rgb().mean((0, 1)) - (200, 100, 0)).max() < 5
    capture = cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda _: capture(str(clip)))
    assert "gives no frame" in until(Outage, Source("camera:63")).reason


def test_picamera_gives_its_full_view_in_rgb_and_is_opened_again_after_a_stall(monkeypatch):
    calls = []

    class Picamera2(contextlib.AbstractContextManager):
        sensor_modes = (  # of a Camera Module 2
            {"size": (640, 480), "crop_limits": (1000, 752, 1280, 960)},
            {"size": (1640, 1232), "crop_limits": (0, 0, 3280, 2464)},
            {"size": (1920, 1080), "crop_limits": (680, 692, 1920, 1080)},
            {"size": (3280, 2464), "crop_limits": (0, 0, 3280, 2464)},
        )

        def create_preview_configuration(self, main, raw, queue):
            assert (main["size"], raw["size"]) == ((640, 480), (1640, 1232))
            return main["format"]

        def configure(self, layout):
            self.red = {"RGB888": (0, 0, 255), "BGR888": (255, 0, 0)}[layout]  # as its manual has it

        def start(self):
            self.left = 5

        def capture_array(self, wait):
            self.left -= 1

        def wait(self, job, timeout):
            time.sleep(0.02)
            if self.left < 0:
                raise concurrent.futures.TimeoutError
            return np.full((48, 64, 3), self.red, np.uint8)

        def cancel_all_and_flush(self):
            calls.append("cancel")

        def __exit__(self, *_):
            calls.append("close")

    monkeypatch.setitem(sys.modules, "picamera2", types.SimpleNamespace(Picamera2=Picamera2))
    with contextlib.closing(iter(Source("picamera"))) as news:
        until(Outage, news)
        assert calls[:2] == ["cancel", "close"]
        assert until(Frame, news).rgb()[0, 0].tolist() == [255, 0, 0]
