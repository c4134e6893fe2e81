"""The web server, which sleeps on threads of its own until a request comes."""

import logging
import socket
import threading

from edge_pad._base import EdgePadError, import_extra
from edge_pad._web.access import Access
from edge_pad._web.site import Site

MOST_REQUEST_BYTES = 1 << 16  # nothing is uploaded, and a zone of a hundred corners takes 2 kB

_THREADS = 6  # as many requests as one browser makes at a time
_IDLE = 30  # seconds after which a silent connection is closed


class PageServer:
    """It takes its port at once, so that a clash is found before any camera is opened."""

    def __init__(self, host: str, port: int, access: Access) -> None:
        for module in ("flask", "waitress"):
            import_extra(module, "serve", "The page needs Flask and Waitress")
        try:
            self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or str(error)
            raise EdgePadError(f"Cannot listen on {host}: {cause}. Give another --port or --host.") from error
        self._access = access
        shown = socket.gethostname() if host in ("", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        self.url = f"http://{shown}:{self._socket.getsockname()[1]}/"

    def start(self, site: Site) -> None:
        """It serves until the process ends."""
        import waitress

        from edge_pad._web.app import make_app

        logging.getLogger("waitress").setLevel(logging.ERROR)  # it warns whenever a request has to queue
        server = waitress.create_server(
            make_app(site, self._access),
            sockets=[self._socket],
            threads=_THREADS,
            trusted_proxy=self._access.proxy,
            trusted_proxy_headers="x-forwarded-for" if self._access.proxy else "",
            ident="edge-pad",
            max_request_body_size=MOST_REQUEST_BYTES,
            max_request_header_size=MOST_REQUEST_BYTES,
            channel_timeout=_IDLE,
            asyncore_loop_timeout=_IDLE,
            asyncore_use_poll=True,
            outbuf_overflow=1 << 24,  # or a large picture would pass through a file on the card
        )
        threading.Thread(target=server.run, name="edge-pad page", daemon=True).start()
