"""Start-up time and memory on the device side."""

import dataclasses
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np

from benchmarks import publish
from benchmarks.suite import CASES, Result, Suite
from edge_pad._format import read_bundle, write_bundle
from edge_pad._measure import draw, first_answer
from edge_pad._opening import load_classifier

_MILLION = 1_000_000


def _start(path: Path, raw: np.ndarray, repeats: int = 5, **environment: str) -> Result:
    with mock.patch.dict(os.environ, environment):
        runs: list[Result] = [first_answer(path, {}, raw) for _ in range(repeats)]
    return {key: float(np.median([run[key] for run in runs])) for key in runs[0]}


def _starts(suite: Suite, name: str) -> Result:
    path, whole = suite.bundle(name)[0], suite.work / "whole.pad"
    model, bundle = load_classifier(path), read_bundle(path)
    (raw,) = draw(suite.samples(model, CASES[name].data), model.input, 1)
    write_bundle(dataclasses.replace(bundle, manifest=msgspec.structs.replace(bundle.manifest, plan=None)), whole)
    with tempfile.TemporaryDirectory() as cache:
        return {
            "cold": _start(path, raw, 1, NUMBA_CACHE_DIR=cache),
            "warm": _start(path, raw, NUMBA_CACHE_DIR=cache),
            "numpy": _start(path, raw, EDGE_PAD_NUMBA="0"),
            "exits off": _start(whole, raw, EDGE_PAD_NUMBA="0"),
            "numpy speedup": _without_numba(suite, name),
        }


def _without_numba(suite: Suite, name: str) -> float:
    words = [
        "-m",
        "edge_pad",
        "bench",
        str(suite.bundle(name)[0]),
        "--data",
        str(suite.split(CASES[name].data, "test")),
    ]
    report = subprocess.check_output([sys.executable, *words, "--json"], env=os.environ | {"EDGE_PAD_NUMBA": "0"})
    return json.loads(report)["speedup"]


def _resident_mb() -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _million(suite: Suite) -> Result:
    model = load_classifier(suite.bundle("digits_dscnn")[0], audit=0.01)
    raws, sizes = suite.in_memory(model, "digits")[0], {}
    for count in range(1, _MILLION + 1):
        model.predict(raws[count % len(raws)])
        if count in (_MILLION // 100, _MILLION):
            sizes[f"{count:,}"] = _resident_mb()
    return sizes


def run(suite: Suite) -> None:
    def cell(start: Result) -> str:
        return f"{start['startup_s']:.2f} s, {start['peak_memory_mb']:.0f} MB"

    rows = []
    for name in ("digits_dscnn", "flowers_mobilenetv2", "cifar_resnet32"):
        starts = suite.kept(f"{name}.start", partial(_starts, suite, name))
        added = starts["numpy"]["peak_memory_mb"] - starts["exits off"]["peak_memory_mb"]
        cells = map(cell, (starts["cold"], starts["warm"], starts["numpy"]))
        rows.append([name, *cells, f"{starts['numpy speedup']:.2f}x", f"{added:.0f} MB"])
    heading = ["Numba, first start", "Numba, later starts", "Without Numba", "Speed-up without Numba"]
    publish.table("footprint", ["Model", *heading, "Of which previews and exits"], rows)
    sizes = suite.kept("million", partial(_million, suite))
    first = next(iter(sizes.values()))
    publish.table(
        "million", ["Predictions", "Growth in memory"], [[n, f"{mb - first:.2f} MB"] for n, mb in sizes.items()]
    )
