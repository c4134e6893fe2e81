"""ONNX's convolutions and poolings as layers. Their inputs are left for the caller to fill in.

Beside a node's attributes, `options` holds the height and width of its input ("sides") and of its output ("cells").
"""

from dataclasses import replace
from typing import Any

import numpy as np

from edge_pad_converter._graph.layers import Layer, NotCovered


def _sliding(layer: Layer, options: dict[str, Any]) -> list[Layer]:
    """ONNX may pad each side as it likes. Where a layer's own padding would not be the same, a "pad" goes first."""
    layer = replace(layer, stride=tuple(options.get("strides", (1, 1))))
    sides, cells, window, stride = map(np.array, (options["sides"], options["cells"], layer.window, layer.stride))
    missing, automatic = np.maximum((cells - 1) * stride + window - sides, 0), options.get("auto_pad", b"NOTSET")
    before, after = np.reshape(options.get("pads", [0] * 4), (2, 2))
    if automatic.startswith(b"SAME"):
        before = (missing + (automatic == b"SAME_LOWER")) // 2
    if missing.any() and (cells == np.ceil(sides / stride)).all() and (before == missing // 2).all():
        return [layer]
    after = np.maximum(after, missing - before)  # more with ceil_mode
    margins = tuple(np.column_stack([before, after]).ravel().tolist())
    return [Layer("pad", (), numbers=margins)] * any(margins) + [replace(layer, padded=False)]


def convolution(weights: np.ndarray, bias: np.ndarray | None, options: dict[str, Any]) -> list[Layer]:
    """Dilation, and groups other than one for each channel, become zeros in an ordinary kernel."""
    (outputs, per_group, height, width), groups = weights.shape, options.get("group", 1)
    down, across = options.get("dilations", (1, 1))
    kernel = np.zeros(((height - 1) * down + 1, (width - 1) * across + 1, per_group, outputs), np.float32)
    kernel[::down, ::across] = weights.transpose(2, 3, 1, 0)
    bias = np.zeros(outputs, np.float32) if bias is None else bias
    if groups == outputs > per_group == 1 and len(set(options.get("strides", (1,)))) == 1:
        return _sliding(Layer("depthwise", (), kernel.swapaxes(2, 3), bias, window=kernel.shape[:2]), options)
    within_group = np.kron(np.eye(groups, dtype=np.float32), np.ones((per_group, outputs // groups), np.float32))
    return _sliding(
        Layer("conv", (), np.tile(kernel, (groups, 1)) * within_group, bias, window=kernel.shape[:2]), options
    )


def pooling(op: str, options: dict[str, Any]) -> list[Layer]:
    """Zeros around a max pooling change nothing, since the networks that pad there have a ReLU before it."""
    window = tuple(options["kernel_shape"])
    if max(options.get("dilations", (1,))) > 1:
        raise NotCovered(f"a dilated {op}")
    if op == "MaxPool":
        return _sliding(Layer("max_pool", (), window=window), options)
    if window == options["sides"] and options["cells"] == (1, 1):
        return [Layer("mean", ())]
    layer = Layer("average_pool", (), window=window)
    if options.get("count_include_pad") and any(pads := options.get("pads", ())):
        padding = Layer("pad", (), numbers=(pads[0], pads[2], pads[1], pads[3]))
        sides = np.add(options["sides"], np.reshape(pads, (2, 2)).sum(0))
        return [padding, *_sliding(layer, {**options, "pads": [0] * 4, "sides": sides})]
    if len(layers := _sliding(layer, options)) > 1:
        raise NotCovered("an AveragePool that leaves uneven padding out of its means")
    return layers
