"""The sink for Home Assistant: one connection to its broker, with a device for each camera."""

import collections
import dataclasses
import re
import socket
import threading
from collections.abc import Callable, Iterable

from edge_pad._base import log, to_json
from edge_pad._sinks.broker import OFFLINE, ONLINE, Broker, Received
from edge_pad._sinks.entities import DISCOVERY, Entities
from edge_pad._sinks.messages import CameraStatus, Notice
from edge_pad._sinks.name_claim import OBJECTION_TIME, NameClaim
from edge_pad._sinks.names import digest, topic_word, topic_words
from edge_pad._sinks.outlets import Sink
from edge_pad._sinks.pictures import as_jpeg

_BIRTH = f"{DISCOVERY}/status"
_LISTEN_TO = (_BIRTH, "edge-pad/+/owner", "edge-pad/+/picture", "edge-pad/+/+/picture", f"{DISCOVERY}/+/+/+/config")
_OWN_TOPIC = re.compile(rb'"(?:state|image)_topic": "(edge-pad/[\w/-]+)"')  # in a discovery message
_MOST_HELD_BACK = 1000  # events of a camera that does not hold its name yet
_PICTURE_WIDTH = 1280  # pixels; enough for a dashboard or a phone's notification
_FIRST_WAIT = 3.0  # seconds for which `watch` waits for the broker, before it starts without


@dataclasses.dataclass
class _Device:
    word: str
    claim: NameClaim
    status: CameraStatus | None = None
    published: object = None  # the status and the claim's state that `topics` were made from
    topics: dict[str, str] = dataclasses.field(default_factory=dict)  # as they were last set
    pictures: dict[str, bytes] = dataclasses.field(default_factory=dict)
    events: collections.deque[tuple[str, str]] = dataclasses.field(
        default_factory=lambda: collections.deque(maxlen=_MOST_HELD_BACK)
    )


