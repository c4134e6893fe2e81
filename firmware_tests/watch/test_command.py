"""`edge-pad watch` on files."""

import json
import time

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad._sources import Frame, Video
from edge_pad._stream import FrameStream


@pytest.fixture
def rows(cli, bundle):
    def watch(*words):
        status, out, err = cli("watch", bundle, *words, "--json", "--seed", 0)
        assert status == 0, err
        return [json.loads(line) for line in out.splitlines()]

    return watch


@pytest.fixture(scope="module")
def beside(write_clip, scenes, tmp_path_factory):
    """Scene A on the left, and scene B on the right."""
    return write_clip(tmp_path_factory.mktemp("clips") / "beside.mp4", [np.hstack(list(scenes.values()))] * 12)


def test_an_event_comes_when_an_answer_has_held_and_a_blip_gives_none(rows, visits, scenes):
    a, b = scenes
    events = rows(visits)
    assert [list(event) for event in events] == [
        ["time", "frame", "label", "previous", "confidence", "at", "objects"]
    ] * 3
    assert [tuple(event.values())[:4] for event in events] == [(1.0, 10, a, None), (4.3, 43, b, a), (6.3, 63, a, b)]
    assert [event["frame"] for event in rows(visits, "--hold", 0)] == [0, 20, 23, 33, 53]
    assert [event["label"] for event in rows(visits, "--min-confidence", "100%")] == ["unknown"]


def test_the_last_lines_count_a_detectors_arrivals_and_not_its_departures(write_clip, tmp_path, caplog):
    def find(picture):
        return [("car", 0.9, (20 * n, 0, 20 * n + 10, 10)) for n in range(round(picture.mean() / 80))]

    cars = [0] * 5 + [1] * 5 + [3] * 5 + [0] * 5 + [1] * 5
    clip = write_clip(tmp_path / "cars.mp4", [np.full((64, 64, 3), 80 * count, np.uint8) for count in cars])
    with caplog.at_level("INFO", "edge_pad"):
        list(edge_pad.watch(edge_pad.wrap(find, ["car", "bus"]), clip, count=True, hold=0, max_age=0))
    assert caplog.messages[-2] == "Found in 0:00:02 (25 frames): car (4). The model ran on 100% of frames."


def test_events_as_text(cli, bundle, visits, scenes):
    a, b = scenes
    _, out, err = cli("watch", bundle, visits)
    assert out.splitlines()[1].startswith(f"0:04.30  {b} ")
    assert out.splitlines()[1].endswith(f"% (was {a})")
    found, bound = err.splitlines()[-2:]
    assert found.startswith(f"Found in 0:00:07 (73 frames): {a} (2), {b} (1). The model ran on ")
    assert bound.startswith("On average at most 2% of answers differ")


def test_every_frame_is_answered_and_only_computed_ones_get_their_colours(
    rows, write_clip, scenes, tmp_path, monkeypatch
):
    label, scene = next(iter(scenes.items()))
    clip, converted, rgb = write_clip(tmp_path / "still.mp4", [scene] * 300), [], Frame.rgb
    monkeypatch.setattr(Frame, "rgb", lambda frame: converted.append(frame.number) or rgb(frame))
    answers = rows(clip, "--every-frame", "--max-age", 0.5)
    assert [(row["frame"], row["label"]) for row in answers] == [(number, label) for number in range(300)]
    assert converted == [row["frame"] for row in answers if not row["reused"]]
    assert len(converted) < 200
    assert 4 <= max(row["age"] for row in answers) <= 5


def test_the_region_decides_the_answer_and_is_drawn_on_the_snapshot(rows, cli, bundle, beside, scenes, tmp_path):
    for left, label in zip((0, 112), scenes, strict=True):
        assert rows(beside, "--region", f"{left},0,112,112", "--snapshots", tmp_path)[0]["label"] == label
        [path] = tmp_path.glob(f"{label[:1]}*/*_frame000010.jpg")
        pixels = np.asarray(Image.open(path), int)
        redness = (pixels[..., 0] - pixels[..., 1]).mean(0)
        assert pixels.shape == (112, 224, 3)
        assert redness.argmax() in ((106, 107, 108) if left else (115, 116, 117))
        path.unlink()
    status, _, err = cli("watch", bundle, beside, "--region", "113,0,112,112")
    assert status == 2
    assert "does not fit in a frame of 224x112" in err


def test_snapshots_stay_under_their_cap_over_restarts_and_spare_other_files(rows, visits, tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_PAD_SNAPSHOTS_MB", "0.013")  # three blocks
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "photo.jpg").write_bytes(bytes(50000))
    for _ in range(2):
        rows(visits, "--hold", 0, "--snapshots", tmp_path)
    kept = sorted(path.name for path in tmp_path.rglob("*.jpg"))
    assert [name.split("_")[-1] for name in kept] == ["photo.jpg", *(f"frame0000{n}.jpg" for n in (23, 33, 53))]


