"""An event's time on the clock, its objects and its picture."""

import json
import shutil
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs

import edge_pad
from edge_pad._config import SensorSettings
from edge_pad._service import ModelQueue, ModelSlot, Sensor
from edge_pad._sources import Video

from .toys import RED


def test_an_event_has_the_objects_that_it_counts_and_its_picture(detector, pets, tmp_path):
    events, options = [], {"zone": [0, 64, 50, 64, 50, 128, 0, 128], "region": (16, 64, 64, 64), "classes": "cat"}
    for event in edge_pad.watch(detector, pets, snapshots=tmp_path, **options):
        assert event.picture is None or Path(event.picture).is_file()
        events.append(event)
    absent, came, went = events
    assert (absent.picture, absent.image(), absent.objects, went.objects) == (None, None, (), ())
    assert came.picture == str(tmp_path / "cat" / "pets_00h00m05.000s_frame000050.jpg")
    for found in came.objects or [None]:  # the other cat is outside the zone
        left, top, right, bottom = map(round, found.box)
        assert np.asarray(came.image(), int)[(top + bottom) // 2, (left + right) // 2] == pytest.approx(RED, abs=30)
        assert right < 50
    assert json.loads(json.dumps(came.as_dict())) == came.as_dict() and len(repr(came)) < 1000


def test_a_recording_with_a_clock_gives_its_own_times(detector, pets, tmp_path):
    path = shutil.copy(pets, tmp_path / "2024-05-01_02-04-00.mp4")
    for source in (path, tmp_path):
        came = next(event for event in edge_pad.watch(detector, source, snapshots=tmp_path / "shots") if event.count)
        assert came.at == datetime(2024, 5, 1, 2, 4, 3).astimezone() == datetime.fromisoformat(came.as_dict()["at"])
        assert Path(came.picture).name.startswith(time.strftime("%Y%m%dT%H%M03.000Z", time.gmtime(came.at.timestamp())))


def test_a_live_frame_that_was_held_back_keeps_its_time(model, visits):
    sensor, began = Sensor("yard", "", SensorSettings(model="m"), ModelSlot(ModelQueue(model))), time.time() - 100
    notices = [one for frame in Video(visits) for one in sensor.see(structs.replace(frame, at=began + frame.time))]
    assert len(notices) > 2
    for notice in notices:
        assert [notice.at - began, notice.event.at.timestamp() - began] == pytest.approx(
            [notice.event.time] * 2, abs=1e-3
        )
