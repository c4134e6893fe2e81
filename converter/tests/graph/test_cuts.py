"""Stages against the whole model, on generated graphs."""

import numpy as np
import pytest

from edge_pad._engine import open_runner
from edge_pad_converter._graph import TfliteGraph, analyse, find_cut, shrunk, to_float16, to_int8
from edge_pad_converter._model_files import open_model


def generated(keras, seed):
    """Plain, residual, branching, gated and nested blocks in a random order."""
    rng, layers = np.random.default_rng(seed), keras.layers
    keras.utils.set_random_seed(seed)

    def conv(x, width=8):
        return layers.Conv2D(width, 3, padding="same", activation=str(rng.choice(["relu", "linear", "relu6"])))(x)

    def gated(x):
        return x * layers.Dense(8, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(x))

    def nested(x):
        inner = keras.Input(x.shape[1:])
        return keras.Model(inner, layers.BatchNormalization()(conv(conv(inner))) + inner)(x)

    blocks = [
        conv,
        gated,
        nested,
        lambda x: x + conv(conv(x)),
        lambda x: layers.Concatenate()([conv(x, 4), conv(x, 4)]),
        lambda x: layers.DepthwiseConv2D(3, 2, "same")(x),
    ]
    picture = keras.Input((24, 24, 3))
    x = conv(picture)
    for number, index in enumerate(rng.permutation(len(blocks))):
        x = layers.ReLU(max_value=5, name=f"end{number}")(blocks[index](x))
    top = [(5, "softmax"), (4, None), (1, "sigmoid")][seed % 3]
    return keras.Model(picture, layers.Dense(*top)(layers.GlobalAveragePooling2D()(x)))


def through(stages, x):
    for stage in stages:
        runner = open_runner(stage)
        runner.input.array[...] = x
        runner.invoke()
        x = runner.outputs[0].array.copy()
    return x


@pytest.fixture(scope="module", params=range(3))
def content(keras, request):
    return open_model(generated(keras, request.param)).content


@pytest.fixture(scope="module")
def tensors():
    return list(np.random.default_rng(0).standard_normal((8, 1, 24, 24, 3), np.float32))


@pytest.mark.parametrize("form", ["float32", "float16", "int8"])
def test_any_choice_of_stages_equals_the_whole_model(content, tensors, form):
    if form != "float32":
        content = to_int8(content, tensors) if form == "int8" else to_float16(TfliteGraph(content))
    graph, rng = TfliteGraph(content), np.random.default_rng(0)
    assert len(graph.cuts) >= 8
    for share in (0.2, 0.5, 1):
        cuts = [*(cut for cut in graph.cuts[:-1] if rng.random() < share), graph.cuts[-1]]
        np.testing.assert_array_equal(through(graph.stages(cuts), tensors[0]), through([content], tensors[0]))


def test_int8_stays_close_to_float_at_the_last_hidden_layer(content, tensors):
    model = analyse(content)
    part = model.graph.stage(model.graph.input, [model.hidden.tensor])
    exact, rough = (through([form], tensors[0]) for form in (part, to_int8(part, tensors)))
    np.testing.assert_allclose(rough, exact, atol=0.1 * np.abs(exact).max())


def test_cuts_carry_the_keras_names_and_shapes(content):
    model = analyse(content)
    for number in range(6):
        assert find_cut(model, f"END{number}").shape in ((1, 24, 24, 8), (1, 12, 12, 8))
    assert model.hidden.shape == (1, 8)
    assert (model.classes, model.kind) in ((5, "probabilities"), (4, "logits"), (2, "probabilities"))


def test_a_preview_takes_the_full_picture_and_works_on_a_small_one(content):
    graph = TfliteGraph(content)
    preview = shrunk(graph, (16, 16))
    assert preview.shape(preview.input) == (1, 24, 24, 3)
    assert preview.shape(preview.output) == (1, 8, 8, 8)
    same_cut = next(cut for cut in graph.cuts if cut.layer == preview.cuts[-1].layer)
    assert same_cut.shape == (1, 12, 12, 8)


@pytest.mark.parametrize(
    "pooling, end",
    [("global", (1, 12)), ("none", (1, 14, 14, 8)), ("window", (1, 14, 14, 8)), ("sliding", (1, 14, 14, 8))],
)
def test_a_preview_runs_dense_layers_unless_the_size_is_built_in(keras, pooling, end):
    layers = keras.layers
    pools = {
        "global": [layers.GlobalAveragePooling2D()],
        "none": [],
        "window": [layers.AveragePooling2D(22)],
        "sliding": [layers.AveragePooling2D(22, strides=1)],
    }
    head = [layers.Flatten(), layers.Dense(12, "relu"), layers.Dense(3)]
    net = keras.Sequential([keras.Input((24, 24, 3)), layers.Conv2D(8, 3), *pools[pooling], *head])
    model = analyse(open_model(net).content)
    preview = shrunk(model.graph, (16, 16), hidden=model.hidden)
    assert preview.shape(preview.output) == end
