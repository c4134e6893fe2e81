"""What a parking space's camera might see on a bad day, made from its own pictures."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageFilter

_Change = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _blurred(picture: np.ndarray, part: float) -> np.ndarray:
    return np.asarray(Image.fromarray(picture).filter(ImageFilter.GaussianBlur(part * picture.shape[1])))


def _smooth(picture: np.ndarray, rng: np.random.Generator, bumps: int) -> np.ndarray:
    """Values from about 0 to 1 that change slowly over the picture."""
    coarse = Image.fromarray(rng.random((bumps, bumps), np.float32))
    return np.asarray(coarse.resize(picture.shape[1::-1], Image.Resampling.BICUBIC))[..., None]


def _moved(picture: np.ndarray, rng: np.random.Generator, degrees: float, part: float) -> np.ndarray:
    """Turned and shifted. What comes into view mirrors the picture, so it is still the same car park."""
    height, width = picture.shape[:2]
    wide = Image.fromarray(np.pad(picture, ((height, height), (width, width), (0, 0)), mode="reflect"))
    turn, across, down = rng.choice([-1, 1], 3)
    left, top = int(width * (1 + across * part)), int(height * (1 + down * part))
    turned = wide.rotate(turn * degrees, Image.Resampling.BILINEAR)
    return np.asarray(turned)[top : top + height, left : left + width]


LIGHT: Sequence[_Change] = (
    lambda x, rng: 0.35 * x + rng.normal(0, 2, x.shape),  # dusk
    lambda x, rng: 1.6 * x,  # glare
    lambda x, rng: x * [1.15, 0.95, 0.65],  # a street lamp
    lambda x, rng: 0.7 * x.mean(2, keepdims=True) + rng.normal(0, 3, (*x.shape[:2], 1)) + 0.0 * x,  # night mode
    lambda x, rng: 0.55 * x + 85,  # fog
    lambda x, rng: x * np.clip(12 * _smooth(x, rng, 4) - 5.2, 0.5, 1.2),  # hard shadows
    lambda x, rng: _blurred(x, 1 / 120),  # a wet lens
    lambda x, rng: _moved(x, rng, 3, 0.06),  # wind
)
COVERS: Sequence[_Change] = (
    lambda x, rng: 0 * x,
    lambda x, rng: 0.03 * x + rng.normal(6, 3, x.shape),  # a cloth
    lambda x, rng: rng.normal(rng.uniform(80, 170), 1.5, x.shape),  # grey tape
    lambda x, rng: rng.normal(250, 1, x.shape),  # snow
    lambda x, rng: _blurred(x, 1 / 10),  # frost
    lambda x, rng: (0.4 + 0.6 * _smooth(x, rng, 2)) * [200, 130, 110] + rng.normal(0, 2, x.shape),  # a hand
)
TURNS: Sequence[_Change] = (lambda x, rng: _moved(x, rng, 10, 0.45),)


def changed(pictures: Sequence[np.ndarray], changes: Sequence[_Change]) -> list[np.ndarray]:
    """Each picture with one of the changes, in turn."""
    rng = np.random.default_rng(0)
    results = (changes[number % len(changes)](picture, rng) for number, picture in enumerate(pictures))
    return [np.clip(result, 0, 255).astype(np.uint8) for result in results]
