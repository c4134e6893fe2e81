import base64
import contextlib
import hashlib
import io
import itertools
import random
import re
import subprocess
import threading
import time

import pytest
from PIL import Image

import edge_pad
from benchmarks.servers import wait_for
from edge_pad import EdgePadError
from edge_pad._sources import Frame, Outage, Source, live
from edge_pad._sources.mjpeg import pictures_in

from .cameras import brightness, encoded, reply, until, web_camera

pytestmark = pytest.mark.native

MULTIPART = b"HTTP/1.1 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"


def first(address, count=1, **options):
    with contextlib.closing(iter(Source(address, **options))) as news:
        return [brightness(item) if isinstance(item, Frame) else item for item in itertools.islice(news, count)]


def part(picture):
    return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(picture), picture)


@pytest.fixture
def counting_camera():
    """MJPEG that counts up in its brightness, 20 frames a second."""

    def answer(*_):
        yield MULTIPART
        for server.sent in range(250):
            yield part(encoded(server.sent, server.size))
            time.sleep(0.05)

    with web_camera(answer) as server:
        server.size = (64, 48)
        yield server


def test_a_slow_reader_gets_the_newest_frame_and_a_new_size_reconnects(counting_camera):
    with contextlib.closing(iter(Source(f"http://{counting_camera.place}"))) as news:
        next(news)
        time.sleep(0.8)
        sent = counting_camera.sent
        assert brightness(next(news)) >= sent - 4 > 0
        counting_camera.size = (32, 24)
        assert until(Outage, news).reason == "its frames changed size"
        assert next(news).size == (32, 24)


def test_a_low_rate_spares_the_decoding(counting_camera):
    with contextlib.closing(iter(Source(f"http://{counting_camera.place}", max_fps=1))) as news:
        before, after = next(news), next(news)
    assert after.number - before.number < (brightness(after) - brightness(before)) / 2


@pytest.mark.parametrize(
    ("head", "each"),
    [
        (MULTIPART, lambda jpeg: b"Content-Type: image/jpeg\r\n\r\n%s\r\n--frame\r\n" % jpeg),  # no first boundary
        (MULTIPART, lambda jpeg: b"--frame\r\n\r\n%s\r\n" % jpeg),
        (MULTIPART, lambda jpeg: b"--other\nContent-Length: 9\n\n%s" % jpeg),
        (MULTIPART, lambda jpeg: part(jpeg[:-2])),
        (MULTIPART[:-2], part),
        (b"HTTP/1.0 200 OK\nContent-Type : multipart/x-mixed-replace\n\n", part),
        (MULTIPART[:-2] + b"Transfer-Encoding: chunked\r\n\r\n", lambda jpeg: b"%x\r\n%s\r\n" % (len(jpeg), jpeg)),
    ],
)
def test_sloppy_mjpeg_plays(head, each):
    def answer(*_):
        yield head
        for level in itertools.cycle((50, 200)):
            yield each(encoded(level))
            time.sleep(0.02)

    with web_camera(answer) as server, contextlib.closing(iter(Source(f"http://{server.place}"))) as news:
        assert all(any(brightness(frame) == level for frame in news) for level in (50, 200))
        assert len(server.asked) == 1


def test_pictures_are_found_whole_however_their_bytes_arrive():
    rng = random.Random(0)
    for _ in range(50):
        pictures = []
        for options in rng.choices([{}, {"progressive": True}, {"exif": b"Exif\0\0" + encoded()}, None], k=4):
            buffer, image = io.BytesIO(), Image.frombytes("L", (24, 24), rng.randbytes(576))
            image.save(buffer, "PNG" if options is None else "JPEG", **(options or {}))
            pictures.append(buffer.getvalue())
        data, most = io.BytesIO(b"".join(map(part, pictures))), rng.choice([1, 9, 5000])
        assert list(pictures_in(lambda data=data, most=most: data.read(rng.randint(1, most)))) == pictures


