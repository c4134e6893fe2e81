"""Safe by default: each guard of the page, tried on a server of our own."""

import base64
import contextlib
import http.server
import json

import pytest

from benchmarks import servers
from edge_pad import EdgePadError
from edge_pad._config import ConfigFile, Draft
from edge_pad._sources import parse_address
from edge_pad._web.folders import Folders
from edge_pad._web.settings_edits import CameraChange, change_camera

pytestmark = pytest.mark.native

SECRETS = ("in-the-address", "in-the-path", "in-the-variable", "of-the-broker", "in-the-pipeline", "of-the-page")
SETTINGS = """
mqtt: mqtt://me:of-the-broker@127.0.0.1:{port}
cameras:
  file: {{source: videos/a.mp4, loop: true, sensors: {{left: {{model: fashion.pad}}}}}}
  login: {{source: "rtsp://me:in-the-address@127.0.0.1:{port}/a"}}
  path: {{source: "http://127.0.0.1:{port}/in-the-path/a.jpg?pwd=in-the-path"}}
  variable: {{source: "rtsp://me@127.0.0.1:{port}/a", password_env: CAMERA, insecure: true}}
  pasted: {{source: "rtsp://me@127.0.0.1:{port}/a", password_env: in-the-variable}}
  typo: {{source: "rtps://me:in-the-address@127.0.0.1:{port}/a"}}
  bare: {{source: "me:in-the-address@127.0.0.1:{port}/a"}}
  pipeline: {{source: "videotestsrc name=in-the-pipeline ! appsink"}}
"""


@pytest.fixture(scope="module")
def port():
    """Nothing listens there."""
    return servers.free_port()


@pytest.fixture(scope="module")
def site(serve, make_folder, port):
    folder = make_folder(SETTINGS.format(port=port))
    outside = make_folder()
    (folder / "models" / "link.pad").symlink_to(outside / "models" / "fashion.pad")
    (folder / "models" / "linked").symlink_to(outside / "models")
    (folder / "videos" / "link.mp4").symlink_to(outside / "videos" / "a.mp4")
    return serve(folder, CAMERA="in-the-variable", EDGE_PAD_SOURCE_PASSWORD="in-the-variable")


@pytest.fixture(scope="module")
def locked_site(serve, make_folder):
    return serve(make_folder(), "--allow-host", "cameras.example", EDGE_PAD_PAGE_PASSWORD="of-the-page")


def written(site):
    return ConfigFile(site.file).written.cameras


def refused(site, method, path, body):
    before = site.file.read_text()
    reply = site.ask(method, f"api/{path}", body)
    assert reply.status == 400 and site.file.read_text() == before
    return reply.data["error"]


@pytest.mark.parametrize(
    "words", ["--host 0.0.0.0", "--host ::", "--host=", "--host pi.local", "--allow-host a.example", "--proxy ::1"]
)
def test_beyond_loopback_it_refuses_to_start_without_a_password(cli, tmp_path, monkeypatch, words):
    monkeypatch.setenv("EDGE_PAD_PAGE_PASSWORD", "")
    status, _, error = cli("serve", tmp_path / "cameras.yaml", *words.split())
    assert status == 2 and "needs a password" in error and not list(tmp_path.iterdir())


def test_it_listens_on_loopback_and_names_a_port_that_is_taken(site, cli, tmp_path):
    assert site.url.startswith("http://127.0.0.1:")
    status, _, error = cli("serve", tmp_path / "cameras.yaml", "--port", site.url.split(":")[2].strip("/"))
    assert status == 2 and "Give another --port" in error


def test_no_password_reaches_the_page_or_the_log(site):
    servers.wait_for(lambda: all(one["error"] for name, one in site.get("status")["cameras"].items() if name != "file"))
    servers.wait_for(lambda: site.get("status")["problems"])
    told = json.dumps([site.get(path) for path in ("status", "settings", "history")]) + "".join(site.log)
    assert "127.0.0.1" in told and not [secret for secret in SECRETS if secret in told]


