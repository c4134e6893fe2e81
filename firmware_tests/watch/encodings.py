"""Small clips in each of the ways that encoders arrange their frames."""

import numpy as np
import pytest

X265 = "log-level=none:pools=none:frame-threads=1:keyint=12:min-keyint=12:"
ENCODINGS = {  # the encoder, its options, and whether most pictures can wait
    "plain": ("libx264", {"g": "12", "bf": "0"}, True),
    "B-frames": ("libx264", {"g": "12", "x264-params": "bframes=3:b-adapt=0"}, True),
    "uneven groups": ("libx264", {"x264-params": "keyint=25:min-keyint=1:scenecut=90:bframes=0"}, True),
    "open groups": ("libx264", {"g": "10", "x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}, None),
    "intra refresh": ("libx264", {"g": "12", "x264-params": "intra-refresh=1:bframes=0"}, None),
    "interlaced": ("libx264", {"g": "12", "x264-params": "interlaced=1"}, False),
    "H.265": ("libx265", {"x265-params": X265 + "bframes=0"}, True),
    "H.265 with B-frames": ("libx265", {"x265-params": X265 + "no-open-gop=1:b-adapt=0"}, True),
    "H.265 with open groups": ("libx265", {"x265-params": X265 + "open-gop=1:b-adapt=0"}, None),
    "MPEG-4": ("mpeg4", {"g": "12", "bf": "2"}, False),
}


def encoded(path, codec, options, count=60):
    """A texture that slides, and jumps twice."""
    texture = np.random.default_rng(0).integers(0, 256, (8, 64, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options=options)
        stream.width, stream.height, stream.pix_fmt = 96, 64, "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(count):
            left = number + 150 * ((number > 16) + (number > 23))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(texture[:, left : left + 96].copy(), "rgb24")))
        container.mux(stream.encode())
    return path


def in_order(path):
    with pytest.importorskip("av").open(str(path)) as container:
        return [frame.to_ndarray()[: frame.height] for frame in container.decode(video=0)]