@pytest.mark.parametrize(
    "answer",
    [
        reply(encoded(), "Content-Type: image/jpeg"),
        reply(encoded(kind="PNG"), "Content-Type: text/html"),
        reply(encoded(kind="WEBP", lossless=True)),
        reply(encoded(kind="BMP")),
        reply(encoded() + encoded(10), "Content-Type: image/jpeg"),  # a phone adds a second picture
        b"HTTP/1.0 200 OK\r\n\r\n" + encoded()[:-2],
        MULTIPART + part(encoded()),
        reply(b"\r\n" + encoded(), "Content-Type: image/jpeg"),
        reply(b"\xef\xbb\xbf\n" + encoded(kind="BMP")),
        reply(b"OK 4096\r\n" + encoded(), "Content-Type: image/jpeg"),
    ],
    ids=range(10),
)
def test_a_snapshot_is_one_request_to_the_address_as_it_was_typed(answer):
    with web_camera(lambda *_: answer) as server:
        assert first(f"http://{server.place}/front%20door/%d.jpg?a=b c") == [99]
    assert {path for path, _ in server.asked} == {"/front%20door/%d.jpg?a=b%20c"}


def test_a_snapshot_is_turned_by_its_exif_and_not_stretched_by_its_density():
    exif = Image.Exif()
    exif[0x0112] = 6
    image, buffer = Image.new("L", (64, 48)), io.BytesIO()
    image.paste(255, (0, 0, 16, 16))
    image.save(buffer, "JPEG", exif=exif, dpi=(72, 144))
    with web_camera(lambda *_: reply(buffer.getvalue())) as server:
        frame = until(Frame, Source(f"http://{server.place}"))
    assert (frame.size, frame.rgb()[4, -4, 0] > 200) == ((48, 64), True)


def test_a_slow_camera_is_waited_for_and_one_that_hangs_is_not(monkeypatch):
    monkeypatch.setattr(live, "STALL", 0.1)
    hang, ended = threading.Event(), threading.Event()

    def answer(*_):
        ended.wait(15 if hang.is_set() else 0.7)
        return reply(encoded())

    with web_camera(answer) as server, contextlib.closing(iter(Source(f"http://{server.place}"))) as news:
        assert [brightness(next(news)) for _ in range(2)] == [99, 99]
        hang.set()
        assert until(Outage, news).reason.startswith("nothing came")
        ended.set()


def digest_camera(algorithm, extra):
    def answer(path, headers):
        def digest(*parts):
            name = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}[algorithm.removesuffix("-sess")]
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        said = {k: a or b for k, a, b in re.findall(r'(\w+)=(?:"([^"]*)"|([^,\s]+))', headers["Authorization"] or "")}
        secret = digest("admin", "a, b", "pä:ss")
        if algorithm.endswith("-sess"):
            secret = digest(secret, "n=", said.get("cnonce", ""))
        quality = [said.get("nc", ""), said.get("cnonce", ""), "auth"] if "qop" in extra else []
        if said.get("response") == digest(secret, "n=", *quality, digest("GET", path)) and said["uri"] == path:
            return reply(encoded())
        challenge = f'Basic realm="x", Digest realm="a, b", nonce="n=", algorithm={algorithm}{extra}'
        return reply(b"", f"WWW-Authenticate: {challenge}", status=401)

    return web_camera(answer)


@pytest.mark.parametrize(
    ("algorithm", "extra"),
    [("MD5", ""), ("SHA-256", ',qop="auth-int, auth"'), ("SHA-256-sess", ", qop=auth"), ("SHA-512-256", ", qop=auth")],
)
def test_every_digest_works_and_a_wrong_password_is_an_error_at_once(algorithm, extra):
    with digest_camera(algorithm, extra) as server:
        assert first(f"http://admin@{server.place}/a b?c", password="pä:ss") == [99]
        with pytest.raises(EdgePadError, match="refuses the user name or the password"):
            first(f"http://admin:secret@{server.place}")
    assert not any((headers["Authorization"] or "").startswith("Basic") for _, headers in server.asked)


