"""The demo's clip: a noisy camera over a belt, which brings one garment after another and stops for each."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from edge_pad._sources import BgrPicture, Frame, import_av

RATE = 25  # frames a second
SIDE = 336  # pixels, for each garment

_MOVING, _STILL = 10, 115  # frames for each garment
_NOISE = 5  # grey levels
_THINNING = 5  # the page's clip has every fifth frame, so it is written in a second or two


class DrawnClip:
    """A `Recording` that needs no decoder. `garments` are small grey pictures."""

    name, rate = "belt", RATE

    def __init__(self, garments: Sequence[np.ndarray]) -> None:
        pictures = [Image.fromarray(np.squeeze(small)).resize((SIDE, SIDE)).convert("RGB") for small in garments]
        belt = np.hstack([np.zeros((SIDE, SIDE, 3), np.uint8), *map(np.asarray, pictures)])
        self._belt, self.count = np.minimum(belt, 255 - _NOISE), len(garments) * (_MOVING + _STILL)

    def __iter__(self) -> Iterator[Frame]:
        rng = np.random.default_rng(0)
        grain = rng.integers(0, _NOISE, (2 * SIDE, 2 * SIDE, 3), np.uint8, endpoint=True)
        for number in range(self.count):
            garment, step = divmod(number, _MOVING + _STILL)
            left = round(SIDE * (garment + min(step / _MOVING, 1)))
            y, x = rng.integers(0, SIDE, 2)
            pixels = self._belt[:, left : left + SIDE] + grain[y : y + SIDE, x : x + SIDE]
            yield Frame(number, number / RATE, BgrPicture(pixels))


def write_clip(path: Path, garments: Sequence[np.ndarray]) -> None:
    """For the page: two belts side by side, which move in turn."""
    av, half = import_av(), len(garments) // 2
    left = islice(DrawnClip(garments[:half]), 0, None, _THINNING)
    right = islice(DrawnClip(garments[half:]), _STILL // 2, None, _THINNING)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", RATE // _THINNING, width=2 * SIDE, height=SIDE, bit_rate=1_000_000)
        for frames in zip(left, right, strict=False):
            pixels = np.hstack([frame.rgb() for frame in frames])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
