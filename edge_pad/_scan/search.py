"""A worker's job: to watch one piece, as `watch` would, and say what was there."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from edge_pad._base import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._model import Model
from edge_pad._rules import TICK, Finding, Shot, Tracks
from edge_pad._scan.pieces import Piece, Span
from edge_pad._service import FieldOfView, follower_for
from edge_pad._sinks import as_jpeg
from edge_pad._sources import Frame, frames_from, slot_of
from edge_pad._stream import PacketGate

_LOOKS = 10.0  # in a second, as of a live camera
_STANDING = 60.0  # seconds for which a visitor may stand still, as at a door, within one visit


class Sighting(Struct):
    """A visit, as far as it is known. In a span's result, its times count from that span's start."""

    label: str
    start: float
    end: float
    confidence: float
    is_state: bool  # of a classifier
    picture: Any  # a `Shot` until it is told, then its JPEG; None where an earlier span has told of the best
    goes_on: bool = False

    def shifted(self, seconds: float) -> "Sighting":
        return replace(self, start=self.start + seconds, end=self.end + seconds)


class Searched(Struct):
    """What one span held."""

    sightings: list[Sighting] = []  # those that have ended in it, and those that go on
    fault: str | None = None  # why some of it could not be read
    failed: bool = False  # none of it could, so the next run tries again


class Search:
    """It can be sent to another process. `model` may be a function that makes a copy for this search alone."""

    def __init__(self, model: Model | Callable[[], Model], settings: SensorSettings, piece: Piece) -> None:
        self.is_cancelled = False
        self._source, self._settings, self.piece = model, settings, piece
        self._view: FieldOfView | None = None
        self._present: dict[str | None, Sighting] = {}  # by subject
        self._over: list[Sighting] = []
        self._coming: dict[str | None, tuple[float, Shot]] = {}  # a brief visitor may be gone when the hold is over

    def run(self, tell: Callable[[Searched], None] | None = None) -> list[Searched]:
        """One result for each span: given to `tell` as soon as it is there, or else returned."""
        spans, gate, results = [*self.piece.lead_in, *self.piece.spans], PacketGate(), list[Searched]()
        looks = sum(min(span.part.extent.frames * span.share, (span.end - span.start) * _LOOKS) for span in spans)
        self._model = self._source if isinstance(self._source, Model) else self._source()
        self._follower = follower_for(self._model, self._settings, int(looks))
        if isinstance(self._follower.rule, Tracks):
            self._follower.rule.parked_after = _STANDING
        for span, following in zip(spans, [*spans[1:], None], strict=True):
            result, self._since = Searched(), max(span.since, spans[0].start)
            for frame in _frames(span, result):
                if self.is_cancelled:
                    return results
                self._see(gate.admit(frame, [self._follower], self._settings.max_age))
            if following is None or following.since != span.since:
                self._see(gate.release())
                self._note(self._follower.end())
                self._over, self._present = [*self._over, *map(_with_jpeg, self._present.values())], {}
            if span not in self.piece.lead_in:
                told = [*self._over, *(replace(_with_jpeg(seen), goes_on=True) for seen in self._present.values())]
                result.sightings, self._over = [seen.shifted(-span.start) for seen in told], []
                (tell or results.append)(result)
        return results

    def _see(self, frames: Iterable[Frame]) -> None:
        for frame in frames:
            if self._view is None or self._view.size != frame.picture.size:
                self._view = FieldOfView(self._settings, self._model, frame.picture.size)
                self._follower.aim(self._view.zone, ())
            answer, findings = self._follower.see(shown := frame.within(self._view.region))
            self._note(findings)
            for subject, reading in self._follower.stream.task.readings(answer).items():
                if not reading.value:
                    self._coming.pop(subject, None)
                elif (seen := self._present.get(subject)) is None:
                    if subject and reading.confidence > self._coming.get(subject, (0.0,))[0]:
                        self._coming[subject] = reading.confidence, Shot(shown, answer)
                elif subject or reading.value == seen.label:
                    seen.end = frame.time
                    if reading.confidence > seen.confidence and not answer.reused:
                        seen.confidence, seen.picture = reading.confidence, Shot(shown, answer)

    def _note(self, findings: Iterable[Finding]) -> None:
        for finding in (finding for finding in findings if finding.report().is_state):
            event = finding.report().event
            subject = None if event["count"] is None else event["label"]
            if subject in self._present:
                self._over.append(_with_jpeg(self._present.pop(subject)))
            if event["count"] != 0:
                start = max(finding.time - self._settings.holds[0], self._since)
                confidence, shot = self._coming.pop(subject, (event["confidence"], finding.frame))
                self._present[subject] = Sighting(event["label"], start, finding.time, confidence, not subject, shot)


def _with_jpeg(seen: Sighting) -> Sighting:
    """A copy to tell. The sighting itself lets go of its frame."""
    shot, seen.picture = seen.picture, None
    return replace(seen, picture=shot and as_jpeg(shot))


def _frames(span: Span, result: Searched) -> Iterator[Frame]:
    """On the timeline, and thinned. Key frames are kept, since they are the cheap ones. A fault goes into `result`."""
    part, last_slot = span.part, None
    try:
        for frame in frames_from(part, span.start - part.start):
            time, slot = round(part.start + frame.time, 6), slot_of(frame.time, _LOOKS)
            if span.end < part.end and span.end <= time + TICK:
                return
            if span.start <= time + TICK and (slot != last_slot or getattr(frame.picture, "place", None) == 0):
                last_slot = slot
                yield replace(frame, time=time)
    except EdgePadError as error:
        result.fault, result.failed = str(error), last_slot is None
