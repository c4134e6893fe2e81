"""Folders of clips and stills as sources, and every frame of them for `run`."""

import itertools
import os
import sys
import threading
import time
from datetime import datetime, timezone

import numpy as np
import pytest
from PIL import Image

from edge_pad import EdgePadError
from edge_pad._datasets import named_samples, open_samples
from edge_pad._format import Input
from edge_pad._sources import Source, is_timed_folder, open_recording, source_kind

SPEC = Input((8, 8, 3), resize="squash", filter="smooth")


def flat(level):
    return np.full((16, 16, 3), level, np.uint8)


def save(path, *levels, taken=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *others = (Image.fromarray(flat(level)) for level in levels or [0])
    if taken:
        options["exif"] = exif = Image.Exif()
        exif[0x8769] = {0x9003: taken}
    first.save(path, **({"save_all": True, "append_images": others} if others else {}), **options)


@pytest.fixture
def card(write_clip, tmp_path):
    """Each frame is ten levels brighter than the one before."""
    (tmp_path / "card" / "DCIM" / "100").mkdir(parents=True)
    folder, levels = tmp_path / "card", iter(range(0, 250, 10))
    write_clip(folder / "DCIM" / "100" / "IMG_1.MP4", [flat(next(levels)) for _ in range(8)], rate=30)
    save(folder / "DCIM" / "100" / "IMG_2.JPG", next(levels))
    write_clip(folder / "clip.nut", [flat(next(levels)) for _ in range(3)]).rename(folder / "DCIM" / "recording")
    for name in ("a.gif", "b.png", "c.tif", "d.webp"):
        save(folder / name, next(levels), next(levels), duration=200, lossless=True)
    (folder / "broken.mp4").write_bytes(b"nothing")
    (folder / "labels.csv").write_text("file,label\nIMG_2.JPG,fox\n")
    (folder / "notes.nfo").write_text("FFmpeg would play this as text.\n" * 99)
    return folder


@pytest.mark.parametrize("resized", [True, False])
def test_run_gets_every_frame_whatever_holds_it_and_whatever_lies_beside_it(card, caplog, resized):
    np.save(card / "e.npy", np.stack([flat(200), flat(210)]))
    np.savez(card / "f.npz", x=flat(220)[None])
    names, samples = zip(*named_samples([str(card)], SPEC, resized=resized), strict=True)
    assert [round(sample.mean(), -1) for sample in samples] == list(range(0, 230, 10))
    assert len(set(names)) == 23
    assert [record.message.count("broken.mp4") for record in caplog.records if record.levelname == "WARNING"] == [1]
    misnamed = (card / "a.gif").rename(card / "a.jpg")
    assert len(list(named_samples([str(misnamed), str(card / "c.tif")], SPEC, resized=resized))) == 4


def test_a_folder_is_one_timeline_whose_frames_name_their_clips(card):
    source = Source(str(card))
    frames = list(source)
    assert (source.live, source.count) == (False, 20)
    assert [(frame.number, round(frame.rgb().mean(), -1)) for frame in frames] == [(n, 10 * n) for n in range(20)]
    assert all(before.time < after.time for before, after in itertools.pairwise(frames))
    starts = [os.path.basename(frame.clip) for frame in frames if frame.starts]
    assert starts == ["IMG_1.MP4", "IMG_2.JPG", "recording", "a.gif", "b.png", "c.tif", "d.webp"]
    assert (frames[13].clip, frames[13].clip_frame, frames[13].clip_time) == ("a.gif", 1, 0.2)
    assert {frame.clip for frame in Source(str(card), max_fps=0.1)} == {frame.clip for frame in frames}


def test_videos_and_pages_count_as_samples_beside_pictures(write_clip, tmp_path):
    save(tmp_path / "cat" / "1.png", 10)
    save(tmp_path / "cat" / "2.tiff", 20, 30)
    (tmp_path / "dog").mkdir()
    write_clip(tmp_path / "dog" / "walk.mp4", [flat(40)] * 2, rate=1)
    (tmp_path / "dog" / "broken.mp4").write_bytes(b"nothing")
    samples = open_samples(tmp_path, SPEC.shape)
    assert samples.tags == ["cat"] * 3 + ["dog"] * 2
    assert [round(raw.mean(), -1) for _, raw in samples.read(SPEC)] == [10, 20, 30, 40, 40]


@pytest.mark.parametrize(
    "form",
    [
        "{state}/{time:%Y-%m-%d_%H_%M_%S}.jpg",
        "{state}/IMG_{time:%Y%m%d_%H%M%S}.png",
        "{state}/{utc:%Y%m%dT%H%M%S}.000Z_frame000043.jpg",
        "07-{time:%Y%m%d%H%M%S}-00.jpg",
        "{time:%Y/%m/%d/%H-%M-%S}.jpg",
        "{time:%d.%m.%Y %H.%M}.jpg",
        "{time:%m-%d-%Y_%H-%M-%S}.jpg",
        "Shot {time:%Y-%m-%d at %-I.%M.%S %p}.png",
        "{state}/yard-{unix}.000000-k3x9.jpg",
        "{state}/{unix}000.jpg",
        "{state}/{time:%Y-%m-%d}/00{number}.jpg",
        "IMG-{time:%Y%m%d}-WA00{number}.jpg",
        "{state}/PICT{number}.JPG",
    ],
)
def test_stills_come_in_the_order_and_at_the_times_of_their_names_or_exif(tmp_path, form):
    times = [datetime(2012, 12, 1, 9, 5), datetime(2012, 12, 1, 13, 5), datetime(2012, 12, 2, 0, 10)]
    seconds = [(one - times[0]).total_seconds() for one in times]
    for index, one in enumerate(times):
        utc = one.astimezone(timezone.utc)
        name = form.format(state="ba"[index % 2], time=one, utc=utc, unix=int(one.timestamp()), number=19 - index)
        save(tmp_path / name, taken=f"{one:%Y:%m:%d %H:%M:%S}" if "number" in form else "2020:01:01 00:00:00")
    frames = list(open_recording(tmp_path))
    assert [(frame.taken, frame.time) for frame in frames] == list(zip(times, seconds, strict=True))
    assert is_timed_folder(tmp_path)
    assert not any(frame.starts for frame in frames)


def test_stills_without_times_come_a_second_apart_in_the_order_of_their_names(tmp_path):
    with pytest.raises(EdgePadError, match="no videos or pictures"):
        Source(str(tmp_path))
    for number in (10, 9, 100):
        save(tmp_path / f"frame{number}.jpg", taken="0000:00:00 00:00:00")
    assert [(frame.clip[5:-4], frame.time) for frame in Source(str(tmp_path))] == [("9", 0), ("10", 1), ("100", 2)]
    assert not is_timed_folder(tmp_path)


def test_a_loop_plays_at_its_own_pace_until_it_is_closed(write_clip, tmp_path):
    source = Source(str(write_clip(tmp_path / "clip.mp4", [flat(0)] * 3, rate=20)), loop=True)
    began, news = time.monotonic(), iter(source)
    frame = next(frame for frame in news if frame.number >= 7)
    assert time.monotonic() - began + 0.001 >= frame.time >= 0.35
    assert (source.live, source.count) == (True, None)
    threading.Timer(0.1, source.close).start()
    assert all(later.time > frame.time for later in news)


def test_the_kind_of_a_source_is_known_before_it_is_opened(tmp_path):
    kinds = {"camera:0": "live", "rtsp://a/b ! appsink": "live", "v4l2src ! appsink": "pipeline", __file__: "file"}
    kinds |= {str(tmp_path): "folder", "nothing": None}
    assert {text: source_kind(text) for text in kinds} == kinds


def test_without_pyav_a_folder_of_clips_is_refused_and_one_of_stills_plays(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    save(tmp_path / "IMG_1.JPG")
    assert len(list(Source(str(tmp_path)))) == 1
    (tmp_path / "IMG_2.MP4").write_bytes(b"a clip")
    with pytest.raises(EdgePadError, match=r"\[video\]"):
        Source(str(tmp_path))


def test_lessons_are_those_that_were_sorted_however_many_picks_are_left_over(tmp_path, caplog):
    for name in ("open/a.png", "closed/b.png", "c.png", "d.png", "e.png"):
        save(tmp_path / name)
    assert open_samples(tmp_path, SPEC.shape, "lessons").tags == ["closed", "open"]
    assert "Left out 3 files" in caplog.text
    assert open_samples(tmp_path, SPEC.shape, "train").tags is None


def test_the_stills_of_a_burst_share_their_second(tmp_path):
    for number, second in enumerate((5, 5, 5, 5, 6, 30, 30)):
        save(tmp_path / f"IMG_{number}.jpg", taken=f"2024:05:01 18:47:{second:02}")
    assert [frame.time for frame in open_recording(tmp_path)] == [0, 0.25, 0.5, 0.75, 1, 25, 25.5]
