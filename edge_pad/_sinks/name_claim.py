"""Making sure that no two cameras on one broker have the same name, and so the same topics.

A camera retains its claim in `edge-pad/NAME/owner`, and publishes nothing else until it holds the name. If the topic
had another's claim, it waits for that one to object, since a process that has died leaves its claim behind.
"""

import secrets
from typing import Literal

import msgspec

from edge_pad._sinks.broker import Broker, Received

OBJECTION_TIME = 1.5  # seconds; a living owner answers within one round trip to the broker


class _ClaimMessage(msgspec.Struct):
    id: str
    held: bool


class NameClaim:
    def __init__(self, broker: Broker, topic: str) -> None:
        self.topic = topic
        self.state: Literal["new", "made", "waiting", "held", "lost"] = "new"
        self._broker, self._id, self._contested = broker, secrets.token_hex(8), False

    def make(self) -> None:
        """On each connection. Call `hold` after OBJECTION_TIME, unless the state has moved on from `waiting`."""
        if self.state != "held":
            self.state = "made"
        self._publish()

    def hold(self) -> None:
        if self.state in ("made", "waiting"):
            self.state = "held"
            self._publish()

    def hear(self, heard: Received) -> None:
        try:
            other = msgspec.json.decode(heard.payload, type=_ClaimMessage)
        except msgspec.DecodeError:  # as when an owner has left
            if self.state == "lost":
                self._contested = False
                self.make()
            return
        if other.id == self._id:
            if self.state == "made" and not heard.is_old:  # so we have heard every claim that came before ours
                self.state = "waiting"
                if not self._contested:
                    self.hold()
        elif heard.is_old:
            self._contested = True
        elif self.state == "held" and not (other.held and other.id < self._id):
            self._publish()
            self._broker.repeat()
        elif other.held or self.state == "made":
            self.state = "lost"

    def release(self) -> None:
        if self.state == "held":
            self._broker.send(self.topic, "")

    def _publish(self) -> None:
        self._broker.send(self.topic, msgspec.json.encode(_ClaimMessage(self._id, self.state == "held")))
