"""YOLOX's ONNX file as an NCNN folder, by pnnx. Its program needs no PyTorch: `pip install --no-deps pnnx`."""

import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import onnx


def _without_slices(model: onnx.ModelProto) -> onnx.ModelProto:
    """YOLOX first stacks each 2 by 2 pixels, by slices that NCNN lacks. A convolution does the same."""
    nodes = model.graph.node
    stacking = next(number for number, node in enumerate(nodes) if node.op_type == "Concat")
    weights = np.eye(12, dtype=np.float32).reshape(12, 2, 2, 3).transpose(0, 3, 2, 1)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "stacking"))
    inputs, outputs = [model.graph.input[0].name, "stacking"], list(nodes[stacking].output)
    del nodes[: stacking + 1]
    nodes.insert(0, onnx.helper.make_node("Conv", inputs, outputs, kernel_shape=[2, 2], strides=[2, 2]))
    return model


def export_yolox(source: Path, folder: Path) -> Path:
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise ModuleNotFoundError(__doc__)
    folder.mkdir(exist_ok=True)
    onnx.save(_without_slices(onnx.load(source)), edited := folder / "yolox.onnx")
    program = Path(package.origin).with_name("pnnx")
    subprocess.run([program, edited.name, "fp16=0"], cwd=folder, check=True, capture_output=True)
    edited.unlink()
    return folder
