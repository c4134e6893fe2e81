"""Samples and labels as people really save them."""

import numpy as np
import pytest
from PIL import Image

from edge_pad import EdgePadError
from edge_pad._data import classes_of, open_samples, parse_labels
from edge_pad._data.raw import to_raw
from edge_pad._format import Input

NAMES = ["cat", "Big Dog", "émeu"]


def loaded(data, shape, resize=None):
    samples = open_samples(data, shape)
    return np.array([raw for _, raw in samples.read(Input(shape, resize=resize))]), samples.tags


@pytest.mark.parametrize(
    "text",
    [
        "cat\nBig Dog\némeu",
        "\ufeffcat\r\nBig Dog \r\n\r\némeu\r\n\r\n",
        "0 cat\n1 Big Dog\n2 émeu\n",
        "3:émeu\n1:cat\n2:Big Dog\n",
        'id,label\n0,cat\n1,"Big Dog"\n2,émeu\n',
        "# my classes\ncat;\nBig Dog;\némeu;\n",
        "cat, Big Dog, émeu",
        '["cat", "Big Dog", "émeu"]',
    ],
)
def test_label_files_in_every_form_give_the_same_names(text):
    assert parse_labels(text.encode(), "labels.txt", 3) == NAMES


def test_names_that_only_begin_with_a_number_are_kept():
    assert parse_labels(b"5 euro\n10 euro\n20 euro", "labels.txt", 3) == ["5 euro", "10 euro", "20 euro"]


def test_a_wrong_count_or_encoding_is_named():
    with pytest.raises(EdgePadError, match=r"names 3 classes, but the model has 4.*background"):
        parse_labels(b"a\nb\nc", "labels.txt", 4)
    with pytest.raises(EdgePadError, match="UTF-8"):
        parse_labels("a\nb".encode("utf-16"), "labels.txt", 2)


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


@pytest.mark.parametrize("seed", range(40))
def test_csv_in_any_dress_gives_the_same_samples(seed, tmp_path):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(5, 4)).round(4), [0, 2, 1, 1, 0]
    separator, label_first, header, title, bom = rng.choice(list(",;\t")), *(rng.random(4) < 0.5)
    mark = "," if separator == ";" else "."
    rows = [([str(v).replace(".", mark) for v in row], str(tag)) for row, tag in zip(x, y, strict=True)]
    rows = [(list("abcd"), "Label")] * int(header) + rows
    lines = [separator.join([tag, *cells] if label_first else [*cells, tag]) for cells, tag in rows]
    lines = ["My samples", ""] * int(title) + lines[:3] + [separator * 4] + lines[3:] + [""]
    (tmp_path / "a.CSV").write_bytes(("\ufeff" * int(bom) + rng.choice(["\n", "\r\n"]).join(lines)).encode())
    found, tags = loaded(tmp_path / "a.CSV", (4,))
    np.testing.assert_allclose(found, x, rtol=1e-6)
    assert tags == y


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5,6\n", "names it 'label'"),
        ("0.5,0.1\n0.2,0.3\n0.7\n", "line 3"),
        ("0.5,0.1\n0.2,n/a\n", "line 2: 'n/a'"),
        ("0,0.5,0.1\n1,0.2,0.3\nthe end\n", "line 3"),
        ("1,2,3,4,5\n", "5 columns"),
        ("0.5,nan\n", "NaN"),
        ("", "0 columns"),
    ],
)
def test_a_bad_csv_names_the_cause(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(EdgePadError, match=message):
        loaded(tmp_path / "a.csv", (2,))
