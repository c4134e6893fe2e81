"""The fast filters and their NumPy twins, against OpenCV and Pillow."""

import numpy as np
import pytest
from PIL import Image

from edge_pad._base import COMPILED
from edge_pad._format import Input
from edge_pad._input import filters, resize
from edge_pad._input.resize import resized, resized_array

FILTERS = ("smooth", "bilinear", "pillow")
FITS = ("squash", "crop", "letterbox")


def use_twins(monkeypatch):
    resize._resizer.cache_clear()
    for name in ("_smooth", "_bilinear"):
        monkeypatch.setattr(filters, name, getattr(filters, f"{name}_numpy"))


@pytest.fixture(autouse=True)
def forget_the_resizers():
    yield
    resize._resizer.cache_clear()


def case(seed):
    """Noise, which is the hardest picture for a filter, and a size to bring it to."""
    rng = np.random.default_rng(seed)
    size = rng.integers(1, [4, 60, 400][seed % 3], 2)
    return rng.integers(0, 256, (*size, 3), np.uint8), tuple(rng.integers(2, 50, 2).tolist())


@pytest.mark.parametrize("seed", range(30))
def test_bilinear_is_opencvs_to_the_bit(seed):
    cv2 = pytest.importorskip("cv2")
    picture, size = case(seed)
    ours = resized_array(picture, Input((*size, 3), resize="squash", filter="bilinear")).astype(int)
    difference = np.abs(ours - cv2.resize(picture, size[::-1]))
    assert difference.max() <= (0 if min(np.subtract(picture.shape[:2], size)) >= 0 else 1)


@pytest.mark.parametrize("seed", range(12))
def test_bilinear_samples_at_half_pixel_centres_as_tensorflow_does(seed):
    picture, size = case(seed)
    expected = picture.astype(float)
    for axis, count in enumerate(size):
        length = picture.shape[axis]
        places = (np.arange(count) + 0.5) * length / count - 0.5
        expected = np.apply_along_axis(lambda v, p=places: np.interp(p, np.arange(len(v)), v), axis, expected)
    assert np.abs(resized_array(picture, Input((*size, 3), resize="squash", filter="bilinear")) - expected).max() < 1


@pytest.mark.parametrize("seed", range(27))
def test_smooth_is_close_to_pillow(seed):
    picture, size = case(seed)
    ours, pillows = (resized_array(picture, Input((*size, 3), resize=FITS[seed // 9], filter=f)) for f in FILTERS[::2])
    difference = np.abs(ours.astype(int) - pillows)
    assert difference.max() <= 3
    assert difference.mean() < 0.6


@pytest.mark.skipif(not COMPILED, reason="needs Numba")
@pytest.mark.parametrize("seed", range(36))
def test_the_twins_agree_to_the_bit(seed, monkeypatch):
    picture, size = case(seed)
    picture = [picture, picture[..., 0].copy(), np.dstack([picture, picture[..., :1]])][seed // 12]
    spec = Input((*size, 3), resize=FITS[seed // 3 % 3], filter=FILTERS[seed % 2])
    compiled = resized_array(picture, spec, bgr=seed % 4 < 2)
    use_twins(monkeypatch)
    assert np.array_equal(resized_array(picture, spec, bgr=seed % 4 < 2), compiled)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize("shape", [(20, 24, 3), (20, 24, 1), (20, 24)])
def test_every_layout_and_channel_order_gives_the_same_picture(filter, shape):
    picture = np.random.default_rng(0).integers(0, 256, (90, 131, 3), np.uint8)
    spec = Input(shape, resize="crop", filter=filter)
    expected = resized_array(picture, spec)
    assert expected.shape == shape
    read_only = np.frombuffer(picture.tobytes(), np.uint8).reshape(picture.shape)
    with_alpha = np.dstack([picture, picture[..., :1]])
    views = [read_only, with_alpha, with_alpha[..., :3], np.pad(picture, ((2, 2), (3, 3), (0, 0)))[2:-2, 3:-3]]
    views += [picture[..., ::-1].copy()[..., ::-1], picture[::-1].copy()[::-1], np.asfortranarray(picture)]
    views += [picture.repeat(2, 1)[:, ::2], with_alpha[..., [2, 1, 0, 3]].copy()[..., 2::-1]]
    for view in views:
        assert np.array_equal(resized_array(view, spec), expected)
    assert np.array_equal(resized_array(picture[..., ::-1].copy(), spec, bgr=True), expected)
    grey = picture[..., 1]
    assert np.array_equal(resized_array(grey, spec), resized_array(np.dstack([grey] * 3), spec))
    if shape[2:] == (3,):
        wants_bgr = Input(shape, resize="crop", bgr=True, filter=filter)
        assert np.array_equal(resized_array(picture, wants_bgr), expected[..., ::-1])
        assert np.array_equal(resized(Image.fromarray(picture), wants_bgr), expected)


def test_smooth_does_not_alias():
    stripes = np.tile(np.array([0, 255], np.uint8), (1080, 960))
    assert np.ptp(resized_array(stripes, Input((224, 224, 1), resize="squash", filter="smooth"))[:, 1:-1]) <= 8
