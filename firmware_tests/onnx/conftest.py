"""Small ONNX models, written as PyTorch's exporter writes them."""

import numpy as np
import pytest


class Net:
    def __init__(self, onnx, seed):
        self.onnx, self.rng, self.nodes, self.weights = onnx, np.random.default_rng(seed), [], []

    def constant(self, values, dtype="i8"):
        self.weights.append(self.onnx.numpy_helper.from_array(np.array(values, dtype), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def random(self, *shape, fan_in=1):
        return self.constant(self.rng.normal(0, (2 / fan_in) ** 0.5, shape), "f4")

    def op(self, kind, *inputs, layer="", **attributes):
        name = f"/{layer or f'op{len(self.nodes)}'}/{kind}"
        self.nodes.append(self.onnx.helper.make_node(kind, inputs, [f"{name}_output"], name, **attributes))
        return self.nodes[-1].output[0]

    def conv(self, x, before, after, size=3, stride=1, pad=1):
        weights = self.random(after, before, size, size, fan_in=before * size * size)
        return self.op("Conv", x, weights, self.random(after, fan_in=200), strides=[stride] * 2, pads=[pad] * 4)

    def model(self, output, shape, opset):
        helper, real = self.onnx.helper, self.onnx.TensorProto.FLOAT
        ends = [helper.make_tensor_value_info("x", real, shape)], [helper.make_tensor_value_info(output, real, None)]
        graph = helper.make_graph(self.nodes, "net", *ends, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7)


@pytest.fixture(scope="session")
def onnx():
    pytest.importorskip("onnxruntime")
    return pytest.importorskip("onnx")


@pytest.fixture(scope="session")
def residual_net(onnx):
    """Channels first, with x.view(x.size(0), -1) spelt out as shape arithmetic."""

    def build(shape=("batch", 1, 28, 28), opset=13, seed=0, softmax=False):
        net = Net(onnx, seed)
        x = net.op("Relu", net.conv("x", 1, 8), layer="stem")
        for number, (before, after) in enumerate([(8, 16), (16, 32)], start=1):
            x = net.op("Relu", net.conv(x, before, after, stride=2))
            inner = net.conv(net.op("Relu", net.conv(x, after, after)), after, after)
            x = net.op("Relu", net.op("Add", x, inner), layer=f"blocks/blocks.{number}/relu")
        x = net.op("GlobalAveragePool", x, layer="pool")
        batch = net.op("Gather", net.op("Shape", x), net.constant([0]))
        x = net.op("Reshape", x, net.op("Concat", batch, net.constant([-1]), axis=0))
        x = net.op("Gemm", x, net.random(4, 32, fan_in=8), net.random(4, fan_in=200), transB=1, layer="fc")
        return net.model(net.op("Softmax", x) if softmax else x, shape, opset)

    return build


@pytest.fixture(scope="session")
def transformer(onnx):
    """Sixteen patches and a class token, through two blocks of attention."""
    net = Net(onnx, 0)
    x = net.op("Reshape", net.conv("x", 1, 24, size=8, stride=8, pad=0), net.constant([1, 24, 16]))
    x = net.op("Concat", net.random(1, 1, 24), net.op("Transpose", x, perm=[0, 2, 1]), axis=1)
    x = net.op("Add", x, net.random(1, 17, 24, fan_in=20))
    for number in range(2):
        keys = net.op("Reshape", net.op("MatMul", x, net.random(24, 24, fan_in=200)), net.constant([1, 17, 24]))
        attention = net.op("Softmax", net.op("MatMul", keys, net.op("Transpose", keys, perm=[0, 2, 1])), axis=-1)
        mixed = net.op("MatMul", net.op("MatMul", attention, x), net.random(24, 24, fan_in=24))
        x = net.op("Add", x, net.op("Tanh", mixed), layer=f"layer.{number}")
    x = net.op("Gather", x, net.constant(0), axis=1)
    return net.model(net.op("Gemm", x, net.random(3, 24, fan_in=24), transB=1), ("batch", 1, 32, 32), 13)
