"""Formats that edge-pad does not read get a refusal that names them, and gives the way in."""

import shlex
from collections.abc import Iterable
from pathlib import Path

from edge_pad._base import EdgePadError

_FORMATS = {
    ".pt": "PyTorch", ".pth": "PyTorch", ".torchscript": "TorchScript", ".pte": "ExecuTorch", ".xml": "OpenVINO",
    ".hef": "Hailo", ".engine": "TensorRT", ".trt": "TensorRT", ".rknn": "Rockchip RKNN", ".mnn": "MNN",
    ".mlmodel": "Core ML", ".mlpackage": "Core ML", ".pdmodel": "PaddlePaddle", ".pdiparams": "PaddlePaddle",
    ".weights": "Darknet", ".caffemodel": "Caffe", ".rpk": "Sony IMX500", ".blob": "Luxonis", ".eim": "Edge Impulse",
}  # fmt: skip


def refuse_other_formats(paths: Iterable[Path]) -> None:
    """They are told by their names, since opening some of them runs code."""
    for path in paths:
        name = _FORMATS.get(path.suffix.lower())
        if name == "PyTorch":
            raise EdgePadError(
                f"{path} is a PyTorch file. If it is an Ultralytics detector, run `yolo export "
                f"model={shlex.quote(str(path))} format=ncnn`, and give the folder that this makes. For its "
                "classifiers use format=onnx, and for any other model torch.onnx.export."
            )
        if name:
            raise EdgePadError(
                f"{path} is a model for {name}, which edge-pad does not run itself. If it is a detector, run it from "
                "Python through edge_pad.wrap(function) or edge_pad.wrap(YOLO(path)); see docs/engines.md. Or give "
                "the .onnx or .tflite that it was made from."
            )
