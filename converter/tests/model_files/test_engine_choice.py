"""--engine onnx."""

import numpy as np

import edge_pad
from edge_pad._format import read_bundle
from edge_pad_converter import convert


def test_a_keras_model_converts_for_onnx_runtime_with_its_own_outputs(keras, train, tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    body = [layers.Rescaling(1 / 255), layers.Conv2D(8, 3, activation="relu", name="first"), layers.MaxPooling2D()]
    body += [layers.Conv2D(16, 3, activation="relu"), layers.Flatten(), layers.Dense(16, "relu")]
    model = keras.Sequential([keras.Input((28, 28, 1)), *body, layers.Dense(3, "softmax")])
    x = train[0][:600]
    convert(model, x, tmp_path / "model.pad", mean=0, engine="onnx", at="first", max_disagreement=0.2)
    loaded = edge_pad.load(tmp_path / "model.pad")
    assert (read_bundle(tmp_path / "model.pad").manifest.engine, loaded.exits) == ("onnx", ("first",))
    outputs = [loaded.predict(picture, early_exit=False).output for picture in x[:20]]
    np.testing.assert_allclose(outputs, model(x[:20].astype("f4")), atol=1e-5)