@pytest.mark.parametrize("host", ["other.example", "other.example:8750", "127.0.0.1.other.example", "pi.local", ""])
def test_another_name_for_this_machine_is_refused(site, host):
    assert {site.ask("GET", path, headers={"Host": host}).status for path in ("", "api/status")} == {403}
    assert site.ask("GET", "api/status", headers={"Host": "localhost:1234"}).status == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_other_sites_can_neither_act_nor_look(site, headers):
    assert site.ask("DELETE", "api/camera", {"camera": "file"}, headers).status == 403
    assert site.ask("GET", "api/picture", headers=headers, camera="file").status == 403
    assert "file" in written(site)


def test_a_form_cannot_post_and_the_page_cannot_be_framed(site):
    assert site.ask("POST", "api/lesson", {"camera": "file"}, {"Content-Type": "text/plain"}).status == 415
    page = site.ask("GET", "", headers={"Sec-Fetch-Site": "cross-site"})  # a link to it
    assert page.status == 200 and "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
    assert page.headers["Cross-Origin-Resource-Policy"] == "same-origin"


@pytest.mark.parametrize(
    "source",
    [
        "videotestsrc ! appsink",
        "rtsp://127.0.0.1/a ! filesink location=x ! appsink",
        "cameras.yaml",
        "videos/../videos/a.mp4",
        "videos/link.mp4",
        "videos",
        "{folder}/videos/a.mp4",
        "file://{folder}/videos/a.mp4",
        "file:videos/a.mp4",
        "concat:videos/a.mp4|videos/b.mp4",
        "subfile,,start,0,end,9,,:cameras.yaml",
        "udp://127.0.0.1:1",
        "/dev/v4l/../zero",
        "camera:0\n",
        "",
    ],
)
def test_a_source_is_an_address_a_device_or_one_of_the_videos(site, source):
    assert refused(site, "PUT", "camera", {"camera": "new", "source": source.format(folder=site.folder)})


@pytest.mark.parametrize("key", ["password_env", "certificate", "insecure", "sensors"])
def test_the_page_cannot_name_a_variable_or_a_certificates_file(site, key):
    assert key in refused(site, "PUT", "camera", {"camera": "new", "source": "camera:9", key: "HOME"})


@pytest.mark.parametrize(
    "settings",
    [
        *(
            {"model": path}
            for path in ("../x.pad", "models/../cameras.yaml", "models/link.pad", "models/linked/fashion.pad")
        ),
        *({key: "cameras.yaml"} for key in ("labels", "state", "snapshots", "clips", "on_event", "delegate")),
    ],
)
def test_a_sensor_names_no_file_outside_the_models(site, settings):
    settings = {"model": "models/fashion.pad"} | settings
    assert refused(site, "PUT", "sensor", {"camera": "file", "sensor": "new", "settings": settings})
    if settings.keys() <= {"model", "labels"}:
        assert "Choose a file" in site.ask("GET", "api/model", **settings).data["error"]
    assert site.get("settings")["models"] == ["models/fashion.pad"]


def test_the_settings_file_is_never_offered_as_class_names(tmp_path):
    (tmp_path / "models").symlink_to(tmp_path)
    for name in ("cameras.yaml", "names.yaml"):
        (tmp_path / name).touch()
    assert {path.split("/")[-1] for path in Folders(tmp_path / "cameras.yaml").label_files()} == {"names.yaml"}


def test_no_other_file_is_served(site):
    for path in ("static/../app.py", "static/%2e%2e/app.py", "cameras.yaml"):
        assert site.ask("GET", path).status == 404
    picture = site.ask("GET", "api/teaching/picture", camera="file", sensor="left", picture="lesson:../../cameras.yaml")
    assert picture.status == 404


