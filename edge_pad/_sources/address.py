"""Network addresses, which may hold a password that must never be shown."""

import dataclasses
import os
import re
from collections.abc import Collection
from urllib.parse import quote, unquote

from edge_pad._base import EdgePadError

_LONGEST = 2000
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]+):/+", re.IGNORECASE)
_WITH_SECRETS = re.compile(
    r"\b([a-z]{3,6}):/+(?![/\s,.])"
    r"([^\s:]*:.*@|\S*@)?"  # the login; a password may hold spaces
    r"((?:\[[\w:.%]+\]|[\w.-]*)(?::[0-9]+\b)?)"  # the host and the port, which stay
    r"(?:\S*(?<![:.,']))?",
    re.IGNORECASE,
)
_BARE_LOGIN = re.compile(r"(?<![^\s'\"=])[\w.-]+:(?![/\\\s])\S*@(?=[\w\[])")  # an address that lacks its rtsp://
_NAMED_SECRET = re.compile(r"(\b(?:pass(?:word|wd)?|pwd?|token|key)=)(\"[^\"]*\"|[^\s&]+)", re.IGNORECASE)
_PLACE = re.compile(r"(?P<host>[\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[\w:.%]+\])(:(?P<port>[0-9]{1,5}))?(?P<path>[/?].*)?")


def is_address(text: str) -> bool:
    return _SCHEME.match(text) is not None


def hide_passwords(message: str) -> str:
    """For a message that may quote an address which was given in the wrong place, such as that of a file."""
    return _NAMED_SECRET.sub(r"\1***", _BARE_LOGIN.sub("", _WITH_SECRETS.sub(r"\1://\3", message)))


@dataclasses.dataclass(frozen=True, repr=False)
class Address:
    scheme: str
    host: str
    port: int | None
    path: str
    user: str | None
    password: str | None

    def __repr__(self) -> str:
        """Fit to show. The path is left out too, because some cameras take their password there."""
        return f"{self.scheme}://{self._place()}"

    def with_secrets(self) -> str:
        login = ":".join(quote(os.fsencode(part), safe="") for part in (self.user, self.password) if part is not None)
        return f"{self.scheme}://{login}{'@' if login else ''}{self._place()}{self.path}"

    def _place(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host


def parse_address(
    text: str, schemes: Collection[str], password_variable: str | None, given: str | None = None
) -> Address:
    """A password may hold any character as it is, or percent-encoded. A user without one gets the variable's."""
    forms = ", ".join(f"{scheme}://" for scheme in schemes)
    start = _SCHEME.match(text)
    if start is None or start[1].lower() not in schemes:
        raise EdgePadError(f"The address must start with one of {forms}.")
    scheme = start[1].lower()
    login, rest = _split_login(text[start.end() :].strip())
    place = _PLACE.fullmatch(rest) if len(text) <= _LONGEST else None
    if place is None or not 0 < int(place["port"] or 1) < 65536:
        raise EdgePadError(f"Cannot read the {scheme} address. After // comes [USER[:PASSWORD]@]HOST[:PORT].")
    user, _, password = (unquote(part, errors="surrogateescape") for part in login.partition(":"))
    port = int(place["port"]) if place["port"] else None
    if not login:
        return Address(scheme, place["host"], port, place["path"] or "", None, None)
    if given is None and password_variable:
        given = os.getenv(password_variable)
    secret = password or given or None
    return Address(scheme, place["host"], port, place["path"] or "", user, secret)


def _split_login(text: str) -> tuple[str, str]:
    """What stands before the last @ is the login, unless that @ is plainly in the path."""
    authority = re.split(r"[/?#]", text)[0]
    if "@" not in text or not re.search("[:@]", authority):
        return "", text
    if "@" not in authority and _PLACE.fullmatch(authority):
        raise EdgePadError(
            "The address can be read in two ways. In a password, write / ? and # as %2F, %3F and %23. "
            "In a path, write @ as %40."
        )
    login, _, rest = text.rpartition("@")
    return login, rest
