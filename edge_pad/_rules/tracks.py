"""The rule for tracks: crossings of a line, and the states of the objects that move.

After each run of the model, its follower rests for as long as the tracks allow, and the boxes move on at their speeds.
The bound covers only the other frames, in which the stream must notice that something has come, gone or moved.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from edge_pad._rules.ballot import TICK
from edge_pad._rules.follower import Follower, Points
from edge_pad._rules.line import Crossing, Line, Totals
from edge_pad._rules.rule import Readings, Shot
from edge_pad._rules.track import PARKED, Track
from edge_pad._rules.tracker import Tracker
from edge_pad._rules.vote import Vote
from edge_pad._sources import Frame
from edge_pad._tasks import DetectedObject, Detections, Task, detections_from

_SHORTEST_REST, _REST_NEAR_LINE, _LONGEST_REST = 0.08, 0.15, 0.2  # seconds
_NEAR = 2.0  # an object's sizes from the line


class Tracks(Vote):
    """With `moving`, only moving objects count. Without `has_states`, there is no vote on those that count."""

    def __init__(
        self, holds: Iterable[float], threshold: float, moving: bool, has_states: bool, totals: Totals
    ) -> None:
        super().__init__(*holds)
        self._threshold, self._only_moving, self._has_states, self._totals = threshold, moving, has_states, totals
        self.line: Line | None = None
        self.parked_after = PARKED
        self.tracker = Tracker()
        self.rests_until = -math.inf
        self._crossings: list[Crossing] = []

    @property
    def patience(self) -> float:
        """While objects are under way, each look is the whole model's: smaller pictures lose crossings."""
        return 0.0 if any(track.is_under_way for track in self.tracker.tracks) else math.inf

    def doubts(self, readings: Readings) -> bool:
        return False  # a reused answer changes no track

    def follow(self, frame: Frame, answer: Detections, task: Task[Any]) -> Detections:
        """The stream's answer, with the tracks that count in place of its own objects. Call it before `see`."""
        if not answer.reused:
            self.tracker.look(frame, answer._candidates, self._threshold)
            self.rests_until = frame.time + min(map(self._rest_for, self.tracker.tracks), default=_LONGEST_REST)
            for track, direction in self.line.crossed(self.tracker.tracks) if self.line else ():
                if (shown := task.in_zone(_with_tracks(answer, [track], frame))).objects:
                    totals = self._totals.setdefault(track.label, {})
                    totals[direction] = totals.get(direction, 0) + 1
                    self._crossings.append(Crossing(frame.time, direction, totals[direction], Shot(frame, shown)))
        sure = [track for track in self.tracker.tracks if track.is_sure and track.is_there(frame.time)]
        moving = [track for track in sure if track.is_moving(frame.time, self.parked_after)]
        return _with_tracks(answer, moving if self._only_moving else sure, frame)

    def see(self, time: float, readings: Readings, frame: Any = None) -> list[Any]:
        crossings, self._crossings = self._crossings, []
        return [*super().see(time, readings if self._has_states else {}, frame), *crossings]

    def interrupt(self) -> list[Any]:
        self.tracker, self.rests_until = Tracker(), -math.inf
        return super().interrupt()

    def _rest_for(self, track: Track) -> float:
        """Near the line, an object should go no further than its own size between two looks."""
        if not (self.line and track.is_under_way) or track.is_missing or self.line.distance(track) > _NEAR:
            return _LONGEST_REST
        return min(max(track.size / (abs(track.velocity) + TICK), _SHORTEST_REST), _REST_NEAR_LINE)


def _with_tracks(answer: Detections, tracks: Sequence[Track], frame: Frame) -> Detections:
    objects, best = [], dict.fromkeys(answer.counts, 0.0)
    for track in sorted(tracks, key=lambda track: -track.confidence):
        box = track.box_at(frame.time).clip(0, [*frame.size, *frame.size])
        objects.append(DetectedObject(track.label, track.confidence, tuple(box.tolist())))
        best[track.label] = max(best[track.label], track.confidence)
    return replace(detections_from(objects, best, 0.0, answer.exit), reused=answer.reused, age=answer.age)


class TrackFollower(Follower):
    rule: Tracks

    def aim(self, zone: Points, line: Points) -> None:
        super().aim(zone, line)
        self.rule.line, self.rule.tracker = Line(line) if line else None, Tracker()

    def _answer(self, frame: Frame, gap: float) -> Any:
        """No rest runs past `max_age`, or over a dozing camera's few frames on which a run is cheap."""
        is_due = gap < 0 or frame.time - min(self._unchecked_since, frame.time) + 2 * gap >= self._max_age
        self.is_resting = frame.time + TICK < self.rule.rests_until and not is_due and frame.next_decoded is None
        if not self.is_resting:
            return super()._answer(frame, gap)
        self.stream.pass_over()
        return replace(self.given, reused=True, age=self.given.age + 1)

    def _for_rule(self, frame: Frame, answer: Any) -> Any:
        return self.rule.follow(frame, answer, self.stream.task)
