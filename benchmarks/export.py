"""Exported cascades in each stock interpreter."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import publish
from benchmarks.suite import CASES, Result, Suite
from edge_pad._format import read_bundle
from edge_pad._opening import load_classifier
from edge_pad_converter._write import export


def _measure(suite: Suite, name: str, python: Path, what: str) -> Result:
    path, samples = suite.bundle(name)[0], suite.work / f"{name}.npy"
    if what == "tuned":
        what, tuned = "times", suite.work / f"{name}-tuned.pad"
        subprocess.run([python, "-m", "edge_pad", "tune", path, "-o", tuned], check=True, stdout=subprocess.DEVNULL)
        path = tuned
    exported = path.with_suffix(".cascade.tflite")
    exported.write_bytes(export(read_bundle(path))[0])
    if not samples.exists():
        np.save(samples, suite.in_memory(load_classifier(path), CASES[name].data)[0])
    return json.loads(subprocess.check_output([python, "-m", "benchmarks.exported", what, path, exported, samples]))


def run(suite: Suite) -> None:
    def result(name: str, where: str, python: Path, what: str) -> Result:
        return suite.kept(f"{name}.export-{where}-{what}", partial(_measure, suite, name, python, what))

    for where, python in (("litert", Path(sys.executable)), ("legacy", suite.legacy_python)):
        if python is None:
            continue
        heading, rows = ["Model", "Same class as `predict`", "Changed", "Time against `predict`", "Speed-up"], []
        for name in suite.cases:
            r = result(name, where, python, "answers") | result(name, where, python, "times")
            rows.append([name, f"{r['same']:.2%}", f"{r['changed']:.2%}", f"{r['time']:.2f}", f"{r['speedup']:.2f}x"])
            if where == "legacy":
                rows[-1].append(f"{result(name, where, python, 'tuned')['speedup']:.2f}x")
        publish.table(f"export-{where}", heading + ["After `tune` there"] * (where == "legacy"), rows)
