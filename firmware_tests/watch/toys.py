"""Tiny models, whose answers can be read off a picture."""

import numpy as np
import pytest

RED, GREEN, BLUE, GREY = (220, 30, 30), (30, 220, 30), (30, 30, 220), (120, 120, 120)


def picture(*squares, colour=GREY, size=(128, 128)):
    """Each square is a colour, and the column and row of a cell of 16 pixels."""
    pixels = np.full((*size[::-1], 3), colour, np.uint8)
    for own, x, y in squares:
        pixels[16 * y : 16 * y + 16, 16 * x : 16 * x + 16] = own
    return pixels


def _save(path, nodes, arrays, output, **metadata):
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    helper = onnx.helper
    ends = [[helper.make_tensor_value_info(*end)] for end in (("x", 1, (1, 3, 64, 64)), ("y", 1, output))]
    weights = [onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in arrays.items()]
    made = [helper.make_node(kind, inputs.split(), [name], **more) for kind, inputs, name, more in nodes]
    graph = helper.make_graph(made, "toy", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def colour_classifier(path, names=("red", "green", "blue"), ending="Identity"):
    """It takes pixels from 0 to 1. With the ending "Sigmoid", it has a chance for each colour."""
    nodes = [
        ("GlobalAveragePool", "x", "pooled", {}),
        ("Flatten", "pooled", "flat", {}),
        ("Gemm", "flat w b", "logits", {}),
        (ending, "logits", "y", {}),
    ]
    arrays = {"w": 16 * np.eye(3, dtype="f4"), "b": np.full(3, -10, "f4")}
    return _save(path, nodes, arrays, (1, 3), names=repr(list(names)))


def square_detector(path):
    """Laid out as a YOLOv8: a red square is a "cat", and a green one a "dog". Only its finest grid ever fires."""
    nodes, arrays, boxes = [], {"shape": np.array([1, 2, -1])}, []
    for stride in (8, 16, 32):
        colours = np.array([[1, -1, 0], [-1, 1, 0]], "f4")[..., None, None] * np.ones((stride, stride), "f4")
        arrays |= {f"k{stride}": colours * (16 / 64 if stride == 8 else 0), f"b{stride}": np.full(2, -8, "f4")}
        nodes += [
            ("Conv", f"x k{stride} b{stride}", f"c{stride}", {"strides": [stride] * 2}),
            ("Reshape", f"c{stride} shape", f"r{stride}", {}),
        ]
        centres = np.arange(stride / 2, 64, stride)
        boxes += [(x, y, stride, stride) for y in centres for x in centres]
    nodes += [
        ("Concat", "r8 r16 r32", "logits", {"axis": 2}),
        ("Sigmoid", "logits", "scores", {}),
        ("Concat", "boxes scores", "y", {"axis": 1}),
    ]
    arrays["boxes"] = np.array(boxes, "f4").T[None].copy()
    return _save(path, nodes, arrays, (1, 6, len(boxes)), task="detect", names="{0: 'cat', 1: 'dog'}")


def convert(*arguments, **options):
    """The converter needs LiteRT, which the legacy install lacks."""
    return pytest.importorskip("edge_pad_converter").convert(*arguments, **options)