class HomeAssistant(Sink):
    """`will` is the topic that says whether this process lives. `clash` is told of a name that another one holds."""

    def __init__(self, url: str, will: str, cameras: Iterable[str], clash: Callable[[str], None]) -> None:
        self._will, self._clash = will, clash
        self._changed = threading.Condition()
        self._devices: dict[str, _Device] = {}
        self._discovered: dict[str, bytes] = {}  # the broker's discovery messages that name our will
        self._broker = Broker(url, will, _LISTEN_TO, self._connected, self._heard)
        for name in cameras:
            self._device(name)
        self._broker.start()

    @classmethod
    def for_service(cls, url: str, identity: str, cameras: Iterable[str]) -> "HomeAssistant":
        will = f"edge-pad/serve_{digest(socket.gethostname() + identity)}/availability"
        return cls(url, will, cameras, lambda name: log.warning(_clash_text(name, "Rename one of them.")))

    @classmethod
    def for_watch(cls, url: str, name: str, clash: Callable[[str], None]) -> "HomeAssistant":
        """It waits a moment for the broker, so that a clash is known before the first frame."""
        will, advice = f"edge-pad/{topic_word(name)}/availability", "Give each camera its own --name."
        home = cls(url, will, [name], lambda name: clash(_clash_text(name, advice)))
        if home._broker.tried.wait(_FIRST_WAIT) and home.connected:
            with home._changed:
                home._changed.wait_for(home._is_settled, 2 * OBJECTION_TIME)
        return home

    @property
    def connected(self) -> bool:
        return self._broker.is_connected

    @property
    def error(self) -> str | None:
        lost = [name for name, device in self._devices.copy().items() if device.claim.state == "lost"]
        return self._broker.complaint.reason or (_clash_text(lost[0], "Rename one of them.") if lost else None)

    def camera(self, status: CameraStatus) -> None:
        with self._changed:
            device = self._device(status.name)
            device.status = status
            self._publish()
            if status.removed:
                self._devices.pop(status.name).claim.release()

    def event(self, notice: Notice) -> None:
        """A picture goes now or never, and is not retained: Home Assistant takes each one that it gets for new."""
        picture = as_jpeg(notice.shot, _PICTURE_WIDTH) if notice.shot and notice.event.count else None
        with self._changed:
            device = self._device(notice.camera)
            root = self._entities(notice.camera, device, notice.sensor).root
            if picture and not self._broker.complaint.reason:
                device.pictures[f"{root}picture"] = picture
            device.events.append((f"{root}event", to_json(notice.event.as_dict())))
            self._pass_on_events(device)

    def close(self) -> None:
        with self._changed:
            for device in self._devices.values():
                for topic in device.topics:
                    if topic.endswith("/availability") and device.topics[topic] == ONLINE:
                        self._broker.set(topic, OFFLINE)
                device.claim.release()
            if not self._will_is_a_sensors():
                self._broker.set(self._will, OFFLINE)
            self._devices, self._discovered, self._will = {}, {}, ""
        self._broker.close()

    def _device(self, name: str) -> _Device:
        if name not in self._devices:
            word = topic_word(name)
            if any(device.word == word for device in self._devices.values()):
                word += f"_{digest(name)}"
            self._devices[name] = device = _Device(word, NameClaim(self._broker, f"edge-pad/{word}/owner"))
            if self.connected:
                self._claim([device])
        return self._devices[name]

    def _entities(self, camera: str, device: _Device, sensor: str) -> Entities:
        words = topic_words([*(device.status.sensors if device.status else ()), sensor])
        return Entities(camera, device.word, sensor, words[sensor], self._will)

    def _claim(self, devices: list[_Device]) -> None:
        def hold() -> None:
            with self._changed:
                for device in devices:
                    if self.connected and device in self._devices.values():
                        device.claim.hold()
                self._publish()

        for device in devices:
            device.claim.make()
        timer = threading.Timer(OBJECTION_TIME, hold)
        timer.daemon = True
        timer.start()

    def _publish(self) -> None:
        """Make the broker's topics say what the devices' statuses do."""
        for name, device in self._devices.items():
            if device.published != (device.status, device.claim.state):
                device.published = device.status, device.claim.state
                self._publish_device(name, device)
        if self._will and self._is_settled() and all(device.status for device in self._devices.values()):
            self._remove_strays()
            if not self._will_is_a_sensors():
                self._broker.set(self._will, ONLINE)
        self._changed.notify_all()

    def _publish_device(self, name: str, device: _Device) -> None:
        topics: dict[str, str] = {}
        is_held = device.claim.state == "held"
        if is_held and device.status:
            for sensor, status in device.status.sensors.items():
                topics |= self._entities(name, device, sensor).topics(status)
        for topic, payload in topics.items():
            self._broker.set(topic, payload)
        for topic in device.topics.keys() - topics.keys():
            self._broker.forget(topic)
            if is_held and not topic.startswith(DISCOVERY):
                self._broker.send(topic, OFFLINE if topic.endswith("/availability") else "")
        device.topics = topics
        self._pass_on_events(device)

    def _pass_on_events(self, device: _Device) -> None:
        if device.claim.state == "held":
            while device.pictures:
                self._broker.send(*device.pictures.popitem(), retain=False)
            while device.events:
                self._broker.announce(*device.events.popleft())

    def _remove_strays(self) -> None:
        """Entities of an earlier model, sensor or camera, with their states. One whose model is not there yet stays."""
        spared = [
            (self._entities(name, device, sensor).availability).encode()
            for name, device in self._devices.items()
            for sensor, status in (device.status.sensors if device.status else {}).items()
            if not status.labels or device.claim.state != "held"
        ]
        for topic, config in list(self._discovered.items()):
            is_ours = any(topic in device.topics for device in self._devices.values())
            if not is_ours and not any(mark in config for mark in spared):
                for stray in (topic, *map(bytes.decode, _OWN_TOPIC.findall(config))):
                    self._broker.send(stray, "")
                del self._discovered[topic]

    def _is_settled(self) -> bool:
        return all(device.claim.state in ("held", "lost") for device in self._devices.values())

    def _will_is_a_sensors(self) -> bool:
        return any(self._will == f"edge-pad/{device.word}/availability" for device in self._devices.values())

    def _connected(self) -> None:
        with self._changed:
            self._claim(list(self._devices.values()))
            self._publish()

    def _heard(self, heard: Received) -> None:
        with self._changed:
            if heard.topic == _BIRTH:
                if heard.payload == ONLINE.encode() and not heard.is_old:
                    self._broker.repeat()
            elif heard.topic.startswith(DISCOVERY):
                self._discovered.pop(heard.topic, None)
                if self._will and f'"{self._will}"'.encode() in heard.payload:
                    self._discovered[heard.topic] = heard.payload
            elif heard.topic.endswith("/picture"):  # a retained one would be shown as new at each of its restarts
                if heard.is_old and any(heard.topic.split("/")[1] == own.word for own in self._devices.values()):
                    self._broker.send(heard.topic, "")
            else:
                self._hear_claim(heard)

    def _hear_claim(self, heard: Received) -> None:
        for name, device in self._devices.items():
            if heard.topic == device.claim.topic:
                before = device.claim.state
                device.claim.hear(heard)
                if before != device.claim.state == "lost":
                    self._clash(name)
                self._publish()


def _clash_text(name: str, advice: str) -> str:
    return f"Another running edge-pad already has a camera named {name!r} on this broker. {advice}"
