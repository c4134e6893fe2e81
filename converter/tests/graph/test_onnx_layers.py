"""ONNX graphs lifted into layers, and layers lowered to both runtimes, compute what the file does."""

import numpy as np
import pytest

from edge_pad._engine import open_runner
from edge_pad_converter._graph import NotCovered, lift, open_graph, rebuilt, shapes_in, to_int8

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

CHANNELS, END = 8, 2**62


class Net:
    """Each block takes a picture with CHANNELS channels first, and gives another, as some exporter spells it."""

    def __init__(self, seed):
        self.rng, self.nodes, self.constants = np.random.default_rng(seed), [], []

    def op(self, kind, *inputs, outputs=1, **attributes):
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        made = [f"t{len(self.nodes)}_{n}" for n in range(outputs)]
        self.nodes.append(onnx.helper.make_node(kind, names, made, **attributes))
        return made if outputs > 1 else made[0]

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype("f4" if array.dtype.kind == "f" else "i8")
        self.constants.append(onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def random(self, *shape):
        return self.rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)

    def conv(self, x, before=CHANNELS, after=CHANNELS, size=3, group=1, **attributes):
        if "auto_pad" not in attributes:
            attributes.setdefault("pads", [size // 2] * 4)
        weights = self.random(after, before // group, size, size)
        return self.op("Conv", x, weights, self.random(after), group=group, **attributes)

    def graph(self, output, shape):
        helper, real = onnx.helper, onnx.TensorProto.FLOAT
        ends = [helper.make_tensor_value_info("x", real, shape)], [helper.make_tensor_value_info(output, real, None)]
        graph = helper.make_graph(self.nodes, "net", *ends, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=7)
        return open_graph(model.SerializeToString())


def residual(net, x):
    inner = net.conv(x)  # read twice, so the ReLU must not be fused into it
    return net.op("Relu", net.op("Add", inner, net.conv(net.op("Relu", inner))))


def strided_with_padded_shortcut(net, x):
    rows = net.op("Slice", net.conv(x, after=4), [0], [END], [2], [2])
    shortcut = net.op("Pad", net.op("Slice", rows, [0], [END], [3], [2]), [0, 2, 0, 0, 0, 2, 0, 0])
    return net.op("Add", net.conv(x, strides=[2, 2]), shortcut)


def depthwise(net, x):
    x = net.op("Clip", net.conv(x, group=CHANNELS, strides=[2, 2], auto_pad="SAME_UPPER"), 0.0, 6.0)
    return net.op("HardSwish", net.conv(x, size=2, auto_pad="SAME_LOWER"))


def grouped_and_dilated(net, x):
    x = net.conv(net.conv(x, after=16, group=CHANNELS), before=16, group=2, dilations=[2, 2], pads=[2] * 4)
    return net.op("LeakyRelu", x, alpha=0.1)


def squeeze_and_excite(net, x):
    means = net.op("ReduceMean", x, axes=[2, 3], keepdims=0)
    gate = net.op("HardSigmoid", net.op("Gemm", means, net.random(8, 8), net.random(8), transB=1), alpha=1 / 6)
    return net.op("Mul", net.op("Reshape", gate, [1, -1, 1, 1]), x)


def dense_block(net, x):
    normalised = net.op("BatchNormalization", x, *net.random(3, 8), 0.5 + net.rng.random(8))
    joined = net.op("Concat", x, net.conv(net.op("Relu", normalised)), axis=1)
    return net.op("AveragePool", net.conv(joined, 16), kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)


def split_and_shuffle(net, x):
    kept, other = net.op("Split", x, [4, 4], axis=1, outputs=2)
    joined = net.op("Concat", kept, net.op("Mul", other, net.op("Sigmoid", other)), axis=1)
    shuffled = net.op("Transpose", net.op("Reshape", joined, [1, 2, 4, *net.shape_of(x)[2:]]), perm=[0, 2, 1, 3, 4])
    return net.op("Relu", net.op("Reshape", shuffled, net.shape_of(x)))


def pooled(net, x):
    x = net.op("MaxPool", net.op("Relu", x), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = net.op("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4)
    return net.op(
        "MaxPool", net.op("Pad", x, [0, 0, 1, 1, 0, 0, 1, 2]), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1
    )


def dense_on_each_pixel(net, x):
    x = net.op("Add", net.op("MatMul", net.op("Transpose", x, perm=[0, 2, 3, 1]), net.random(8, 8)), net.random(8))
    return net.op("Div", net.op("Transpose", net.op("Tanh", x), perm=[0, 3, 1, 2]), 1 + net.rng.random((8, 1, 1)))


BLOCKS = [
    residual, strided_with_padded_shortcut, depthwise, grouped_and_dilated, squeeze_and_excite, dense_block,
    split_and_shuffle, pooled, dense_on_each_pixel,
]  # fmt: skip


def chain(blocks, seed, sides, channels_first=True, flattened=False):
    net, shape = Net(seed), (1, 3, *sides) if channels_first else (1, *sides, 3)
    net.shape_of = lambda x: (graph := net.graph(x, shape)).shape(graph.output)
    x = net.op("Sub", "x" if channels_first else net.op("Transpose", "x", perm=[0, 3, 1, 2]), net.random(1, 3, 1, 1))
    x = net.conv(x, before=3)
    for block in blocks:
        x = block(net, x)
    if flattened:
        x = net.op("Gemm", net.op("Flatten", x), net.random(5, np.prod(net.shape_of(x))), transB=1)
    return net.graph(x, shape)


def run(graph, x):
    runner = open_runner(graph.stage(graph.input, [graph.output]))
    runner.input.array[0] = x
    runner.invoke()
    return runner.outputs[0].real().ravel()


@pytest.mark.parametrize("seed", range(2 * len(BLOCKS)))
def test_random_chains_of_the_usual_blocks_are_rebuilt_for_both_runtimes(seed):
    rng = np.random.default_rng(seed)
    blocks, first = [BLOCKS[n] for n in (seed % len(BLOCKS), *rng.integers(len(BLOCKS), size=2))], seed % 3 > 0
    sides = rng.integers(24, 34, 2).tolist()
    graph = chain(blocks, seed, sides, first, flattened=seed % 2)
    x = rng.normal(size=(*sides, 3))
    expected = run(graph, np.moveaxis(x, -1, 0) if first else x)
    for engine in ("litert", "onnx"):
        form = rebuilt(graph, first, lift(graph, graph.output, first), (), engine)
        np.testing.assert_allclose(run(form, x), expected, atol=1e-4)


def test_no_usual_block_has_the_pictures_size_built_in():
    graph = chain(BLOCKS, 0, (160, 160))
    layers = lift(graph, graph.output, channels_first=True)
    assert len(shapes_in(layers, (64, 64, 3))) == len(layers) + 1


def test_a_quantized_file_is_lifted_with_the_activations_that_its_ranges_stand_for():
    graph = chain([residual, depthwise, residual], 0, (16, 16))
    x = np.random.default_rng(0).normal(size=(8, 1, 3, 16, 16)).astype(np.float32)
    quantized = open_graph(to_int8(graph.content, list(x)))
    lowered = rebuilt(quantized, True, lift(quantized, quantized.output, True), (), "litert")
    expected = run(graph, x[0, 0])
    np.testing.assert_allclose(run(lowered, np.moveaxis(x[0, 0], 0, -1)), expected, atol=0.05 * expected.max())


@pytest.mark.parametrize(
    ("block", "named"),
    [
        (lambda net, x: net.op("Elu", x), "Elu"),
        (lambda net, x: net.op("MatMul", x, x), "attention"),
        (lambda net, x: net.conv(net.op("Transpose", x, perm=[0, 1, 3, 2])), "moves pixels"),
        (lambda net, x: net.conv(net.op("Slice", x, [1], [END], [2])), "crop"),
        (lambda net, x: net.op("Relu", net.op("Reshape", x, [-1])), "unusual shape"),
        (lambda net, x: net.op("ReduceMean", x, axes=[1]), "ReduceMean"),
        (lambda net, x: net.op("Concat", x, x, axis=2), "moves pixels"),
        (lambda net, x: net.op("Clip", x, -1.0, 1.0), "Clip from -1 to 1"),
    ],
)
def test_what_cannot_be_rebuilt_is_named(block, named):
    graph = chain([block], 0, (12, 12))
    with pytest.raises(NotCovered, match=named):
        lift(graph, graph.output, channels_first=True)


def test_a_model_of_flat_vectors_is_left_as_it_is():
    net = Net(0)
    graph = net.graph(net.op("Relu", net.op("Gemm", "x", net.random(6, 4))), (1, 6))
    with pytest.raises(NotCovered, match="not a picture"):
        lift(graph, graph.output)
