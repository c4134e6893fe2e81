"""Exported cascades against `predict`, for every score and every kind of output."""

import io
import runpy
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import edge_pad
from edge_pad._engine import open_interpreter
from edge_pad._format import read_bundle
from edge_pad._measure import ready_tensors
from edge_pad_converter import _demo, convert
from edge_pad_converter._model_files import metadata
from edge_pad_converter._write import export

EXAMPLE = str(Path(__file__).parents[3] / "examples" / "stock_interpreter.py")


def check_export(path, samples):
    """Returns the exported file."""
    bundle, model = read_bundle(path), edge_pad.load(path)
    content, _ = export(bundle)
    ours, theirs = open_interpreter(content), open_interpreter(bundle.whole_model())
    for details in ("get_input_details", "get_output_details")[: 1 if bundle.manifest.taught else 2]:
        new, old = (getattr(interpreter, details)()[0] for interpreter in (ours, theirs))
        assert all(np.array_equal(new[key], old[key]) for key in ("name", "shape", "dtype", "quantization"))
    scale, zero = ours.get_output_details()[0]["quantization"]
    same, exits = [], set()
    for sample, tensor in zip(samples, ready_tensors(bundle.whole_model(), model.input, samples), strict=True):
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
    assert (len(exits) > 1) == bool(model.exits)
    return content


@pytest.mark.parametrize("score", ["kl", "z", "whitened", "learned"])
def test_each_score_exports(convert_demo, train, unseen, score):
    data = tuple(part[:1500] for part in train) if score == "learned" else None  # enough for a hidden layer
    at = ["block4", "block6"] if score in ("kl", "z") else ["stem", "block3"]
    path, _ = convert_demo(data, score=score, at=at, max_disagreement=0.05)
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
    taught = edge_pad.load(tmp_path / "model.pad")
    assert taught.exits
    for picture in x[:5]:
        taught.learn(255 - picture, "negative")
    taught.save(tmp_path / "model.pad")
    check_export(tmp_path / "model.pad", [*x[:100], *255 - x[:20]])


def test_metadata_and_classes_without_tables_carry_over(awkward, train, tmp_path):
    original = awkward / "mobilenet_v1_0.25_128_quant.tflite"
    x = train[0][:400].repeat(3, 3).repeat(5, 1).repeat(5, 2)[:, 6:-6, 6:-6]
    convert(original, x, tmp_path / "model.pad", at="Conv2d_11_pointwise", score="learned", threshold=0.5)
    labels, normalisation = metadata.read(check_export(tmp_path / "model.pad", x[:100]))
    assert len(labels.splitlines()) == 1001
    assert normalisation == metadata.read(original.read_bytes())[1]


@pytest.fixture(scope="module")
def with_two_exits(convert_demo):
    return convert_demo(at=["block1", "block4"], max_disagreement=0.05)[0]


@pytest.mark.parametrize("way", ["added", "replaced", "format 1", "without samples"])
def test_a_taught_bundle_exports(with_two_exits, unseen, tmp_path, way):
    (x, y), negatives = unseen, 255 - unseen[0][:40]
    old = Path(__file__).parents[3] / "firmware_tests" / "fixtures" / "v1.pad"
    model = edge_pad.load(old if way == "format 1" else with_two_exits)
    if way == "without samples":
        convert(_demo.MODEL, None, tmp_path / "bare.pad", mean=0, std=1, labels=_demo.LABELS)
        model = edge_pad.load(tmp_path / "bare.pad")
    if way == "replaced":
        model.reset(keep_classes=False)
    for label, pictures in {"negative": negatives[:10], "Sneaker": x[y == 5][:12], "Bag": x[y == 0][:1]}.items():
        for picture in pictures:
            model.learn(picture, label)
    model.save(tmp_path / "taught.pad")
    stripes = np.tile(np.uint8([0, 130, 250, 130]), (2, 28, 7))[..., None]
    content = check_export(tmp_path / "taught.pad", [*x[100:250], *negatives[10:], *x[:9].swapaxes(1, 2), *stripes])
    assert metadata.read(content)[0].decode().splitlines() == list(model.labels)


@pytest.mark.parametrize("options", [{"resize": "crop", "model_order": "bgr"}, {"resize": "letterbox"}])
def test_the_example_follows_the_stored_preprocessing(keras, tmp_path, cli, options):
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    rng, layers = np.random.default_rng(0), keras.layers
    model = keras.Sequential(
        [keras.Input((8, 8, 3), 1), layers.Flatten(), layers.Dense(16), layers.Dense(7, "softmax")]
    )
    (tmp_path / "model.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    convert(tmp_path / "model.tflite", None, tmp_path / "model.pad", mean=[120, 110, 100], std=127.5, **options)
    status, out, _ = cli("export", tmp_path / "model.pad", "-o", tmp_path / "out.tflite", "--single-output")
    assert (status, "subtract 120,110,100, and divide by 127.5" in out) == (0, True)
    assert metadata.read((tmp_path / "out.tflite").read_bytes())[1] == ((120, 110, 100), (127.5,) * 3)
    loaded, same = edge_pad.load(tmp_path / "model.pad"), []
    for _ in range(20):
        Image.fromarray(rng.integers(256, size=(3, 4, 3), dtype="u1")).resize((32, 24)).save(tmp_path / "picture.png")
        with mock.patch("sys.argv", ["example", str(tmp_path / "out.tflite"), str(tmp_path / "picture.png")]):
            same.append(runpy.run_path(EXAMPLE)["best"] == loaded.predict(tmp_path / "picture.png").index)
    assert np.mean(same) >= 0.9