def test_labels_cannot_leave_the_snapshot_folder_or_steer_the_terminal(cli, rewritten, visits, tmp_path):
    edited = rewritten(lambda manifest, _: manifest.update(labels=[f"../\x1b[2J{n}" for n in range(10)]))
    status, out, _ = cli("watch", edited, visits, "--snapshots", tmp_path / "in" / "here")
    assert (status, "\x1b" in out) == (0, False)
    assert [path.parents[1] for path in tmp_path.rglob("*.jpg")] == [tmp_path / "in" / "here"] * 3


def test_a_snapshot_that_cannot_be_saved_is_one_warning(cli, rewritten, visits, tmp_path):
    edited = rewritten(lambda manifest, _: manifest.update(labels=list("0123456789")))
    for label in "0123456789":
        (tmp_path / label).touch()
    status, out, err = cli("watch", edited, visits, "--snapshots", tmp_path)
    assert (status, len(out.splitlines()), err.count("Snapshots are not being saved")) == (0, 3, 1)


def test_an_unfamiliar_scene_is_said_once_and_still_answered(cli, bundle, write_clip, stripes, visits, tmp_path):
    clip = write_clip(tmp_path / "moved.mp4", [stripes[0].repeat(4, 0).repeat(4, 1).repeat(3, 2)] * 150)
    _, out, err = cli("watch", bundle, clip, "--every-frame")
    assert (len(out.splitlines()), err.count("Was the camera moved?")) == (150, 1)
    assert "moved" not in cli("watch", bundle, visits)[2]


def test_max_fps_thins_a_file_by_its_own_times(rows, visits):
    assert [row["frame"] for row in rows(visits, "--every-frame", "--max-fps", 2)] == list(range(0, 73, 5))
    assert len(rows(visits, "--every-frame", "--max-fps", 4)) == 29
    assert len(rows(visits, "--every-frame", "--max-fps", 10)) == Video(visits).count


@pytest.mark.native
def test_max_cpu_caps_the_share_of_a_core(model, visits):
    events = edge_pad.watch(model, visits, hold=0, max_age=0, max_cpu="10%")
    next(events)
    began, cpu = time.monotonic(), time.process_time()
    assert len(list(events)) == 4
    assert time.process_time() - cpu < 0.1 * (time.monotonic() - began) + 0.02


def test_the_state_file_is_restored_and_a_damaged_one_is_replaced(cli, bundle, visits, tmp_path, monkeypatch):
    state = tmp_path / "state.json"
    for content in (b"", b'{"ga', b'{"gate": 1}', b'{"gate": ' + b"[" * 100000, bytes(4096)):
        state.write_bytes(content)
        status, _, err = cli("watch", bundle, visits, "--state", state, "--max-fps", 1)
        assert (status, "learned afresh" in err) == (0, True)
    saved, restored, restore = json.loads(state.read_text()), [], FrameStream.restore
    monkeypatch.setattr(
        FrameStream, "restore", lambda stream, learned: restored.append(learned) or restore(stream, learned)
    )
    assert "afresh" not in cli("watch", bundle, visits, "--state", state)[2]
    assert restored[0] == saved
    assert "would be lost" in cli("watch", bundle, visits, "--state", bundle)[2]


@pytest.mark.parametrize("content", [b"my notes", b'{"a": 1}', b"\0\0\0 ftypisom"])
def test_another_file_is_not_taken_for_a_damaged_state(cli, bundle, visits, tmp_path, content):
    (tmp_path / "other").write_bytes(content)
    status, _, err = cli("watch", bundle, visits, "--state", tmp_path / "other", "--name", "door")
    assert (status, (tmp_path / "other").read_bytes()) == (2, content)
    assert "no state file" in err
    assert "--name has no effect" in err


@pytest.mark.parametrize(
    "words",
    [
        ("--hold", "nan"),
        ("--max-fps", "0"),
        ("--max-cpu", "50"),
        ("--min-confidence", "60"),
        ("--region", "1,2,0,4"),
        ("--region", "0.1,0.1,0.5,0.5"),
        ("--zone", "1,2,x"),
    ],
)
def test_a_bad_value_is_refused_by_its_flags_name(cli, bundle, capsys, words):
    with pytest.raises(SystemExit, match="2"):
        cli("watch", bundle, "clip.mp4", *words)
    assert f"argument {words[0]}" in capsys.readouterr().err


def test_a_password_in_the_wrong_place_is_not_printed(cli, bundle, visits, capsys):
    secret = "admin:secret@127.0.0.1:1/camera"
    for words in (
        (f"rtsp://{secret}", visits),
        (bundle, secret),
        (bundle, f"rtps://{secret}"),
        (bundle, visits, "--mqtt", secret),
        (bundle, visits, "--mqtt", f"mqtt://{secret}"),
    ):
        status, _, err = cli("watch", *words)
        assert (status, "secret" in err) == (2, False), err
    with pytest.raises(SystemExit):
        cli("watch", bundle, visits, f"mqtt://{secret}")
    assert "secret" not in capsys.readouterr().err
