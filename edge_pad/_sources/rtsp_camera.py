"""RTSP cameras, which FFmpeg talks to."""

import contextlib
import http.client
import tempfile
from collections.abc import Iterator
from urllib.parse import quote

from edge_pad._sources.address import Address
from edge_pad._sources.decoder import import_av, opened
from edge_pad._sources.frame import FIRST_ANSWER, STALL, WANTS_LOGIN, Broken, Denied, Pictures, WantedAt
from edge_pad._sources.login import algorithm_of, challenges_in
from edge_pad._sources.packets import QUICK_START, LiveDecoding
from edge_pad._sources.tls import Trust, connect, failure_of

_PORTS = {"rtsp": 554, "rtsps": 322}
_KNOWS_SHA = (63, 16)  # the libavformat of PyAV 19.1
_OPTIONS = {
    **QUICK_START,
    "protocol_whitelist": "rtp,tcp,tls,httpproxy",
    "rtsp_transport": "tcp",  # over UDP, a lost packet smears every picture up to the next key frame
    "allowed_media_types": "video",
}


class RtspCamera:
    def __init__(self, address: Address, trust: Trust) -> None:
        self._address, self._trust = address, trust
        self._place = address.host.strip("[]"), address.port or _PORTS[address.scheme]
        self._decoding = LiveDecoding(str(address))

    def pictures(self, wanted_at: WantedAt) -> Pictures:
        """One connection."""
        with self._tls_options() as tls, contextlib.ExitStack() as stack:
            try:
                url = self._address.with_secrets()
                decoder = stack.enter_context(opened(url, _OPTIONS | tls, timeout=(FIRST_ANSWER, STALL)))
            except Denied as error:
                raise self._cause_of(error) from None
            yield from self._decoding.pictures(decoder, wanted_at)

    @contextlib.contextmanager
    def _tls_options(self) -> Iterator[dict[str, str]]:
        """FFmpeg knows neither fingerprints nor the system's authorities. So we check, and it gets the certificate."""
        if self._address.scheme == "rtsp" or self._trust.insecure:
            yield {"tls_verify": "0"}
            return
        try:
            certificate, name = self._trust.certificate_for(*self._place)
        except OSError as error:
            raise failure_of(error) from None
        with tempfile.NamedTemporaryFile("w", suffix=".pem") as file:
            print(certificate, file=file, flush=True)
            yield {"tls_verify": "1", "ca_file": file.name, "verifyhost": name}

    def _cause_of(self, refusal: Denied) -> Broken:
        """An older FFmpeg answers the last digest that is offered, only with MD5, and fails without a word."""
        if self._address.user is None:
            return Denied(WANTS_LOGIN)
        if import_av().library_versions["libavformat"] >= _KNOWS_SHA:
            return refusal
        request = f"DESCRIBE {quote(self._address.without_login(), '%/?:@&=[];,+')} RTSP/1.0\r\nCSeq: 1\r\n\r\n"
        try:
            opening = self._trust.connect if self._address.scheme == "rtsps" else connect
            with opening(*self._place) as connection, connection.makefile("rb") as reply:
                connection.sendall(request.encode())
                reply.readline(1000)
                offered = challenges_in(http.client.parse_headers(reply).get_all("WWW-Authenticate", []))
        except (OSError, http.client.HTTPException):
            return refusal
        digests = [algorithm_of(one) for one in offered if one["scheme"] == "digest"]
        if not digests or digests[-1] == "MD5":
            return refusal
        return Denied(
            f"it asks for a {digests[-1]} digest, which this FFmpeg cannot give over RTSP. In the camera's settings, "
            "choose MD5 for RTSP; or use its http:// address; or install PyAV 19.1, which needs Python 3.12"
        )
