"""Exported cascades against `predict`, for every score and every kind of output."""

import io
import zipfile

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._engine import open_interpreter
from edge_pad._format import read_bundle
from edge_pad._measure import ready_tensors
from edge_pad._model import parts_of
from edge_pad_converter import convert
from edge_pad_converter._sources import metadata
from edge_pad_converter._write import export


def check_export(path, samples):
    """Returns the exported file."""
    bundle, model = read_bundle(path), edge_pad.load(path)
    content, _ = export(bundle)
    ours, theirs = open_interpreter(content), open_interpreter(bundle.whole_model())
    for details in ("get_input_details", "get_output_details"):
        new, old = (getattr(interpreter, details)()[0] for interpreter in (ours, theirs))
        assert all(np.array_equal(new[key], old[key]) for key in ("name", "shape", "dtype", "quantization"))
    scale, zero = ours.get_output_details()[0]["quantization"]
    same, exits = [], set()
    for sample, tensor in zip(
        samples, ready_tensors(bundle.whole_model(), parts_of(model).input, samples), strict=True
    ):
        ours.set_tensor(ours.get_input_details()[0]["index"], tensor)
        ours.invoke()
        scores, exit, novelty = (ours.get_tensor(detail["index"])[0] for detail in ours.get_output_details())
        said = model.predict(sample)
        exits.add(said.exit)
        same.append([*model.exits, None][exit] == said.exit)
        if same[-1]:
            assert len(scores) == 1 or scores.argmax() == said.index
            assert novelty == pytest.approx(said.novelty, abs=0.03)
            real = (scores.astype(float) - zero) * (scale or 1)
            if not scale or bundle.manifest.final.kind == "probabilities":
                np.testing.assert_allclose(real, said.output, atol=5e-3 + 2 * scale)
    assert np.mean(same) >= 0.99
    assert None in exits
    assert len(exits) > 1
    return content


@pytest.mark.parametrize("score", ["kl", "z", "whitened", "learned"])
def test_each_score_exports(convert_demo, unseen, score):
    path, _ = convert_demo(score=score, at=["block4", "block6"] if score in ("kl", "z") else ["stem", "block3"])
    content = check_export(path, unseen[0][:200])
    assert zipfile.ZipFile(io.BytesIO(content)).read("labels.txt").startswith(b"T-shirt\nTrouser\n")


@pytest.mark.parametrize(("units", "activation"), [(4, "softmax"), (4, None), (1, "sigmoid")])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_each_kind_of_output_keeps_its_form(keras, train, tmp_path, units, activation, dtype):
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    layers, x = keras.layers, train[0][:1200]
    body = [layers.Rescaling(1 / 255), layers.Conv2D(6, 3, 2, activation="relu", name="first"), layers.Flatten()]
    model = keras.Sequential([keras.Input((28, 28, 1), batch_size=1), *body, layers.Dense(units, activation)])
    kernel, _ = model.layers[-1].get_weights()
    features = np.asarray(keras.ops.relu(keras.ops.conv(x[:200] / np.float32(255), model.layers[1].kernel, 2)))
    model.layers[-1].set_weights([20 * kernel, -20 * features.mean(0).ravel() @ kernel])  # every class occurs
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if dtype == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([picture[None].astype("f4")] for picture in x[:50])
        converter.inference_input_type = converter.inference_output_type = tf.int8
    (tmp_path / "model.tflite").write_bytes(converter.convert())
    options = {"at": "first", "score": "whitened", "mean": 0, "max_disagreement": 0.05}
    convert(tmp_path / "model.tflite", x[:800], tmp_path / "model.pad", holdout=x[800:], **options)
    check_export(tmp_path / "model.pad", x[:100])


def test_metadata_and_classes_without_tables_carry_over(awkward, train, tmp_path):
    original = awkward / "mobilenet_v1_0.25_128_quant.tflite"
    x = train[0][:400].repeat(3, 3).repeat(5, 1).repeat(5, 2)[:, 6:-6, 6:-6]
    convert(original, x, tmp_path / "model.pad", at="Conv2d_11_pointwise", score="learned", threshold=0.5)
    assert metadata.read(check_export(tmp_path / "model.pad", x[:100])) == metadata.read(original.read_bytes())


def test_what_cannot_be_exported_is_refused_by_name(convert_demo, unseen):
    path, _ = convert_demo(holdout=unseen)
    model = edge_pad.load(path)
    model.learn(unseen[0][0], "hat")
    model.save(path)
    with pytest.raises(EdgePadError, match="taught cannot be exported"):
        export(read_bundle(path))
