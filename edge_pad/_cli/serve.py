"""`edge-pad serve`."""

import argparse
import contextlib
import ipaddress
import os
import sys
import time
from collections.abc import Sequence

from edge_pad._base import PathLike, log, printable, to_json
from edge_pad._cli.flags import Add, Arguments
from edge_pad._cli.teachable import open_teachable
from edge_pad._cli.watch import event_text, log_that_never_blocks
from edge_pad._config import ConfigFile
from edge_pad._model import Model
from edge_pad._opening import open_model
from edge_pad._service import ModelFile
from edge_pad._sinks import Notice, Sink
from edge_pad._web import PASSWORD_VARIABLE, Access, Openers, PageServer, Site

ABOUT = "watch all cameras of a settings file, with a page to see, set up and teach them"
EXAMPLES = f"""
edge-pad serve cameras.yaml
{PASSWORD_VARIABLE}=... edge-pad serve cameras.yaml --host 0.0.0.0
"""

LOOPBACK = "127.0.0.1"

_POLL = 0.5  # seconds between looks at the file; it takes two to take up a change


def _parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def port_flag(add: Add) -> None:
    add("--port", type=_parse_port, default=8750, metavar="N", help="of the page (default 8750)")


def add_flags(add: Add) -> None:
    add("settings", metavar="FILE.yaml", help="the cameras and their sensors; the page makes it if it is missing")
    add("--host", default=LOOPBACK, help=f"where the page listens; all but loopback need {PASSWORD_VARIABLE}")
    port_flag(add)
    add("--allow-host", action="append", metavar="NAME", help="a public name that leads to the page, such as a proxy's")
    add("--proxy", type=ipaddress.ip_address, metavar="ADDRESS", help="of a proxy that tells the visitors' addresses")


class _Console(Sink):
    """It writes past Python's buffer, whose lock would hold up the exit if nobody reads."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json

    def event(self, notice: Notice) -> None:
        if self._as_json:
            line = to_json(
                {"camera": notice.camera, "sensor": notice.sensor, **notice.with_picture().as_dict(), "at": notice.at}
            )
        elif text := event_text(notice, live=True):
            line = f"{text}  [{printable(notice.sensor)} on {printable(notice.camera)}]"
        else:
            return
        os.write(sys.stdout.fileno(), f"{line}\n".encode(errors="backslashreplace"))


def _open_to_replace(file: ModelFile) -> Model:
    """As `learn --replace` opens it, which takes an embedding model too."""
    return open_teachable(Arguments(model=file.model, mean=file.mean, std=file.std, labels=None, model_order=None))


def run(args: Arguments) -> None:
    serve(args.settings, args.host, args.port, args.allow_host or (), args.json, args.proxy and str(args.proxy))


def serve(path: PathLike, host: str, port: int, names: Sequence[str], as_json: bool, proxy: str | None = None) -> None:
    """Until Ctrl-C or SIGTERM, which are how a service ends well."""
    access = Access(host, os.environ.get(PASSWORD_VARIABLE), names, proxy)
    config = ConfigFile(path)
    server = PageServer(host, port, access)
    with log_that_never_blocks(), contextlib.suppress(KeyboardInterrupt):
        site = Site(config, Openers(open_model, _open_to_replace), _Console(as_json))
        with contextlib.closing(site):
            server.start(site)
            log.info(f"The page is at {server.url}{'' if config.settings.cameras else ' Add the first camera there.'}")
            while True:
                time.sleep(_POLL)
                site.keep_up()
