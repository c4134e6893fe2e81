"""A picture is read as a player shows it."""

import concurrent.futures
import math
import struct
import subprocess
from fractions import Fraction

import numpy as np
import pytest

from edge_pad._sources import Region, Video

av = pytest.importorskip("av")

ORANGE = (220, 120, 20)
UPRIGHT = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)


@pytest.fixture
def picture():
    pixels = np.zeros((50, 70, 3), np.uint8)  # a width that makes the decoder pad its rows
    pixels[10:30, 20:60] = ORANGE
    return pixels


def write(path, frame, codec="libx264", **settings):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options={"qp": "0"})
        for name, value in {"width": frame.width, "height": frame.height, **settings}.items():
            setattr(stream.codec_context, name, value)
        container.mux([*stream.encode(frame), *stream.encode()])
    return path


def with_matrix(path, a, b, c, d):
    """In the track's header, which follows the movie's."""
    before, _, after = path.read_bytes().rpartition(UPRIGHT)
    matrix = struct.pack(">9i", *(round(value * 65536) for value in (a, b, 0, c, d, 0, 0, 0)), 1 << 30)
    path.write_bytes(before + matrix + after)
    return path


def first(path):
    return next(iter(Video(path)))


def assert_regions_agree(frame):
    """What is orange in the shown picture is so in each plane, and what is black is black."""
    rows, columns = np.nonzero(frame.rgb()[..., 0] > 180)
    inside = Region(columns.min() + 4, rows.min() + 4, np.ptp(columns) - 7, np.ptp(rows) - 7)
    part = frame.within(inside)
    assert part.rgb().shape[:2] == part.size[::-1]
    assert np.abs(part.rgb().astype(int) - ORANGE).max() < 12
    for plane, whole in zip(part.planes(), frame.planes(), strict=True):
        assert np.ptp(plane, axis=(0, 1)).max() < 12 < np.abs(plane[0, 0] - whole[0, 0].astype(int)).max()


@pytest.mark.parametrize(
    ("codec", "pixels"),
    [("libx264", "yuv420p"), ("ffv1", "yuv420p10le"), ("rawvideo", "yuyv422"), ("rawvideo", "nv12"), ("png", "rgb24")],
)
def test_colours_planes_and_regions_agree_with_the_picture(write_clip, picture, tmp_path, codec, pixels):
    frame = first(write_clip(tmp_path / "clip.avi", [picture] * 3, codec, pixels=pixels))
    assert np.abs(frame.rgb().astype(int) - picture).mean() < 4
    assert_regions_agree(frame)


@pytest.mark.parametrize("aspect", [1, 2, Fraction(4, 5)])
@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1), (-1, -1)])
@pytest.mark.parametrize("transposed", [False, True])
def test_the_pixels_shape_and_every_turn_and_mirror(picture, tmp_path, aspect, signs, transposed):
    path = write(tmp_path / "clip.mp4", av.VideoFrame.from_ndarray(picture), sample_aspect_ratio=Fraction(aspect))
    across, down = signs
    frame = first(with_matrix(path, *((0, down, across, 0) if transposed else (across, 0, 0, down))))
    stretched = picture[:, ((np.arange(int(70 * aspect)) + 0.5) / float(aspect)).astype(int)]
    expected = (stretched.swapaxes(0, 1) if transposed else stretched)[::down, ::across]
    assert np.abs(frame.rgb().astype(int) - expected).mean() < 5
    assert_regions_agree(frame)


def test_a_matrix_that_scales_stretches_the_picture(picture, tmp_path):
    assert first(with_matrix(write(tmp_path / "a.mp4", av.VideoFrame.from_ndarray(picture)), 2, 0, 0, 1)).size == (
        140,
        50,
    )


@pytest.mark.native
@pytest.mark.parametrize("degrees", [90, 180, 270, 20, -30])
def test_a_turned_video_is_what_ffmpeg_shows(require, picture, tmp_path, degrees):
    require("ffmpeg")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    path = with_matrix(write(tmp_path / "clip.mp4", av.VideoFrame.from_ndarray(picture)), cos, sin, -sin, cos)
    command = ["ffmpeg", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    shown = np.frombuffer(subprocess.run(command, check=True, capture_output=True).stdout, np.uint8)
    assert np.abs(first(path).rgb().ravel().astype(int) - shown).mean() < 5


@pytest.mark.parametrize("pixels", ["yuv444p", "yuv420p10le"])
@pytest.mark.parametrize(
    ("matrix", "coded"),
    [(1, (131, 78, 174)), (6, (135, 69, 179)), (8, (119, 128, 216)), (10, (136, 72, 173)), (14, (149, 51, 252))],
    ids=["BT.709", "BT.601", "YCgCo", "BT.2020 CL", "ICtCp"],
)
def test_each_colour_matrix_gives_the_colour_that_was_coded(tmp_path, pixels, matrix, coded):
    planes = np.broadcast_to(np.array(coded, np.uint8)[:, None, None], (3, 32, 32)).copy()
    frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
    shown = first(write(tmp_path / "clip.mkv", frame, pix_fmt=pixels, colorspace=matrix))
    assert np.abs(shown.rgb().mean((0, 1)) - ORANGE).max() < 12
    assert [plane[0, 0] for plane in shown.planes()] == pytest.approx(coded, abs=1)


@pytest.mark.native
@pytest.mark.parametrize("curve", ["smpte2084", "arib-std-b67"])
def test_hdr_looks_like_the_ordinary_picture_that_it_was_made_from(require, picture, tmp_path, curve):
    require("ffmpeg")
    picture[:, :20] = np.linspace(0, 220, 50)[:, None, None]
    to_hdr = f"format=gbrpf32le,zscale=tin=709:pin=709:t={curve}:p=2020:m=2020_ncl:r=tv:npl=203,format=yuv444p10le"
    command = f"ffmpeg -f rawvideo -pix_fmt rgb24 -s 70x50 -i - -vf {to_hdr} -c:v ffv1".split()
    subprocess.run([*command, tmp_path / "hdr.mkv"], input=picture.tobytes(), check=True, capture_output=True)
    assert np.abs(first(tmp_path / "hdr.mkv").rgb().astype(int) - picture)[10:30].mean() < 10


@pytest.mark.skipif(not hasattr(av.CodecContext, "coded_side_data"), reason="this PyAV does not tell them")
def test_margins_that_the_container_hides_are_cut_off(picture, tmp_path):
    path = write(tmp_path / "clip.mkv", av.VideoFrame.from_ndarray(picture), color_range=1)
    content = path.read_bytes()
    start = content.index(b"\x55\xb0\x84")  # the element for colour, whose place PixelCropLeft takes
    path.write_bytes(content[:start] + b"\x54\xcc\x84\0\0\0\x0a" + content[start + 7 :])
    assert np.abs(first(path).rgb().astype(int) - picture[:, 10:]).mean() < 4
    assert_regions_agree(first(path))


def test_threads_share_frames_and_their_conversion(write_clip, noise, tmp_path):
    video = Video(write_clip(tmp_path / "clip.mp4", noise))
    frames = [frame for frame in video for _ in range(4)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda frame: frame.rgb(), frames))
    assert all(np.array_equal(frame.rgb(), pixels) for frame, pixels in zip(video, shared[::4], strict=True))
    assert len({id(pixels) for pixels in shared}) == len(noise)
