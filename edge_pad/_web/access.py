"""Who may use the page: the names that it answers to, its password, and the rate of log-ins."""

import collections
import hashlib
import hmac
import ipaddress
import re
import secrets
import threading
import time
from collections.abc import Iterable

from edge_pad._base import EdgePadError, log

PASSWORD_VARIABLE = "EDGE_PAD_PAGE_PASSWORD"
SESSION_SECONDS = 30 * 86400

_SHORTEST_PASSWORD = 8
_WINDOW = 60.0  # seconds, in which the next two count
_MOST_WRONG, _MOST_WRONG_IN_ALL = 5, 30  # passwords from one address, and from all strangers together
_MOST_SESSIONS = 100
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(?::[0-9]{1,5})?")
_HOME_DOMAINS = (".local", ".home.arpa", ".internal", ".lan")  # nobody can register a name under these


class TooManyTries(EdgePadError):
    pass


class Access:
    """`host` is the address that is listened on, and `names` are more names that lead there, such as a proxy's.

    `proxy` is the one address that may say, in X-Forwarded-For, whom it speaks for.
    """

    def __init__(self, host: str, password: str | None, names: Iterable[str] = (), proxy: str | None = None) -> None:
        self._names = {name.lower() for name in names}
        if not password and (self._names or proxy or not _is_loopback(host)):
            raise EdgePadError(
                f"Other machines could reach the page, so it needs a password. Put one in {PASSWORD_VARIABLE}, "
                "or leave out --host, --allow-host and --proxy."
            )
        if password and len(password) < _SHORTEST_PASSWORD:
            raise EdgePadError(f"{PASSWORD_VARIABLE} must have at least {_SHORTEST_PASSWORD} characters.")
        if not proxy and self._names and _is_loopback(host):  # only a proxy on this machine can lead a name here
            proxy = "::1" if ":" in host else "127.0.0.1"
        self.proxy = proxy
        self._names.add(host.lower())
        self._password = _digest(password) if password else None
        self._sessions: dict[bytes, float] = {}  # when each one ends, by its token's digest
        self._wrong: collections.deque[tuple[float, str]] = collections.deque()  # when, and from where
        self._known: set[str] = set()  # where the right password came from; strangers cannot lock these out
        self._lock = threading.Lock()

    @property
    def has_password(self) -> bool:
        return self._password is not None

    def answers_to(self, host_header: str) -> bool:
        """Another site can point its own name at this machine, and the browser then takes the page for that site's."""
        found = _HOST.fullmatch(host_header.lower())
        if found is None:
            return False
        name = found["six"] or found["name"]
        if not self.has_password:
            return _is_loopback(name)
        return name in self._names or "." not in name or name.endswith(_HOME_DOMAINS) or _as_address(name) is not None

    def is_password(self, given: str, visitor: str) -> bool:
        if (address := _as_address(visitor)) and address.version == 6 and address.is_global:
            visitor = str(ipaddress.ip_network((address, 64), strict=False))  # one machine may use all of these
        with self._lock:
            now = time.monotonic()
            while self._wrong and now - self._wrong[0][0] > _WINDOW:
                self._wrong.popleft()
            is_crowded = len(self._wrong) >= _MOST_WRONG_IN_ALL and visitor not in self._known
            if is_crowded or sum(who == visitor for _, who in self._wrong) >= _MOST_WRONG:
                raise TooManyTries("Too many wrong passwords. Try again in a minute.")
            if self._password and hmac.compare_digest(_digest(given), self._password):
                self._known.add(visitor)
                return True
            self._wrong.append((now, visitor))
        log.warning(f"A wrong password for the page came from {visitor}.")
        return False

    def start_session(self) -> str:
        token = secrets.token_urlsafe()
        with self._lock:
            if len(self._sessions) >= _MOST_SESSIONS:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[_digest(token)] = time.monotonic() + SESSION_SECONDS
        return token

    def has_session(self, token: str) -> bool:
        return self._sessions.get(_digest(token), 0) > time.monotonic()

    def end_session(self, token: str) -> None:
        with self._lock:
            self._sessions.pop(_digest(token), None)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="backslashreplace")).digest()


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _as_address(name)
    return address.is_loopback if address else name.lower() == "localhost"
