"""Pictures that are decoded on demand are the very ones that decoding everything in order gives."""

import numpy as np
import pytest

from edge_pad._sources import HeldPicture, Source, Video, groups
from edge_pad._sources.decoder import opened
from edge_pad._sources.frame import Broken
from edge_pad._sources.packets import LiveDecoding

from .encodings import ENCODINGS, encoded, in_order

av = pytest.importorskip("av")


def assert_same(frames, expected, order):
    assert len(frames) == len(expected)
    for number in order:
        np.testing.assert_array_equal(frames[number].planes()[0], expected[number], err_msg=f"frame {number}")


@pytest.mark.parametrize("container", ["mp4", "ts", "bare"])
@pytest.mark.parametrize("kind", ENCODINGS)
def test_any_picture_is_right_in_any_order(tmp_path, kind, container, decoded):
    codec, options, can_wait = ENCODINGS[kind]
    suffix = container if container != "bare" else {"libx264": "h264", "libx265": "hevc", "mpeg4": "avi"}[codec]
    path = encoded(tmp_path / f"clip.{suffix}", codec, options)
    frames, expected = list(Video(path)), in_order(path)
    if can_wait is not None:
        assert (len(decoded) < 6) == can_wait
    np.testing.assert_allclose(np.diff([frame.time for frame in frames]), 0.1, atol=1e-4)
    assert_same(frames, expected, np.random.default_rng(0).permutation(60))
    for number, frame in enumerate(Video(path)):  # as a stream asks: some of them, while the file is being read
        if number % 7 in (2, 3):
            np.testing.assert_array_equal(frame.planes()[0], expected[number])


@pytest.mark.parametrize("kind", ["plain", "B-frames", "H.265 with B-frames"])
def test_asking_for_every_picture_decodes_each_packet_once(tmp_path, kind, decoded):
    for frame in Video(encoded(tmp_path / "clip.mp4", *ENCODINGS[kind][:2])):
        frame.planes()
    assert len(decoded) == 60


@pytest.mark.parametrize("limit", [("MOST_PACKETS", 7), ("MOST_BYTES", 1500)])
@pytest.mark.parametrize("kind", ["uneven groups", "B-frames"])
def test_a_group_past_the_cap_is_decoded_as_it_comes(tmp_path, monkeypatch, kind, limit):
    monkeypatch.setattr(groups, *limit)
    path = encoded(tmp_path / "clip.mkv", *ENCODINGS[kind][:2])
    frames = list(Video(path))
    held = [frame.picture for frame in frames if isinstance(frame.picture, HeldPicture)]
    assert 0 < len(held) < 60
    assert all(len(one.group.sizes) <= groups.MOST_PACKETS for one in held)
    assert all(sum(one.group.sizes[:-1]) <= groups.MOST_BYTES for one in held)
    assert_same(frames, in_order(path), range(59, -1, -1))


@pytest.mark.parametrize("kind", ["plain", "H.265"])
def test_lost_packets_spoil_only_their_own_group(tmp_path, kind):
    whole, lossy = encoded(tmp_path / "whole.mkv", *ENCODINGS[kind][:2]), tmp_path / "lossy.mkv"
    with av.open(str(whole)) as source, av.open(str(lossy), "w") as output:
        stream, packets = output.add_stream_from_template(source.streams.video[0]), list(source.demux(video=0))[:-1]
        keys = [number for number, packet in enumerate(packets) if packet.is_keyframe]
        for number, packet in enumerate(packets):
            if number not in (keys[1] + 2, keys[1] + 3):
                packet.stream = stream
                output.mux(packet)
    shown, expected = {round(frame.time * 10): frame for frame in Video(lossy)}, in_order(whole)
    for number in sorted(shown, reverse=True):
        is_same = np.array_equal(shown[number].planes()[0], expected[number])
        assert is_same or keys[1] + 2 < number < keys[2]
    assert len(shown) == 58


@pytest.mark.parametrize("encoding", [ENCODINGS["B-frames"][:2], ("mjpeg", {})], ids=["H.264", "MJPEG"])
def test_thinning_a_file_saves_decoding_and_its_frames_are_counted(tmp_path, encoding, decoded):
    source = Source(str(encoded(tmp_path / "clip.mkv", *encoding, count=120)), max_fps=0.25)
    frames = [frame for frame in source if frame.rgb().any()]
    assert ([frame.time for frame in frames], source.count) == ([0, 4, 8], 3)
    assert len(decoded) < 30


def live_pictures(path):
    with opened(str(path), {}) as decoder:
        return list(filter(None, LiveDecoding("camera").pictures(decoder, lambda: 0.0, comes_in_bursts=True)))


def test_a_live_stream_may_keep_its_key_frame_waiting_but_not_its_picture(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_pad._sources.packets.LONGEST_BLANK", 0.3)
    path = encoded(tmp_path / "clip.ts", *ENCODINGS["plain"][:2], count=16)
    content = path.read_bytes()
    with av.open(str(path)) as container:
        second = list(container.demux(video=0))[1].pos
    path.write_bytes(content[second:])  # the next key frame comes after 1.1 seconds
    assert len(live_pictures(path)) == 4
    path.write_bytes(content)
    monkeypatch.setattr("edge_pad._sources.decoder.Codec.decode", lambda *_: [])
    with pytest.raises(Broken, match="nothing that can be decoded"):
        live_pictures(path)


def test_new_parameters_that_only_the_container_holds_are_not_skipped(tmp_path):
    """FLV states them in a header of their own, where two recordings were joined."""
    parts = [encoded(tmp_path / f"{coder}.flv", "libx264", {"g": "12", "bf": "0", "coder": coder}) for coder in "01"]
    (tmp_path / "joined.flv").write_bytes(parts[0].read_bytes() + parts[1].read_bytes()[13:])
    assert_same(list(Video(tmp_path / "joined.flv")), in_order(parts[0]) + in_order(parts[1]), range(119, -1, -7))
