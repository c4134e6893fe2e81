"""The page as a WSGI application: its files, its requests, and their errors."""

import traceback

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from edge_pad._base import EdgePadError, log
from edge_pad._sinks import reason_for
from edge_pad._web.access import Access, TooManyTries
from edge_pad._web.exchange import reply
from edge_pad._web.guards import add_guards
from edge_pad._web.history_routes import add_history_routes
from edge_pad._web.live_routes import add_live_routes
from edge_pad._web.setup_routes import add_setup_routes
from edge_pad._web.site import NotThere, Site
from edge_pad._web.teach_routes import add_teach_routes
from edge_pad._web.teaching import Teaching


def make_app(site: Site, access: Access) -> Flask:
    app, teaching = Flask(__name__), Teaching(site)
    add_guards(app, access)
    add_live_routes(app, site, access.has_password)
    add_setup_routes(app, site, teaching)
    add_history_routes(app, site)
    add_teach_routes(app, site, teaching)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    app.register_error_handler(Exception, _as_reply)
    return app


def _as_reply(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply({"error": error.description}, error.code or 500)
    if isinstance(error, EdgePadError | OSError):
        status = 404 if isinstance(error, NotThere) else 429 if isinstance(error, TooManyTries) else 400
        return reply({"error": reason_for(error)}, status)
    place = traceback.extract_tb(error.__traceback__)[-1]  # and not its text, which could quote a password
    log.warning(f"A request failed with {type(error).__name__} in {place.filename}, line {place.lineno}.")
    return reply({"error": "This failed, through a fault in edge-pad. Its log says where."}, 500)
