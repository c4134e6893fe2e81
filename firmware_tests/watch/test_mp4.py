"""Packets that are copied into an MP4 give the very pictures that they gave, in order and at their pace."""

import io

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad._sources import Coding, mp4_of
from edge_pad._sources.decoder import opened

from .encodings import ENCODINGS, encoded, in_order

av = pytest.importorskip("av")


def part(path, start=0, end=None):
    with opened(str(path), {}) as decoder:
        return Coding(decoder), [packet for packet in decoder.container.demux(decoder.stream) if packet.size][start:end]


def played(content):
    with av.open(io.BytesIO(content)) as container:
        frames = list(container.decode(video=0))
        assert container.streams.video[0].codec_tag in ("avc1", "hvc1")
    return [frame.to_ndarray()[: frame.height] for frame in frames], [frame.time for frame in frames]


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "bare"])
@pytest.mark.parametrize("kind", ["plain", "B-frames", "open groups", "H.265", "H.265 with open groups"])
def test_a_clip_starts_at_a_key_frame_and_goes_on_into_the_next_file(tmp_path, kind, suffix):
    codec, options, _ = ENCODINGS[kind]
    suffix = suffix.replace("bare", "h264" if codec == "libx264" else "hevc")
    path = encoded(tmp_path / f"video.{suffix}", codec, options, count=36)
    whole, (pictures, times) = in_order(path), played(mp4_of([part(path, start=3), part(path)]))
    assert 36 + 20 <= len(pictures) < 36 + 33
    assert np.array_equal(pictures, (whole + whole)[-len(pictures) :])
    assert times == pytest.approx(np.arange(len(pictures)) / 10)


def test_uneven_times_are_kept_and_a_jump_of_the_stamps_is_not(tmp_path):
    coding, packets = part(encoded(tmp_path / "video.mp4", *ENCODINGS["plain"][:2], count=15))
    for index, packet in enumerate(packets):
        packet.pts += round((0.5 * (index >= 3) + 900 * (index >= 6) - 5000 * (index >= 12)) / coding.unit)
    assert played(mp4_of([(coding, packets)]))[1] == pytest.approx([n / 10 + 0.5 * (n >= 3) for n in range(15)])


def test_a_clip_ends_where_the_coding_changes_and_other_codecs_are_refused(tmp_path):
    paths = [encoded(tmp_path / f"{kind}.mp4", *ENCODINGS[kind][:2], count=12) for kind in ("plain", "H.265", "MPEG-4")]
    assert len(played(mp4_of(map(part, paths[:2])))[0]) == 12
    with pytest.raises(EdgePadError, match="this is mpeg4"):
        part(paths[2])
    with pytest.raises(EdgePadError, match="no key frame"):
        mp4_of([part(paths[0], start=1)])
