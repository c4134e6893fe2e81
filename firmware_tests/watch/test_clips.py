"""Clips, in a folder and in the history."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

import edge_pad
from benchmarks.servers import HOST, wait_for
from edge_pad._config import CameraSettings, Settings
from edge_pad._opening import open_model
from edge_pad._service import Service, clips
from edge_pad._sinks import History
from edge_pad._sources import Source, Tape, tape

from .test_groups import in_order
from .test_mp4 import played
from .test_service import sensor
from .toys import BLUE, RED, picture

EMPTY, CAT = picture(), picture((RED, 1, 1))


@pytest.fixture(scope="module")
def visit(write_clip, tmp_path_factory):
    """A cat is there from 10 to 13 s, of 20."""
    return write_clip(tmp_path_factory.mktemp("clips") / "visit.mp4", [EMPTY] * 100 + [CAT] * 30 + [EMPTY] * 70)


def saved(folder):
    return [played(path.read_bytes())[0] for path in sorted(folder.glob("*/*.mp4"))]


def test_a_clip_holds_the_very_frames_from_five_seconds_before_until_it_is_over(detector, visit, tmp_path):
    list(edge_pad.watch(detector, visit, clips=tmp_path))
    assert [path.relative_to(tmp_path) for path in tmp_path.glob("*/*")] == [
        Path("cat/visit_00h00m11.000s_frame000110.mp4")
    ]
    [pictures], whole = saved(tmp_path), in_order(visit)
    assert 90 <= len(pictures) <= 97 and any(np.array_equal(pictures, whole[at:][: len(pictures)]) for at in (45, 50))


def test_a_clip_ends_at_its_limit_and_a_classifiers_soon_after_the_change(
    detector, colours, write_clip, tmp_path, monkeypatch
):
    changes = write_clip(tmp_path / "changes.mp4", [picture(colour=RED)] * 80 + [picture(colour=BLUE)] * 100)
    list(edge_pad.watch(colours, changes, clips=tmp_path / "changed"))
    monkeypatch.setattr(clips, "_LONGEST", 2.0)
    list(edge_pad.watch(detector, write_clip(tmp_path / "stays.mp4", [CAT] * 100), clips=tmp_path / "stayed"))
    lengths = [len(pictures) for name in ("changed", "stayed") for pictures in saved(tmp_path / name)]
    assert lengths == [pytest.approx(113, abs=4), pytest.approx(31, abs=1)]


def test_in_a_folder_a_clip_stays_in_its_recording_and_is_not_watched_next_time(detector, write_clip, tmp_path):
    for name, length in (("2024-05-01_02-00-00", 20), ("2024-05-01_03-00-00", 30)):
        write_clip(tmp_path / f"{name}.mp4", [CAT] * length)
    for _ in range(2):
        list(edge_pad.watch(detector, tmp_path, clips=tmp_path))
        assert [len(pictures) for pictures in saved(tmp_path)] == [20, 30]


def test_clips_make_room_before_pictures_do_over_restarts(detector, visit, tmp_path, monkeypatch):
    out = tmp_path / "out"
    list(edge_pad.watch(detector, visit, clips=out, snapshots=out))
    used = sum(-(-path.stat().st_size // 4096) * 4096 for path in out.glob("*/*"))
    monkeypatch.setenv("EDGE_PAD_SNAPSHOTS_MB", f"{(used + 100) / 1e6}")
    list(edge_pad.watch(detector, shutil.copy(visit, tmp_path / "other.mp4"), clips=out, snapshots=out))
    assert [path.suffix for path in out.glob("*/*")] == [".jpg"] * 4


def test_another_codec_gives_events_and_one_warning(cli, detector, write_clip, tmp_path):
    video = write_clip(tmp_path / "old.avi", ([CAT] * 15 + [EMPTY] * 15) * 2, codec="mpeg4")
    status, out, err = cli("watch", detector, video, "--clips", tmp_path / "out")
    assert (status, out.count("  cat"), err.count("H.264 or H.265")) == (0, 2, 1)


def test_the_tape_is_capped_and_holds_nothing_while_it_is_off(visit, monkeypatch):
    monkeypatch.setattr(tape, "MOST_TAPE_BYTES", 2000)
    ring = Tape()
    assert not any(ring.bytes for _ in Source(str(visit), tape=ring))
    ring.seconds = 1000
    assert 1000 < max(ring.bytes for _ in Source(str(visit), tape=ring)) <= 2000


def test_a_released_history_gains_clips_for_the_sensors_that_ask(detector, visit, tmp_path):
    path = Path(shutil.copy(Path(__file__).parents[1] / "fixtures" / "v1-history.db", tmp_path))
    history = History(path, 10)
    earlier = history.entries(100)
    with contextlib.closing(history.store), Service(open_model, [history]) as service:
        sensors = {"asks": sensor(detector, clips=True), "does not": sensor(detector)}
        service.apply(Settings(cameras={"new": CameraSettings(source=str(visit), sensors=sensors)}))
        wait_for(lambda: len(history.entries(9, camera="new", kind="gap")) == 2)
        [entry] = [one for one in history.entries(100) if one["has_clip"]]
        assert (entry["sensor"], entry["count"], history.entries(100)[-len(earlier) :]) == ("asks", 1, earlier)
        assert 80 <= len(played(history.mp4(entry["id"]))[0]) <= 87


def test_in_the_history_clips_go_first_and_the_cap_holds(tmp_path):
    history, content = History(tmp_path / "history.db", 2), np.random.default_rng(0).bytes(400_000)
    with contextlib.closing(history.store) as store:
        for number in range(1, 33):
            store.add(
                [{"time": number, "camera": "yard", "sensor": "a", "kind": "event", "marks": "{}"}], bytes(50_000)
            )
            store.add_clip(number, content)
            assert history.mp4(number) == (None if history.error else content)
            assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 2e6
            assert all(entry["has_picture"] for entry in history.entries(100))
        assert "Raise history_mb" in history.error and not any(entry["has_clip"] for entry in history.entries(100))


@pytest.mark.native
def test_a_camera_that_is_seldom_looked_at_gives_a_whole_clip(detector, write_clip, rtsp_server, camera, tmp_path):
    server = rtsp_server()
    camera(write_clip(tmp_path / "loop.mp4", [EMPTY] * 15 + [CAT] * 25), server)
    url = f"rtsp://{HOST}:{server.port}/camera"
    with contextlib.closing(edge_pad.watch(detector, url, clips=tmp_path / "out", max_fps=1, hold=0)) as events:
        next(event for event in events if event.previous)
    [path, *_] = sorted(tmp_path.glob("out/cat/*.mp4"))
    pictures, times = played(path.read_bytes())
    assert len(pictures) >= 5 and np.diff(times) == pytest.approx(0.1, abs=0.02)
