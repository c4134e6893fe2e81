"""Pictures go into a detector's tensor as the usual scripts put them there."""

import numpy as np
import pytest
from PIL import Image

from edge_pad._base import EdgePadError
from edge_pad._format import Input
from edge_pad._input import as_pixels, bind_picture, to_raw

cv2 = pytest.importorskip("cv2")


def usual_letterbox(picture, rows, columns, align):
    ratio = min(rows / picture.shape[0], columns / picture.shape[1])
    height, width = (max(1, (round if align == "centre" else int)(side * ratio)) for side in picture.shape[:2])
    top, left = (round((rows - height) / 2 - 0.1), round((columns - width) / 2 - 0.1)) if align == "centre" else (0, 0)
    canvas = np.full((rows, columns, 3), 114, np.uint8)
    canvas[top : top + height, left : left + width] = cv2.resize(picture, (width, height))
    return canvas, (top, left, height, width)


@pytest.mark.parametrize("align", ["centre", "corner"])
@pytest.mark.parametrize(
    ("dtype", "scale", "zero", "planar"), [("f4", 1, 0, True), ("f4", 1, 0, False), ("i1", 1 / 255, -128, False)]
)
def test_a_letterbox_is_the_usual_scripts_to_the_bit(align, dtype, scale, zero, planar):
    rng = np.random.default_rng(0)
    spec = Input((48, 64, 3), (0.0,), (255.0,), "letterbox", True, "bilinear", planar, padding=114, align=align)
    tensor = np.zeros((1, *spec.tensor_shape), dtype)
    fill = bind_picture(spec, tensor, scale, zero)
    for _ in range(12):
        picture = rng.integers(0, 256, (*rng.integers(5, 200, 2), 3), np.uint8)
        expected, place = usual_letterbox(picture[..., ::-1].copy(), 48, 64, align)
        assert fill(picture) == place
        found = tensor[0].transpose(1, 2, 0) if planar else tensor[0]
        assert np.array_equal(np.rint((found.astype(float) - zero) * scale * 255), expected)
        assert np.array_equal(to_raw(picture, spec), expected)


@pytest.mark.parametrize("filter", ["smooth", "bilinear"])
def test_a_crop_share_keeps_the_middle(filter):
    picture = np.zeros((80, 120, 3), np.uint8)
    picture[10:70, 30:90] = 200
    spec = Input((20, 20, 3), resize="crop", filter=filter, crop_share=0.7)
    assert to_raw(picture, spec).min() == to_raw(Image.fromarray(picture), spec).min() == 200


def test_any_picture_comes_out_whole_and_in_rgb(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    Image.fromarray(picture).save(tmp_path / "a.png")
    for found in (as_pixels(tmp_path / "a.png"), as_pixels(picture[..., ::-1], bgr=True), as_pixels(picture)):
        assert np.array_equal(found, picture)
    assert as_pixels(picture[..., 0]).shape == (30, 40, 3)
    with pytest.raises(EdgePadError, match="must be uint8"):
        as_pixels(picture / 255)


def test_a_grey_model_gets_opencvs_grey():
    picture = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)
    spec = Input((32, 32, 1), resize="letterbox", filter="bilinear", channels_first=True, padding=114)
    tensor = np.zeros((1, 1, 32, 32), np.float32)
    expected, place = usual_letterbox(picture, 32, 32, "centre")
    assert bind_picture(spec, tensor)(picture, True) == place
    np.testing.assert_allclose(tensor[0, 0], cv2.cvtColor(expected, cv2.COLOR_BGR2GRAY), atol=1)
