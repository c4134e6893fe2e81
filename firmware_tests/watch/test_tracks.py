"""Tracks: first on boxes that are given, and then through `watch`, on clips of coloured squares."""

import json
import math

import numpy as np
import pytest

import edge_pad
from benchmarks.servers import HOST, wait_for
from edge_pad._config import SensorSettings
from edge_pad._format import Input, Watched
from edge_pad._measure import Playback, evaluate_stream
from edge_pad._model import Detector, DetectorModel
from edge_pad._rules import Change, Crossing, Shot, Tracks
from edge_pad._rules.line import Line
from edge_pad._sources import Frame, RgbPicture, open_recording
from edge_pad._tasks import Candidates, DetectedObject, MotionTask, Question, detections_from

from .toys import GREEN, GREY, RED, picture

CLASSES = ("car", "truck", "person")
FLASHING = [RgbPicture(np.full((1000, 1000, 3), grey, np.uint8)) for grey in (0, 255)]  # so that only the boxes tell


def thing(x, y, score=0.8, label="car", size=100):
    """By its foot."""
    return DetectedObject(label, score, (x - size / 2, y - size, x + size / 2, y))


def answer(objects):
    return detections_from(sorted(objects, key=lambda one: -one.confidence), dict.fromkeys(CLASSES, 0.0), 0.5)


def follow(looks, line=((100, 500), (900, 500)), zone=(), pictures=FLASHING):
    """What is told of these looks, at five a second."""
    rule, task, told = Tracks([0.4], 0.5, True, True, {}), MotionTask(CLASSES, 0.5, Question(count=True, zone=zone)), []
    rule.line = Line(line)
    for number, objects in enumerate(looks):
        frame = Frame(number, number / 5, pictures[number % len(pictures)])
        shown = rule.follow(frame, answer(objects), task)
        told += rule.see(frame.time, task.readings(shown), Shot(frame, shown))
    return told


def crossings(looks, **options):
    events = [one.report().event for one in follow(looks, **options) if isinstance(one, Crossing)]
    return [(event["label"], event["direction"], event["count"]) for event in events]


def changes(looks, **options):
    return [one for one in follow(looks, **options) if isinstance(one, Change) and (one.value or one.previous)]


def drive(ys, x=500, **more):
    return [[thing(x, y, **more)] for y in ys]


DOWN = range(210, 900, 70)


def test_in_is_to_the_right_of_the_line():
    assert crossings(drive(DOWN)) == [("car", "in", 1)]
    assert crossings(drive(DOWN[::-1])) == crossings(drive(DOWN), line=((900, 500), (100, 500))) == [("car", "out", 1)]


def test_only_a_crossing_between_the_ends_and_in_the_zone_counts():
    assert crossings(drive(DOWN, x=950)) == []
    around = [*drive(DOWN[:7], x=950), *([thing(x, 630)] for x in range(900, 500, -50)), *drive(DOWN[6::-1])]
    assert crossings(around) == [("car", "out", 1)]
    assert crossings(drive(DOWN), zone=((0, 0), (400, 0), (400, 999), (0, 999))) == []


@pytest.mark.parametrize("seed", range(5))
def test_dithering_on_the_line_counts_once(seed):
    dither = 500 + 40 * np.sin(np.arange(100) / 2) + np.random.default_rng(seed).uniform(-8, 8, 100)
    assert crossings(drive([300, 350, 400, 450, *dither, 550, 600, 650])) == [("car", "in", 1)]
    assert crossings(drive([300, 350, 400, 450, *dither, 450, 400, 350])) == [("car", "in", 1), ("car", "out", 1)]


def test_weak_boxes_and_other_classes_keep_a_track_going_but_make_none():
    looks = drive(DOWN[:2]) + drive(DOWN[2:4], score=0.3) + [[]] + drive(DOWN[5:6], label="truck") + drive(DOWN[6:])
    assert crossings(looks) == [("car", "in", 1)]
    assert crossings(drive(DOWN, score=0.45)) == []
    assert crossings([[thing(500, y), thing(503, y, 0.6, "truck"), thing(500, y, 0.7, size=60)] for y in DOWN]) == [
        ("car", "in", 1)
    ]


