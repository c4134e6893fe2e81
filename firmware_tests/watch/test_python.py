"""`edge_pad.watch`, and through it detectors, folders and bundles that change."""

import inspect
import json
import re
import shutil
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import structs
from PIL import Image

import edge_pad
from benchmarks.servers import wait_for
from edge_pad._cli.commands import build_parser
from edge_pad._config import SensorSettings
from edge_pad._service import FieldOfView

from .toys import BLUE, GREEN, RED, colour_classifier, convert, picture


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("edge-pad")]


def counts(*arguments, **options):
    return [(event.time, event.label, event.count) for event in edge_pad.watch(*arguments, **options) if event.time > 1]


def test_its_keywords_are_the_flags_and_it_gives_the_commands_events(cli, bundle, model, visits):
    flags = set(vars(build_parser().parse(["watch", "a", "b"]))) - {"command", "given", "json", "every_frame"}
    assert set(inspect.signature(edge_pad.watch).parameters) == flags
    printed = [json.loads(line) for line in cli("watch", bundle, visits, "--json", "--seed", 1)[1].splitlines()]
    for given in (bundle, str(bundle), model):
        events = [event.as_dict() | {"at": None} for event in edge_pad.watch(given, visits, seed=1)]
        assert events == [row | {"at": None} for row in printed]
    assert len(printed) == 3


def test_a_model_that_was_loaded_for_opencv_still_sees_the_right_colours(colours, write_clip, tmp_path):
    clip = write_clip(tmp_path / "red.mp4", [picture(colour=RED)] * 12)
    assert [event.label for event in edge_pad.watch(edge_pad.load(colours, channel_order="bgr"), clip)] == ["red"]


def test_leaving_the_loop_stops_every_thread_and_frees_the_state_file(bundle, visits, tmp_path):
    before = set(our_threads())
    for _ in range(2):
        for _event in edge_pad.watch(bundle, visits, max_cpu="1%", hold=0, state=tmp_path / "state"):
            break
    wait_for(lambda: set(our_threads()) <= before, 5)
    assert json.loads((tmp_path / "state").read_text())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold": -1}, "hold cannot be -1"),
        ({"region": (1, 2, 3)}, "left,top,width,height"),
        ({"zone": [(0, 0), (9, 9)]}, "three or more corners"),
        ({"zone": [0, 0, 1, 0, 0.5, 1]}, "in pixels"),
        ({"zone": [0, 0, 1.01, 0, 0.5, 1]}, "in pixels"),
        ({"zone": [10, 10, 20, 20, 30, 30]}, "on one line"),
        ({"name": " "}, "1 to 100 characters"),
        ({"count": True}, "for a detector"),
        ({"threshold": 0.4}, "use --min-confidence"),
        ({"std": 255}, "A bundle has its own"),
    ],
)
def test_a_mistake_is_refused_by_name(bundle, visits, options, message):
    with pytest.raises(edge_pad.EdgePadError, match=message):
        next(edge_pad.watch(bundle, visits, **options))


def test_the_budget_is_the_bundles_own_unless_one_is_given(cli, rewritten, visits):
    strict = rewritten(lambda manifest, _: manifest["promise"].update(budget=0.005))
    assert "at most 0.5% of answers" in cli("watch", strict, visits)[2]
    assert "at most 5% of answers" in cli("watch", strict, visits, "--budget", "5%")[2]


def test_a_detector_has_a_state_for_each_class(cli, detector, pets):
    rows = [json.loads(line) for line in cli("watch", detector, pets, "--json")[1].splitlines()]
    assert set(rows[0]) == {"time", "frame", "label", "count", "previous", "confidence", "at", "objects"}
    assert [(row["time"], row["label"], row["count"], row["previous"]) for row in rows] == [
        *((1, "cat", 0, None), (1, "dog", 0, None)),
        *((3, "cat", 1, 0), (5, "dog", 1, 0), (7, "cat", 0, 1), (7, "dog", 0, 1)),
    ]
    lines = cli("watch", detector, pets)[1].splitlines()
    assert [re.sub(r" 9\d%", "", line)[9:] for line in lines] == ["no cat", "no dog", "cat", "dog", "no cat", "no dog"]


def test_classes_count_threshold_and_zone(detector, pets):
    assert counts(detector, pets, classes="Cat", count=True) == [(3, "cat", 1), (5, "cat", 2), (7, "cat", 0)]
    assert counts(detector, pets, classes=["cat"], threshold=0.999) == []
    bottom = [(0, 70), (128, 70), (128, 128), (0, 128)]
    assert counts(detector, pets, classes="cat", zone=bottom) == [(5, "cat", 1), (7, "cat", 0)]
    with pytest.raises(edge_pad.EdgePadError, match="nearest names are 'cat'"):
        counts(detector, pets, classes="cats")


