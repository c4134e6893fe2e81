"""A camera's certificate is checked before its password is sent, over https and over rtsps."""

import contextlib
import re
import select
import socket
import socketserver
import ssl
import subprocess

import pytest

from benchmarks.servers import HOST
from edge_pad import EdgePadError
from edge_pad._sources import Frame, Source, rtsp_camera

from .cameras import encoded, reply, serving, until, web_camera

pytestmark = pytest.mark.native


@pytest.fixture
def certify(require, tmp_path):
    """Makes NAME.pem, and a server's context that presents it with its authority's certificate."""
    require("openssl")

    def certify(name, *options, signer=None, kind="ec -pkeyopt ec_paramgen_curve:P-256"):
        key, pem = tmp_path / f"{name}.key", tmp_path / f"{name}.pem"
        signing = ["-CA", tmp_path / f"{signer}.pem", "-CAkey", tmp_path / f"{signer}.key"] if signer else []
        request = f"openssl req -x509 -newkey {kind} -nodes -days 2 -subj /CN={name}"
        command = [*request.split(), "-keyout", key, "-out", pem, *signing, *options]
        subprocess.run(command, check=True, capture_output=True)
        if signer:
            pem.write_text(pem.read_text() + signing[1].read_text())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem, key)
        return context

    return certify


@pytest.fixture(params=["https", "rtsps"])
def secure_camera(request):
    """Given a context, yields an address, and a list of all that was sent to the camera."""
    if request.param == "rtsps":
        behind = request.getfixturevalue("rtsp_server")(login=("admin", "toy"))
        request.getfixturevalue("camera")(request.getfixturevalue("visits"), behind)

    @contextlib.contextmanager
    def start(context):
        heard = []

        class Relay(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.create_connection((HOST, behind.port)) as plain:
                    while True:
                        one = select.select([self.request, plain], [], [])[0][0]
                        if not (data := one.recv(1 << 16)):
                            return
                        heard.append(data)
                        (self.request if one is plain else plain).sendall(data)

        def answer(path, _):
            heard.append(path)
            return reply(encoded())

        with web_camera(answer, context) if request.param == "https" else serving(Relay, context) as server:
            yield f"{request.param}://admin:toy@{server.place}/camera", heard

    return start


def test_only_the_certificate_that_was_named_is_trusted(secure_camera, certify, tmp_path, monkeypatch):
    certify("maker")
    certify("other")
    for context in (certify("192.0.2.64"), certify("own", "-addext", "basicConstraints=CA:FALSE", signer="maker")):
        with secure_camera(context) as (address, heard):
            with pytest.raises(EdgePadError, match="not trusted") as raised:
                until(Frame, Source(address))
            with pytest.raises(EdgePadError, match="not the one that you gave"):
                until(Frame, Source(address, certificate=str(tmp_path / "other.pem")))
            assert not heard
            assert until(Frame, Source(address, insecure=True))
            with monkeypatch.context() as patch:
                patch.setenv("EDGE_PAD_SOURCE_CERTIFICATE", re.search(r"--certificate (\w+)", str(raised.value))[1])
                assert until(Frame, Source(address))


def test_a_camera_with_only_static_rsa_ciphers_shows_its_fingerprint_and_can_be_trusted(certify, tmp_path, monkeypatch):
    context = certify("old", "-addext", f"subjectAltName=IP:{HOST}", kind="rsa:2048")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers("AES128-SHA")
    with web_camera(lambda *_: reply(encoded()), context) as server:
        with pytest.raises(EdgePadError, match=r"--certificate \w{64}"):
            next(iter(Source(f"https://{server.place}")))
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "old.pem"))
        assert until(Frame, Source(f"https://{server.place}"))


def test_a_home_made_authority_vouches_for_the_right_host_only(secure_camera, certify, tmp_path, monkeypatch):
    certify("home")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "home.pem"))
    with secure_camera(certify("right", "-addext", f"subjectAltName=IP:{HOST}", signer="home")) as (address, _):
        assert until(Frame, Source(address))
    with secure_camera(certify("wrong", signer="home")) as (address, _), pytest.raises(EdgePadError, match="mismatch"):
        until(Frame, Source(address))


@pytest.mark.parametrize("secure_camera", ["rtsps"], indirect=True)
def test_ffmpegs_own_connection_is_checked_too(secure_camera, certify, tmp_path, monkeypatch):
    certify("home")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "home.pem"))
    name = "-addext", f"subjectAltName=IP:{HOST}"
    certify("swapped", *name)
    swapped = ssl.PEM_cert_to_DER_cert((tmp_path / "swapped.pem").read_text())
    monkeypatch.setattr(rtsp_camera, "certificate_of", lambda _: swapped)
    with secure_camera(certify("right", *name, signer="home")) as (address, heard):
        assert not isinstance(next(iter(Source(address))), Frame)
    assert not heard


def test_a_certificate_that_is_neither_a_fingerprint_nor_a_file_is_refused():
    with pytest.raises(EdgePadError, match="64 hexadecimal digits"):
        Source(f"https://{HOST}", certificate="ab:cd")
