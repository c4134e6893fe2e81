"""The history as a sink: what it keeps, its cap, and its timeline."""

import io
import itertools
import resource
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import structs
from PIL import Image

from edge_pad._config import SensorSettings
from edge_pad._rules import Shot
from edge_pad._sinks import CameraStatus, Event, History, Notice, SensorStatus, lanes_of
from edge_pad._sources import Frame, Region, RgbPicture
from edge_pad._tasks import DetectedObject, detections_from

TESTS = Path(__file__).parents[1]
NOISE = np.random.default_rng(0).integers(0, 256, (240, 320, 3), np.uint8)


def notice(label, at, count=None, previous=None, reason=None, sensor="gate", pixels=NOISE):
    shot = Shot(Frame(0, 0.0, RgbPicture(pixels), Region(10, 20, 100, 50)), None)
    event, settings = Event(0.0, 0, label, previous, 0.9, count), SensorSettings(model="m")
    return Notice(camera="yard", sensor=sensor, settings=settings, at=at, event=event, shot=shot, reason=reason)


def status(state, error=None):
    sensors = {"gate": SensorStatus(available=not error, state=state)}
    return CameraStatus(name="yard", online=not error, error=error, sensors=sensors)


def spans(history, start, end):
    lanes = lanes_of(history.store, "yard", "gate", start, end)
    return {lane["subject"]: [(span["state"], span["start"], span["end"]) for span in lane["spans"]] for lane in lanes}


@pytest.fixture
def opened(tmp_path):
    made = []
    yield lambda megabytes=10: made.append(History(tmp_path / "history.db", megabytes)) or made[-1].start() or made[-1]
    for history in made:
        history.store.close()


def test_events_and_near_misses_come_back_after_a_restart_with_their_pictures(opened):
    history = opened()
    history.event(notice("open", 100))
    history.near_miss(notice("closed", 110, reason="short"))
    history.store.close()  # as a kill would, with no last word
    gap, near_miss, event = (history := opened()).entries(10)
    assert (event["label"], event["marks"]["region"], near_miss["reason"]) == ("open", [10, 20, 100, 50], "short")
    assert (gap["kind"], gap["time"]) == ("gap", 110)
    assert Image.open(io.BytesIO(history.picture(event["id"]))).size == (320, 240)
    assert history.entries(10, kind="near_miss") == [near_miss] and history.entries(10, sensor="other") == []


def test_every_box_is_marked_however_its_class_was_typed_and_a_label_has_none(opened):
    history, sent = opened(), notice("traffic light", 100, count=1)
    found = [DetectedObject("traffic light", 0.9, (1, 2, 3, 4)), DetectedObject("night", 0.8, None)]
    shot = Shot(sent.shot.frame, detections_from(found, {"traffic light": 0.9, "night": 0.8}, 0.5))
    history.event(structs.replace(sent, shot=shot, settings=SensorSettings(model="m", classes=("traffic_light",))))
    [entry] = history.entries(10)
    assert [one["box"] for one in entry["marks"]["objects"]] == [[11, 22, 13, 24]]


def test_a_frames_size_is_known_though_its_picture_is_made_smaller(opened):
    history = opened()
    assert history.frame_size("yard") is None
    history.event(notice("open", 100, pixels=np.zeros((1440, 2560, 3), np.uint8)))
    assert history.frame_size("yard") == (2560, 1440)


def test_the_files_stay_under_the_cap_and_the_oldest_pictures_go_first(opened, tmp_path):
    history, sizes = opened(2), []
    for number in range(150):
        history.event(notice("open", number, sensor=f"s{number % 3}"))
        sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))
    entries = history.entries(1000)
    assert 1.5e6 < max(sizes) <= 2e6 and len(entries) == 150
    assert entries[0]["marks"] and not entries[-1]["marks"]
    history.store.set_cap(0.5)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 0.5e6 and history.entries(1)[0]["marks"]


def filled(opened, count=40):
    history = opened()
    for number in range(count):
        history.event(notice("open", number, pixels=NOISE[:120, :160]))
    history.close()
    return history


def test_a_cap_of_0_stops_recording_and_keeps_what_is_there(opened):
    history = filled(opened)
    before = history.entries(100)
    history.store.set_cap(0)
    history.event(notice("closed", 100))
    history.store.close()
    assert opened(0).entries(100) == before


def test_only_a_cap_that_the_user_wrote_makes_the_history_smaller(opened, tmp_path, monkeypatch):
    monkeypatch.setattr("edge_pad._sinks.history_store._USUAL_CAP", 0.4e6)
    monkeypatch.setattr("edge_pad._sinks.history_store._LARGEST_LOG", 40_000)
    filled(opened).store.close()
    assert (tmp_path / "history.db").stat().st_size > 0.4e6
    history = opened(None)
    history.event(notice("closed", 100))
    assert sum(bool(entry["marks"]) for entry in history.entries(100)) == 41
    for number in range(30):  # it is still bounded, however often the settings are taken up
        history.store.set_cap(None)
        history.event(notice("open", number))
    assert (tmp_path / "history.db").stat().st_size <= 0.8e6