def test_a_zone_and_the_boxes_are_in_the_whole_frames_pixels_whatever_the_region(cli, detector, write_clip, tmp_path):
    wide = [picture(*squares, size=(256, 128)) for squares in ([], [(RED, 9, 6)]) for _ in range(20)]
    clip, options = write_clip(tmp_path / "wide.mp4", wide), {"classes": "cat", "region": (128, 0, 128, 128)}
    assert counts(detector, clip, zone=[140, 90, 170, 90, 155, 128], snapshots=tmp_path, **options) == [(3, "cat", 1)]
    assert counts(detector, clip, zone=[200, 90, 230, 90, 215, 128], **options) == []
    with pytest.raises(edge_pad.EdgePadError, match="outside the region"):
        counts(detector, clip, zone=[10, 90, 40, 90, 25, 128], **options)
    last = json.loads(
        cli("watch", detector, clip, "--region", "128,0,128,128", "--every-frame", "--json")[1].splitlines()[-1]
    )
    assert last["objects"][0]["box"] == pytest.approx([144, 96, 160, 112])
    [path] = tmp_path.glob("*/*.jpg")
    drawn = np.abs(np.asarray(Image.open(path), int) - wide[-1]).max(2) > 60
    assert (path.parent.name, drawn[80:112, 140:170].any(), drawn[:, :110].any()) == ("cat", True, False)


def test_a_zone_and_a_region_are_scaled_from_the_picture_that_they_were_drawn_on(cli, detector, pets):
    bottom, large = [0, 210, 384, 210, 384, 384, 0, 384], {"classes": "cat", "drawn_on": "384x384"}
    assert counts(detector, pets, zone=bottom, **large) == [(5, "cat", 1), (7, "cat", 0)]
    assert counts(detector, pets, region=(0, 0, 192, 192), **large) == [(3, "cat", 1), (5, "cat", 0)]
    status, _, err = cli("watch", detector, pets, "--zone", "0,96,384,96,384,384,0,384")
    assert (status != 0, "is 128x128." in err, "--drawn-on" in err) == (True, True, True)
    assert counts(detector, pets, classes="cat", zone=[0, 70, 131, 70, 131, 131, 0, 131])[0] == (5, "cat", 1)


def test_every_frame_lists_only_what_stands_in_the_zone(cli, detector, pets):
    flags = ["--zone", "0,70,50,70,50,128,0,128", "--every-frame", "--max-age", 0]
    rows = [json.loads(line) for line in cli("watch", detector, pets, *flags, "--json")[1].splitlines()]
    assert [(len(row["objects"]), row["counts"]["cat"]) for row in rows[10::20]] == [(0, 0), (0, 0), (1, 1), (0, 0)]
    assert "  1 cat (" in cli("watch", detector, pets, *flags)[1].splitlines()[50]


def test_min_confidence_never_lowers_a_detectors_threshold(detector, write_clip, tmp_path):
    clip = write_clip(tmp_path / "faint.mp4", [picture(), picture(((165, 50, 50), 1, 1))] * 2)

    def seen(**options):
        return any(event.count for event in edge_pad.watch(detector, clip, hold=0, max_age=0, **options))

    assert (seen(threshold=0.1), seen(min_confidence=0.1), seen(threshold=0.1, min_confidence=0.6)) == (1, 0, 0)


def test_a_zone_follows_each_files_size_under_one_bound(cli, detector, write_clip, tmp_path):
    cat = picture((RED, 1, 6))
    for name, pixels in (("1", cat), ("2", cat.repeat(2, 0).repeat(2, 1)), ("3", picture((RED, 1, 1)))):
        write_clip(tmp_path / f"{name}.mp4", [pixels] * 5)
    _, out, err = cli("watch", detector, tmp_path, "--classes", "cat", "--zone", "0,90,40,90,40,128,0,128", "--json")
    assert [json.loads(line)["count"] for line in out.splitlines()] == [1, 1, 0]
    assert "15 frames" in err


def test_a_multi_label_model_has_a_state_for_each_of_its_classes(write_clip, tmp_path):
    model = colour_classifier(tmp_path / "labels.onnx", ending="Sigmoid")
    yellow = [picture(colour=colour) for colour in (BLUE, (220, 220, 30)) for _ in range(20)]
    clip = write_clip(tmp_path / "yellow.mp4", yellow)
    assert counts(model, clip, classes="red,green", std=255) == [(3, "red", 1), (3, "green", 1)]


