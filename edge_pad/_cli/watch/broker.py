"""The connection to an MQTT broker. One thread does all the talking, so a dead broker never delays a frame."""

import collections
import os
import ssl
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from edge_pad._base import EdgePadError, log
from edge_pad._sources import parse_address

PASSWORD_VARIABLE = "EDGE_PAD_MQTT_PASSWORD"

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MOST_QUEUED = 1000  # messages; past that, the oldest go
_STALE = 5.0  # seconds; a state that has waited longer is history, and would ring a doorbell late
_KEEPALIVE = 15  # seconds; the broker sends the last will after one and a half times this
_POLL = 0.05
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
_FAREWELL = 3.0  # seconds that closing may take


class Message(NamedTuple):
    topic: str
    payload: str
    retain: bool = True


class Broker:
    """Keeps the broker's retained topics equal to the latest that were published here, across restarts of either.

    `will` is published when the connection ends, however it ends. `heard` is called on the connection's own thread.
    """

    def __init__(
        self, url: str, client_id: str, will: Message, topics: Iterable[str], heard: Callable[[Message], None]
    ) -> None:
        self._address = parse_address(url, _PORTS, PASSWORD_VARIABLE)
        if self._address.path.strip("/"):
            raise EdgePadError("A broker's address has no path. Set the topics with --name.")
        self._will, self._topics, self._heard = will, tuple(topics), heard
        self._lock = threading.Lock()
        self._queue: collections.deque[tuple[float, Message]] = collections.deque(maxlen=_MOST_QUEUED)
        self._latest: dict[str, str] = {}
        self._sent: dict[str, str] = {}  # of `_latest`, on this connection
        self._refusal: str | None = None
        self._complaint: str | None = None
        self._stopping = threading.Event()
        self._client = self._new_client(client_id)
        self._thread = threading.Thread(target=self._keep_connected, name="edge-pad mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def publish(self, message: Message) -> None:
        with self._lock:
            if message.retain:
                if self._latest.get(message.topic) == message.payload:
                    return
                self._latest[message.topic] = message.payload
            self._queue.append((time.monotonic(), message))

    def repeat(self) -> None:
        """Publish every retained topic again."""
        with self._lock:
            self._sent.clear()

    def close(self) -> None:
        self.publish(self._will)
        self._stopping.set()
        self._thread.join(_FAREWELL)

    def _new_client(self, client_id: str) -> Any:
        try:
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion
        except ImportError as error:
            raise EdgePadError(
                'MQTT needs paho-mqtt 2. In the project\'s folder, run: pip install ".[mqtt]"'
            ) from error
        # With the same id each time, a new connection replaces a half-dead one, whose will cannot then come late.
        client: Any = Client(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
        user, password = self._address.user, self._address.password
        if user is not None:
            client.username_pw_set(user, password and os.fsencode(password))
        if self._address.scheme == "mqtts":
            client.tls_set_context(ssl.create_default_context())
        client.will_set(self._will.topic, self._will.payload, qos=1, retain=True)
        client.on_connect = self._on_connect
        client.on_message = self._on_message
        return client

    def _keep_connected(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            began = time.monotonic()
            try:
                trouble = self._converse()
            except ssl.SSLCertVerificationError as error:
                trouble = f"its certificate is not trusted ({error.verify_message}); see SSL_CERT_FILE in the manual"
            except (OSError, UnicodeError) as error:
                trouble = getattr(error, "strerror", None) or str(error)
            if trouble and trouble != self._complaint:
                log.warning(f"The broker {self._address} is unavailable: {trouble}. Trying again.")
                self._complaint = trouble
            if time.monotonic() - began > _KEEPALIVE:
                pause = _FIRST_PAUSE
            if self._stopping.wait(pause):
                return
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _converse(self) -> str | None:
        """One connection. Returns why it ended, unless it was closed from here."""
        client, self._refusal = self._client, None
        client.connect(self._address.host.strip("[]"), self._address.port or _PORTS[self._address.scheme], _KEEPALIVE)
        while not client.loop(_POLL):
            if not client.is_connected() or client.want_write():  # paho's own queue has no bound
                continue
            stopping, due = self._stopping.is_set(), self._take_due()
            for message in due:
                client.publish(message.topic, message.payload.encode(errors="replace"), retain=message.retain)
            if stopping and not due:
                self._leave()
                return None
        return self._refusal or "the connection was closed"

    def _leave(self) -> None:
        """Wait for the reply to one last request, since a broker may drop what it has not read when we close."""
        client = self._client
        client.on_unsubscribe = lambda *_: client.disconnect()
        client.unsubscribe(list(self._topics))
        while not client.loop(_POLL):
            pass

    def _take_due(self) -> list[Message]:
        """What waits in the queue, in order; then each retained topic that the broker still has wrong."""
        with self._lock:
            oldest = time.monotonic() - _STALE
            due = [message for queued, message in self._queue if queued > oldest or not message.retain]
            self._queue.clear()
            self._sent.update((message.topic, message.payload) for message in due if message.retain)
            due += [Message(topic, text) for topic, text in self._latest.items() if self._sent.get(topic) != text]
            self._sent.update(self._latest)
            return due

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            self._refusal = f"it refuses us ({reason}); check the user name and the password"
            return
        log.info(f"Connected to the broker {self._address}.")
        self._complaint = None
        self.repeat()
        client.subscribe([(topic, 0) for topic in self._topics])

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        self._heard(Message(message.topic, message.payload.decode(errors="replace"), message.retain))
