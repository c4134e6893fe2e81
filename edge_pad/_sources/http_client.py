"""GET, with a camera's login, certificate and cookies. Python's own client forgives sloppy headers, as browsers do."""

import contextlib
import http.client
import os
from collections.abc import Iterator
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from edge_pad._sources.address import Address
from edge_pad._sources.frame import WANTS_LOGIN, WRONG_LOGIN, Broken, Denied
from edge_pad._sources.login import Login, challenges_in
from edge_pad._sources.tls import Trust, connect, failure_of

_PORTS = {"http": 80, "https": 443}
_MOST_REQUESTS = 12  # for one answer, with redirects and logins
_HEADERS = {"User-Agent": "edge-pad", "Accept": "*/*", "Connection": "close"}  # an ESP32 serves one socket at a time
_AS_TYPED = "%/?:@!$&'()*+,;=[]~|"
_BLOCK = 1 << 16
_HEAD = 16  # bytes, which tell a file's kind


@contextlib.contextmanager
def _as_broken() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise failure_of(error) from None
    except (http.client.HTTPException, ValueError):  # their texts may quote the address
        raise Broken("its answer is cut short, or is not HTTP") from None


class Client:
    """Only the camera gets the login and its cookies, wherever a redirect or a playlist points."""

    def __init__(self, address: Address, trust: Trust) -> None:
        self.url = address.without_login()
        self._home, self._trust, self._usual_trust = urlsplit(self.url), trust, Trust()
        self._login = None if address.user is None else Login(address.user, address.password or "")
        self._cookies: dict[str, str] = {}

    def get(self, url: str, start: int = 0) -> tuple[str, http.client.HTTPResponse]:
        """The address that answered in the end, and its answer. `start` asks for the bytes from there on."""
        has_answered = False
        for _ in range(_MOST_REQUESTS):
            with _as_broken():
                parts = urlsplit(url)
                response = self._request(parts, {"Range": f"bytes={start}-"} if start else {})
                if response.status in (200, 206):
                    return url, response
                response.close()
                if 300 <= response.status < 400 and (target := response.getheader("Location")):
                    url, has_answered = urljoin(url, target), False
                elif response.status not in (401, 403):
                    raise Broken(f"it answers {response.status} {http.client.responses.get(response.status, '')}")
                elif not self._is_camera(parts):
                    raise Denied("it points to another host, which wants a login. Give that host's address")
                elif self._login is None:
                    raise Denied(WANTS_LOGIN)
                elif has_answered or response.status == 403:
                    raise Denied(WRONG_LOGIN)
                else:
                    self._login.hear(challenges_in(response.headers.get_all("WWW-Authenticate", [])))
                    has_answered = True
        raise Broken("it redirects in a circle")

    def _is_camera(self, parts: SplitResult) -> bool:
        """The same server, or its https twin."""
        home = self._home
        same = (parts.scheme, _port(parts)) == (home.scheme, _port(home))
        return parts.hostname == home.hostname and (same or (home.scheme, parts.scheme) == ("http", "https"))

    def _request(self, parts: SplitResult, headers: dict[str, str]) -> http.client.HTTPResponse:
        if parts.scheme not in _PORTS or not parts.hostname:
            raise Broken("it points to an address that is not http:// or https://")
        target = quote(os.fsencode((parts.path or "/") + (f"?{parts.query}" if parts.query else "")), _AS_TYPED)
        if is_camera := self._is_camera(parts):
            headers |= self._login.header(target) if self._login else {}
            headers |= {"Cookie": "; ".join(self._cookies.values())} if self._cookies else {}
        trust = self._trust if is_camera or self._trust.insecure else self._usual_trust
        connection = http.client.HTTPConnection(parts.hostname, _port(parts))
        connection.default_port = _PORTS[parts.scheme]
        with (trust.connect if parts.scheme == "https" else connect)(parts.hostname, _port(parts)) as connection.sock:
            connection.request("GET", target, headers=_HEADERS | headers)
            response = connection.getresponse()  # it keeps the socket open until it is closed itself
        for line in response.headers.get_all("Set-Cookie", []) if is_camera else []:
            self._cookies[line.partition("=")[0]] = line.partition(";")[0]
        return response


def _port(parts: SplitResult) -> int:
    return parts.port or _PORTS.get(parts.scheme, 0)


class Body:
    """An answer's content as a file, which can seek if its length is known."""

    def __init__(self, client: Client, url: str) -> None:
        self._client = client
        self.name, self._response = client.get(url)
        self.type = self._response.headers.get_content_type()
        if self.type.startswith("multipart/"):
            self._response.length = None  # some state that of their first picture
        self.length = self._response.length
        self._position = self._reached = 0
        self.head = b""
        while len(self.head) < _HEAD and (more := self._next(_HEAD - len(self.head))):
            self.head += more

    def read(self, size: int = _BLOCK) -> bytes:
        """Whatever has come, without waiting for `size` bytes."""
        if self._position < len(self.head):
            content = self.head[self._position :][:size]
        elif self.length is not None and self._position >= self.length:
            content = b""
        else:
            self._go_to(self._position)
            content = self._next(size)
        self._position += len(content)
        return content

    def seekable(self) -> bool:
        return self.length is not None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.length or 0)[whence]
        return self._position

    def tell(self) -> int:
        return self._position

    def close(self) -> None:
        self._response.close()

    def _go_to(self, position: int) -> None:
        if not 0 <= position - self._reached <= 16 * _BLOCK:  # a short way ahead, reading on beats a new request
            self._response.close()
            _, self._response = self._client.get(self.name, position)
            self._reached = position if self._response.status == 206 else 0
        while self._reached < position and self._next(min(position - self._reached, _BLOCK)):
            pass

    def _next(self, size: int) -> bytes:
        with _as_broken():
            content = self._response.read1(size)
        if not content and self._response.length:
            raise Broken("its answer is cut short")
        self._reached += len(content)
        return content
