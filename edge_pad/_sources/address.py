"""Network addresses, which may hold a password that must never be shown."""

import dataclasses
import os
import re
from collections.abc import Collection
from urllib.parse import quote, unquote, urlsplit

from edge_pad._base import EdgePadError

_LONGEST = 2000
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+):/+", re.IGNORECASE)
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|[\w.%]*:[\w:.%]+")
_END_OF_HOST = re.compile(r"[/?#]")
_LIKE_AN_ADDRESS = re.compile(r"^\d+[/?]|@.*[/?]|\?.*=")  # a "password" that may be a port, a path or a query

_WITH_SECRETS = re.compile(
    r"\b([a-z]{3,6}):/+(?![/\s,.])"
    r"([^\s:]*:.*@|\S*@)?"  # the login; a password may hold spaces
    r"((?:\[[\w:.%]+\]|[\w.-]*)(?::[0-9]+\b)?)"  # the host and the port
    r"(?:\S*(?<![:.,']))?",
    re.IGNORECASE,
)
_BARE_LOGIN = re.compile(r"(?<![^\s'\"=])[\w.-]+:(?![/\\\s])\S*@(?=[\w\[])")  # an address that lacks its rtsp://
_NAMED_SECRET = re.compile(r"(\b(?:pass(?:word|wd)?|pwd?|token|key)=)(\"[^\"]*\"|[^\s&]+)", re.IGNORECASE)


def is_address(text: str) -> bool:
    return _SCHEME.match(text) is not None


def hide_passwords(message: str) -> str:
    """For a message that may quote an address which was given in the wrong place, such as that of a file."""

    def host_only(found: re.Match[str]) -> str:
        in_doubt = _END_OF_HOST.search(found[2] or "")  # what follows the last @ may be the end of a password
        return f"{found[1]}://{'***' if in_doubt else found[3]}"

    return _BARE_LOGIN.sub("", _NAMED_SECRET.sub(r"\1***", _WITH_SECRETS.sub(host_only, message)))


@dataclasses.dataclass(frozen=True, repr=False)
class Address:
    scheme: str
    host: str  # in brackets, if it is IPv6
    port: int | None
    path: str  # with the query
    user: str | None
    password: str | None

    def __repr__(self) -> str:
        """Fit to show. The path is left out too, because some cameras take their password there."""
        return f"{self.scheme}://{self._place()}"

    def without_login(self) -> str:
        return f"{self}{self.path}"

    def with_secrets(self) -> str:
        login = ":".join(quote(os.fsencode(part), safe="") for part in (self.user, self.password) if part is not None)
        return f"{self.scheme}://{login}{'@' if login else ''}{self._place()}{self.path}"

    def _place(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def parse_address(
    text: str, schemes: Collection[str], password_variable: str | None, given: str | None = None
) -> Address:
    """A user without a password gets the `given` one, or else the variable's.

    People paste passwords as they are, so any @ may end the login. The address is refused unless just one can.
    """
    start = _SCHEME.match(text)
    if start is None or start[1].lower() not in schemes:
        raise EdgePadError(f"The address must start with one of {', '.join(f'{one}://' for one in schemes)}.")
    scheme, rest = start[1].lower(), text[start.end() :].strip()
    ends = [-1, *(found.start() for found in re.finditer("@", rest))] if len(text) <= _LONGEST else []
    readings = [(rest[: max(end, 0)], place) for end in ends if (place := _place(rest[end + 1 :]))]
    readings = [(login, place) for login, place in readings if not _END_OF_HOST.search(login.partition(":")[0])]
    if not readings:
        raise EdgePadError(f"Cannot read the {scheme} address. After // comes [USER[:PASSWORD]@]HOST[:PORT].")
    login, place = readings[0]
    if len(readings) > 1 or _LIKE_AN_ADDRESS.search(login.partition(":")[2]):
        elsewhere = f"leave the password out and set {password_variable}, or " if password_variable else ""
        raise EdgePadError(
            f"The address can be read in two ways. After the host, write @ as %40. If the password holds / ? or #, "
            f"{elsewhere}write them as %2F, %3F and %23."
        )
    if not login:
        return Address(scheme, *place, None, None)
    user, _, password = (unquote(part, errors="surrogateescape") for part in login.partition(":"))
    if given is None and password_variable:
        given = os.getenv(password_variable)
    return Address(scheme, *place, user, password or given or None)


def _place(text: str) -> tuple[str, int | None, str] | None:
    """The host, the port and the path of an address that has no login; None if `text` is not one."""
    try:
        parts = urlsplit(f"//{text}")
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    path = text[len(parts.netloc) :]
    if re.search("@|:0*$", parts.netloc) or not _HOST.fullmatch(host) or path[:1] == "#" or not text.isprintable():
        return None
    return f"[{host}]" if ":" in host else host, port, path
