"""What the converter makes of the samples: the split, the labels and the pixel range."""

import logging

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad._data import open_samples
from edge_pad._format import Input
from edge_pad_converter import _demo, convert
from edge_pad_converter._prepare import Part
from edge_pad_converter._prepare.split import given_split, own_split

SPEC = Input((28, 28, 1), resize="squash")


def bursts(pictures, shuffled):
    """Six noisy frames of each picture, and which picture each frame shows."""
    rng = np.random.default_rng(0)
    scenes = np.arange(len(pictures)).repeat(6)
    scenes = rng.permutation(scenes) if shuffled else scenes
    frames = np.clip(pictures[scenes] + rng.normal(0, 6, (len(scenes), 28, 28, 1)), 0, 255).astype(np.uint8)
    return Part(open_samples(frames, SPEC.shape), np.arange(len(frames)), None), scenes


@pytest.mark.parametrize("shuffled", [False, True])
def test_our_own_split_keeps_a_burst_on_one_side_and_counts_it_once(train, shuffled):
    part, scenes = bursts(train[0][:300], shuffled)
    fitting, held_out = (scenes[side.positions] for side in own_split(part, SPEC, 149, 0))
    assert not set(fitting) & set(held_out)
    assert len(set(held_out)) == len(held_out) > 100


def test_a_burst_in_the_users_holdout_counts_once(train):
    part, scenes = bursts(train[0][:200], shuffled=False)
    held_out = scenes[given_split(part, part, SPEC, 0)[1].positions]
    assert len(set(held_out)) == len(held_out) > 150


def test_distinct_samples_are_all_used(train):
    part = Part(open_samples(train[0][:900], SPEC.shape), np.arange(900), train[1][:900])
    assert sum(map(len, own_split(part, SPEC, 149, 0))) >= 890


def test_messy_folders_name_the_classes_in_keras_order(train, tmp_path):
    for number, (x, y) in enumerate(zip(train[0][:100], train[1], strict=False)):
        (tmp_path / f"class {y}").mkdir(exist_ok=True)
        Image.fromarray(x[..., 0]).convert(["L", "RGBA"][number % 2]).save(tmp_path / f"class {y}" / f"{number}.PNG")
    for stray in (".DS_Store", "class 0/Thumbs.db", "class 1/corrupt.jpg"):
        (tmp_path / stray).write_bytes(b"junk")
    summary = convert(_demo.MODEL, tmp_path).summary
    assert summary["labels"] == [f"class {index}" for index in range(10)]
    assert summary["accuracy"] > 0.8


def test_tf_data_and_generators_give_what_arrays_give(keras, train):
    import tensorflow as tf

    x, y = (part[:100] for part in train)
    forms = [(x, y), tf.data.Dataset.from_tensor_slices((x, np.eye(10)[y])).batch(32), zip(x, y, strict=True)]
    assert len({str(convert(_demo.MODEL, form).summary["per_class"]) for form in forms}) == 1


@pytest.mark.parametrize(("mean", "std", "name"), [(0, 255, "0 to 1"), (127.5, 127.5, "-1 to 1")])
def test_the_pixel_range_is_found_and_named(keras, train, unseen, tmp_path, caplog, mean, std, name):
    x, y = train[0][:2000].reshape(2000, -1), train[1][:2000]
    inputs = np.column_stack([(x - mean) / std, np.ones(len(x))])
    weights = np.linalg.solve(inputs.T @ inputs + 10 * np.eye(785), inputs.T @ np.eye(10)[y])
    layers = [keras.Input((28, 28, 1)), keras.layers.Flatten(), keras.layers.Dense(10), keras.layers.Dense(10)]
    model = keras.Sequential(layers)
    model.set_weights([weights[:-1], weights[-1], np.eye(10), np.zeros(10)])
    caplog.set_level(logging.INFO)
    convert(model, tuple(part[:280] for part in unseen), tmp_path / "model.pad")
    assert f"Pixel range: {name}," in caplog.text
    expected = model((unseen[0][:1] - mean) / std)[0]
    np.testing.assert_allclose(edge_pad.load(tmp_path / "model.pad").predict(unseen[0][0]).output, expected, atol=1e-4)


def test_accuracy_near_chance_is_said_loudly(train, caplog):
    convert(_demo.MODEL, (train[0][:200], (train[1][:200] + 1) % 10))
    assert "NEAR CHANCE" in caplog.text
