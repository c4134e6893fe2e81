"""Samples as people really save them."""

import contextlib

import numpy as np
import pytest
from PIL import Image

from edge_pad import EdgePadError
from edge_pad._datasets import classes_of, open_samples
from edge_pad._format import Input
from edge_pad._input.raw import to_raw

NAMES = ["cat", "Big Dog", "émeu"]


def loaded(data, shape, resize=None):
    samples = open_samples(data, shape)
    return np.array([raw for _, raw in samples.read(Input(shape, resize=resize))]), samples.tags


@pytest.mark.parametrize("tags", [["big_dog", "CAT", "e\u0301meu"], [1, 0, 2], [2, 1, 3], ["1", "0", "2"]])
def test_tags_match_labels_by_name_or_number(tags):
    assert classes_of(tags, NAMES).tolist() == [1, 0, 2]


def test_one_stray_class_is_an_error_and_another_tasks_classes_are_no_labels(caplog):
    with pytest.raises(EdgePadError, match="'dgo'"):
        classes_of(["cat", "émeu", "dgo"], NAMES)
    assert classes_of(["rose", "tulip"], NAMES) is None
    assert "without labels" in caplog.text


def test_a_messy_folder_gives_its_readable_pictures(tmp_path, caplog):
    for name, mode in [("a/2.JPG", "RGB"), ("a/10.png", "RGBA"), ("b/deep/x.PNG", "L"), ("b/y.gif", "P")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 5), (200, 200, 200)).convert(mode).save(tmp_path / name)
    for name in (".DS_Store", "a/Thumbs.db", "a/._2.JPG", "b/corrupt.jpg"):
        (tmp_path / name).write_bytes(b"\xff\xd8\xff junk")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    x, tags = loaded(tmp_path, (4, 4, 3), "squash")
    assert (x.shape, tags) == ((4, 4, 4, 3), ["a", "a", "b", "b", "b"])
    assert abs(x.astype(int) - 200).max() < 50
    assert "corrupt.jpg" in caplog.text


@pytest.mark.parametrize(
    ("resize", "corner", "side"), [("squash", 255, 255), ("crop", 100, 100), ("letterbox", 0, 255)]
)
def test_resizing(resize, corner, side):
    picture = np.full((40, 120), 255, np.uint8)
    picture[:, 30:90] = 100
    raw = to_raw(picture, Input((12, 12, 1), resize=resize))[..., 0]
    assert (raw[0, 0], raw[6, 0], raw[6, 6]) == (corner, side, 100)


def test_arrays_in_every_form_give_the_same_samples(tmp_path):
    x, y = np.random.default_rng(0).integers(0, 255, (6, 5, 7, 1), "u1"), np.array([0, 1, 2, 0, 1, 2])
    np.savez_compressed(tmp_path / "a.npz", x=x, y=y)
    np.savez(tmp_path / "b.npz", X=np.asfortranarray(x[..., 0]), Labels=np.eye(3)[y])
    np.savez(tmp_path / "c.npz", y[:, None].astype("u1"), x.reshape(6, -1))
    pairs, batches = list(zip(x, y, strict=True)), ((x[n : n + 4], y[n : n + 4]) for n in (0, 4))
    for data in [*(tmp_path / f"{n}.npz" for n in "abc"), (x, y), (list(x), list(y)), pairs, batches]:
        found, tags = loaded(data, (5, 7, 1))
        np.testing.assert_array_equal(found, x)
        assert tags == y.tolist()


def test_pickles_are_not_opened(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.array([{"a": 1}, None]))
    with pytest.raises(EdgePadError, match="plain numeric arrays"):
        open_samples(tmp_path / "a.npz", (2,))


@pytest.mark.parametrize("odd_row", [[1, 0, 1], [0, 0, 0], [0.9, 0.8, 0]])
@pytest.mark.parametrize("form", [lambda x, y: (x, y), lambda x, y: zip(x, y, strict=True)])
def test_multi_hot_rows_are_not_reduced_to_one_label(odd_row, form, caplog):
    y = np.array([[1, 0, 0], [0, 1, 0], odd_row, [0, 0, 1]])
    assert open_samples(form(np.zeros((4, 5)), y), (5,)).tags is None
    assert "multi-label: 1 of the 4" in caplog.text
    assert "data[2]" in caplog.text


def test_smoothed_rows_are_labels():
    assert open_samples((np.zeros((2, 5)), [[0.1, 0.8, 0.1], [0.4, 0.3, 0.3]]), (5,)).tags == [1, 0]


@pytest.mark.parametrize("seed", range(30))
def test_a_mutated_numpy_file_is_read_or_refused(seed, tmp_path):
    rng, path = np.random.default_rng(seed), tmp_path / ("a.npy", "a.npz")[seed % 2]
    np.savez(path, x=np.ones((3, 2)), y=[0, 1, 0]) if seed % 2 else np.save(path, np.ones((3, 2)))
    content = bytearray(path.read_bytes())
    content[rng.integers(len(content))] = rng.integers(256)
    path.write_bytes(content)
    with contextlib.suppress(EdgePadError):
        assert loaded(path, (2,))[0].shape[1:] == (2,)