def test_objects_that_pass_each_other_are_each_counted():
    looks = [[thing(450, y), thing(560, 1000 - y), thing(450, y - 5, label="person", size=50)] for y in DOWN]
    assert sorted(crossings(looks)) == [("car", "in", 1), ("car", "out", 1), ("person", "in", 1)]


@pytest.mark.parametrize("seed", range(5))
def test_a_row_of_parked_cars_on_the_line_is_no_news_however_their_boxes_flicker(seed):
    random, looks = np.random.default_rng(seed), []
    for _ in range(300):
        cars = [thing(*random.normal((x, 500), 4), random.uniform(0.1, 0.7)) for x in (300, 410, 520, 630)]
        half_hidden = [car._replace(box=(car.box[0] + 50 * (random.random() < 0.1), *car.box[1:])) for car in cars]
        looks.append([car for car in half_hidden if random.random() < 0.7])
    assert changes(looks, pictures=FLASHING[:1]) == crossings(looks, pictures=FLASHING[:1]) == []


def test_a_car_counts_from_when_it_moves_until_it_has_stood_for_ten_seconds():
    parked = thing(500, 300)
    passing = [[thing(x, 320), *([parked] if abs(x - 500) > 70 else [])] for x in range(100, 900, 50)]
    assert [one.value for one in changes([[parked]] * 20 + passing + [[parked]] * 20)] == [1, 0]
    came, parks, leaves, gone = changes(drive([100, 150, 200, 250, *[300] * 100, 330, 380, 440]) + [[]] * 10)
    assert [one.value for one in (came, parks, leaves, gone)] == [1, 0, 1, 0]
    assert (came.time, parks.time, leaves.time) == pytest.approx((0.8, 11.2, 21.4), abs=0.21)


def test_an_object_that_the_frames_edge_cuts_off_moves_by_its_other_edge():
    def rising(bottom):
        return [[DetectedObject("person", 0.8, (400, top, 500, bottom))] for top in range(bottom - 100, 300, -40)]

    assert [one.value for one in changes(rising(1000))] == [1]
    assert changes(rising(900)) == []  # as a parked car does, when a passer-by uncovers it


def test_the_bound_counts_what_has_come_gone_or_moved_and_no_flicker():
    task, parked = MotionTask(CLASSES, 0.5, Question()), answer([thing(500, 500, 0.55)])
    assert task.loss(parked, answer([thing(503, 498, 0.3, "truck")])) == 0
    for other in ([], [thing(540, 500)], [thing(500, 500), thing(100, 100)]):
        assert task.loss(parked, answer(other)) == 1
        assert task.margin(parked, answer(other)) < 0 < task.margin(parked, parked)


class Squares(Detector):
    """Red is a car. Green is a truck, whose score flickers around the threshold."""

    input, labels, watched = Input((128, 128, 3), resize="letterbox"), CLASSES[:2], Watched([0, 1], 0.5)

    def __init__(self):
        self.runs = 0

    def detect(self, picture, search):
        self.runs += 1
        scores, found = np.array([0.9, 0.5 + 0.15 * math.sin(self.runs)]), {}
        for label in (0, 1):
            ys, xs = np.nonzero(picture[..., label].astype(int) - picture[..., 2] > 100)
            if len(xs):
                found[label] = xs.min(), ys.min(), xs.max() + 1, ys.max() + 1
        labels = np.array(list(found), int)
        best = scores * np.isin([0, 1], labels)
        return Candidates(np.reshape(list(found.values()), (-1, 4)).astype(float), scores[labels], labels, best)


def street(y=None):
    pixels = picture((GREEN, 1, 3), colour=GREY)
    if y is not None:
        pixels[y - 24 : y, 70:94] = RED
    return pixels


@pytest.fixture(scope="module")
def traffic(write_clip, tmp_path_factory):
    """At 25 frames a second, beside a parked truck: a car goes down after 4 s, and one goes up 4 s later."""
    way, quiet = [street(y) for y in range(24, 124, 2)], [street()] * 100
    return write_clip(tmp_path_factory.mktemp("traffic") / "traffic.mp4", quiet + way + quiet + way[::-1], rate=25)


