"""Folders with splits, and labels in a CSV file beside the pictures."""

import os

import pytest
from PIL import Image

from edge_pad import EdgePadError
from edge_pad._datasets import open_samples
from edge_pad._format import Input

SPEC = Input((4, 4, 1), resize="squash")
LABELLED = {10: "cat", 20: "big dog", 30: "cat"}  # by each picture's brightness


def save(path, brightness):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (4, 4), brightness).save(path, "PNG")


def labelled(data, use="test"):
    samples = open_samples(data, SPEC.shape, use)
    return {int(raw.max()): samples.tags and samples.tags[position] for position, raw in samples.read(SPEC)}


@pytest.fixture
def photos(tmp_path):
    for brightness in LABELLED:
        save(tmp_path / "train" / f"p{brightness}.png", brightness)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "header", "pattern"),
    [
        ("train.csv", "image,label\n", "train/p{n}.png,{tag}"),
        ("train.csv", "", "p{n}.png,{tag}"),
        ("train.csv", "id,breed\n", "p{n},{tag}"),
        ("train.csv", "\ufeffMy photos\n\nClass;File\n", "{tag};train\\p{n}.png"),
        ("labels.csv", ",filepath,width,class_id,label\n", "{n},/content/train/p{n}.png,4,{dog},{tag}"),
        ("train/_classes.csv", "filename, cat, big dog, Unlabeled\n", "p{n}.png, {cat}, {dog}, 0"),
        ("train/_annotations.csv", "filename,width,height,class\n", "p{n}.png,4,4,{tag}"),
    ],
)
@pytest.mark.parametrize("given", ["the folder", "the file"])
def test_a_listing_labels_the_pictures(photos, name, header, pattern, given):
    rows = [pattern.format(n=n, tag=tag, cat=int(tag == "cat"), dog=int(tag != "cat")) for n, tag in LABELLED.items()]
    (photos / name).write_text(header + "\n".join(rows), encoding="utf-8")
    assert labelled(photos / ("train" if given == "the folder" else name)) == LABELLED


def test_pictures_that_a_listing_lacks_and_files_that_it_invents_are_counted(photos, caplog):
    (photos / "train.csv").write_text("file,label\np10.png,a\np20.png,b\np99.png,b\n")
    assert labelled(photos / "train") == labelled(photos / "train.csv") == {10: "a", 20: "b"}
    assert "Left out 1 files" in caplog.text
    assert "p99.png does not exist" in caplog.text
    assert labelled(photos / "train", "all") == dict.fromkeys(LABELLED)


def test_a_listing_with_several_labels_for_a_picture_gives_none(photos, caplog):
    (photos / "a.csv").write_text("file,cat,dog\ntrain/p10.png,1,1\ntrain/p20.png,0,1\ntrain/p30.png,1,0\n")
    assert labelled(photos / "a.csv") == dict.fromkeys(LABELLED)
    assert "multi-label" in caplog.text


def test_a_listing_away_from_its_pictures_says_so(tmp_path):
    (tmp_path / "a.csv").write_text("file,label\nx.png,a\ny.png,b\n")
    with pytest.raises(EdgePadError, match=r"'x\.png', which are not beside it"):
        open_samples(tmp_path / "a.csv", SPEC.shape)


@pytest.mark.parametrize(
    "names", [("train", "val", "test"), ("Training", "valid", "Testing"), ("seg_train", "seg_val", "seg_test")]
)
def test_each_use_takes_its_own_split(tmp_path, names):
    for brightness, name in enumerate(names):
        save(tmp_path / name / "cat" / "a.png", brightness)
    assert [labelled(tmp_path, use) for use in ("train", "val", "test")] == [{0: "cat"}, {1: "cat"}, {2: "cat"}]


def test_a_class_called_train_is_no_split(tmp_path):
    save(tmp_path / "train" / "a.png", 1)
    assert labelled(tmp_path) == {1: "train"}
    save(tmp_path / "car" / "a.png", 2)
    assert labelled(tmp_path) == {1: "train", 2: "car"}


def test_every_skipped_picture_is_counted(photos, caplog):
    for name in ("a.heic", "b.AVIF", "c.dng", "d.jpg"):
        (photos / "train" / name).write_bytes(b"not readable")
    (photos / "train" / "e.png").symlink_to("nowhere")
    assert set(labelled(photos / "train")) == set(LABELLED)
    assert "Skipped 5 unreadable files in all" in caplog.text


def test_folders_whose_names_are_not_utf8_stay_two_classes(tmp_path):
    try:
        for brightness, name in enumerate((b"caf\xe9", b"caf\xe8")):
            save(tmp_path / os.fsdecode(name) / os.fsdecode(b"\xff.png"), brightness)
    except OSError:
        pytest.skip("this file system takes only UTF-8")
    assert labelled(tmp_path) == {0: "caf\\xe9", 1: "caf\\xe8"}
