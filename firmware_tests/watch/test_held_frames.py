"""What meets the frames that a dozing camera holds back: long holds, tracks, a slow model, clips, and a sudden end."""

import time

import pytest
from msgspec import structs

import edge_pad
from edge_pad import EdgePadError
from edge_pad._config import CameraSettings, SensorSettings
from edge_pad._model import DetectorModel
from edge_pad._service import Camera, ModelQueue, ModelSlot, Sensor
from edge_pad._service.camera import CameraContext
from edge_pad._sinks import Clip, Notice
from edge_pad._sources import Outage, Source, open_recording
from edge_pad._sources.mp4 import mp4_of

from .test_dozing import RATE, filmed, small_frames_doze  # noqa: F401
from .test_tracks import Squares
from .toys import RED, picture

QUIET, WAY = [None] * 20 * RATE, list(range(24, 100, 8))


def lane(y):
    pixels = picture()
    if y is not None:
        pixels[y - 24 : y, 70:94] = RED
    return pixels


def padded(path, ys):
    """Where a car's foot is in each frame. Key frames are two seconds apart, and the sizes say nothing."""
    return filmed(path, map(lane, ys), 2 * RATE, padded=True)


def camera_for(source, send, detector=None, **sensors):
    camera = Camera("yard", CameraSettings(source=str(source)), CameraContext(send, fail_fast=True))
    slot = ModelSlot(ModelQueue(DetectorModel(detector or Squares())))
    usual = {"model": "squares", "budget": 0.9, "seed": 0}
    camera.set_sensors([Sensor("yard", name, SensorSettings(**usual | own), slot) for name, own in sensors.items()])
    for sensor in camera.sensors.values():
        sensor.start()
    return camera


class Broadcast(Source):
    """A recording as a live source that loses no frame, however slow its reader is. `end` is called after the last."""

    live = True

    def __init__(self, path, end=tuple):
        super().__init__(str(path))
        self.path, self.end, self.now = path, end, 0.0

    def __iter__(self):
        for frame in open_recording(self.path):
            self.now = frame.time
            yield structs.replace(frame, at=time.time())
        yield from self.end()

    def play(self, detector=None, **sensors):
        """Each event, with the time at which it was told."""
        told = []

        def send(message, wait):
            if isinstance(message, Notice) and not (message.reason or message.is_blank):
                told.append((message.event, self.now))

        self.camera = camera_for(self.path, send, detector, **sensors)
        self.camera.source = self
        self.camera._run(lambda: None)
        assert isinstance(self.camera.failure, EdgePadError | None)
        return told


@pytest.mark.parametrize("start", [2, 12])
@pytest.mark.parametrize(
    "flags", [{}, {"hold": (15, 2)}, {"hold": 9}, {"moving": True, "hold": (0.5, 4)}, {"tiles": True}], ids=str
)
def test_no_event_is_told_over_a_second_late(tmp_path, decoded, flags, start):
    """A car comes and parks, so the camera could doze again while a hold runs out."""
    ys = [*QUIET, *[None] * start, *WAY, *[WAY[-1]] * 20 * RATE, *QUIET]
    told = Broadcast(padded(tmp_path / "yard.mp4", ys)).play(often=flags, seldom=flags | {"max_fps": 3})
    assert sorted(event.count for event, _ in told) == [0, 0, 1, 1]
    assert max(now - event.time for event, now in told) <= 1.0
    assert len(decoded) < 0.9 * len(ys)


def test_a_slow_model_skips_held_frames_as_it_would_have_skipped_live_ones(tmp_path):
    class Slow(Squares):
        def detect(self, picture, search):
            if source.now == 22:  # the key frame that shows the car
                time.sleep(0.2)
                runs.append(picture)
            return super().detect(picture, search)

    runs, source = [], Broadcast(padded(tmp_path / "yard.mp4", [*QUIET, None, *range(24, 124, 3)]))
    assert [event.count for event, _ in source.play(Slow(), cars={"moving": True})] == [1]
    assert 1 <= len(runs) <= 4


@pytest.mark.parametrize("ending", ["outage", "stop", "error"])
def test_a_crossing_in_the_last_held_frames_is_counted(tmp_path, monkeypatch, ending):
    def end():
        held.extend(source.camera._gate._held)
        if ending == "error":
            raise EdgePadError("The disk has gone.")
        return [Outage("the stream ended")] if ending == "outage" else source.camera.stop() or ()

    monkeypatch.setattr("edge_pad._stream.packet_gate._CATCH_UP", 60.0)  # however loaded the machine is
    held, source = [], Broadcast(padded(tmp_path / "yard.mp4", [*QUIET, None, *range(24, 100, 10)]), end)
    assert [event.direction for event, _ in source.play(cars={"line": (0, 50, 128, 50)})] == ["in"]
    assert len(held) == 8


@pytest.mark.parametrize("ys", [[*QUIET, None, *[60] * 15], [60] * 5], ids=["held", "shorter than the hold"])
def test_an_arrival_at_the_end_of_a_file_has_a_clip_of_that_file(tmp_path, ys):
    (folder := tmp_path / "recordings").mkdir()
    padded(folder / "a.mp4", ys)
    padded(folder / "b.mp4", QUIET[:50])
    sent = []
    camera_for(folder, lambda message, wait: sent.append(message), cars={"clips": True})._run(lambda: None)
    [clip] = [message for message in sent if isinstance(message, Clip)]
    (tmp_path / "clip.mp4").write_bytes(mp4_of(clip.parts))
    assert sum(frame.rgb()[50, 80, 0] > 180 for frame in open_recording(tmp_path / "clip.mp4")) == ys.count(60)


def test_in_a_scan_a_visitor_who_stands_for_a_while_is_one_visit_and_the_next_is_another(tmp_path):
    come, go = list(range(24, 72, 4)), list(range(72, 128, 4))
    ys = [None] * 20 + come + [72] * 25 * RATE + go + [None] * 32 + come + go + [None] * 30
    first, second = edge_pad.scan(DetectorModel(Squares()), padded(tmp_path / "door.mp4", ys), budget=0)
    assert (26 < first.seconds < 30, 1 < second.seconds < 4) == (True, True)
