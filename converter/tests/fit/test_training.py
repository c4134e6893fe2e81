"""Rebuilding a .tflite as trainable layers, and previews that are trained from it."""

import importlib.util
import logging
import os
from types import SimpleNamespace

import numpy as np
import pytest

import edge_pad
from edge_pad._engine import open_runner, plain_interpreter
from edge_pad._format import read_bundle
from edge_pad_converter import _demo, convert
from edge_pad_converter._fit import heads, tracks
from edge_pad_converter._fit.training import previews, training_set
from edge_pad_converter._fit.training.students import Student, copy_of, new_network
from edge_pad_converter._fit.training.views import shrink
from edge_pad_converter._graph import NotCovered, TfliteGraph, analyse, lift, rebuilt, shapes_in, to_float16, to_int8
from edge_pad_converter._graph.tflite.layers import lower
from edge_pad_converter._model_files import open_model
from edge_pad_converter._write import export

SHAPE = (72, 96, 3)


def run(graph, x):
    runner = open_runner(graph.content)
    port = runner.input
    port.array[0] = x if port.array.dtype.kind == "f" else np.rint(x / port.scale + port.zero)
    runner.invoke()
    return runner.outputs[0].real()[0]


def pictures(count):
    return np.random.default_rng(0).integers(256, size=(count, *SHAPE)).astype(np.float32)


def as_tflite(keras, body, shape=SHAPE):
    keras.utils.set_random_seed(0)
    x = keras.Input(shape)
    pooled = keras.layers.GlobalAveragePooling2D()(body(keras.layers, x))
    return open_model(keras.Model(x, keras.layers.Dense(4, "softmax")(pooled)), False).content


@pytest.fixture(scope="module")
def every_op(keras):
    def body(layers, x):
        x = layers.Conv2D(8, 3, 2, activation="relu6", bias_initializer="ones")(layers.Rescaling(1 / 128, -1)(x))
        x = layers.DepthwiseConv2D(3, 2, activation="hard_swish")(layers.ZeroPadding2D(((0, 1), (2, 1)))(x))
        squeezed = layers.Dense(8, "sigmoid")(layers.GlobalAveragePooling2D()(x))
        x = x * layers.Reshape((1, 1, 8))(squeezed)
        branches = layers.MaxPool2D(3, 1, "same")(x), layers.AveragePooling2D((3, 2), 1, "same")(x)
        x = layers.LeakyReLU(0.2)(layers.Conv2D(8, 1)(layers.Concatenate()(branches)))
        return layers.ReLU()(x + layers.Conv2D(8, (1, 3), padding="same", activation="tanh")(x))

    return as_tflite(keras, body)


def last_picture(graph):
    return [cut for cut in graph.cuts if len(cut.shape) == 4][-1].tensor