def test_watch_tells_of_crossings_from_few_runs_and_keeps_the_totals(traffic, tmp_path):
    flags = {
        "line": "0,600,1280,600",
        "drawn_on": "1280x1280",
        "region": (80, 80, 1120, 1200),
        "state": tmp_path / "state",
    }
    for total in (1, 2):
        events = list(edge_pad.watch(DetectorModel(squares := Squares()), traffic, seed=0, **flags))
        assert [(one.label, one.direction, one.count) for one in events] == [
            ("car", "in", total),
            ("car", "out", total),
        ]
        assert [one.time for one in events] == pytest.approx([4.85, 11.4], abs=0.2)
        assert squares.runs < 75


def test_with_moving_a_parked_truck_is_no_news(traffic):
    events = edge_pad.watch(DetectorModel(Squares()), traffic, moving=True, hold=(0.5, 1), seed=0)
    assert [(one.label, one.count) for one in events if one.count or one.previous] == [
        ("car", 1),
        ("car", 0),
        ("car", 1),
    ]


def test_boxes_move_between_runs_and_a_parked_truck_lets_the_camera_doze(traffic):
    settings = SensorSettings(model="squares", moving=True, budget=0.2, seed=0)
    playback = Playback(DetectorModel(Squares()), open_recording(traffic), settings)
    rows = [(playback.answer(frame), playback._follower.is_busy) for frame in playback.frames()]
    assert not any(is_busy for _, is_busy in rows[35:100])
    assert sum(not one.reused for one, _ in rows[25:100]) < 10
    assert sum(one.reused for one, _ in rows[120:150]) > 20
    assert [one.objects[0].box[3] for one, _ in rows[120:150]] == pytest.approx(range(64, 124, 2), abs=2)


def test_eval_compares_with_the_same_tracker_on_every_frame(traffic):
    settings, squares = SensorSettings(model="squares", line=(0, 60, 128, 60), seed=0), Squares()
    report, _ = evaluate_stream(DetectorModel(squares), open_recording(traffic), settings)
    assert report["crossings"] == {key: {"car": {"in": 1, "out": 1}} for key in ("stream", "whole_model")}
    assert squares.runs == round(300 * (2 - report["shares"]["reused"]))
    assert report["changed"] <= 0.02


@pytest.mark.native
def test_totals_are_sensors_in_home_assistant_and_last_through_a_restart(
    traffic, broker, listener, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    server = broker()
    heard, flags = listener(server), {"mqtt": f"mqtt://{HOST}:{server.port}", "name": "road", "line": (0, 60, 128, 60)}
    for total in "12":
        list(edge_pad.watch(DetectorModel(Squares()), traffic, **flags))
        heard.wait_for("edge-pad/road/out/car", total)
        wait_for(lambda: heard.on("edge-pad/road/availability")[-1] == "offline")
    assert heard.on("edge-pad/road/in/car") == sorted(heard.on("edge-pad/road/in/car"))
    config = json.loads(heard.on("homeassistant/sensor/edge-pad_road/in_car/config")[-1])
    assert (config["name"], config["state_class"]) == ("car in", "total_increasing")
    assert not any("binary_sensor" in topic for topic, _ in heard.messages)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"line": "0,60,128"}, "each end of a line"),
        ({"line": "0,0.5,1,0.5"}, "in pixels"),
        ({"line": "0,500,1280,500"}, "line lies outside the frame"),
        ({"hold": "1,2,3"}, "to come and to go"),
    ],
)
def test_a_mistake_is_named(traffic, flags, message):
    with pytest.raises(edge_pad.EdgePadError, match=message):
        list(edge_pad.watch(DetectorModel(Squares()), traffic, **flags))


@pytest.mark.parametrize("flags", [{"moving": True}, {"line": (0, 60, 128, 60)}, {"hold": (15, 2)}])
def test_a_classifier_has_nothing_to_track(bundle, traffic, flags):
    with pytest.raises(edge_pad.EdgePadError, match="This model"):
        list(edge_pad.watch(bundle, traffic, **flags))
