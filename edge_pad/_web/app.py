"""The page as a WSGI application: its files, its guards, its requests, and their errors."""

import traceback

import msgspec
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from edge_pad._base import EdgePadError, log
from edge_pad._sinks import reason_for
from edge_pad._web.access import SESSION_SECONDS, Access, TooManyTries
from edge_pad._web.exchange import body, reply
from edge_pad._web.history_routes import add_history_routes
from edge_pad._web.live_routes import add_live_routes
from edge_pad._web.setup_routes import add_setup_routes
from edge_pad._web.site import NotThere, Site
from edge_pad._web.teach_routes import add_teach_routes
from edge_pad._web.teaching import Teaching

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


def make_app(site: Site, access: Access) -> Flask:
    app, teaching = Flask(__name__), Teaching(site)
    _add_guards(app, access)
    add_live_routes(app, site, access.has_password)
    add_setup_routes(app, site, teaching)
    add_history_routes(app, site)
    add_teach_routes(app, site, teaching)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    app.register_error_handler(Exception, lambda error: _as_reply(site, error))
    return app


def _add_guards(app: Flask, access: Access) -> None:
    """What every request must pass, what every response carries, and logging in."""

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
    """Another port of this machine is another site. A link to the page itself is fine.

    A proxy may leave the port out of Host. Then Sec-Fetch-Site tells the ports apart; and where a browser does not
    send that, another port still can neither send JSON nor read an answer, since we allow no CORS.
    """
    host = request.headers["Host"].lower()
    origin = request.headers.get("Origin", f"://{host}").lower().partition("://")[2]
    if host not in (origin, origin.rpartition(":")[0]):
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


def _as_reply(site: Site, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply({"error": error.description}, error.code or 500)
    if isinstance(error, EdgePadError | OSError):
        status = 404 if isinstance(error, NotThere) else 429 if isinstance(error, TooManyTries) else 400
        return reply({"error": site.without_paths(reason_for(error))}, status)
    place = traceback.extract_tb(error.__traceback__)[-1]  # and not its text, which could quote a password
    log.warning(f"A request failed with {type(error).__name__} in {place.filename}, line {place.lineno}.")
    return reply({"error": "This failed, through a fault in edge-pad. Its log says where."}, 500)
