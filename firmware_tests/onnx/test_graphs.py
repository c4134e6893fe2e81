"""Cutting, shrinking and quantizing ONNX graphs, and pooling their tensors."""

import numpy as np
import pytest

from edge_pad._engine import bind_pooling, open_runner, plain_interpreter
from edge_pad._engine.providers import Provider
from edge_pad._format import Pooling

graphs = pytest.importorskip("edge_pad_converter._graph")
onnx_files = pytest.importorskip("edge_pad_converter._model_files.onnx_files")
pytestmark = pytest.mark.native

# It takes the GPU's path through our code: tensors stay in ONNX Runtime's own memory, and are pooled by a graph.
STAND_IN = Provider("stand-in", ("CPUExecutionProvider",), "cpu")


def settled(model):
    return onnx_files.settled_onnx(model.SerializeToString(), lambda: (28, 28))


def noise(graph, count=1):
    return np.random.default_rng(1).normal(size=(count, *graph.shape(graph.input))).astype("f4")


def users_int8(onnx, model, folder, **options):
    from onnxruntime import quantization

    feeds = iter([{"x": x} for x in np.random.default_rng(0).normal(size=(8, 1, 1, 28, 28)).astype("f4")])
    reader = type("Reader", (quantization.CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)})()
    quantization.quantize_static(onnx.load_from_string(settled(model)), folder / "q.onnx", reader, **options)
    return onnx.load(folder / "q.onnx")


@pytest.fixture(params=["float", "opset 11", "softmax", "transformer", "signed QDQ", "integer ops", "ours", "dynamic"])
def content(request, onnx, residual_net, transformer, tmp_path):
    from onnxruntime.quantization import QuantFormat, QuantType

    def ours(model):
        return graphs.to_int8(settled(model), list(noise(graphs.open_graph(settled(model)), 8)))

    integer = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8}
    return {
        "float": lambda: settled(residual_net()),
        "opset 11": lambda: settled(residual_net(("n", 1, "h", "w"), opset=11)),
        "softmax": lambda: settled(residual_net(softmax=True)),
        "transformer": lambda: settled(transformer),
        "signed QDQ": lambda: settled(users_int8(onnx, residual_net(), tmp_path, reduce_range=True)),
        "integer ops": lambda: settled(users_int8(onnx, residual_net(), tmp_path, **integer)),
        "ours": lambda: ours(residual_net()),
        "dynamic": lambda: ours(transformer),
    }[request.param]()


@pytest.mark.parametrize("provider", [None, STAND_IN])
def test_stages_at_every_cut_give_the_whole_models_output(content, provider):
    graph = graphs.analyse(content).graph
    runners = [open_runner(stage, 1, provider) for stage in graph.stages(graph.cuts)]
    assert len(runners) >= 6
    for before, after in zip(runners, runners[1:], strict=False):  # noqa: RUF007
        after.continue_from(before)
    for x in noise(graph, 3):
        runners[0].input.array[...] = x
        for runner in runners:
            runner.invoke()
        np.testing.assert_allclose(runners[-1].outputs[0].real(), plain_interpreter(content)(x), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("provider", [None, STAND_IN])
def test_pooling_reads_real_values_with_the_channels_last(content, provider):
    graph = graphs.open_graph(content)
    for cut in (cut for cut in graph.cuts if len(cut.shape) > 2 and cut.shape[1] >= 4):
        stage, pooling = graph.stage(graph.input, [cut.tensor]), Pooling(2, 1, magnitudes=True)
        plain, runner = open_runner(stage), open_runner(stage, 1, provider)
        pool, features = bind_pooling(runner.outputs[0], pooling)
        for one in (plain, runner):
            one.input.array[...] = noise(graph)[0]
            one.invoke()
        pool()
        real = plain.outputs[0].real()
        assert real.shape == cut.shape
        half = real.shape[1] // 2
        windows = [window.reshape(-1, cut.shape[-1]) for window in (real[0, :-half], real[0, half:])]
        expected = np.ravel([(window.mean(0), np.abs(window).mean(0)) for window in windows])
        np.testing.assert_allclose(features, expected, rtol=1e-3, atol=1e-4)


def test_cuts_lie_between_blocks_and_carry_their_modules_names(residual_net, transformer):
    model = graphs.analyse(settled(residual_net()))
    shapes = {cut.layer: cut.shape[1:] for cut in model.graph.cuts}
    assert (shapes["stem"], shapes["blocks.2.relu"], model.hidden.layer) == ((28, 28, 8), (7, 7, 32), "pool")
    assert (model.kind, graphs.analyse(settled(residual_net(softmax=True))).kind) == ("logits", "probabilities")
    assert {cut.layer: cut.shape for cut in graphs.open_graph(settled(transformer)).cuts}["layer.0"] == (1, 17, 24)


def test_a_quantized_cut_has_the_float_models_values(residual_net):
    whole = graphs.open_graph(settled(residual_net()))
    means = []
    for graph in (whole, graphs.open_graph(graphs.to_int8(whole.content, list(noise(whole, 8))))):
        last_grid = [cut for cut in graph.cuts if cut.shape == (1, 7, 7, 32)][-1]
        runner = open_runner(graph.stage(graph.input, [last_grid.tensor]))
        runner.input.array[...] = noise(graph)[0]
        runner.invoke()
        means.append(runner.outputs[0].real().mean((0, 1, 2)))
    assert runner.outputs[0].array.dtype == np.uint8
    np.testing.assert_allclose(*means, atol=0.1)


@pytest.mark.parametrize("zoom", [False, True])
def test_a_smaller_copy_reaches_the_deep_layers(content, zoom):
    model = graphs.analyse(content)
    small = graphs.shrunk(model.graph, (16, 16), zoom, model.hidden)
    assert small.shape(small.input) == model.graph.shape(model.graph.input)
    assert {(1, 4, 4, 32), (1, 5, 24)} & {cut.shape for cut in small.cuts[-2:]}
    assert graphs.work_of(small) < 0.5 * graphs.work_of(model.graph)
