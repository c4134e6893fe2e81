"""Pictures of nothing. What a model's features share on them, they share on any picture, so it says nothing."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

CLUTTERED = 8  # they come first; more changed nothing that was measured
_BLANK = (0, 128, 255)
_SIDE = 224


def _clutter(seed: int) -> Image.Image:
    """Overlapping shapes, few large and many small. Their statistics are close to those of photographs."""
    rng = np.random.default_rng(seed)
    ground, contrast, count = rng.uniform(40, 210, 3), rng.uniform(20, 80), int(10 ** rng.uniform(1.3, 3))
    image = Image.new("RGB", (_SIDE, _SIDE), tuple(ground.astype(int).tolist()))
    draw = ImageDraw.Draw(image)
    for size in np.sort(0.6 * _SIDE * (count * rng.random(count)) ** -0.6)[::-1]:
        colour = np.clip(ground + rng.normal(0, contrast) + rng.normal(0, contrast / 3, 3), 0, 255)
        fill, middle = tuple(colour.astype(int).tolist()), rng.uniform(0, _SIDE, 2)
        if rng.random() < 0.5:
            draw.polygon((middle + rng.normal(0, size, (4, 2))).ravel().tolist(), fill)
        else:
            radii = size * rng.uniform(0.3, 1, 2)
            draw.ellipse([*(middle - radii), *(middle + radii)], fill)
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))


def pictures_of_nothing() -> list[Image.Image]:
    return [*map(_clutter, range(CLUTTERED)), *(Image.new("RGB", (_SIDE, _SIDE), (grey,) * 3) for grey in _BLANK)]