@pytest.mark.parametrize(("form", "tolerance"), [("float", 1e-4), ("float16", 1e-4), ("int8", 0.06)])
def test_lifted_layers_compute_what_the_model_does_in_litert_and_in_tensorflow(every_op, form, tolerance):
    from edge_pad_converter._fit.training.descent import Trainable

    x = pictures(4)
    forms = {"float16": lambda: to_float16(TfliteGraph(every_op)), "int8": lambda: to_int8(every_op, x[:, None])}
    graph = TfliteGraph(forms.get(form, lambda: every_op)())
    expected = run(TfliteGraph(graph.stage(graph.input, [last_picture(graph)])), x[0])
    layers = lift(graph, last_picture(graph))
    lowered = run(lower(layers, SHAPE), x[0])
    np.testing.assert_allclose(lowered, expected, atol=tolerance * expected.max())
    trainable = Trainable(Student("copy", layers, SHAPE, [], is_copy=True, kept=len(layers) // 2), x)
    np.testing.assert_allclose(trainable(x[:1])[-1][0], lowered, atol=1e-3)


def test_a_uint8_model_whose_ranges_stand_in_for_its_activations_is_lifted(awkward):
    graph = TfliteGraph((awkward / "mobilenet_v1_0.25_128_quant.tflite").read_bytes())
    part = TfliteGraph(graph.stage(graph.input, [graph.cuts[6].tensor]))
    x = np.random.default_rng(0).integers(-127, 127, (128, 128, 3)) / 128
    lowered, expected = run(lower(lift(part, part.output), x.shape), x), run(part, x)
    assert 0 <= lowered.min() < lowered.max() <= 6
    assert np.corrcoef(lowered.ravel(), expected.ravel())[0, 1] > 0.98


def test_a_copy_sees_the_same_small_picture_in_training_and_in_use(every_op):
    model, x = analyse(every_op), pictures(2)
    student = copy_of(model, SHAPE, channels_first=False)
    assert student.sample == (32, 48, 3)
    body = lower(student.layers, student.sample)
    in_use = run(rebuilt(model.graph, False, student.layers, student.sizes, "litert"), x[0])
    np.testing.assert_allclose(in_use, run(body, shrink(x[0], student.sizes)), atol=1e-4)


@pytest.mark.parametrize("shape", [(28, 28, 1), (49, 10, 1), (128, 9), (4, 3), (8, 200, 6)])
def test_a_new_network_keeps_its_answers_when_its_normalisation_is_folded(shape):
    from edge_pad_converter._fit.training.descent import Trainable

    x = np.random.default_rng(0).normal(50, 20, (32, *shape)).astype(np.float32)
    student = new_network(analyse(_demo.MODEL.read_bytes()), x, seed=0)
    network = Trainable(student, x)
    folded = run(lower(network.layers(x), shape), x[0])
    np.testing.assert_allclose(folded, network(x)[-1][0], atol=1e-3)


@pytest.mark.parametrize(("step_seconds", "fewest", "most"), [(0.5, 200, 200), (4.0, 55, 61)])
def test_a_slow_machine_takes_fewer_steps_and_still_lowers_the_rate_to_zero(monkeypatch, step_seconds, fewest, most):
    from edge_pad_converter._fit.training import descent

    x, paces = np.random.default_rng(0).normal(size=(64, 8, 3)).astype(np.float32), []
    student = new_network(analyse(_demo.MODEL.read_bytes()), x, seed=0)
    targets = {"logits": x[:, 0], "temperature": 1.0, "hidden": x[:, 1], "hints": []}
    given = training_set.TrainingSet(
        student, x, np.float32(0), np.float32(1), **targets, mirror=False, steps=200, seed=0
    )
    clocks = dict.fromkeys(("monotonic", "process_time"), lambda: step_seconds * len(paces))
    monkeypatch.setattr(descent, "time", SimpleNamespace(**clocks))
    monkeypatch.setattr(descent._Descent, "step", lambda self, inputs, targets, hints, pace, count: paces.append(pace))
    assert len(list(descent.descend(given))) == 201
    assert fewest <= len(paces) <= most
    assert paces[-1] < 0.05 < 0.9 < max(paces)


def test_an_op_that_is_not_covered_is_named(keras):
    model = analyse(as_tflite(keras, lambda layers, x: layers.Conv2D(4, 3)(layers.ELU()(layers.Conv2D(4, 3)(x)))))
    with pytest.raises(NotCovered, match="ELU"):
        copy_of(model, SHAPE, channels_first=False)


def test_a_trained_preview_beats_the_whole_model_and_never_sees_the_planners_trials(
    train, val, unseen, tmp_path, monkeypatch
):
    monkeypatch.setattr(training_set, "_MOST_PASSES", 12)
    monkeypatch.setattr(training_set, "_VIEWS_EACH", 3)
    monkeypatch.setattr(
        tracks, "_SCALES", ()
    )  # the demo's test covers untrained previews and heads with a hidden layer
    monkeypatch.setattr(heads, "_FEWEST_SAMPLES", 10_000)
    seen, prepare = {}, previews.make_training_set

    def watched(problem, student, positions, examples):
        seen.update(order=problem.fitting.positions, trained=positions)
        return prepare(problem, student, positions, examples)

    monkeypatch.setattr(previews, "make_training_set", watched)
    path = tmp_path / "trained.pad"
    convert(_demo.MODEL, train[0][:1500], path, holdout=val[0][:1000], mean=0)
    assert set(seen["trained"]) == set(seen["order"][300:])
    bundle = read_bundle(path)
    assert bundle.whole_model() == _demo.MODEL.read_bytes()

    model, exported = edge_pad.load(path), plain_interpreter(export(bundle)[0])
    said = [model.predict(x) for x in unseen[0]]
    assert np.mean([(p.exit or "").startswith("preview-trained") for p in said]) > 0.3
    assert (
        np.mean([p.index != model.predict(x, early_exit=False).index for p, x in zip(said, unseen[0], strict=True)])
        < 0.03
    )
    answers = [exported(x.reshape(1, 28, 28, 1).astype(np.float32)).argmax() for x in unseen[0][:100]]
    assert answers == [p.index for p in said[:100]]


@pytest.mark.parametrize(
    ("broken", "message"), [("missing", "needs TensorFlow"), ("crashing", "Training stopped: no more memory")]
)
def test_without_training_the_conversion_says_why_and_goes_on(
    train, val, tmp_path, monkeypatch, caplog, broken, message
):
    if broken == "missing":
        find = importlib.util.find_spec
        monkeypatch.setattr(
            importlib.util, "find_spec", lambda name, *rest: None if name == "tensorflow" else find(name, *rest)
        )
    else:
        (tmp_path / "tensorflow.py").write_text("raise SystemExit('no more memory')")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
        monkeypatch.setattr(training_set, "_VIEWS_EACH", 1)
    with caplog.at_level(logging.INFO, "edge_pad"):
        made = convert(_demo.MODEL, train[0][:400], holdout=val[0][:400], mean=0)
    assert message in caplog.text
    assert "trained" not in str(made.summary["exits"])


@pytest.mark.parametrize("margin", [1, 2])
def test_a_copy_ends_at_its_last_grid_whatever_size_padding_gives_that(keras, margin):
    """A margin of 2 makes the grid of 4x4 look like the one of 8x8 before it."""

    def body(layers, x):
        for _ in range(5):
            x = layers.Conv2D(4, 2 * margin + 1, 2)(layers.ZeroPadding2D(margin)(x))
            x = x + layers.Conv2D(4, 1)(x)
        return x

    student = copy_of(analyse(as_tflite(keras, body, (224, 224, 3))), (224, 224, 3), channels_first=False)
    shapes = shapes_in(student.layers, student.sample)
    assert (student.layers[-1].kind, shapes[-1], shapes[student.kept + 1]) == ("add", (4, 4, 4), (8, 8, 4))
