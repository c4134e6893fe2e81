"""Folders as recorders write them: the times in their paths, and which files are one recording."""

import os
import shutil
import subprocess
import time
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

import edge_pad
from edge_pad._sources import Video, open_recording
from edge_pad._sources.times import recording_times

from . import toys

TIMES = [datetime(2023, 5, 1, 18, 59, 40), datetime(2023, 5, 1, 18, 59, 50), datetime(2023, 5, 1, 19, 0, 0)]


def read(*names, seconds=10):
    return [date.taken for date in recording_times([f"/card/{name}" for name in names], lambda _: seconds)]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d/%H/yard/%M.%S.mp4",
        "%Y-%m/%d/%H/cam12/%M.%S.mp4",
        "%Y-%m-%d/001/dav/%H/%H.%M.%S-19.01.00[M][0@0][0].dav",
        "%Y-%m-%d/001/jpg/%H/%M/%S[R][0@0][0].jpg",
        "%YY%mM%dD%HH/%MM%SS.mp4",
        "%Y%m%d%H/%MM%SS_1682967580.mp4",
        "%Y%m%d/record/P%y%m%d_%H%M%S_190100.264",
        "%Y/%m/%d/door/ch01_%H%M%S.mp4",
        "%Y-%m-%d/%Hh%Mm%Ss.mp4",
        "2020-01-01/RecM01_%Y%m%d_%H%M%S_190100_6D28808_1A468F9.mp4",
        "%Y-%m-%d_%H-%M-%S/video.mp4",
        "%d.%m.%Y/%H-%M-%S.mp4",
    ],
)
def test_a_time_is_read_however_it_is_spread_over_the_path(form):
    assert read(*(one.strftime(form) for one in TIMES)) == TIMES


def test_files_of_a_minute_each_need_no_seconds():
    assert read("20230501/18/59.mp4", "20230501/19/00.mp4", seconds=60) == [TIMES[0].replace(second=0), TIMES[2]]


@pytest.mark.parametrize(
    "form",
    [
        "2023-05-01/{}.mp4",
        "2023-05-01/00{}.mp4",
        "2023-05-01/0000{}.mp4",
        "2023-05-01/clip{}.mp4",
        "2023-05-01/1234{0}/1234{0}-video.mp4",
        "VID-20230501-WA00{}.mp4",
        "14000000{}.mp4",
        "export-2023-05-01_18-00-00/clip{}.mp4",
    ],
)
def test_a_number_is_not_taken_for_a_time(form):
    assert read(*(form.format(number) for number in (11, 12, 13))) == [None] * 3


def test_offsets_from_utc_are_honoured_and_a_files_number_is_none():
    times = read("2023-10-29T02:59:50+02:00.mp4", "20231029T020000+0100.mp4", "2023-10-28 21.00.10 -0400.mp4")
    first = datetime(2023, 10, 29, 0, 59, 50, tzinfo=timezone.utc)
    assert times == [first + timedelta(seconds=seconds) for seconds in (0, 10, 20)]
    assert read("20230501_185940-0099.mp4", "20230501_185950-0100.mp4") == TIMES[:2]


def test_utc_and_unix_times_are_given_as_local_time(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        dates = recording_times(["/20230501T235940Z.mp4", "/1682985590.mp4"], lambda _: 10)
        shown = [date.on_clock for date in dates]
    time.tzset()
    assert shown == TIMES[:2]


@pytest.fixture(scope="module")
def two_seconds(write_clip, tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4", [toys.picture()] * 20)


def recordings_in(folder, clip, names):
    """The names of each recording's files."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(clip, folder / name)
    found = []
    for frame in open_recording(folder):
        found += [[]] if frame.starts else []
        found[-1] += [] if frame.clip_frame else [frame.clip]
    return found


@pytest.mark.parametrize(
    "expected",
    [
        [["20230501_180000.mp4", "20230501_180002.mp4", "20230501_180005.mp4"], ["20230501_180010.mp4"]],
        [["20230501/P230501_180000_180002.mp4", "20230501/A230501_180002_180004.mp4"]],
        [["2023-10-29T02:59:58+0200.mp4", "2023-10-29T02:00:00+0100.mp4"]],
        [[f"2023-05-01/18/{camera}/00.0{second}.mp4" for second in (0, 2, 4)] for camera in ("cam1", "cam2")],
        [[f"2023-05-01_18-00-0{second}-{side}.mp4" for second in (0, 2, 4)] for side in ("back", "front")],
        [["door/20230501_180000.mp4"], ["yard/20230501_180002.mp4"]],
        [["clip1.mp4"], ["clip2.mp4"]],
    ],
)
def test_only_one_cameras_files_without_a_gap_are_one_recording(two_seconds, tmp_path, expected):
    assert recordings_in(tmp_path, two_seconds, [name for names in expected for name in names]) == expected


def test_numbered_files_are_joined_by_when_they_were_written(write_clip, tmp_path):
    for name, written in (("1.mp4", 100), ("2.mp4", 104), ("3.mp4", 200)):
        os.utime(write_clip(tmp_path / name, [toys.picture()] * 40), (written, written))
    assert [frame.clip for frame in open_recording(tmp_path) if frame.starts] == ["1.mp4", "3.mp4"]


@pytest.mark.native
@pytest.mark.parametrize(
    "words",
    [
        "-hls_time 2 -hls_list_size 0 index.m3u8",
        "-hls_time 2 -hls_list_size 1 -hls_segment_type fmp4 -hls_flags omit_endlist index.m3u8",
        "-seg_duration 2 index.mpd",
        "-f segment -segment_time 2 part%d.mkv",
        "-f segment -segment_time 2 part%d.mp4",
    ],
)
def test_a_visit_across_segments_is_told_as_from_the_whole_file(require, write_clip, colours, tmp_path, caplog, words):
    require("ffmpeg")
    pictures = [toys.picture(colour=colour) for colour in (toys.RED, toys.GREEN, toys.RED) for _ in range(35)][:100]
    whole, folder = write_clip(tmp_path / "whole.mp4", pictures), tmp_path / "cut"
    folder.mkdir()
    subprocess.run(["ffmpeg", "-v", "error", "-i", whole, "-c", "copy", *words.split()], cwd=folder, check=True)
    np.testing.assert_allclose([frame.time for frame in open_recording(folder)], np.arange(100) / 10, atol=1e-3)
    assert [event.label for event in edge_pad.watch(colours, folder, hold=2.5, max_age=0.5)] == ["red", "green", "red"]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_ts_file_is_damaged_by_a_hole_and_not_by_a_new_start(write_clip, noise, tmp_path, caplog):
    path = write_clip(tmp_path / "clip.ts", noise)
    content = path.read_bytes()
    path.write_bytes(content * 2)
    assert len(list(Video(path))) == 100
    assert not caplog.text
    middle = len(content) // 188 // 2 * 188
    path.write_bytes(content[:middle] + content[middle + 3 * 188 :])
    list(Video(path))
    assert "is damaged" in caplog.text