def test_no_zeroed_block_stops_the_history_or_costs_more_than_it_held(opened, tmp_path):
    filled(opened, 100).store.close()
    whole, rebuilt = (tmp_path / "history.db").read_bytes(), 0
    with closing(sqlite3.connect(tmp_path / "history.db")) as db:
        roots = dict(db.execute("SELECT rootpage - 1, name FROM sqlite_master"))
    for block in [*range(16), *range(16, len(whole) // 4096, 37)]:
        (tmp_path / "history.db").write_bytes(whole[: 4096 * block] + bytes(4096) + whole[4096 * (block + 1) :])
        history = opened()
        pictures = [jpeg for number in range(1, 101) if (jpeg := history.picture(number))]
        history.event(notice("closed", 200))
        entries = history.entries(200)
        assert entries[0]["label"] == "closed" and history.error is None
        if block and roots.get(block) not in ("entries", "pictures"):
            assert len(entries) > 60 and len(pictures) > 90
        for jpeg in pictures[:8]:
            Image.open(io.BytesIO(jpeg)).load()
        history.store.close()
        rebuilt += (tmp_path / "history.db.damaged").exists()
        (tmp_path / "history.db.damaged").unlink(missing_ok=True)
    assert rebuilt > 5


def test_a_full_disk_is_told_and_the_history_goes_on_when_there_is_room(opened):
    history, limits = filled(opened), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        history.store.set_cap(0.2)
        history.event(notice("closed", 100))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "not being kept" in history.error and len(history.entries(100)) == 41
    history.event(notice("closed", 101))
    assert history.error is None and history.entries(1)[0]["time"] == 101


@pytest.mark.parametrize(
    "stored", [TESTS / "fixtures/v1-history.db", TESTS.parents[1] / "shared/released/e174ea8/home/cameras.history.db"]
)
def test_a_released_history_opens_whole(opened, tmp_path, stored):
    if not stored.exists():
        pytest.skip(f"needs {stored}")
    shutil.copyfile(stored, tmp_path / "history.db")
    with closing(sqlite3.connect(tmp_path / "history.db")) as db:
        query = "SELECT id, time, camera, sensor, kind, label, count FROM entries WHERE kind != 'state' ORDER BY -id"
        entries, pictures = db.execute(query).fetchall(), dict(db.execute("SELECT * FROM pictures"))
    history, keys = opened(None), ("id", "time", "camera", "sensor", "kind", "label", "count")
    assert [tuple(entry[key] for key in keys) for entry in history.entries(100)] == entries
    assert (
        pictures and {one["id"]: history.picture(one["id"]) for one in history.entries(100) if one["marks"]} == pictures
    )
    [lane] = lanes_of(history.store, *entries[0][2:4], entries[-1][1], entries[0][1])
    assert {span["state"] for span in lane["spans"]} == {0, 1, None}


def test_a_quiet_sensor_writes_nothing_and_a_flickering_one_little(opened, tmp_path):
    history, small = opened(), NOISE[:80, :120]
    history.event(notice("open", 0))
    history.camera(status("open"))
    changes = history.changes
    for _ in range(10):
        history.camera(status("open"))
    assert history.changes == changes
    for number in range(200):
        history.event(notice("open", number, pixels=small))
        history.near_miss(notice("closed", number, reason="short", pixels=small))
    entries = history.entries(1000)
    assert sum(entry["kind"] == "event" for entry in entries) == 201
    assert sum(entry["kind"] == "near_miss" for entry in entries) in (20, 21)
    assert 100 <= sum(bool(entry["marks"]) for entry in entries) <= 105


def test_near_misses_leave_an_event_its_picture(opened):
    history = opened()
    for number in range(120):
        history.near_miss(notice(f"class {number}", number, reason="threshold", pixels=NOISE[:80, :120]))
    history.event(notice("open", 200))
    assert [bool(entry["marks"]) for entry in history.entries(2)] == [True, False]


def test_a_damaged_file_is_put_aside(opened, tmp_path):
    (tmp_path / "history.db").write_bytes(b"not a database" * 1000)
    history = opened()
    history.event(notice("open", 1))
    assert len(history.entries(10)) == 1 and history.error is None
    assert (tmp_path / "history.db.damaged").read_bytes().startswith(b"not a database")


def test_the_timeline_has_the_state_from_before_its_start_and_a_lane_for_each_class(opened):
    history = opened()
    for label, at, count, previous in [
        ("cat", 10, 0, 1),
        ("fox", 10, 0, None),
        ("dog", 10, 1, None),
        ("cat", 150, 2, 0),
    ]:
        history.event(notice(label, at, count, previous))
    assert spans(history, 100, 200) == {"cat": [(0, 100, 150), (2, 150, 200)], "dog": [(1, 100, 200)]}
    assert [entry["count"] for entry in history.entries(10)] == [2, 1, 0]


def test_an_outage_is_a_gap_after_which_the_states_go_on(opened):
    history, start = opened(), time.time()
    for error in (None, "it is dead", "it is dead", None):
        history.camera(status({"cat": 0, "dog": 1}, error))
        time.sleep(0.02)
    for subject, (first, gap, second) in (lanes := spans(history, start, time.time())).items():
        assert first[0] == second[0] == (subject == "dog") and gap[0] is None and gap[2] - gap[1] > 0.03
    [outage] = history.entries(10)
    assert list(lanes) == ["cat", "dog"] and (outage["reason"], outage["ended"]) == ("it is dead", gap[2])


@pytest.fixture
def clock(monkeypatch):
    """Its `passed` moves both clocks, and its `offset` only that of the day."""
    clock = SimpleNamespace(passed=0.0, offset=1e6)
    clock.monotonic, clock.time = lambda: clock.passed, lambda: clock.passed + clock.offset
    for module in ("history", "history_store"):
        monkeypatch.setattr(f"edge_pad._sinks.{module}.time", clock)
    return clock


def test_a_camera_that_is_down_at_the_start_has_an_entry_for_each_reason(opened):
    history = opened()
    history.camera(CameraStatus(name="yard", sensors={"gate": SensorStatus(loading=True)}))
    for error in ("it is dead", "it refuses") * 3:
        history.camera(status(None, error))
    assert [entry["reason"] for entry in history.entries(10)] == ["it refuses", "it is dead"]
    assert history.entries(1)[0]["ended"] is None


def test_a_kill_is_dated_within_half_a_minute(opened, clock):
    history = opened()
    for clock.passed in range(0, 3601, 30):
        history.camera(status("open"))
    history.store.close()
    clock.passed += 500
    assert [(entry["kind"], entry["time"]) for entry in opened().entries(10)] == [("gap", 1e6 + 3600)]


@pytest.mark.parametrize(
    ("jump", "expected"),
    [
        (1000, [("open", 0, 60), ("closed", 60, 100), (None, 100, 1100), ("open", 1100, 1200)]),
        (-50, [("open", 0, 150)]),
    ],
)
def test_no_state_is_painted_over_a_jump_of_the_clock(opened, clock, jump, expected):
    history = opened()
    history.camera(status("open"))
    history.event(notice("closed", 1e6 + 60))
    clock.passed, clock.offset = 100, 1e6 + jump
    history.camera(status("open"))
    found = spans(history, 1e6, 1e6 + 200 + jump)[None]
    assert [(state, start - 1e6, end - 1e6) for state, start, end in found] == expected


def test_a_renamed_sensor_keeps_its_entries_and_was_not_removed(opened):
    history = opened()
    history.camera(status("open"))
    history.rename(("yard", "gate"), ("yard", "door"))
    history.event(notice("closed", time.time()))  # it was still in the queue
    history.camera(CameraStatus(name="yard", online=True, sensors={"door": SensorStatus()}))
    told = [(entry["sensor"], entry["label"] or entry["reason"]) for entry in history.entries(10)]
    assert told == [("door", "it was renamed"), ("door", "closed")]


def visited(history, visits):
    """One visit of 20 seconds in every ten minutes."""
    rows = [(600 * visit + at, count) for visit in range(visits) for at, count in ((0, 1), (20, 0))]
    query = (
        "INSERT INTO entries (camera, sensor, kind, label, time, count) VALUES ('yard', 'gate', 'event', 'cat', ?, ?)"
    )
    with history.store._db as db:
        db.executemany(query, rows)
    return history


def test_visits_stay_apart_and_a_crowded_lane_shows_their_share_of_the_time(opened):
    history = visited(opened(), 1008)
    assert [span[1:] for span in spans(history, 0, 36_000)["cat"] if span[0]][:-1] == [
        (at, at + 20) for at in range(0, 36_000, 600)
    ]
    [lane] = lanes_of(history.store, "yard", "gate", 0, 1008 * 600, columns=84)
    assert [span["share"] for span in lane["spans"] if span["state"]] == pytest.approx([20 / 600] * 84)


def test_an_hour_of_the_timeline_takes_no_more_work_in_a_long_history(opened):
    history, steps = visited(opened(), 10_000), itertools.count()
    history.store._db.set_progress_handler(lambda: next(steps) < 0, 100)
    assert len(spans(history, 5_990_000, 5_993_600)["cat"]) == 13 and next(steps) < 50  # a scan takes thousands
