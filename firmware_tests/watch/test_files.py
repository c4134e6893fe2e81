import itertools
import subprocess

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad._sources import Video, is_video

KINDS = {
    "clip.mp4": {"options": {"movflags": "faststart"}},
    "clip.mkv": {},
    "clip.avi": {"codec": "mjpeg", "pixels": "yuvj422p"},
    "clip.flv": {"codec": "flv"},
}


@pytest.mark.parametrize("name", [*KINDS, "clip.ts", "clip.h264", "CLIP 1: a.MOV"])
def test_a_whole_file_gives_every_frame_at_its_time_and_no_warning(write_clip, noise, tmp_path, caplog, name):
    video = Video(write_clip(tmp_path / name, noise, **KINDS.get(name, {})))
    frames = list(video)
    assert is_video(tmp_path / name)
    assert (video.count, [frame.number for frame in frames]) == (50, list(range(50)))
    assert video.rate == 10
    np.testing.assert_allclose([frame.time for frame in frames], np.arange(50) / 10)
    assert not caplog.text


@pytest.mark.parametrize("name", KINDS)
def test_a_file_that_is_cut_short_says_so_wherever_the_cut_is(write_clip, noise, tmp_path, caplog, name):
    path = write_clip(tmp_path / name, noise, **KINDS[name])
    content = path.read_bytes()
    for share in np.random.default_rng(0).uniform(0.2, 0.9, 6):
        path.write_bytes(content[: int(share * len(content))])
        caplog.clear()
        count = sum(1 for _ in Video(path))
        assert 0 < count < 50
        assert f"cut short: it ends after {count} frames" in caplog.text


def test_damaged_files_give_frames_or_a_clear_error(write_clip, noise, tmp_path):
    rng, outcomes = np.random.default_rng(0), set()
    for name, options in KINDS.items():
        path = write_clip(tmp_path / name, noise[:10], **options)
        content = np.fromfile(path, np.uint8)
        for reach in np.geomspace(20, len(content), 15).astype(int):
            damaged = content.copy()
            damaged[rng.integers(0, reach, 20)] = rng.integers(0, 256, 20)
            damaged.tofile(path)
            try:
                assert all(frame.rgb().shape[:2] == frame.size[::-1] for frame in Video(path))
                outcomes.add("frames")
            except EdgePadError as error:
                assert name in str(error)
                outcomes.add("error")
    assert outcomes == {"frames", "error"}


@pytest.mark.parametrize("content", [b"", b"not a video\n" * 99])
def test_a_file_that_is_no_video_is_refused(write_clip, tmp_path, content):
    (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(EdgePadError, match="whole video file"):
        list(Video(tmp_path / "clip.mp4"))


def test_a_file_that_starts_between_key_frames_is_counted_right(write_clip, noise, tmp_path):
    path = write_clip(tmp_path / "clip.ts", noise)
    content = path.read_bytes()
    path.write_bytes(content[len(content) // 188 // 25 * 188 :])
    assert Video(path).count == len(list(Video(path))) < 50


def test_a_title_in_another_encoding_does_no_harm(write_clip, noise, tmp_path):
    path = write_clip(tmp_path / "clip.mkv", noise[:3])
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert len(list(Video(path))) == 3


def test_times_keep_rising_where_two_recordings_were_joined(write_clip, noise, tmp_path):
    path = write_clip(tmp_path / "clip.ts", noise)
    path.write_bytes(path.read_bytes() * 2)
    np.testing.assert_allclose([frame.time for frame in Video(path)], np.arange(100) / 10)


@pytest.mark.native
def test_edited_files_are_read_as_ffmpeg_shows_them(require, visits, tmp_path, caplog):
    require("ffmpeg")

    def ffmpeg(*words):
        return subprocess.run(["ffmpeg", *map(str, words)], check=True, capture_output=True).stdout

    ffmpeg("-i", visits, "-bf", 3, "-frames", 10, tmp_path / "reordered.mkv")
    np.testing.assert_allclose([frame.time for frame in Video(tmp_path / "reordered.mkv")], np.arange(10) / 10)

    ffmpeg("-ss", 1.25, "-i", visits, "-t", 2, "-c", "copy", tmp_path / "trimmed.mp4")
    ffmpeg("-i", visits, "-f", "lavfi", "-i", "sine=d=9", "-c:v", "copy", "-c:a", "aac", tmp_path / "sound.mkv")
    for name, count in (("trimmed.mp4", 20), ("sound.mkv", 73)):
        times = [frame.time for frame in Video(tmp_path / name)]
        assert len(times) == count
        assert all(before < after for before, after in itertools.pairwise(times))
    assert not caplog.text

    ffmpeg("-i", visits, "-map", "0:v", "-map", "0:v", "-c", "copy", tmp_path / "two.mkv")
    assert Video(tmp_path / "two.mkv").count == 73
    assert "holds 2 video streams" in caplog.text
