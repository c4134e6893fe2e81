"""What every request must pass, what every response carries, and logging in."""

import msgspec
from flask import Flask, Response, abort, request

from edge_pad._web.access import SESSION_SECONDS, Access
from edge_pad._web.exchange import body, reply

_OPEN_TO_ALL = ("page", "static", "log_in")  # the page's own files hold nothing private
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",  # no other site may show a camera in an <img>
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


class _Login(msgspec.Struct):
    password: str


def add_guards(app: Flask, access: Access) -> None:
    @app.before_request
    def admit() -> None:
        if not access.answers_to(request.headers.get("Host", "")):
            abort(
                403, "The page does not answer to this name. Open it by its address, or give the name to --allow-host."
            )
        if _is_from_another_site():
            abort(403, "Other sites may not use this page.")
        if access.has_password and request.endpoint not in _OPEN_TO_ALL and not _is_logged_in(access):
            abort(401, "Log in first.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.post("/api/session")
    def log_in() -> Response:
        if not access.is_password(body(_Login).password, request.remote_addr or ""):
            abort(401, "That is not the password.")
        response, over_tls = reply({}), request.headers.get("Origin", "").startswith("https:")
        token = access.start_session()
        response.set_cookie(_cookie(), token, SESSION_SECONDS, secure=over_tls, httponly=True, samesite="Strict")
        return response

    @app.delete("/api/session")
    def log_out() -> Response:
        access.end_session(request.cookies.get(_cookie(), ""))
        response = reply({})
        response.delete_cookie(_cookie())
        return response


def _is_from_another_site() -> bool:
    """Another port of this machine is another site. A link to the page itself is fine."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.lower().partition("://")[2] != request.headers["Host"].lower():
        return True
    return request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin") and request.endpoint != "page"


def _is_logged_in(access: Access) -> bool:
    """A script sends the password with each request, as `curl -u :PASSWORD` does, or as a bearer token."""
    if access.has_session(request.cookies.get(_cookie(), "")):
        return True
    given = request.authorization
    return given is not None and access.is_password(given.password or given.token or "", request.remote_addr or "")


def _cookie() -> str:
    """Browsers share cookies among a host's ports."""
    return f"edge-pad-{request.environ['SERVER_PORT']}"