@pytest.mark.parametrize("status", [400, 401, 403])
def test_a_camera_that_takes_each_nonce_once_goes_on_giving_pictures(status):
    nonces, used = itertools.count(), set()

    def answer(_, headers):
        if not headers["Authorization"]:
            return reply(b"", f'WWW-Authenticate: Digest realm="a", nonce="{next(nonces)}", qop=auth', status=401)
        nonce = re.search(r' nonce="(\d+)"', headers["Authorization"])[1]
        return reply(status=status) if nonce in used else used.add(nonce) or reply(encoded())

    with web_camera(answer) as server:
        assert first(f"http://admin:secret@{server.place}", 2) == [99, 99]


def test_a_stale_nonce_is_answered_again_but_not_for_ever():
    def answer(path, headers):
        if path == "/once" and 'nonce="new"' in (headers["Authorization"] or ""):
            return reply(encoded())
        challenge = 'nonce="new", stale=TRUE' if headers["Authorization"] else 'nonce="old"'
        return reply(b"", f'WWW-Authenticate: Digest realm="a", {challenge}', status=401)

    with web_camera(answer) as server:
        assert first(f"http://admin:secret@{server.place}/once") == [99]
        with pytest.raises(EdgePadError, match="refuses the user name"):
            first(f"http://admin:secret@{server.place}/always")
    assert sum(path == "/always" for path, _ in server.asked) == 4


def test_the_environment_gives_no_proxy_and_no_login(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login admin password secret")
    with web_camera(lambda *_: reply()) as proxy, web_camera(lambda *_: reply(encoded())) as server:
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("http_proxy", f"http://{proxy.place}")
        assert first(f"http://{server.place}") == [99]
    assert not proxy.asked and not server.asked[0][1]["Authorization"]


def test_a_redirect_takes_the_login_and_cookies_to_the_camera_only():
    def answer(path, headers):
        if headers["Authorization"] != "Basic " + base64.b64encode(b"admin:p@ss#1").decode():
            return reply(b"", 'WWW-Authenticate: Basic realm="camera"', status=401)
        if headers["Cookie"] != "id=7":
            return reply(b"", "Set-Cookie: id=7; Path=/", "Location: /next", status=302)
        return reply(b"", f"Location: http://{other.place}/picture", status=302)

    with web_camera(lambda *_: reply(encoded())) as other, web_camera(answer) as server:
        assert first(f"http://admin:p@ss#1@{server.place}") == [99]
    assert {(headers["Authorization"], headers["Cookie"]) for _, headers in other.asked} == {(None, None)}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (reply(b"<!DOCTYPE html><img src=/stream>"), "right-click the picture"),
        (reply(status=404), "404 Not Found"),
        (reply(encoded())[:-40], "cut short"),
        (reply(b"", "Location: /", status=301), "circle"),
        (b"SSH-2.0-secret\r\n", "not HTTP"),
    ],
    ids=range(5),
)
def test_a_wrong_answer_is_named(answer, reason):
    with web_camera(lambda *_: answer) as server:
        assert reason in first(f"http://{server.place}/secret")[0].reason


