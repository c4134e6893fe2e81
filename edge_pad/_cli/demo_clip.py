"""The demo's clip: a noisy camera over a belt, which brings one garment after another and stops for each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

RATE = 25  # frames a second

_SIDE = 336
_MOVING, _STILL = 10, 115  # frames for each garment
_NOISE = 5  # grey levels


@dataclass(frozen=True)
class Drawn:
    time: float
    pixels: np.ndarray

    @property
    def luma(self) -> np.ndarray:
        return self.pixels[..., 1]

    def rgb(self) -> np.ndarray:
        return self.pixels


def draw_clip(garments: Sequence[np.ndarray]) -> Iterator[Drawn]:
    """`garments` are small grey pictures."""
    rng = np.random.default_rng(0)
    pictures = [Image.fromarray(np.squeeze(small)).resize((_SIDE, _SIDE)).convert("RGB") for small in garments]
    belt = np.minimum(np.hstack([np.zeros((_SIDE, _SIDE, 3), np.uint8), *map(np.asarray, pictures)]), 255 - _NOISE)
    grain = rng.integers(0, _NOISE, (2 * _SIDE, 2 * _SIDE, 3), np.uint8, endpoint=True)
    for number in range(len(garments) * (_MOVING + _STILL)):
        garment, step = divmod(number, _MOVING + _STILL)
        left = round(_SIDE * (garment + min(step / _MOVING, 1)))
        y, x = rng.integers(0, _SIDE, 2)
        yield Drawn(number / RATE, belt[:, left : left + _SIDE] + grain[y : y + _SIDE, x : x + _SIDE])
