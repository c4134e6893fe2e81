"""GET, with a camera's login, certificate and cookies.

Python's own client forgives sloppy headers, and sends a path as it was typed. `requests` lacks the SHA-512-256 digest,
encodes paths anew, and logs the address of a sloppy camera, with any password that is in it.
"""

import base64
import contextlib
import hashlib
import http.client
import os
import re
import secrets
from collections.abc import Iterator
from urllib.parse import SplitResult, quote, urljoin, urlsplit
from urllib.request import parse_http_list

from edge_pad._sources.address import Address
from edge_pad._sources.frame import WANTS_LOGIN, WRONG_LOGIN, Broken, Denied
from edge_pad._sources.tls import Trust, connect, failure_of

Challenge = dict[str, str]  # a server's request for a login: its "scheme" and its parameters, named in lower case

_PORTS = {"http": 80, "https": 443}
_MOST_REDIRECTS = 10
_MOST_LOGINS = 3  # for one request, while the camera says that its nonce was stale
_HEADERS = {"User-Agent": "edge-pad", "Accept": "*/*", "Connection": "close"}  # an ESP32 serves one socket at a time
_AS_TYPED = "%/?:@!$&'()*+,;=[]~|"
_HASHES = {"SHA-512-256": "sha512_256", "SHA-512": "sha512", "SHA-256": "sha256", "MD5": "md5"}  # the strongest first
_CHALLENGE_ITEM = re.compile(r'(?:([\w-]+)(?:\s+(?!=)|$))?(?:([\w-]+)\s*=\s*"?(.*?)"?)?')
_BLOCK = 1 << 16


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
        self._user, self._password = address.user, address.password or ""
        self._cookies: dict[str, str] = {}

    def get(self, url: str, start: int = 0) -> tuple[str, http.client.HTTPResponse]:
        """The address that answered in the end, and its answer. `start` asks for the bytes from there on."""
        for _ in range(_MOST_REDIRECTS):
            with _as_broken():
                response = self._request_with_login(urlsplit(url), {"Range": f"bytes={start}-"} if start else {})
                if response.status in (200, 206):
                    return url, response
                response.close()
                if not (300 <= response.status < 400 and (location := response.getheader("Location"))):
                    raise Broken(f"it answers {response.status} {http.client.responses.get(response.status, '')}")
                url = urljoin(url, location)
        raise Broken("it redirects in a circle")

    def _request_with_login(self, parts: SplitResult, headers: dict[str, str]) -> http.client.HTTPResponse:
        """The login is sent only when it is asked for. No nonce is used twice, since some cameras refuse that."""
        target = quote(os.fsencode((parts.path or "/") + (f"?{parts.query}" if parts.query else "")), _AS_TYPED)
        logins = 0
        while (response := self._request(parts, target, headers)).status in (401, 403):
            response.close()
            if not self._is_camera(parts):
                raise Denied("it points to another host, which wants a login. Give that host's address")
            if self._user is None:
                raise Denied(WANTS_LOGIN)
            challenges = _challenges_in(response)
            is_stale = any(one.get("stale", "").lower() == "true" for one in challenges)
            if response.status == 403 or logins >= (_MOST_LOGINS if is_stale else 1):
                raise Denied(WRONG_LOGIN)
            headers["Authorization"] = _authorization(challenges, self._user, self._password, target)
            logins += 1
        return response

    def _is_camera(self, parts: SplitResult) -> bool:
        """The same server, or its https twin."""
        home = self._home
        same = (parts.scheme, _port(parts)) == (home.scheme, _port(home))
        return parts.hostname == home.hostname and (same or (home.scheme, parts.scheme) == ("http", "https"))

    def _request(self, parts: SplitResult, target: str, headers: dict[str, str]) -> http.client.HTTPResponse:
        if parts.scheme not in _PORTS or not parts.hostname:
            raise Broken("it points to an address that is not http:// or https://")
        if (is_camera := self._is_camera(parts)) and self._cookies:
            headers["Cookie"] = "; ".join(self._cookies.values())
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


def _challenges_in(response: http.client.HTTPResponse) -> list[Challenge]:
    challenges: list[Challenge] = []
    for item in parse_http_list(response.getheader("WWW-Authenticate", "")):
        scheme, name, value = found.groups() if (found := _CHALLENGE_ITEM.fullmatch(item)) else (None, None, None)
        if scheme:
            challenges.append({"scheme": scheme.lower()})
        if name and challenges:
            challenges[-1][name.lower()] = value or ""
    return challenges


def _authorization(challenges: list[Challenge], user: str, password: str, target: str) -> str:
    """The answer to the strongest challenge, for a GET of `target`."""
    # Headers are sent as Latin-1, so in this form each character stands for one byte of what the user typed.
    user, password = (os.fsencode(part).decode("latin-1") for part in (user, password))
    for algorithm, hash_name in _HASHES.items():
        for one in challenges:
            if one["scheme"] == "digest" and one.get("algorithm", "MD5").upper().removesuffix("-SESS") == algorithm:
                return "Digest " + _digest(one, hash_name, user, password, target)
    if any(one["scheme"] == "basic" for one in challenges):
        return "Basic " + base64.b64encode(f"{user}:{password}".encode("latin-1")).decode()
    kinds = ", ".join(f"{one['scheme']} {one.get('algorithm', '')}".strip() for one in challenges)
    raise Denied(f"it asks for a kind of login that edge-pad lacks ({kinds or 'unnamed'})")


def _digest(challenge: Challenge, hash_name: str, user: str, password: str, target: str) -> str:
    """As RFC 7616 has it."""

    def hashed(*parts: str) -> str:
        return hashlib.new(hash_name, ":".join(parts).encode("latin-1")).hexdigest()

    realm, nonce, own_nonce = challenge.get("realm", ""), challenge.get("nonce", ""), secrets.token_hex(8)
    secret = hashed(user, realm, password)
    if challenge.get("algorithm", "").upper().endswith("-SESS"):
        secret = hashed(secret, nonce, own_nonce)
    protection = {"nc": "00000001", "cnonce": own_nonce, "qop": "auth"} if "qop" in challenge else {}
    response = hashed(secret, nonce, *protection.values(), hashed("GET", target))
    fields = {"username": user, "realm": realm, "nonce": nonce, "uri": target, "response": response} | protection
    fields |= {name: challenge[name] for name in ("opaque", "algorithm") if name in challenge}
    for name in fields.keys() - {"nc", "qop", "algorithm"}:  # which must stand bare
        fields[name] = '"' + re.sub(r'(["\\])', r"\\\1", fields[name]) + '"'
    return ", ".join(f"{name}={value}" for name, value in fields.items())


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
        self._head = b""

    def peek(self, size: int) -> bytes:
        """The first bytes, which `read` will give again. Call it only before `read`."""
        while len(self._head) < size and (more := self._next(size - len(self._head))):
            self._head += more
        return self._head[:size]

    def read(self, size: int = _BLOCK) -> bytes:
        """Whatever has come, without waiting for `size` bytes."""
        if self._position < len(self._head):
            content = self._head[self._position :][:size]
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
