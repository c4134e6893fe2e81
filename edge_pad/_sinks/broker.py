"""The connection to an MQTT broker. paho's thread does all the talking and reconnecting."""

import collections
import os
import secrets
import ssl
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from edge_pad._base import EdgePadError, import_extra, log
from edge_pad._sinks.warn_once import WarnOnce
from edge_pad._sources import parse_address

PASSWORD_VARIABLE = "EDGE_PAD_MQTT_PASSWORD"
ONLINE, OFFLINE = "online", "offline"

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MOST_QUEUED = 1000  # events that wait for a connection; past that, the oldest go
_KEEPALIVE = 15  # seconds; the broker sends the last will after one and a half times this
_FIRST_PAUSE, _LONGEST_PAUSE = 1, 10  # seconds between attempts to connect
_FAREWELL = 3.0  # seconds that closing may take
_WRONG_NAME = (62, 64)  # OpenSSL's codes for a certificate that is for another host, or another IP address


class Received(NamedTuple):
    topic: str
    payload: bytes
    is_old: bool  # the broker had retained it before we subscribed


class Broker:
    """Keeps the broker's retained topics equal to the latest that were set here, across restarts of either.

    The topic `will` becomes "offline" if the connection breaks. `connected` and `heard` are called on paho's thread.
    """

    def __init__(
        self,
        url: str,
        will: str,
        topics: Iterable[str],
        connected: Callable[[], None],
        heard: Callable[[Received], None],
    ) -> None:
        self._address = parse_address(url, _PORTS, PASSWORD_VARIABLE)
        if self._address.path.strip("/"):
            raise EdgePadError("A broker's address has no path. The topics come from the camera's name.")
        self.complaint = WarnOnce(f"The broker {self._address} is unavailable, and is tried again")
        self.tried = threading.Event()  # the first attempt to connect is over
        self.is_connected = False
        self._will, self._topics, self._connected, self._heard = will, [*topics, will], connected, heard
        self._lock, self._closing = threading.RLock(), False
        self._retained: dict[str, str] = {}
        self._events: collections.deque[tuple[str, str]] = collections.deque(maxlen=_MOST_QUEUED)
        self._client = self._new_client()

    def start(self) -> None:
        address = self._address
        self._client.connect_async(address.host.strip("[]"), address.port or _PORTS[address.scheme], _KEEPALIVE)
        self._client.loop_start()

    def set(self, topic: str, payload: str) -> None:
        """Only the latest waits for a connection, since a state that has passed would ring a doorbell late."""
        with self._lock:
            if self._retained.get(topic) != payload:
                self._retained[topic] = payload
                self.send(topic, payload)

    def announce(self, topic: str, payload: str) -> None:
        """It is not retained. It waits for a connection, and paho sends it again until the broker has confirmed it."""
        with self._lock:
            self._events.append((topic, payload))
            self._send_events()

    def send(self, topic: str, payload: str | bytes, retain: bool = True) -> None:
        """Only if there is a connection. An empty payload removes a retained topic."""
        with self._lock:
            if self.is_connected:
                content = payload.encode(errors="replace") if isinstance(payload, str) else payload
                self._client.publish(topic, content, retain=retain)

    def forget(self, topic: str) -> None:
        with self._lock:
            self._retained.pop(topic, None)

    def repeat(self) -> None:
        """Send every retained topic again. "offline" goes before the states, and "online" after them."""
        with self._lock:
            for topic, payload in sorted(self._retained.items(), key=self._place_in_line):
                self.send(topic, payload)

    def close(self) -> None:
        """Wait for the reply to one last request, since a broker may drop what it has not read when we close."""
        client, answered, self._closing = self._client, threading.Event(), True
        client.on_unsubscribe = lambda *_: answered.set()
        if self.is_connected:
            client.unsubscribe(self._topics)
            answered.wait(_FAREWELL)
        client.disconnect()
        if answered.is_set():  # otherwise the thread may be stuck in connecting, and it ends by itself
            client.loop_stop()

    def _send_events(self) -> None:
        while self.is_connected and self._events:
            self._client.publish(*self._events.popleft(), qos=1)

    def _place_in_line(self, entry: tuple[str, str]) -> int:
        topic, payload = entry
        if not topic.endswith("/availability") or payload not in (ONLINE, OFFLINE):
            return 1
        return 0 if payload == OFFLINE else 3 if topic == self._will else 2

    def _new_client(self) -> Any:
        paho = import_extra("paho.mqtt.client", "mqtt", "MQTT needs paho-mqtt 2")
        versions = import_extra("paho.mqtt.enums", "mqtt", "MQTT needs paho-mqtt 2").CallbackAPIVersion
        client: Any = paho.Client(versions.VERSION2, f"edge-pad_{secrets.token_hex(6)}")
        user, password = self._address.user, self._address.password
        if user is not None:
            client.username_pw_set(user, password and os.fsencode(password))
        if self._address.scheme == "mqtts":
            context = ssl.create_default_context()
            # Python 3.13 adds this flag, which refuses the authorities that the usual `openssl req -x509` makes.
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT
            client.tls_set_context(context)
        client.will_set(self._will, OFFLINE, qos=1, retain=True)
        client.reconnect_delay_set(_FIRST_PAUSE, _LONGEST_PAUSE)
        client.max_inflight_messages_set(0)  # no limit, so that no event is still held back when we close
        client.on_subscribe = self._on_subscribe
        client.on_connect, client.on_connect_fail = self._on_connect, self._on_connect_fail
        client.on_disconnect, client.on_message = self._on_disconnect, self._on_message
        return client

    def _on_connect(self, client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if self._closing:
            client.disconnect()
        elif reason.is_failure:
            self._fail(f"it refuses us ({reason}); check the user name and the password.")
        else:
            client.subscribe([(topic, 0) for topic in self._topics])

    def _on_subscribe(self, *_: Any) -> None:
        """By now paho has repeated the events that the last connection left unconfirmed, so all stay in order."""
        log.info(f"Connected to the broker {self._address}.")
        self.complaint.withdraw()
        with self._lock:
            self.is_connected = True
            self.repeat()
            self._send_events()
        self._connected()
        self.tried.set()

    def _on_connect_fail(self, *_: Any) -> None:
        error = sys.exc_info()[1]  # paho calls this while it handles the error
        if not isinstance(error, ssl.SSLCertVerificationError):
            self._fail(f"{getattr(error, 'strerror', None) or error}.")
        elif error.verify_code in _WRONG_NAME:
            self._fail("its certificate is for another name. Write the broker's address with that name.")
        else:
            self._fail(
                f"its certificate is not trusted ({error.verify_message}). "
                "Set SSL_CERT_FILE to the path of the certificate that signed it."
            )

    def _on_disconnect(self, *_: Any) -> None:
        was_connected, self.is_connected = self.is_connected, False
        if was_connected or not self.complaint.reason:
            self._fail("the connection was closed.")

    def _fail(self, reason: str) -> None:
        if not self._closing:
            self.complaint.make(reason)
        self.tried.set()

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        if message.topic != self._will:
            self._heard(Received(message.topic, message.payload, bool(message.retain)))
            return
        with self._lock:  # the will of an earlier, half-dead connection may come late
            if message.payload == OFFLINE.encode() and not message.retain and self._retained.get(self._will) == ONLINE:
                self.send(self._will, ONLINE)
