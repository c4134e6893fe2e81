"""What the converter makes of the samples: the split, the labels and the pixel range."""

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad_converter import _demo, convert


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
def test_the_pixel_range_is_found_and_named(keras, train, unseen, tmp_path, mean, std, name):
    x, y = train[0][:2000].reshape(2000, -1), train[1][:2000]
    inputs = np.column_stack([(x - mean) / std, np.ones(len(x))])
    weights = np.linalg.solve(inputs.T @ inputs + 10 * np.eye(785), inputs.T @ np.eye(10)[y])
    layers = [keras.Input((28, 28, 1)), keras.layers.Flatten(), keras.layers.Dense(10), keras.layers.Dense(10)]
    model = keras.Sequential(layers)
    model.set_weights([weights[:-1], weights[-1], np.eye(10), np.zeros(10)])
    made = convert(model, tuple(part[:280] for part in unseen), tmp_path / "model.pad")
    assert f"pixel range from the labelled samples ({name}:" in str(made)
    expected = model((unseen[0][:1] - mean) / std)[0]
    np.testing.assert_allclose(edge_pad.load(tmp_path / "model.pad").predict(unseen[0][0]).output, expected, atol=1e-4)


def test_accuracy_near_chance_is_refused(train):
    with pytest.raises(EdgePadError, match=r"guessing gets 1\d%"):
        convert(_demo.MODEL, (train[0][:200], train[1][200:400]))
