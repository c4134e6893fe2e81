"""RTSP cameras, which FFmpeg talks to."""

import contextlib
import dataclasses
import select
import socket
import ssl
import tempfile
import threading
from collections.abc import Iterator

from edge_pad._sources.address import Address
from edge_pad._sources.decoder import import_av, opened
from edge_pad._sources.frame import FIRST_ANSWER, STALL, WANTS_LOGIN, WRONG_LOGIN, Denied, Pictures, WantedAt
from edge_pad._sources.packets import QUICK_START, LiveDecoding
from edge_pad._sources.tape import Tape
from edge_pad._sources.tls import Trust, certificate_of, failure_of

_PORTS = {"rtsp": 554, "rtsps": 322}
_KNOWS_SHA = (63, 16)  # the libavformat of PyAV 19.1
_BLOCK = 1 << 16  # more than a record of TLS, so that no part of one waits where `select` cannot see it
_OPTIONS = {
    **QUICK_START,
    "protocol_whitelist": "rtp,tcp,tls,httpproxy",
    "rtsp_transport": "tcp",  # over UDP, a lost packet smears every picture up to the next key frame
    "allowed_media_types": "video",
}


class RtspCamera:
    def __init__(self, address: Address, trust: Trust, tape: Tape | None = None) -> None:
        self._address, self._trust = address, trust
        self._place = address.host.strip("[]"), address.port or _PORTS[address.scheme]
        self._decoding = LiveDecoding(str(address), tape)

    def pictures(self, wanted_at: WantedAt) -> Pictures:
        """One connection."""
        with contextlib.ExitStack() as stack:
            try:
                address, options = self._way_in(stack)
                reading = opened(address.with_secrets(), _OPTIONS | options, timeout=(FIRST_ANSWER, STALL))
            except OSError as error:
                raise failure_of(error) from None
            try:
                decoder = stack.enter_context(reading)
            except Denied:
                raise Denied(self._why_refused()) from None
            yield from self._decoding.pictures(decoder, wanted_at)

    def _way_in(self, stack: contextlib.ExitStack) -> tuple[Address, dict[str, str]]:
        """The address and the options for FFmpeg, which knows neither fingerprints nor the system's authorities.

        It is told to accept only the certificate that we have checked. But it would refuse a camera's own for its
        date or its name, so then it reads through our connection.
        """
        if self._address.scheme == "rtsp" or self._trust.insecure:
            return self._address, {"tls_verify": "0"}
        connection = stack.enter_context(self._trust.connect(*self._place))
        if self._trust.pinned:
            host, port = stack.enter_context(_tunnel(connection))
            return dataclasses.replace(self._address, scheme="rtsp", host=host, port=port), {}
        file = stack.enter_context(tempfile.NamedTemporaryFile("w", suffix=".pem"))  # noqa: SIM115
        file.write(ssl.DER_cert_to_PEM_cert(certificate_of(connection)))
        file.flush()
        connection.close()
        return self._address, {"tls_verify": "1", "ca_file": file.name}

    def _why_refused(self) -> str:
        """An older FFmpeg answers a digest only with MD5, and fails at any other as at a wrong password."""
        if self._address.user is None:
            return WANTS_LOGIN
        if import_av().library_versions["libavformat"] >= _KNOWS_SHA:
            return WRONG_LOGIN
        return (
            f"{WRONG_LOGIN}. If both are right, choose the MD5 digest for RTSP in the camera's settings, "
            "or install PyAV 19.1, which needs Python 3.12"
        )


@contextlib.contextmanager
def _tunnel(camera: ssl.SSLSocket) -> Iterator[tuple[str, int]]:
    """A port on this machine, whose one connection is joined to `camera` until either ends."""

    def carry() -> None:
        with contextlib.suppress(OSError, ValueError), listener.accept()[0] as local:
            listener.close()
            while True:
                for ready in select.select([camera, local], [], [])[0]:
                    camera.settimeout(0)  # what woke us may be only TLS's own talk
                    try:
                        content = ready.recv(_BLOCK)
                    except ssl.SSLWantReadError:
                        continue
                    if not content:
                        return
                    camera.settimeout(STALL)
                    (camera if ready is local else local).sendall(content)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(STALL)
        place, thread = listener.getsockname(), threading.Thread(target=carry, name="edge-pad tunnel", daemon=True)
        thread.start()
        try:
            yield place
        finally:
            thread.join(STALL)
