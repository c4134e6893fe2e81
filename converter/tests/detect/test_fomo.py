"""A FOMO whose classes are the colours red and blue."""

import numpy as np
import pytest

from edge_pad._tasks import Question
from edge_pad_converter._graph import to_int8

from .writers import Tflite


def fomo(channels=3):
    writer, weights = Tflite(48, 64), np.zeros((3, 8, 8, 3))
    weights[1, ..., 0] = weights[2, ..., 2] = 10 / 64
    writer.input = writer.tensor((1, 48, 64, channels))
    logits = writer.conv(writer.input, weights[..., :channels], np.array([5.0, 0, 0]), 8)
    return writer.file(writer.unary("Softmax", logits))


def scene():
    """Twice the model's size, so a cell is 16 pixels."""
    cells = np.zeros((6, 8, 3), np.uint8)
    cells[0, 0, 0] = cells[1, 1, 0] = cells[1, 3, 0] = 255
    cells[1, 2, 0] = cells[4, 0, 0] = 115  # faint: one between two objects, and one alone
    cells[4, 5:7, 2] = 255
    return np.kron(cells, np.ones((16, 16, 1), np.uint8))


@pytest.mark.parametrize("form", ["float", "int8"])
def test_cells_that_touch_are_one_object(form, saved, loaded, tmp_path):
    (tmp_path / "labels.txt").write_text("background\nred\nblue\n")
    content = fomo() if form == "float" else to_int8(fomo(), [scene()[None, ::2, ::2] / np.float32(255)])
    model = loaded(saved(content))
    streamed = model.answerer(Question(count=True)).whole(scene())
    for found in (model.predict(scene()), streamed):
        boxes = sorted((entry.label, entry.box) for entry in found.objects)
        assert boxes == [("blue", (80, 64, 112, 80)), ("red", (0, 0, 32, 32)), ("red", (48, 16, 64, 32))]
    assert [entry.box for entry in streamed._candidates if entry.confidence < 0.5] == [(0, 64, 16, 80)]
    assert model.predict(np.zeros((9, 9, 3), np.uint8)).objects == []


def test_a_grey_one_takes_colour_pictures(saved, loaded):
    picture = np.zeros((48, 64, 3), np.uint8)
    picture[8:16, 16:24] = 255
    assert [entry.box for entry in loaded(saved(fomo(1))).predict(picture).objects] == [(16, 8, 24, 16)]
