"""One pass through a clip, by edge-pad, by a plain script and by a motion gate, with decoding."""

import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.streams_rivals import MotionGate
from edge_pad._config import SensorSettings
from edge_pad._measure import Playback
from edge_pad._model import Model
from edge_pad._rules import Change, Vote
from edge_pad._sources import open_recording
from edge_pad._tasks import Reading

Plain = Callable[[np.ndarray], object]  # a plain script, which takes a frame in BGR order

_TURN = 0.5  # seconds of edge-pad's pass between two turns of the plain script
_PLAIN_FRAMES = 4  # in a turn; the first only warms the caches


class Pass(NamedTuple):
    seconds: float
    plain_seconds: float  # that the plain script needs for as many frames
    values: np.ndarray  # what each answer says: a class, or a number of objects
    times: list[float]
    changes: list[Change]
    shares: dict[str, float]


class _PlainPace:
    """Every frame costs the plain script the same, so a few of them now and then give its time for a whole pass."""

    def __init__(self, plain: Plain, clip: Path) -> None:
        self._plain, self._clip, self._video = plain, clip, open_video(clip)
        self.seconds: list[float] = []

    def take_turn(self) -> None:
        for number in range(_PLAIN_FRAMES):
            start = time.perf_counter()
            more, frame = self._video.read()
            if not more:
                self._video = open_video(self._clip)
                return
            self._plain(frame)
            if number:
                self.seconds.append(time.perf_counter() - start)


def seed_for(model: str, clip: str) -> int:
    """With one seed, all runs would share their luck, and their mean would scatter as much as a single one."""
    return zlib.crc32(f"{model} {clip}".encode())


def open_video(clip: Path) -> cv2.VideoCapture:
    return cv2.VideoCapture(str(clip), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])


def _subject(settings: SensorSettings) -> str | None:
    return settings.classes[0] if settings.classes else None


def play(model: Model, plain: Plain, clip: Path, settings: SensorSettings) -> Pass:
    """As `edge-pad watch` does it, from opening the file to the last event."""
    pace, values, times, seconds = _PlainPace(plain, clip), [], [], 0.0
    subject = _subject(settings)
    pace.take_turn()
    start = time.perf_counter()
    playback = Playback(model, open_recording(clip), settings)
    for frame in playback.frames():
        values.append(playback.stream.task.readings(playback.answer(frame))[subject].value)
        times.append(frame.time)
        if (spent := time.perf_counter() - start) > _TURN:
            pace.take_turn()
            seconds, start = seconds + spent, time.perf_counter()
    changes = playback.end()
    seconds += time.perf_counter() - start
    plain_seconds = float(np.mean(pace.seconds)) * len(values)
    return Pass(seconds, plain_seconds, np.array(values), times, changes, playback.stream.report().shares)


def gate_pass(plain: Plain, clip: Path) -> tuple[list[bool], float]:
    """The frames that the motion gate lets through, and its speed-up: it decodes all, and runs the model on those."""
    video, gate, decoding, gating = open_video(clip), MotionGate(), 0.0, 0.0
    wanted, runs = list[bool](), list[float]()
    while True:
        start = time.perf_counter()
        more, frame = video.read()
        decoded = time.perf_counter()
        if not more:
            run = float(np.mean(runs))
            return wanted, (decoding + len(wanted) * run) / (decoding + gating + sum(wanted) * run)
        wanted.append(gate.wants(frame))
        decoding, gating = decoding + decoded - start, gating + time.perf_counter() - decoded
        if len(wanted) % 100 == 1:
            plain(frame)
            start = time.perf_counter()
            plain(frame)
            runs.append(time.perf_counter() - start)


def changes_of(times: Sequence[float], values: np.ndarray, settings: SensorSettings) -> list[Change]:
    """The events that such answers give, by the same vote as `watch` takes."""
    vote, subject = Vote(*settings.holds), _subject(settings)
    news = [
        item for at, n in zip(times, values.tolist(), strict=True) for item in vote.see(at, {subject: Reading(n, 1)})
    ]
    return [item for item in (*news, *vote.end()) if isinstance(item, Change)]
