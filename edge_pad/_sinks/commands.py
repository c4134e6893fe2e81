"""A user's command for each event. The event goes to its standard input, and nothing is put into its command line."""

import contextlib
import os
import signal
from subprocess import PIPE, Popen, TimeoutExpired

from edge_pad._base import to_json
from edge_pad._config import is_between
from edge_pad._sinks.messages import Notice
from edge_pad._sinks.outlets import Sink
from edge_pad._sinks.warn_once import WarnOnce

_TIME_LIMIT = 10.0  # seconds
_STDERR = 2  # where its output goes, since ours may be read as JSON


class Commands(Sink):
    """For the sensors that name a command. They run one at a time, in the order of their events."""

    needs_pixels, farewell = False, _TIME_LIMIT + 1

    def __init__(self) -> None:
        self.complaint = WarnOnce("The command of on_event failed")

    def event(self, notice: Notice) -> None:
        command = notice.settings.on_event
        if not command or notice.is_blank or not is_between(notice.settings.between, notice.event.at):
            return
        told = to_json({"camera": notice.camera, "sensor": notice.sensor, **notice.with_picture().as_dict()})
        with Popen(command, shell=True, start_new_session=True, stdin=PIPE, stdout=_STDERR) as process:
            try:
                process.communicate(f"{told}\n".encode(), _TIME_LIMIT)
            except TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with all that it has started
                return self.complaint.make(f"it was stopped after {_TIME_LIMIT:g} seconds.")
        if process.returncode:
            return self.complaint.make(f"it ended with status {process.returncode}.")
        return self.complaint.withdraw()
