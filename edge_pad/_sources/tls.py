"""Connecting to a camera, and deciding whether to trust its certificate before any password is sent."""

import hashlib
import re
import socket
import ssl

from edge_pad._base import EdgePadError, read_bytes
from edge_pad._sources.frame import FIRST_ANSWER, Broken, Denied

SOURCE_CERTIFICATE = "EDGE_PAD_SOURCE_CERTIFICATE"

_FINGERPRINT = re.compile(r"(?:sha-?256(?: fingerprint)?[:= ]*)?((?:[0-9a-f]{2}[: ]?){32})", re.IGNORECASE)
_PEM = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)
_MOST_BYTES = 1 << 20  # of a certificate's file
_OLD_CIPHERS_TOO = "DEFAULT:@SECLEVEL=1"  # cheap cameras have short keys and no forward secrecy, which browsers accept


class Trust:
    """By default, the system's authorities must vouch for a host. `certificate` trusts that one, and no other."""

    def __init__(self, certificate: str | None = None, insecure: bool = False) -> None:
        if certificate and insecure:
            raise EdgePadError("Give either the certificate to trust, or `insecure`, which trusts any.")
        self.insecure = insecure
        self.pinned = _fingerprint_from(certificate) if certificate else None
        self._context: ssl.SSLContext | None = None

    def connect(self, host: str, port: int) -> ssl.SSLSocket:
        self._context = self._context or _tls_context(verify=not (self.insecure or self.pinned))
        try:
            connection = self._context.wrap_socket(connect(host, port), server_hostname=host)
        except ssl.SSLCertVerificationError as error:
            with Trust(insecure=True).connect(host, port) as unchecked:
                raise Denied(_advice(f"is not trusted ({error.verify_message.rstrip('.')})", unchecked)) from None
        if self.pinned and self.pinned != _fingerprint(certificate_of(connection)):
            with connection:
                raise Denied(_advice("is not the one that you gave", connection))
        return connection


def connect(host: str, port: int) -> socket.socket:
    return socket.create_connection((host, port), FIRST_ANSWER)


def failure_of(error: OSError) -> Broken:
    if isinstance(error, ssl.SSLError):
        return Broken(f"TLS fails ({error.reason or error.strerror}); does it use TLS on that port?")
    return Broken("it does not answer" if isinstance(error, TimeoutError) else error.strerror or "it hangs up")


def _tls_context(verify: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(_OLD_CIPHERS_TOO)
    if verify:
        context.load_default_certs()
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an authority need not be a root
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def certificate_of(connection: ssl.SSLSocket) -> bytes:
    return connection.getpeercert(binary_form=True) or b""


def _fingerprint(certificate: bytes) -> str:
    return hashlib.sha256(certificate).hexdigest()


def _fingerprint_from(text: str) -> str:
    """As we, OpenSSL or a browser show it, or from a certificate's file."""
    if found := _FINGERPRINT.fullmatch(text.strip()):
        return re.sub("[: ]", "", found[1]).lower()
    try:
        pem = _PEM.findall(read_bytes(text, _MOST_BYTES).decode("latin-1"))[0]
        return _fingerprint(ssl.PEM_cert_to_DER_cert(pem))
    except (IndexError, ValueError):
        raise EdgePadError(
            f"The certificate must be a SHA-256 fingerprint of 64 hexadecimal digits, or a PEM file. {text} is neither."
        ) from None


def _advice(fault: str, connection: ssl.SSLSocket) -> str:
    return (
        f"its TLS certificate {fault}. If it is the camera's own, trust it with `--certificate "
        f"{_fingerprint(certificate_of(connection))}`, or set {SOURCE_CERTIFICATE} to that fingerprint. "
        "`--insecure` turns the check off"
    )
