"""Pictures of every depth, in every wrapping, and damaged ones."""

import io
import struct
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image

from edge_pad import EdgePadError
from edge_pad._datasets import open_samples
from edge_pad._format import Input, Pixels
from edge_pad._input import picture_input, raw_reader
from edge_pad._input.raw import to_raw
from edge_pad._input.units import warn_once

COLOUR = np.random.default_rng(0).integers(256, size=(6, 5, 3), dtype=np.uint8)
COUNTS = np.random.default_rng(0).integers(4096, size=(6, 5, 3)).astype(np.uint16)
GREY = Input((6, 5, 1), resize="squash", filter="smooth")


def encoded(array, kind="PNG"):
    file = io.BytesIO()
    Image.fromarray(array).save(file, kind)
    return file.getvalue()


def png(width, height, bits, colour_type, rows):
    """Pillow writes neither 16-bit colour, nor a header that claims more than is there."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)]
    chunks += [b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )


def deep(depth, shape=(6, 5, 1), resize="squash"):
    return Input(shape, resize=resize, pixels=Pixels(std=(255 / 4095,), depth=depth))


@pytest.mark.parametrize(("dtype", "kind"), [("u2", "PNG"), ("u2", "TIFF"), ("i4", "TIFF"), ("f4", "TIFF")])
def test_deep_pictures_keep_their_values(dtype, kind):
    values = (COUNTS[..., 0].astype(int) * {"u2": 1, "i4": -100, "f4": 0.125}[dtype]).astype(dtype)
    content, spec = encoded(values, kind), deep("float" if dtype == "f4" else "integer")
    in_a_list = next(open_samples([Image.open(io.BytesIO(content))], spec.shape).read(spec))[1]
    for raw in (to_raw(content, spec), to_raw(Image.open(io.BytesIO(content)), spec), in_a_list):
        np.testing.assert_array_equal(raw[..., 0], values)


def test_sixteen_bit_colour_keeps_its_low_bytes():
    content = png(5, 6, 16, 2, [row.astype(">u2").tobytes() for row in COUNTS])
    np.testing.assert_array_equal(to_raw(content, deep("integer", (6, 5, 3))), COUNTS)


@pytest.mark.parametrize(("resize", "corner"), [("squash", 3000), ("crop", 3000), ("letterbox", 0)])
def test_deep_pictures_are_resized_without_loss(resize, corner):
    raw = to_raw(encoded(np.full((20, 60), 3000, np.uint16)), deep("integer", (6, 6, 3), resize))
    assert (raw[0, 0].tolist(), raw[3, 3].tolist()) == ([corner] * 3, [3000] * 3)


@pytest.mark.parametrize(
    ("stored", "spec", "expected", "message"),
    [
        (np.uint16(0x8000), GREY, 128, "cut to 8 bits"),
        (np.float32(0.5), GREY, 127.5, "from 0 to 1"),
        (np.int32(200), GREY, 200, "from 0 to 255"),
        (np.float32(0.5), deep("integer"), 2047.5, "from 0 to 1"),
        (np.uint8(255), deep("integer"), 4095, "from 0 to 4095"),
    ],
)
def test_a_picture_of_another_depth_is_scaled_with_one_warning(stored, spec, expected, message, caplog):
    warn_once.cache_clear()
    content = encoded(np.full((6, 5), stored), "TIFF")
    assert raw_reader(spec)(content)[0] == to_raw(content, spec).flat[0] == pytest.approx(expected)
    assert caplog.text.count(message) == 1


@pytest.mark.parametrize("model_bgr", [False, True])
@pytest.mark.parametrize("pixels", [Pixels(std=(255.0,)), Pixels((104.0, 117.0, 124.0), (50.0, 60.0, 70.0), bgr=True)])
def test_pixels_are_brought_to_the_samples_units_once(pixels, model_bgr):
    spec = Input((6, 5, 3), (0.1, 0.2, 0.3), (2.0,), "squash", model_bgr, "bilinear", pixels=pixels)
    prepared = ((COLOUR[..., ::-1] if pixels.bgr else COLOUR) - np.array(pixels.mean)) / pixels.std
    expected, read = prepared[..., ::-1] if model_bgr else prepared, raw_reader(spec)
    doubled = COLOUR.repeat(2, 0).repeat(2, 1)
    for sample in (COLOUR, COLOUR.astype(int), encoded(COLOUR), doubled, prepared, to_raw(COLOUR, spec.in_rgb())):
        np.testing.assert_allclose(read(sample), expected.ravel(), atol=1e-5)
    folded = picture_input(spec)
    for_model = (to_raw(COLOUR, folded) - np.array(folded.mean)) / folded.std
    np.testing.assert_allclose(for_model, (expected - spec.mean) / spec.std, atol=1e-5)


@pytest.mark.parametrize(
    ("pixels", "sample", "message"),
    [(None, COLOUR / 255, "ends at 1"), (Pixels(std=(255.0,)), COLOUR * 1.0, "up to 1")],
)
def test_floats_in_the_wrong_units_are_refused_even_after_a_black_frame(pixels, sample, message):
    read = raw_reader(Input((6, 5, 3), resize="squash", pixels=pixels))
    read(0 * sample)
    with pytest.raises(EdgePadError, match=message):
        read(sample)


@pytest.mark.parametrize("stored", [np.uint16(3000), np.float32(900), np.int32(-500)])
def test_a_deep_picture_whose_white_is_unknown_is_refused(stored):
    with pytest.raises(EdgePadError, match="does not show what white is"):
        to_raw(encoded(np.full((6, 5), stored), "TIFF"), GREY)


def test_a_channels_first_model_takes_arrays_either_way_round():
    spec, planes = Input((6, 5, 3), resize="squash", filter="bilinear", channels_first=True), COLOUR.transpose(2, 0, 1)
    for sample in (COLOUR, planes, planes[None], planes.astype(np.float32), planes.repeat(2, 1).repeat(2, 2)):
        np.testing.assert_array_equal(raw_reader(spec)(sample), COLOUR.ravel())
    for data in (planes[None], [planes], planes.reshape(1, -1)):
        np.testing.assert_array_equal(next(open_samples(data, spec.shape).read(spec))[1], COLOUR)


def test_a_huge_picture_is_refused_from_its_header():
    for side in (9000, 13_000, 30_000):
        with warnings.catch_warnings(), pytest.raises(EdgePadError, match="more than 70 million pixels"):
            warnings.simplefilter("ignore")
            to_raw(png(side, side, 8, 0, []), GREY)


def test_a_truncated_or_closed_image_is_an_error_or_a_counted_skip(tmp_path, caplog):
    content = encoded(np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8))
    (tmp_path / "a.png").write_bytes(content)
    with Image.open(tmp_path / "a.png") as left:
        pass
    closed = Image.new("L", (4, 4))
    closed.close()
    for image in (Image.open(io.BytesIO(content[:900])), left, closed):
        with pytest.raises(EdgePadError, match="PIL image cannot be read"):
            to_raw(image, GREY)
    samples = open_samples([left, content, closed], GREY.shape)
    assert [position for position, _ in samples.read(GREY)] == [1]
    assert "Skipped 2" in caplog.text


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "BMP", "GIF"])
def test_a_mutated_picture_is_read_or_refused(kind):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(60):
        content = bytearray(encoded(COLOUR, kind))
        content[rng.integers(min(len(content), 200))] = rng.integers(4)
        try:
            outcomes.add(to_raw(content, GREY).shape)
        except EdgePadError:
            outcomes.add("refused")
    assert outcomes - {GREY.shape} == {"refused"}


def test_reading_a_file_leaves_the_warning_filters_alone(monkeypatch):
    monkeypatch.delattr(warnings, "catch_warnings")
    before = list(warnings.filters)
    to_raw(encoded(COLOUR), GREY)
    monkeypatch.undo()
    assert warnings.filters == before