def test_what_a_server_sends_cannot_open_a_local_file(write_clip, noise, tmp_path):
    clip = write_clip(tmp_path / "own.ts", noise)
    for answer in (
        reply(b"", f"Location: file://{clip}", status=302),
        reply(f"ffconcat version 1.0\nfile '{clip}'\n".encode()),
        reply(f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\nfile://{clip}\n#EXT-X-ENDLIST\n".encode()),
    ):
        with web_camera(lambda *_, answer=answer: answer) as server:
            assert isinstance(first(f"http://{server.place}/list.m3u8")[0], Outage)


@pytest.mark.parametrize("name", ["clip.mp4", "clip.ts", "clip.mjpeg", "clip.m3u8"])
@pytest.mark.parametrize("takes_ranges", [False, True])
def test_a_video_file_gives_every_frame_once(write_clip, noise, tmp_path, name, takes_ranges):
    options = {"codec": "mjpeg", "pixels": "yuvj420p"} if name == "clip.mjpeg" else {}
    write_clip(tmp_path / name, noise, **options)

    def answer(path, headers):
        start = int(headers["Range"][6:-1]) if takes_ranges and headers["Range"] else 0
        return reply((tmp_path / path[1:]).read_bytes()[start:], status=206 if start else 200)

    with web_camera(answer) as server:
        source = Source(f"http://{server.place}/{name}")
        assert [(frame.number, source.live, source.count) for frame in source] == [(n, False, 50) for n in range(50)]


def test_a_file_at_an_address_gives_the_events_that_it_gives_from_a_disk(bundle, write_clip, scenes, tmp_path):
    a, b = scenes.values()
    clip = write_clip(tmp_path / "fast.mp4", ([a] * 7 + [b] * 6) * 5, rate=30)

    def events(source):
        return [(event.label, event.time) for event in edge_pad.watch(bundle, source, hold=0.1)]

    with web_camera(lambda *_: reply(clip.read_bytes())) as server:
        assert events(f"http://{server.place}/fast.mp4") == (from_disk := events(clip))
    assert len(from_disk) == 10


@pytest.mark.parametrize("is_down_at_first", [False, True])
def test_a_live_playlist_that_ends_is_an_outage(require, visits, tmp_path, is_down_at_first):
    require("ffmpeg")
    hls = ["-hls_time", "1", "-hls_list_size", "1", "-hls_flags", "omit_endlist", tmp_path / "live.m3u8"]
    hls[:0] = ["-start_number", "40" if is_down_at_first else "0", "-t", "0.5"]
    subprocess.run(["ffmpeg", "-i", visits, "-c", "copy", *hls], check=True, capture_output=True)

    def answer(path, _):
        end = b"#EXT-X-ENDLIST\n" if server.is_down and path.endswith(".m3u8") else b""
        return reply((tmp_path / path[1:]).read_bytes() + end)

    with web_camera(answer) as server, contextlib.closing(iter(Source(f"http://{server.place}/live.m3u8"))) as news:
        if not is_down_at_first:
            server.is_down = False
            until(Frame, news)
        server.is_down = True
        assert until(Outage, news).reason == "the stream ended"
        asked = len(server.asked)
        wait_for(lambda: sum(path.endswith(".m3u8") for path, _ in server.asked[asked:]) >= 2)
        server.is_down = False
        assert until(Frame, news)


def test_live_video_plays_from_a_playlist_at_its_own_pace(require, visits, tmp_path):
    require("ffmpeg")
    hls = ["-hls_time", "2", "-hls_flags", "omit_endlist", tmp_path / "live.m3u8"]
    subprocess.run(["ffmpeg", "-i", visits, "-c", "copy", *hls], check=True, capture_output=True)
    with (
        web_camera(lambda path, _: reply((tmp_path / path[1:]).read_bytes())) as server,
        contextlib.closing(iter(Source(f"http://{server.place}/live.m3u8"))) as news,
    ):
        assert next(frame for frame in news if frame.number >= 12).time > 0.3


def test_a_segment_that_comes_late_is_not_rushed_through(require, visits, tmp_path):
    require("ffmpeg")
    hls = ["-hls_time", "2", "-hls_list_size", "3", "-t", "6", "-hls_flags", "omit_endlist", tmp_path / "live.m3u8"]
    subprocess.run(["ffmpeg", "-i", visits, "-c", "copy", *hls], check=True, capture_output=True)

    def answer(path, _):
        time.sleep(2.0 if path == "/live1.ts" else 0.0)
        return reply((tmp_path / path[1:]).read_bytes())

    with web_camera(answer) as server, contextlib.closing(iter(Source(f"http://{server.place}/live.m3u8"))) as news:
        early = next(frame for frame in news if frame.number >= 22)
        late = next(frame for frame in news if frame.number >= early.number + 12)
    assert early.number < 30 and late.time - early.time > 0.5
