"""Answering a server's request for a login: Basic (RFC 7617) and Digest (RFC 7616)."""

import base64
import hashlib
import os
import re
import secrets
from collections.abc import Iterable
from urllib.request import parse_http_list

from edge_pad._sources.frame import Denied

Challenge = dict[str, str]  # its parameters, and its "scheme"; all names are in lower case

_HASHES = {"SHA-512-256": "sha512_256", "SHA-512": "sha512", "SHA-256": "sha256", "MD5": "md5"}  # the strongest first
_ITEM = re.compile(r'(?:([\w-]+)(?:\s+(?!=)|$))?(?:([\w-]+)\s*=\s*"?(.*?)"?)?')


def challenges_in(headers: Iterable[str]) -> list[Challenge]:
    """From the values of WWW-Authenticate, each of which may hold several."""
    challenges: list[Challenge] = []
    for item in parse_http_list(", ".join(headers)):
        scheme, name, value = found.groups() if (found := _ITEM.fullmatch(item)) else (None, None, None)
        if scheme:
            challenges.append({"scheme": scheme.lower()})
        if name and challenges:
            challenges[-1][name.lower()] = value or ""
    return challenges


def algorithm_of(challenge: Challenge) -> str:
    return challenge.get("algorithm", "MD5").upper().removesuffix("-SESS")


class Login:
    """It sends nothing until a server has asked, and then answers its strongest challenge."""

    def __init__(self, user: str, password: str) -> None:
        # Headers are sent as Latin-1, so in this form each character stands for one byte of what the user typed.
        self._user, self._password = (os.fsencode(part).decode("latin-1") for part in (user, password))
        self._challenge: Challenge | None = None
        self._uses = 0

    def hear(self, challenges: list[Challenge]) -> None:
        digests = [one for one in challenges if one["scheme"] == "digest"]
        usable = [one for name in _HASHES for one in digests if algorithm_of(one) == name]
        usable += [one for one in challenges if one["scheme"] == "basic"]
        if not usable:
            kinds = ", ".join(f"{one['scheme']} {one.get('algorithm', '')}".strip() for one in challenges)
            raise Denied(f"it asks for a kind of login that edge-pad lacks ({kinds or 'unnamed'})")
        self._challenge, self._uses = usable[0], 0

    def header(self, target: str) -> dict[str, str]:
        """For a GET of `target`."""
        if self._challenge is None:
            return {}
        if self._challenge["scheme"] == "digest":
            return {"Authorization": f"Digest {self._digest(self._challenge, target)}"}
        pair = f"{self._user}:{self._password}".encode("latin-1")
        return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"}

    def _digest(self, challenge: Challenge, target: str) -> str:
        def digest(*parts: str) -> str:
            return hashlib.new(_HASHES[algorithm_of(challenge)], ":".join(parts).encode("latin-1")).hexdigest()

        self._uses += 1
        realm, nonce = challenge.get("realm", ""), challenge.get("nonce", "")
        count, own_nonce = f"{self._uses:08x}", secrets.token_hex(8)
        secret = digest(self._user, realm, self._password)
        if challenge.get("algorithm", "").upper().endswith("-SESS"):
            secret = digest(secret, nonce, own_nonce)
        quoted = {"username": self._user, "realm": realm, "nonce": nonce, "uri": target}
        quoted |= {name: challenge[name] for name in ("opaque",) if name in challenge}
        bare = {name: challenge[name] for name in ("algorithm",) if name in challenge}
        if "qop" in challenge:
            quoted |= {"response": digest(secret, nonce, count, own_nonce, "auth", digest("GET", target))}
            quoted |= {"cnonce": own_nonce}
            bare |= {"qop": "auth", "nc": count}
        else:
            quoted |= {"response": digest(secret, nonce, digest("GET", target))}
        fields = {name: '"' + re.sub(r'(["\\])', r"\\\1", value) + '"' for name, value in quoted.items()} | bare
        return ", ".join(f"{name}={value}" for name, value in fields.items())