def test_each_clip_of_a_card_gives_its_own_events(colours, write_clip, tmp_path, tmp_path_factory):
    shots = tmp_path_factory.mktemp("shots")
    write_clip(tmp_path / "IMG_0001.MP4", [picture(colour=RED)] * 15 + [picture(colour=GREEN)] * 15)
    write_clip(tmp_path / "IMG_0002.MP4", [picture(colour=GREEN)] * 5)
    Image.fromarray(picture(colour=BLUE)).save(tmp_path / "IMG_0003.JPG")
    assert [
        (event.clip, event.time, event.frame, event.label)
        for event in edge_pad.watch(colours, tmp_path, snapshots=shots)
    ] == [
        ("IMG_0001.MP4", 1, 10, "red"),
        ("IMG_0001.MP4", 2.5, 25, "green"),
        ("IMG_0002.MP4", 0.4, 4, "green"),
        ("IMG_0003.JPG", 0, 0, "blue"),
    ]
    assert list(shots.glob("green/*s_frame000004_IMG_0002.jpg"))


def test_snapshots_inside_the_watched_folder_are_not_watched_next_time(colours, tmp_path):
    Image.fromarray(picture(colour=RED)).save(tmp_path / "1.jpg")
    Image.fromarray(picture(colour=BLUE)).save(tmp_path / "2.jpg")
    for _ in range(2):
        events = edge_pad.watch(colours, tmp_path, snapshots=tmp_path / "shots")
        assert [event.clip for event in events] == ["1.jpg", "2.jpg"]
    assert [event.label for event in edge_pad.watch(colours, tmp_path / "shots" / "red")] == ["red"]


def test_timed_stills_give_events_at_their_own_times(colours, tmp_path):
    for minute, colour in enumerate((RED, RED, GREEN, BLUE)):
        Image.fromarray(picture(colour=colour)).save(tmp_path / f"2026-05-01_12_{5 * minute:02}_00.jpg")
    events = [(event.time, event.label, event.as_dict()["taken"]) for event in edge_pad.watch(colours, tmp_path)]
    assert events == [
        (0, "red", "2026-05-01T12:00:00"),
        (600, "green", "2026-05-01T12:10:00"),
        (900, "blue", "2026-05-01T12:15:00"),
    ]


def test_a_taught_bundles_region_is_used_and_its_snapshots_are_lessons(cli, colours, write_clip, tmp_path):
    def yard(gate, sky):
        return np.hstack([picture(colour=sky), picture(colour=sky), picture(colour=gate)])

    for label, gate in (("open", RED), ("shut", GREEN)):
        (tmp_path / "lessons" / label).mkdir(parents=True)
        for shade in range(3):
            Image.fromarray(yard(gate, BLUE) + np.uint8(5 * shade)).save(tmp_path / "lessons" / label / f"{shade}.png")
    clip = write_clip(
        tmp_path / "yard.mp4", [yard(RED, GREEN) + np.uint8(5)] * 15 + [yard(GREEN, RED) + np.uint8(5)] * 15
    )
    gate, shots = tmp_path / "gate.pad", tmp_path / "shots"
    status, _, err = cli(
        "learn", colours, "--data", tmp_path / "lessons", "--replace", "--region", "256,0,128,128", "-o", gate
    )
    assert status == 0, err
    assert [event.label for event in edge_pad.watch(gate, clip, snapshots=shots)] == ["open", "shut"]
    view = structs.replace(edge_pad.load(gate).view, frame=None)  # as when all lessons were ready crops
    with pytest.raises(edge_pad.EdgePadError, match="does not fit in a frame of 320x90"):
        FieldOfView(SensorSettings(model="gate"), SimpleNamespace(view=view), (320, 90))
    assert cli("learn", gate, "--data", shots, "-o", gate)[0] == 0
    assert [event.label for event in edge_pad.watch(gate, clip)] == ["open", "shut"]


@pytest.mark.native
def test_a_camera_is_reconnected_and_a_rewritten_bundle_taken_up(
    colours, write_clip, rtsp_server, camera, tmp_path, caplog
):
    server, path = rtsp_server(), shutil.copy(colours, tmp_path / "door.pad")
    feed = camera(write_clip(tmp_path / "red.mp4", [picture(colour=RED)] * 20), server)
    events = edge_pad.watch(path, f"rtsp://127.0.0.1:{server.port}/camera", hold=0.2)
    assert next(events).label == "red"

    path.write_bytes(colours.read_bytes()[:500])
    wait_for(lambda: "the earlier model goes on" in caplog.text)
    feed.kill()
    camera(write_clip(tmp_path / "green.mp4", [picture(colour=GREEN)] * 20), server)
    assert next(events).label == "green"

    convert(colour_classifier(tmp_path / "new.onnx", ("rot", "grün", "blau")), None, tmp_path / "new.pad", std=255)
    (tmp_path / "new.pad").replace(path)
    event = next(events)
    assert (event.label, event.previous) == ("grün", "green")
    server.freeze()
    began = time.monotonic()
    events.close()
    assert time.monotonic() - began < 4  # a stalled camera's own timeout is 5
