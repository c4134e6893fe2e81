"""The rule for tracks: crossings of a line, and the states of the objects that move.

After each run of the model, its follower rests for as long as the tracks allow, and the boxes move on at their speeds.
The bound says nothing of those frames. It covers the others, in which the stream must notice that something has come,
gone or moved. So crossings and states are only measured, by `eval`.
"""

import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from edge_pad._rules.ballot import TICK
from edge_pad._rules.follower import Follower, Points
from edge_pad._rules.line import Crossing, Line, Totals
from edge_pad._rules.rule import Finding, Readings, Shot
from edge_pad._rules.track import Track
from edge_pad._rules.tracker import Tracker
from edge_pad._rules.vote import Vote
from edge_pad._sources import Frame
from edge_pad._tasks import DetectedObject, Detections, ObjectTask, detections_from

_LONGEST_REST = 0.2  # seconds
_SHORTEST_REST, _REST_NEAR_LINE = 0.08, 0.15
_NEAR = 2.0  # an object's sizes from the line
_STRIDE = 1.0  # its sizes that an object near the line may go between two looks
_OVERDUE = 0.4  # seconds since the last look, from which no answer is reused while objects are under way


class Tracks:
    """A `Rule`. With `moving`, only moving objects count. Without a `vote` it has no states, and only crossings."""

    patience = math.inf  # any computed answer will do for a look, and not only the whole model's

    def __init__(self, vote: Vote | None, moving: bool, totals: Totals) -> None:
        self.line: Line | None = None
        self._vote, self._only_moving, self._totals = vote, moving, totals
        self._tracker = Tracker()
        self._crossings: list[Crossing] = []
        self.looked_at = -math.inf
        self.rest = 0.0  # seconds after that, in which the tracks need no look
        self.is_busy = False  # an object is under way

    @property
    def confirmed(self) -> bool:
        return self._vote.confirmed if self._vote else self.looked_at > -math.inf

    def doubts(self, readings: Readings) -> bool:
        return False

    def look(self, frame: Frame, answer: Detections, task: ObjectTask) -> None:
        """Take an answer that was computed for this frame."""
        time = self.looked_at = frame.time
        self._tracker.see(time, answer._candidates, task.threshold)
        there = [track for track in self._tracker.tracks if track.is_there(time)]
        under_way = [track for track in there if track.confidence > task.threshold and not track.is_at_rest]
        self.rest = min(map(self._rest_for, under_way), default=_LONGEST_REST)
        self.is_busy = any(track.is_moving(time) for track in under_way)
        if self.line:
            for track in there:
                self._count(self.line, track, frame, answer, task)

    def answer_for(self, frame: Frame, answer: Detections, task: ObjectTask) -> Detections:
        """The stream's answer, with the tracks that count in place of its own objects."""
        time = frame.time
        tracks = (track for track in self._tracker.tracks if track.is_there(time) and track.confidence > task.threshold)
        counted = [track for track in tracks if track.is_moving(time) or not self._only_moving]
        return _with_tracks(answer, counted, frame)

    def see(self, time: float, readings: Readings, frame: Shot) -> list[Finding]:
        crossings, self._crossings = self._crossings, []
        return [*(self._vote.see(time, readings, frame) if self._vote else ()), *crossings]

    def interrupt(self) -> Sequence[Finding]:
        self.forget()
        return self._vote.interrupt() if self._vote else ()

    def end(self, still: bool) -> Sequence[Finding]:
        return self._vote.end(still) if self._vote else ()

    def forget(self) -> None:
        self._tracker, self.looked_at, self.is_busy = Tracker(), -math.inf, False

    def _count(self, line: Line, track: Track, frame: Frame, answer: Detections, task: ObjectTask) -> None:
        if direction := line.crossed(track, track.is_moving(frame.time) and track.confidence > task.threshold):
            shown = task.in_zone(_with_tracks(answer, [track], frame))
            if shown.objects:
                totals = self._totals.setdefault(track.label, {})
                totals[direction] = total = totals.get(direction, 0) + 1
                crossing = Crossing(frame.time, track.label, direction, total, track.confidence, Shot(frame, shown))
                self._crossings.append(crossing)

    def _rest_for(self, track: Track) -> float:
        if self.line is None or track.is_missing or self.line.distance(track) > _NEAR:
            return _LONGEST_REST
        speed = math.hypot(*track.velocity) / track.size
        return min(max(_STRIDE / (speed + TICK), _SHORTEST_REST), _REST_NEAR_LINE)


def _with_tracks(answer: Detections, tracks: Sequence[Track], frame: Frame) -> Detections:
    objects, best = [], dict.fromkeys(answer.counts, 0.0)
    for track in sorted(tracks, key=lambda track: -track.confidence):
        box = track.box_at(frame.time).clip(0, [*frame.size, *frame.size])
        objects.append(DetectedObject(track.label, track.confidence, tuple(box.tolist())))
        best[track.label] = max(best[track.label], track.confidence)
    return replace(detections_from(objects, best, 0.0, answer.exit), reused=answer.reused, age=answer.age)


class TrackFollower(Follower):
    rule: Tracks

    @property
    def is_busy(self) -> bool:
        return self.rule.is_busy or super().is_busy

    def aim(self, zone: Points, line: Points) -> None:
        super().aim(zone, line)
        self.rule.line = Line(line) if line else None
        self.rule.forget()
        self.stream.forget()

    def _allows_shortcuts(self, frame: Frame, gap: float) -> bool:
        is_overdue = self.rule.is_busy and frame.time - self.rule.looked_at > _OVERDUE
        return not is_overdue and super()._allows_shortcuts(frame, gap)

    def _answer(self, frame: Frame, gap: float) -> Any:
        is_early = frame.time + TICK < self.rule.looked_at + self.rule.rest
        # A dozing camera has few frames on which a run is cheap, so none of them is passed over.
        self.is_resting = is_early and frame.next_decoded is None and self._allows_shortcuts(frame, gap)
        if not self.is_resting:
            return super()._answer(frame, gap)
        self.stream.pass_over()
        return replace(self.given, reused=True, age=self.given.age + 1)

    def _for_rule(self, frame: Frame, answer: Any) -> Any:
        task = self.stream.task
        assert isinstance(task, ObjectTask)
        if not answer.reused:
            self.rule.look(frame, answer, task)
        return self.rule.answer_for(frame, answer, task)
