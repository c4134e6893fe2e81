"""Tiles in `watch`, with the engines that do their own resizing."""

import numpy as np
import pytest

import edge_pad

FAR = (24, 24, 40, 40)


@pytest.fixture
def visit(write_clip, tmp_path):
    """A small red square is there from 1 s to 3 s."""
    empty = np.zeros((256, 384, 3), np.uint8)
    there = empty.copy()
    there[24:40, 24:40, 0] = 255
    return write_clip(tmp_path / "visit.mp4", [empty] * 10 + [there] * 20 + [empty] * 20)


def ncnn_model(folder):
    from .test_ncnn import write_export

    return edge_pad.load(write_export(folder / "toy_ncnn_model"), classes=["red"])


def wrapped_model(_):
    def find(picture):
        rows, columns = np.nonzero(picture[..., 0] > 127)
        is_large = len(rows) and np.ptp(rows) > len(picture) / 10
        return [("red", 0.9, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1))] if is_large else []

    return edge_pad.wrap(find, ["red"], size=64)


@pytest.mark.parametrize("make", [pytest.param(ncnn_model, marks=pytest.mark.native), wrapped_model])
def test_a_far_object_is_told_only_with_tiles(make, visit, tmp_path):
    model = make(tmp_path)
    assert [event.count for event in edge_pad.watch(model, visit, seed=0)] == [0]
    _, came, gone = edge_pad.watch(model, visit, tiles=True, count=True, hold=0.5, seed=0)
    assert [(came.count, came.time), (gone.count, gone.time)] == [(1, pytest.approx(1.5)), (0, pytest.approx(3.5))]
    assert came.objects[0].box == pytest.approx(FAR, abs=4)
