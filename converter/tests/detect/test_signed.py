"""The int8 copy of a uint8 model."""

import platform

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edge_pad._engine import Port, open_function
from edge_pad._model.bundle_detector import use_of_copy
from edge_pad_converter._detect.signed import _signed_copy
from edge_pad_converter._graph import add_tensor, empty_model, made, new_op, pack

WIDTH = 96


def uint8_model(weight_zero):
    """Convolutions, a depthwise one with a stride, a sum, and an op that stays in uint8."""
    model, random = empty_model(), np.random.default_rng(weight_zero)
    graph = model.subgraphs[0]

    def tensor(scale, zero, data=None, **fields):
        quantization = made(schema.QuantizationParametersT, scale=[scale], zeroPoint=[zero])
        return add_tensor(model, graph, data, quantization=quantization, **fields)

    def activation(side, scale=0.05, zero=100):
        return tensor(scale, zero, shape=[1, side, side, WIDTH], type=schema.TensorType.UINT8)

    def op(kind, inputs, output, options=None):
        graph.operators.append(new_op(model, kind, inputs, [output], options))
        return output

    def conv(x, side, depthwise=False):
        shape = (1, 3, 3, WIDTH) if depthwise else (WIDTH, 1, 1, WIDTH)
        weights = random.normal(weight_zero, 25, shape).clip(0, 255).astype(np.uint8)
        weights.flat[random.choice(weights.size, 6)] = [0, 0, 0, 255, 255, 255]
        step = 0.01 if depthwise else 0.003
        bias = tensor(0.05 * step, 0, random.integers(-2000, 2000, WIDTH, np.int32))
        inputs = [x, tensor(step, weight_zero, weights), bias]
        if depthwise:
            options = made(schema.DepthwiseConv2DOptionsT, strideW=2, strideH=2, depthMultiplier=1)
            return op("DEPTHWISE_CONV_2D", inputs, activation(side), options)
        return op("CONV_2D", inputs, activation(side), made(schema.Conv2DOptionsT, strideW=1, strideH=1))

    graph.inputs = [activation(8)]
    x = conv(conv(conv(graph.inputs[0], 8), 4, depthwise=True), 4)
    x = op("ADD", [x, conv(x, 4)], activation(4, 0.1), schema.AddOptionsT())
    graph.outputs = [op("LOGISTIC", [x], activation(4, 1 / 256, 0))]
    return pack(model)


@pytest.mark.parametrize("weight_zero", [0, 90, 128, 200, 255])
def test_the_copy_gives_the_same_values(weight_zero):
    content = uint8_model(weight_zero)
    tensor = np.random.default_rng(0).integers(60, 140, (1, 8, 8, WIDTH), np.uint8)
    own, copied = (open_function(file)(tensor)[0].array for file in (content, _signed_copy(content)))
    assert len(np.unique(own)) > 20
    assert np.mean(own == copied) > (0.999 if platform.machine() == "x86_64" else 0.5)


class _Function:
    def __init__(self, offset, work):
        self._offset, self._work = offset, work

    def blank_input(self):
        return Port(np.zeros(4, np.uint8))

    def __call__(self, tensor):
        sum(range(self._work))
        return [Port(tensor + self._offset)]


@pytest.mark.parametrize(("offset", "work", "use"), [(0, 0, "exact"), (1, 0, "approximate"), (0, 500_000, None)])
def test_a_copy_is_used_only_where_it_is_faster_and_is_exact_only_where_it_is_the_same(offset, work, use):
    assert use_of_copy(_Function(0, 100_000), _Function(offset, work)) == use
