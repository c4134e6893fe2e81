import random
import re
import string
from urllib.parse import quote, unquote, urlsplit

import pytest

from edge_pad import EdgePadError
from edge_pad._sources import hide_passwords, parse_address


def parse(text):
    return parse_address(text, ("rtsp", "http"), "CAMERA_PASSWORD")


def test_a_password_reaches_the_camera_or_is_refused_and_is_never_shown():
    rng, refused = random.Random(0), 0
    for _ in range(1000):
        password = "".join(rng.choices(string.punctuation.replace("%", "") + " é1", k=rng.randint(0, 5))) + "secret"
        for written in (password, quote(password, safe="")):
            text = f"rtsp://admin:{written}@camera.local:8554/stream?pwd=secret"
            assert re.fullmatch(
                r"Cannot read rtsp://(camera.local:8554|\*\*\*): no such file",
                hide_passwords(f"Cannot read {text}: no such file"),
            )
            try:
                address = parse(text)
            except EdgePadError as error:
                assert re.search(r"[/?]", written)
                assert "CAMERA_PASSWORD" in str(error)
                assert "secret" not in str(error)
                refused += 1
                continue
            sent = urlsplit(address.with_secrets())
            assert (unquote(sent.password), sent.hostname, sent.query) == (password, "camera.local", "pwd=secret")
            assert f"{address} {address!r}" == "rtsp://camera.local:8554 rtsp://camera.local:8554"
    assert refused < 30


@pytest.mark.parametrize("password", ["p@ss", "p#ss", "100%", "p/ss", "p?ss", "p@ss#1", "[p:ss]", "12#34"])
def test_a_password_may_be_pasted_as_it_is(password):
    address = parse(f"rtsp://me@example.org:{password}@camera:554/a/b?c=d")
    assert (address.user, address.password) == ("me@example.org", password)
    assert (address.host, address.port, address.path) == ("camera", 554, "/a/b?c=d")


@pytest.mark.parametrize("login", ["", "viewer@", "viewer:toy@", "viewer:t/oy@"])
@pytest.mark.parametrize("place", ["camera", "camera:81", "camera:99999", "[::1]:81"])
@pytest.mark.parametrize("path", ["/video?user=me@secret", "?pwd=a@secret:80/", "/user=me@secret/1"])
def test_an_at_sign_after_the_host_never_names_another_host(login, place, path):
    text = f"http://{login}{place}{path}"
    assert "secret" not in hide_passwords(f"Cannot read {text}")
    try:
        assert parse(text).without_login() == f"http://{place}{path}"
    except EdgePadError as error:
        assert "secret" not in str(error)


def test_a_user_without_a_password_gets_the_environments(monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "100%41")
    assert parse("RTSP://admin@[::1]/a").with_secrets() == "rtsp://admin:100%2541@[::1]/a"
    assert parse_address("rtsp://admin@camera", ["rtsp"], "CAMERA_PASSWORD", given="").password is None
    assert parse("rtsp://admin:own@camera").password == "own"
    assert parse("http://camera/video?user=a@b").with_secrets() == "http://camera/video?user=a@b"


@pytest.mark.parametrize(
    "text", ["rtps://u:secret@h", "rtsp://u:secret@", "rtsp://u:secret", "rtsp://u:secret@h:70000"]
)
def test_a_bad_address_is_refused_without_being_quoted(text):
    with pytest.raises(EdgePadError, match="address") as raised:
        parse(text)
    assert "secret" not in str(raised.value)
    assert "secret" not in hide_passwords(f"Cannot read {text}")


@pytest.mark.parametrize(
    "source",
    [
        "admin:secret@camera/stream",
        "camera/video?user=admin&password=secret",
        "rtspsrc location=camera user-id=admin user-pw=secret ! fakesink",
        'rtspsrc user-pw="top secret" ! fakesink',
        "rtps://camera/it's/secret",
    ],
)
def test_a_mistyped_source_is_refused_without_its_password(cli, bundle, source):
    for words in (("watch", bundle, source), ("run", bundle, source), ("eval", bundle, "--data", source)):
        status, _, err = cli(*words)
        assert (status, "secret" in err) == (2, False)


def test_ordinary_paths_are_shown_whole():
    for path in ("C:\\photos\\a@2x.png", "photos/a@2x.png", "clip 10:30.mp4", "monkey=1.png"):
        assert hide_passwords(f"Cannot read {path}") == f"Cannot read {path}"
