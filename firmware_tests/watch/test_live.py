"""Cameras. The network ones are real servers; a USB camera and the Pi's module are stood in for."""

import base64
import concurrent.futures
import contextlib
import http.server
import io
import itertools
import sys
import threading
import time
import types

import numpy as np
import pytest
from PIL import Image

from benchmarks.servers import HOST, free_port
from edge_pad import EdgePadError
from edge_pad._sources import Frame, Outage, Source, devices, network, sources
from edge_pad._sources.network import Skipper

pytestmark = pytest.mark.native


def until(kind, news):
    deadline = time.monotonic() + 60
    for item in news:
        if isinstance(item, kind):
            return item
        assert time.monotonic() < deadline


@pytest.fixture
def web_camera(visits):
    """/mjpeg counts up in its brightness, 20 frames a second. It takes the user `admin` with the password `p@ss/1`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers["Authorization"] != "Basic " + base64.b64encode(b"admin:p@ss/1").decode():
                self.begin(401, {"WWW-Authenticate": 'Basic realm="camera"', "Content-Length": 0})
            elif self.path == "/mjpeg":
                self.begin(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
                with contextlib.suppress(OSError):
                    self.send_parts()
            else:
                content = jpeg(99, server.size) if self.path == "/still.jpg" else visits.read_bytes()
                self.begin(200, {"Content-Length": len(content)})
                self.wfile.write(content)

        def begin(self, status, headers):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def send_parts(self):
            for server.sent in range(250):
                content = jpeg(server.sent, server.size)
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(content)}\r\n\r\n"
                self.wfile.write(head.encode() + content + b"\r\n")
                time.sleep(0.05)

        def log_message(self, *_):
            pass

    def jpeg(brightness, size):
        buffer = io.BytesIO()
        Image.new("RGB", size, (brightness,) * 3).save(buffer, "JPEG", quality=100)
        return buffer.getvalue()

    with http.server.ThreadingHTTPServer((HOST, 0), Handler) as server:
        server.size, server.url = (64, 48), f"http://admin:p@ss/1@{HOST}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


def test_a_slow_reader_gets_the_newest_frame_and_a_new_size_reconnects(web_camera):
    with contextlib.closing(iter(Source(f"{web_camera.url}/mjpeg"))) as news:
        next(news)
        time.sleep(1)
        sent = web_camera.sent
        assert next(news).luma.mean() >= sent - 6 > 6
        web_camera.size = (32, 24)
        assert until(Outage, news).reason == "its frames changed size"
        assert next(news).picture.size == (32, 24)


def test_a_rest_spares_the_decoding(web_camera):
    source = Source(f"{web_camera.url}/mjpeg")
    with contextlib.closing(iter(source)) as news:
        before = next(item for item in news if item.number > 8)
        source.rest(1)
        after = next(news)
    assert after.number - before.number < (after.luma.mean() - before.luma.mean()) / 2


def test_a_single_picture_is_fetched_again_and_a_file_is_played_once(web_camera):
    with contextlib.closing(iter(Source(f"{web_camera.url}/still.jpg"))) as news:
        assert [frame.rgb().mean() for frame in itertools.islice(news, 3)] == [99] * 3
    assert [frame.number for frame in Source(f"{web_camera.url}/visits.mp4")] == list(range(73))


def test_a_wrong_password_is_an_error_at_once(web_camera, rtsp_server, camera, visits):
    server = rtsp_server(login=("admin", "right"))
    camera(visits, server)
    for place in (f"http://admin:secret@{HOST}:{web_camera.server_port}", f"rtsp://admin:secret@{HOST}:{server.port}"):
        with pytest.raises(EdgePadError, match="refuses the user name or the password") as raised:
            until(Frame, Source(f"{place}/camera"))
        assert "secret" not in str(raised.value)


def test_a_camera_that_never_answers_is_an_error_in_the_end(write_clip, monkeypatch):
    monkeypatch.setattr(sources, "_NETWORK_PATIENCE", 0.5)
    news = iter(Source(f"rtsp://{HOST}:{free_port()}/camera"))
    assert next(news) == Outage("Connection refused")
    with pytest.raises(EdgePadError, match="Connection refused"):
        next(news)


def test_an_rtsp_camera_is_found_again_after_a_kill_and_after_a_stall(rtsp_server, camera, visits, monkeypatch):
    monkeypatch.setattr(network, "STALL", 1.5)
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
        until(Outage, news)
        server.thaw()
        third = next(news)
    assert first.time < second.time < third.time
    assert threading.active_count() == threads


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


def test_picamera_gives_rgb_and_is_closed_and_opened_again_after_a_stall(monkeypatch):
    calls = []

    class Picamera2(contextlib.AbstractContextManager):
        def create_preview_configuration(self, main, queue):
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