def test_a_stored_password_does_not_follow_an_address_to_another_place(site, port):
    def moved(camera, source, **more):
        site.do("PUT", "camera", {"camera": camera, "was": camera, "source": source, "user": "me", **more})
        return written(site)[camera]

    assert moved("login", f"rtsp://127.0.0.1:{port}/b").source == f"rtsp://me:in-the-address@127.0.0.1:{port}/b"
    assert moved("variable", f"rtsp://127.0.0.1:{port}/b").password_env == "CAMERA"
    change = {"camera": "login", "was": "login", "fingerprint": "ab" * 32}
    assert "password again" in refused(site, "PUT", "camera", change)
    assert moved("login", f"http://127.0.0.1:{port}/b").source == f"http://me@127.0.0.1:{port}/b"
    elsewhere = moved("variable", f"rtsp://localhost:{port}/b")
    assert (elsewhere.password_env, elsewhere.insecure) == (None, False)
    assert moved("login", None, password="a@b/c!").source == f"http://me:a%40b%2Fc%21@127.0.0.1:{port}/b"


def test_a_camera_from_the_page_is_sent_no_password_of_the_environment(site):
    logins = []

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            logins.append(base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")))
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

    with http.server.HTTPServer((servers.HOST, 0), Camera) as camera:
        camera.timeout = 30
        site.do("PUT", "camera", {"camera": "new", "source": f"http://me@{servers.HOST}:{camera.server_port}/a.jpg"})
        for _ in range(2):
            camera.handle_request()
    site.do("DELETE", "camera", {"camera": "new"})
    assert len(logins) == 2 and set(logins) <= {b"", b"me:"}


def test_requests_have_limits(site):
    assert site.ask("PUT", "api/camera", b" " * 70_000).status == 413
    for body in (
        b"[" * 60_000,
        b"\xff",
        b"[]",
        {"camera": "a" * 101},
        {"camera": "a\nb"},
        {"camera": "a", "max_fps": "x"},
    ):
        assert refused(site, "PUT", "camera", body)
    assert refused(site, "PUT", "camera", {"camera": "a", "source": "camera:9", "max_fps": -1}).startswith("max_fps")
    assert site.ask("GET", "api/history", before="9" * 30).status == 400


def test_with_a_password_nothing_private_is_open_and_log_ins_have_a_rate(locked_site):
    site = locked_site
    assert site.ask("GET", "").status == 200
    for method, path in [("GET", "status"), ("GET", "picture"), ("GET", "settings"), ("PUT", "camera"), ("GET", "x")]:
        assert site.ask(method, f"api/{path}").status == 401
    cookie = site.ask("POST", "api/session", {"password": "of-the-page"}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Strict" in cookie
    session = {"Cookie": cookie.split(";")[0]}
    hosts = {"192.168.1.5:8750": 200, "pi.local": 200, "cameras.example": 200, "other.example": 403}
    assert {host: site.ask("GET", "api/status", headers=session | {"Host": host}).status for host in hosts} == hosts
    basic = {"Authorization": f"Basic {base64.b64encode(b':of-the-page').decode()}"}
    assert site.ask("GET", "api/status", headers=basic).status == 200

    tries = [site.ask("POST", "api/session", {"password": f"wrong {number}"}).status for number in range(3)]
    tries += [site.ask("GET", "api/status", headers={"Authorization": "Bearer wrong"}).status for _ in range(3)]
    assert tries == [401] * 5 + [429] and site.ask("GET", "api/status", headers=basic).status == 429
    assert site.ask("GET", "api/status", headers=session).status == 200
    site.ask("DELETE", "api/session", {}, session)
    assert site.ask("GET", "api/status", headers=session).status == 401
    assert "of-the-page" not in "".join(site.log)


@pytest.mark.parametrize(
    "rest", ["/a@other.invalid/", "?a@other.invalid", "#@other.invalid", "\\@other.invalid", "@other.invalid"]
)
def test_an_at_sign_cannot_lead_a_stored_password_to_another_host(tmp_path, rest):
    draft = Draft("cameras: {yard: {source: 'rtsp://me:stored@camera.invalid/a'}}")
    change = CameraChange("yard", "yard", f"rtsp://camera.invalid{rest}", "me")
    with contextlib.suppress(EdgePadError):
        change_camera(draft, change, Folders(tmp_path / "cameras.yaml"))
    address = parse_address(draft.checked().cameras["yard"].source, ["rtsp"], None)
    assert address.host == "camera.invalid" or "stored" not in address.with_secrets()
