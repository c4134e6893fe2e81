"""Stock Keras models that Keras itself, or TensorFlow's converter, stumbles over."""

import importlib
import shutil
import zipfile

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad._engine import plain_interpreter
from edge_pad_converter._model_files import open_model
from edge_pad_converter._model_files.safety import check_config

X = np.random.default_rng(0).uniform(0, 255, (1, 12, 12, 3)).astype(np.float32)

pytestmark = pytest.mark.filterwarnings("ignore:You are saving your model as an HDF5")


def small(keras, before=lambda x: x, between=lambda x: x):
    """With logits small enough that any wrong step shows in the output."""
    layers, picture = keras.layers, keras.Input(X.shape[1:])
    features = layers.GlobalAveragePooling2D()(between(layers.Conv2D(4, 3)(before(picture))))
    return keras.Model(picture, layers.Dense(3)(features))


def assert_same(source, model, tolerance=1e-4):
    expected = np.asarray(model(X), np.float32)
    np.testing.assert_allclose(plain_interpreter(source.content)(X), expected, atol=tolerance * np.abs(expected).max())


def saved(model, path):
    model.save(str(path))
    return path


@pytest.mark.parametrize("family", ["mobilenet_v2", "resnet50"])
def test_preprocess_input_inside_an_h5(keras, tmp_path, family):
    def hard_swish_and_norm(x):
        return keras.layers.LayerNormalization(axis=[1, 2, 3])(x) * keras.layers.ReLU(6.0)(x + 3.0) * (1 / 6)

    model = small(keras, getattr(keras.applications, family).preprocess_input, hard_swish_and_norm)
    source = open_model(saved(model, tmp_path / "model.h5"))
    assert_same(source, model)
    assert family == "resnet50" or source.rescales


@pytest.mark.parametrize(
    ("library", "name"), [("keras", "model.keras"), ("keras", "model.h5"), ("tf_keras", "model.h5")]
)
def test_convnexts_own_layers_are_no_foreign_code(keras, tmp_path, library, name):
    convnext = importlib.import_module(f"{library}.src.applications.convnext")
    block = convnext.ConvNeXtBlock(4, 0.1, layer_scale_init_value=0.5, name="block")
    model = small(importlib.import_module(library), convnext.PreStem(name="stem"), block)
    assert_same(open_model(saved(model, tmp_path / name)), model)


def test_a_lambda_may_name_preprocess_input_and_nothing_else(keras, tmp_path):
    model = small(keras, keras.layers.Lambda(keras.applications.mobilenet_v2.preprocess_input))
    assert_same(open_model(saved(model, tmp_path / "model.keras")), model)
    for module, name in [("keras.applications.mobilenet_v2", "MobileNetV2"), ("mine", "preprocess_input")]:
        function = f'{{"module": "{module}", "class_name": "function", "config": "{name}"}}'
        with pytest.raises(EdgePadError, match="--allow-code"):
            check_config(f'{{"class_name": "Lambda", "config": {{"function": {function}}}}}')


@pytest.mark.parametrize(
    ("library", "policy"), [("keras", "mixed_float16"), ("keras", "mixed_bfloat16"), ("tf_keras", "mixed_float16")]
)
def test_mixed_precision_converts_in_float32_and_is_left_as_it_was(keras, tmp_path, library, policy):
    library = importlib.import_module(library)
    library.mixed_precision.set_global_policy(policy)
    try:
        model = small(library, library.layers.Rescaling(1 / 255))
        source = open_model(saved(model, tmp_path / "model.keras") if "bfloat" in policy else model)
        assert library.mixed_precision.global_policy().name == model.layers[-1].dtype_policy.name == policy
    finally:
        library.mixed_precision.set_global_policy("float32")
    assert_same(source, model, tolerance=0.05)


@pytest.mark.parametrize("form", ["zipped", "unzipped", "unzipped and zipped again"])
def test_a_keras_file_in_any_wrapping(keras, tmp_path, form):
    model, folder = small(keras), tmp_path / "download"
    folder.mkdir()
    (folder / "labels.txt").write_text("a\nb\nc")
    if form == "zipped":
        model.save(folder / "model.keras")
    else:
        zipfile.ZipFile(saved(model, tmp_path / "model.keras")).extractall(folder / "model")
    path = folder / "model" if form == "unzipped" else shutil.make_archive(folder, "zip", tmp_path, "download")
    source = open_model(path)
    assert_same(source, model)
    assert (source.names[0].origin, source.names[0].value) == ("labels.txt", b"a\nb\nc")


def test_code_in_an_unzipped_folder_is_refused_too(keras, tmp_path):
    model = small(keras, keras.layers.Lambda(lambda x: x))
    zipfile.ZipFile(saved(model, tmp_path / "model.keras")).extractall(tmp_path / "model")
    with pytest.raises(EdgePadError, match="Lambda layer"):
        open_model(tmp_path / "model")


def test_an_export_with_augmentation_names_the_layer_and_the_remedy(keras, tmp_path):
    small(keras, keras.layers.RandomFlip(name="random_flip")).export(tmp_path / "export", verbose=False)
    with pytest.raises(EdgePadError, match=r"random layer.*'random_flip'.*Give the \.keras file"):
        open_model(tmp_path / "export")


def test_a_missing_op_or_layer_is_named_without_the_compilers_output(keras, tmp_path, capfd):
    import tensorflow as tf

    class Odd(keras.layers.Layer):
        def call(self, x):
            return tf.math.digamma(x)

    Odd.__module__ = "__main__"  # as in a notebook
    model = small(keras, Odd(name="odd"))
    path = saved(model, tmp_path / "model.keras")
    capfd.readouterr()
    with pytest.raises(EdgePadError, match=r"no built-in op for 'Digamma', used in 'odd'\. Replace"):
        open_model(model)
    with pytest.raises(EdgePadError, match=r"it uses 'Odd', which is not part of Keras"):
        open_model(path)
    assert capfd.readouterr() == ("", "")
