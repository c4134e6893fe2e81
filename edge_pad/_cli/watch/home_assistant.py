"""A watched camera as a device in Home Assistant: its topics, and the discovery messages that describe them."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

import msgspec

from edge_pad._base import to_json
from edge_pad._cli.watch.broker import Broker, Message
from edge_pad._cli.watch.names import topic_word, topic_words
from edge_pad._service import Event
from edge_pad._tasks import UNKNOWN

MOST_BINARY_SENSORS = 16  # a model with more classes gets none

_DISCOVERY = "homeassistant"
_BIRTH = f"{_DISCOVERY}/status"
_LONGEST_STATE = 255
_RESERVED = ("", "None", "unavailable")  # Home Assistant reads these as "no state"


def option(label: str) -> str:
    """A label as a state that Home Assistant accepts."""
    return f"{label} (class)".strip() if label in _RESERVED else label[:_LONGEST_STATE]


class Device:
    def __init__(self, url: str, name: str, labels: Sequence[str]) -> None:
        self._name, self._labels = name, labels
        self._id = f"edge-pad_{topic_word(name)}"
        self._root = f"edge-pad/{topic_word(name)}"
        self._classes = topic_words(labels) if len(set(labels)) <= MOST_BINARY_SENSORS else {}
        self._configs = self._discovery()
        will = Message(f"{self._root}/availability", "offline")
        own_classes = f"{_DISCOVERY}/binary_sensor/{self._id}/+/config"
        self._broker = Broker(url, self._id, will, (_BIRTH, own_classes), self._heard)

    def __enter__(self) -> "Device":
        for topic, config in self._configs.items():
            self._broker.publish(Message(topic, to_json(config)))
        self._set_state(None)  # in place of whatever an earlier run left there
        self.set_available(False)
        self._broker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._broker.close()

    def set_available(self, available: bool) -> None:
        self._publish("availability", "online" if available else "offline")

    def announce(self, event: Event, is_class: bool = True) -> None:
        """`is_class` tells a class named "unknown" from the state of that name."""
        self._set_state(event.label if is_class else None)
        fields = {**msgspec.structs.asdict(event), "at": datetime.now(timezone.utc).isoformat(timespec="milliseconds")}
        self._broker.publish(Message(f"{self._root}/event", to_json(fields), retain=False))

    def diagnose(self, speed_up: float, changed: float) -> None:
        self._publish("speed_up", f"{speed_up:.1f}")
        self._publish("changed", f"{100 * changed:.2f}")

    def _set_state(self, state: str | None) -> None:
        self._publish("state", UNKNOWN if state is None else option(state))
        for label, word in self._classes.items():
            self._publish(f"class/{word}", "ON" if label == state else "OFF")

    def _publish(self, subtopic: str, payload: str) -> None:
        self._broker.publish(Message(f"{self._root}/{subtopic}", payload))

    def _heard(self, message: Message) -> None:
        if message.topic == _BIRTH:
            if message.payload == "online":
                self._broker.repeat()
        elif message.payload and message.topic not in self._configs:  # a class of an earlier model
            self._broker.publish(Message(message.topic, ""))

    def _discovery(self) -> dict[str, dict[str, Any]]:
        options = list(dict.fromkeys([*map(option, self._labels), UNKNOWN]))
        diagnostic = {"entity_category": "diagnostic", "state_class": "measurement"}
        entities = [
            self._entity("sensor", "state", "State", device_class="enum", options=options),
            self._entity("sensor", "speed_up", "Speed-up", unit_of_measurement="x", **diagnostic),
            self._entity("sensor", "changed", "Changed answers", unit_of_measurement="%", **diagnostic),
            *(self._entity("binary_sensor", f"class/{word}", option(label)) for label, word in self._classes.items()),
        ]
        return dict(entities)

    def _entity(self, platform: str, subtopic: str, name: str, **more: Any) -> tuple[str, dict[str, Any]]:
        """A discovery topic and its message. There are no templates, so a label is never evaluated."""
        config = {
            "name": name,
            "unique_id": f"{self._root}/{subtopic}",
            "state_topic": f"{self._root}/{subtopic}",
            "availability_topic": f"{self._root}/availability",
            "device": {"identifiers": [self._id], "name": self._name, "model": "edge-pad watch"},
            "origin": {"name": "edge-pad"},
            **more,
        }
        return f"{_DISCOVERY}/{platform}/{self._id}/{subtopic.replace('/', '_')}/config", config
