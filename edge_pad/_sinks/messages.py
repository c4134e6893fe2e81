"""What sensors and cameras tell their sinks."""

import io
from concurrent import futures
from datetime import datetime, timezone
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs
from PIL import Image

from edge_pad._config import SensorSettings
from edge_pad._rules import Direction, Reason, Shot, Totals
from edge_pad._sources import Footage, Region
from edge_pad._tasks import DetectedObject

_LONGEST_SAVING = 5.0  # seconds that an event waits for its snapshot


class Event(Struct, frozen=True):
    """A crossing, or a change of state. A classifier's state is a label; a detector has a count for each class."""

    time: float  # seconds into the source or the clip, at which the new answer had held long enough
    frame: int  # the number of a frame that shows it, from 0
    label: str  # a classifier's new state, or the class whose count has changed
    previous: str | int | None  # the state or the count before; None at first
    confidence: float  # of that frame's answer
    count: int | None = None  # of a detector: 0 or 1, unless it counts
    clip: str | None = None  # in a folder, the file that the frame is from
    taken: datetime | None = None  # a still's own time
    direction: Direction | None = None  # of a crossing; `count` is then the total of its class in this direction
    at: datetime = msgspec.field(default_factory=datetime.now)  # with its time zone; a recording's own, if it has one
    objects: tuple[DetectedObject, ...] = ()  # those that it counts, in the whole frame's pixels
    picture: str | None = None  # the path of its snapshot
    _jpeg: bytes | None = None  # a thirtieth of the frame's size, since a program may keep many events

    def __repr__(self) -> str:
        return f"Event({', '.join(f'{name}={getattr(self, name)!r}' for name in self.as_dict())})"

    def image(self) -> Image.Image | None:
        """The whole frame, with nothing drawn on it. None for a class that is absent from the start."""
        return Image.open(io.BytesIO(self._jpeg)).convert("RGB") if self._jpeg else None

    def as_dict(self) -> dict[str, Any]:
        """The fields that apply, as plain values, ready for `json.dumps`."""
        fields = msgspec.to_builtins(structs.replace(self, _jpeg=None))
        fields["at"] = self.at.astimezone(timezone.utc).isoformat(timespec="milliseconds")
        fields["objects"] = [found._asdict() | {"box": found.box and list(found.box)} for found in self.objects]
        return {name: value for name, value in fields.items() if value is not None or name == "previous"}


class Notice(Struct, frozen=True, kw_only=True):
    """An event, or with a `reason`, a near miss: `event` then says what was nearly reported, and when it began."""

    camera: str
    sensor: str
    settings: SensorSettings
    at: float  # seconds since 1970; of a recording, when it was found
    event: Event
    shot: Shot | None  # None where there is nothing to see, and for a sink that has fallen behind
    subjects: int = 1  # how many states the sensor keeps
    reason: Reason | None = None
    seconds: float = 0.0  # for which a near miss lasted
    untimed: str | None = None  # the name of its recording, if that states no time
    snapshot: futures.Future[str | None] | None = None  # its path, once it is saved

    @property
    def is_blank(self) -> bool:
        """A class that is absent from the start, as most of a detector's 80 are."""
        return self.event.count == 0 and self.event.previous is None

    @property
    def is_news(self) -> bool:
        """An arrival, a crossing, or a classifier's change."""
        count, previous = self.event.count, self.event.previous
        return previous is not None if count is None else bool(self.event.direction) or count > int(previous or 0)

    def with_picture(self) -> Event:
        """The event, once its snapshot is on the disk or has failed."""
        if self.snapshot and futures.wait([self.snapshot], _LONGEST_SAVING).done:
            return structs.replace(self.event, picture=self.snapshot.result())
        return self.event


class Clip(NamedTuple):
    """The packets around an event. It comes when it is over, and so after the event."""

    notice: Notice
    parts: Footage


class Answered(NamedTuple):
    """One frame's answer, for --every-frame."""

    time: float
    frame: int
    clip: str | None
    answer: Any
    summary: str
    region: Region | None  # in whose pixels the answer's boxes are


class SensorStatus(Struct, frozen=True, kw_only=True):
    available: bool = False  # the frames have confirmed the state, and are still coming
    loading: bool = False
    error: str | None = None
    state: str | dict[str, int | None] | None = None  # a label, or a count for each class; None before the first
    since: float | dict[str, float | None] | None = None  # seconds since 1970
    undecided: bool = False  # the state is "unknown", and that is no class of that name
    labels: tuple[str, ...] = ()  # a classifier's classes, or those that a detector watches; none until it is loaded
    counts: bool = False
    totals: Totals = {}  # of the crossings, if it has a line
    speed_up: float = 1.0
    model_share: float = 1.0  # of the frames that it has looked at, those on which the model ran
    changed: float = 0.0
    budget: float = 0.0
    load: float = 0.0  # the share of one core, without decoding


class CameraStatus(Struct, frozen=True, kw_only=True):
    name: str
    online: bool = False
    error: str | None = None  # why it is not online; it holds no password
    size: tuple[int, int] | None = None
    fps: float = 0.0
    decoded: float = 1.0  # the share of its frames that dozing has lately left to decode
    sensors: dict[str, SensorStatus] = {}
    removed: bool = False  # from the settings; this is the last that is heard of it


Message = Notice | Clip | Answered | CameraStatus
