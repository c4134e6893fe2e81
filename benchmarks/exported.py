"""An export against `predict` and the whole model: `python -m benchmarks.exported BUNDLE EXPORT SAMPLES.npy`.

This needs only the device side, so that it also runs under tflite-runtime.
"""

import json
import sys

import numpy as np

import edge_pad
from edge_pad._timing import interleave, plain_interpreter, ready_tensors


def main(bundle: str, exported: str, samples: str) -> None:
    model, raws = edge_pad.load(bundle), list(np.load(samples))
    content = model._bundle.whole_model()
    tensors = ready_tensors(content, model._input, raws)
    with open(exported, "rb") as file:
        whole, cascade = plain_interpreter(content), plain_interpreter(file.read())
    ours, theirs = (np.array([run(tensor).argmax() for tensor in tensors]) for run in (cascade, whole))
    times = interleave({"whole": (whole, tensors), "export": (cascade, tensors), "predict": (model.predict, raws)}, 3)
    result = {
        "same": np.mean(ours == [model.predict(raw).index for raw in raws]),
        "changed": np.mean(ours != theirs),
        "speedup": times["whole"].mean() / times["export"].mean(),
        "time": times["export"].mean() / times["predict"].mean(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
