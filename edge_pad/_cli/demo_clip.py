"""The demo's clip: a noisy camera over a belt, which brings one garment after another and stops for each."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from edge_pad._sources import BgrPicture, Frame

RATE = 25  # frames a second

_SIDE = 336
_MOVING, _STILL = 10, 115  # frames for each garment
_NOISE = 5  # grey levels


def draw_clip(garments: Sequence[np.ndarray]) -> Iterator[Frame]:
    """`garments` are small grey pictures."""
    rng = np.random.default_rng(0)
    pictures = [Image.fromarray(np.squeeze(small)).resize((_SIDE, _SIDE)).convert("RGB") for small in garments]
    belt = np.minimum(np.hstack([np.zeros((_SIDE, _SIDE, 3), np.uint8), *map(np.asarray, pictures)]), 255 - _NOISE)
    grain = rng.integers(0, _NOISE, (2 * _SIDE, 2 * _SIDE, 3), np.uint8, endpoint=True)
    for number in range(len(garments) * (_MOVING + _STILL)):
        garment, step = divmod(number, _MOVING + _STILL)
        left = round(_SIDE * (garment + min(step / _MOVING, 1)))
        y, x = rng.integers(0, _SIDE, 2)
        pixels = belt[:, left : left + _SIDE] + grain[y : y + _SIDE, x : x + _SIDE]
        yield Frame(number, number / RATE, BgrPicture(pixels))
