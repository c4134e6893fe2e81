"""A camera's status as Home Assistant's entities: their topics, their discovery messages and their states."""

from collections.abc import Iterator
from typing import Any

from edge_pad._base import to_json
from edge_pad._sinks.broker import OFFLINE, ONLINE
from edge_pad._sinks.messages import SensorStatus
from edge_pad._sinks.names import topic_words
from edge_pad._tasks import UNKNOWN

DISCOVERY = "homeassistant"
MOST_BINARY_SENSORS = 16  # a classifier with more classes gets none

_LONGEST_STATE = 255
_RESERVED = ("", "None", "unavailable")  # Home Assistant reads these as "no state"
_DIAGNOSTIC = {"entity_category": "diagnostic", "state_class": "measurement"}
_TOTAL = {"state_class": "total_increasing"}

Topics = Iterator[tuple[str, str]]


def option(label: str) -> str:
    """A label as a state that Home Assistant accepts."""
    return f"{label} (class)".strip() if label in _RESERVED else label[:_LONGEST_STATE]


class Entities:
    """Of one sensor. The sensor of `watch` has no name, and so its topics lie right under its camera's."""

    def __init__(self, camera: str, camera_word: str, sensor: str, sensor_word: str, will: str) -> None:
        self._camera, self._sensor, self._will = camera, sensor, will
        self._device, self._prefix = f"edge-pad_{camera_word}", f"{sensor_word}/" if sensor else ""
        self.root = f"edge-pad/{camera_word}/{self._prefix}"
        self.availability = f"{self.root}availability"

    def topics(self, status: SensorStatus) -> dict[str, str]:
        """In the order in which to send them: an entity is never available with a state that has not been confirmed."""
        topics = {} if status.available else {self.availability: OFFLINE}
        if status.error:
            topics[f"{self.root}problem"] = status.error
        if status.labels:
            topics.update(self._objects(status) if isinstance(status.state, dict) else self._one_class(status))
            speed_up, changed = f"{status.speed_up:.1f}", f"{100 * status.changed:.2f}"
            topics.update(
                self._entity("sensor", "speed_up", "Speed-up", speed_up, unit_of_measurement="x", **_DIAGNOSTIC)
            )
            topics.update(
                self._entity("sensor", "changed", "Changed answers", changed, unit_of_measurement="%", **_DIAGNOSTIC)
            )
        return topics | {self.availability: ONLINE} if status.available else topics

    def _one_class(self, status: SensorStatus) -> Topics:
        state = status.state if status.state in status.labels and not status.undecided else None
        options = list(dict.fromkeys([*map(option, status.labels), UNKNOWN]))
        shown = UNKNOWN if state is None else option(str(state))
        yield from self._entity("sensor", "state", "State", shown, device_class="enum", options=options)
        if len(set(status.labels)) <= MOST_BINARY_SENSORS:
            for label, word in topic_words(status.labels).items():
                yield from self._entity(
                    "binary_sensor", f"class/{word}", option(label), _on_off(None if state is None else label == state)
                )

    def _objects(self, status: SensorStatus) -> Topics:
        assert isinstance(status.state, dict)
        for label, word in topic_words(status.labels).items():
            name, count = option(label), status.state.get(label)
            for way, total in status.totals.get(label, {}).items():
                yield from self._entity("sensor", f"{way}/{word}", f"{name} {way}", str(total), **_TOTAL)
            if label not in status.state:  # a line alone keeps no states
                continue
            yield from self._entity("binary_sensor", f"class/{word}", name, _on_off(count), device_class="occupancy")
            if status.counts:
                yield from self._entity(
                    "sensor", f"count/{word}", f"{name} count", str(count), state_class="measurement"
                )
        yield self._config("image", "picture", "Picture", image_topic=f"{self.root}picture", content_type="image/jpeg")

    def _entity(self, platform: str, subtopic: str, name: str, state: str, **more: Any) -> Topics:
        yield self._config(platform, subtopic, name, state_topic=self.root + subtopic, **more)
        yield self.root + subtopic, state

    def _config(self, platform: str, subtopic: str, name: str, **more: Any) -> tuple[str, str]:
        """A discovery topic and its message. There are no templates, so a label is never evaluated."""
        config = {
            "name": f"{self._sensor} {name}".lstrip(),
            "unique_id": self.root + subtopic,
            "device": {"identifiers": [self._device], "name": self._camera, "model": "edge-pad"},
            "origin": {"name": "edge-pad"},
            **more,
        }
        if self._will == self.availability:
            config["availability_topic"] = self._will
        else:  # a connection has only one last will
            config["availability"] = [{"topic": self.availability}, {"topic": self._will}]
            config["availability_mode"] = "all"
        entity = (self._prefix + subtopic).replace("/", "_")
        return f"{DISCOVERY}/{platform}/{self._device}/{entity}/config", to_json(config)


def _on_off(value: int | None) -> str:
    """Home Assistant takes the payload `None` for unknown, here and for a number."""
    return "None" if value is None else "ON" if value else "OFF"
