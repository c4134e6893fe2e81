"""Model files as users have them."""

import json
import shutil
import zipfile

import numpy as np
import pytest

import edge_pad
from edge_pad import EdgePadError
from edge_pad._engine import plain_interpreter
from edge_pad_converter import _demo, convert
from edge_pad_converter._graph import analyse
from edge_pad_converter._model_files import open_model

X = np.random.default_rng(0).random((1, 8, 8, 3), np.float32)


@pytest.fixture(scope="module")
def keras2(keras):
    import tf_keras

    return tf_keras


def nested(library, *extra):
    """Shaped like a Teachable Machine export: a Sequential that holds a Sequential and a Functional model."""
    layers, picture = library.layers, library.Input((8, 8, 3))
    backbone = library.Model(picture, layers.ReLU()(layers.DepthwiseConv2D(3)(layers.Conv2D(4, 3)(picture))))
    features = library.Sequential([backbone, *extra, layers.GlobalAveragePooling2D()])
    head = library.Sequential([layers.Dense(6, activation="relu"), layers.Dense(3, activation="softmax")])
    return library.Sequential([library.Input((8, 8, 3)), features, head])


@pytest.mark.parametrize("form", ["3 .keras", "3 .h5", "3 exported", "2 .keras", "2 .h5", "2 saved"])
def test_every_keras_format_gives_the_models_own_output(keras, keras2, tmp_path, form):
    version, suffix = form.split()
    model, path = nested(keras if version == "3" else keras2), tmp_path / f"model{suffix}"
    model.export(path) if suffix == "exported" else model.save(str(path))
    np.testing.assert_allclose(plain_interpreter(open_model(path).content)(X), model(X), atol=1e-5)


def test_a_teachable_machine_download_brings_its_labels(keras2, tmp_path):
    nested(keras2).save(tmp_path / "keras_model.h5")
    with zipfile.ZipFile(tmp_path / "converted_keras.zip", "w") as archive:
        archive.write(tmp_path / "keras_model.h5", "keras_model.h5")
        archive.writestr("labels.txt", "0 Thumbs up\n1 Class 2\n2 Background\n")
    pictures = np.random.default_rng(0).integers(256, size=(30, 8, 8, 3), dtype=np.uint8)
    summary = convert(tmp_path / "converted_keras.zip", pictures).summary
    assert summary["labels"] == ["Thumbs up", "Class 2", "Background"]


def test_an_edge_impulse_file_is_known_by_its_content(tmp_path):
    path = shutil.copy(_demo.MODEL, tmp_path / "ei-project-classifier-tensorflow-lite-float32-model.lite")
    assert open_model(path).content == _demo.MODEL.read_bytes()


@pytest.mark.parametrize("form", ["3 .keras", "3 .h5", "2 .h5", "2 saved"])
def test_lambda_code_runs_only_when_allowed(keras, keras2, tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    version, suffix = form.split()
    library, path, mark = keras if version == "3" else keras2, tmp_path / f"model{suffix}", tmp_path / "ran"
    touch = library.layers.Lambda(lambda x: open("ran", "w").close() or x, output_shape=(4, 4, 4))
    nested(library, touch).save(str(path))
    mark.unlink(missing_ok=True)
    with pytest.raises(EdgePadError, match=r"Lambda layer.*--allow-code"):
        open_model(path)
    assert not mark.exists()
    assert analyse(open_model(path, allow_code=True).content).classes == 3


@pytest.mark.parametrize("name", ["model.tflite", "model.keras", "model.h5"])
def test_a_truncated_model_exits_with_a_message(cli, keras, tmp_path, name):
    path = tmp_path / name
    shutil.copy(_demo.MODEL, path) if name.endswith("tflite") else nested(keras).save(path)
    for share in (0.5, 0.01, 0):
        path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
        status, out, err = cli("inspect", path)
        assert (status, out) == (2, "")
        assert "edge-pad: error: " in err


def test_inspect_lists_layers_shapes_and_shares_of_the_time(cli):
    cuts = json.loads(cli("inspect", _demo.MODEL, "--json")[1])["cuts"]
    shapes, shares = {cut["layer"]: cut["shape"] for cut in cuts}, [cut["time_share"] for cut in cuts]
    assert (shapes["stem"], shapes["block3"], shapes["pool"]) == ([28, 28, 16], [14, 14, 32], [64])
    assert shares == sorted(shares)
    assert 0 < shares[0] < shares[-1] <= 1


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("vww_96.h5", 2),
        ("cifar_lenet.h5", 10),
        ("kws_ref_model", 12),
        ("har_model.keras", 6),
        ("wake_word_stop.tflite", 2),
    ],
)
def test_an_awkward_model_converts_and_keeps_its_output(awkward, rough_timing, tmp_path, name, classes):
    source = open_model(awkward / name)
    (tmp_path / "model.tflite").write_bytes(source.content)
    x = np.random.default_rng(0).standard_normal((40, *analyse(source.content).shape), np.float32)
    labels = awkward / "har_labels.txt" if name.startswith("har") else None
    convert(tmp_path / "model.tflite", x, tmp_path / "model.pad", labels=labels)
    model, original = edge_pad.load(tmp_path / "model.pad"), source.original or plain_interpreter(source.content)
    assert len(model.labels) == classes
    assert labels is None or model.labels[0] == "WALKING"
    for sample in x[:2]:
        np.testing.assert_allclose(model.predict(sample).output, original(sample[None])[0], atol=1e-3)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("har_needs_flex", "Flex ops.*Give the Keras model"),
        ("ad01_int8", "autoencoder"),
        ("deeplab_segmentation", "segmentation"),
    ],
)
def test_an_unfit_model_is_refused_with_the_cause(awkward, name, message):
    with pytest.raises(EdgePadError, match=message):
        convert(awkward / f"{name}.tflite", np.zeros((9, 9)))


def test_a_tiny_model_with_csv_data_runs_whole(cli, awkward, tmp_path):
    data = ("--data", awkward / "keypoint.csv")
    labels = ("--labels", awkward / "keypoint_label.csv")
    options = ("--max-disagreement", 0.05, "-o", tmp_path / "k.pad")  # its bursts prove too little for 2%
    assert "No exit pays" in cli("convert", awkward / "keypoint.tflite", *data, *labels, *options)[1]
    report = json.loads(cli("eval", tmp_path / "k.pad", *data, "--json")[1])
    assert [row["label"] for row in report["per_class"]] == ["Open", "Close", "Pointer"]
    assert report["accuracy"] == pytest.approx(0.965, abs=0.001)


def test_labels_and_normalisation_come_from_the_metadata(awkward, rough_timing, train):
    summary = convert(awkward / "mobilenet_v1_0.25_128_quant.tflite", train[0][:60]).summary
    assert (len(summary["labels"]), summary["labels"][1]) == (1001, "tench, Tinca tinca")
    assert (summary["input"]["mean"], summary["input"]["std"]) == ((127.5,), (127.5,))
