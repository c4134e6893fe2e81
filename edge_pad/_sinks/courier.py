"""Bringing messages to one address, through Apprise. Neither the address nor Apprise's own words are ever shown."""

import logging
import os
import queue
import re
import threading
import time
from typing import NamedTuple

from edge_pad._base import EdgePadError
from edge_pad._sinks.warn_once import WarnOnce

_MOST_WAITING = 100  # messages, of about 150 KB each
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0  # seconds between two attempts
_PATIENCE = 3600.0  # seconds for which a message is tried


class Notification(NamedTuple):
    title: str
    body: str
    jpeg: bytes | None = None


class Recipient:
    """`address` is one of Apprise's URLs, or env:NAME. Nothing is connected to until a message is sent."""

    def __init__(self, address: str) -> None:
        try:
            import apprise
        except ImportError as error:
            raise EdgePadError('notify needs Apprise. In the project, run: pip install ".[notify]"') from error
        logging.getLogger("apprise").propagate = False  # its lines quote topics and hosts, which may be the secret
        url = os.environ.get(address.removeprefix("env:")) if address.startswith("env:") else address
        if not url:
            raise EdgePadError("The environment variable that notify names is not set.")
        self._apprise = apprise.Apprise(url.strip(), asset=apprise.AppriseAsset(app_id="edge-pad", image_url_mask=""))
        if len(self._apprise) != 1:
            raise EdgePadError("An address of notify is not an Apprise URL, such as ntfy://TOPIC or json://HOST/PATH.")

    def send(self, message: Notification) -> None:
        from apprise.attachment.memory import AttachMemory

        picture = message.jpeg and AttachMemory(message.jpeg, name="picture.jpg", mimetype="image/jpeg")
        with self._apprise.notify(message.body, message.title, body_format="text", attach=picture) as result:
            if not result:
                status = re.search(r"error=([1-5]\d\d)", " ".join(entry.message for entry in result.logs()))
                why = f"answers with HTTP status {status[1]}" if status else "cannot be reached, or refuses the message"
                raise EdgePadError(f"{self._apprise[0].service_name} {why}.")


class Courier(threading.Thread):
    """It sends one address's messages in order, and tries each again until it is too old."""

    def __init__(self, address: str) -> None:
        super().__init__(name="edge-pad courier", daemon=True)
        self._address, self.complaint = address, WarnOnce("Notifications are not getting through")
        self._waiting = queue.SimpleQueue[tuple[float, Notification] | None]()
        self._closed = threading.Event()
        self.start()

    def post(self, message: Notification) -> None:
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put((time.monotonic() + _PATIENCE, message))

    def close(self) -> None:
        """Each message that waits gets one more attempt."""
        self._closed.set()
        self._waiting.put(None)

    def run(self) -> None:
        try:
            recipient = Recipient(self._address)
        except EdgePadError as error:
            return self.complaint.make(str(error))
        for give_up_at, message in iter(self._waiting.get, None):
            self._deliver(recipient, message, give_up_at)

    def _deliver(self, recipient: Recipient, message: Notification, give_up_at: float) -> None:
        """A service that keeps refusing a message may still take it without its picture."""
        pause, is_last = _FIRST_PAUSE, False
        while time.monotonic() < give_up_at and not is_last:
            is_last = self._closed.is_set()
            is_stuck = message.jpeg and (is_last or pause == _LONGEST_PAUSE)
            for form in (message, message._replace(jpeg=None)) if is_stuck else (message,):
                try:
                    recipient.send(form)
                    return self.complaint.withdraw()
                except EdgePadError as error:
                    self.complaint.make(str(error))
            self._closed.wait(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
