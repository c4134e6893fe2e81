"""An export against `predict` and the whole model: `python -m benchmarks.exported answers|times BUNDLE EXPORT X.npy`.

This needs only the device side, so that it also runs under tflite-runtime.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

import edge_pad
from edge_pad._engine import plain_interpreter
from edge_pad._measure import Contender, interleave, ready_tensors

_SECONDS = 3


def answers(contenders: dict[str, Contender]) -> dict[str, float]:
    whole, export, predicted = ([run(x) for x in inputs] for run, inputs in contenders.values())
    ours, theirs = np.argmax(export, -1).ravel(), np.argmax(whole, -1).ravel()
    return {"same": np.mean(ours == [said.index for said in predicted]), "changed": float(np.mean(ours != theirs))}


def times(contenders: dict[str, Contender]) -> dict[str, float]:
    """On as many samples as fit into a few seconds, since some runtimes are very slow."""
    start = time.perf_counter()
    answers({name: (run, inputs[:4]) for name, (run, inputs) in contenders.items()})
    count = max(64, int(4 * _SECONDS / (time.perf_counter() - start)))
    seconds = interleave({name: (run, inputs[:count]) for name, (run, inputs) in contenders.items()}, _SECONDS)
    whole, export, predict = (seconds[name].mean() for name in contenders)
    return {"speedup": whole / export, "time": export / predict}


def main(what: str, bundle: str, exported: str, samples: str) -> None:
    model, raws = edge_pad.load(bundle), list(np.load(samples))
    content = model.bundle.whole_model()
    tensors = ready_tensors(content, model.input, raws)
    contenders: dict[str, Contender] = {
        "whole": (plain_interpreter(content), tensors),
        "export": (plain_interpreter(Path(exported).read_bytes()), tensors),
        "predict": (model.predict, raws),
    }
    print(json.dumps({"answers": answers, "times": times}[what](contenders)))


if __name__ == "__main__":
    main(*sys.argv[1:])
