"""LiteRT's post-training quantizer, as a script: MODEL.tflite TENSORS.npy OUT.tflite.

It needs a process of its own. TensorFlow has a twin of its extension module, and once either is imported, the other
cannot be.
"""

import sys
from pathlib import Path

import numpy as np


def main(model: str, tensors: str, output: str) -> None:
    from ai_edge_litert._pywrap_tensorflow_lite_calibration_wrapper import CalibrationWrapper

    content = Path(model).read_bytes()  # the calibrator reads from these bytes, but does not keep them alive
    calibrator = CalibrationWrapper(content, [], [])
    calibrator.Prepare()
    for tensor in np.load(tensors):
        calibrator.FeedTensor([tensor])
    float32, int8, int32 = (np.dtype(name).num for name in ("float32", "int8", "int32"))
    # Ops with no int8 form stay float. Dense layers get one scale each, which older runtimes need.
    Path(output).write_bytes(calibrator.QuantizeModel(float32, float32, True, int8, int32, False, True))


if __name__ == "__main__":
    main(*sys.argv[1:])
