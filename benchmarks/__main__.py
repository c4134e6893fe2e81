"""Measure, and rewrite the tables and figures in the docs. Times mean something only on an otherwise idle machine."""

import argparse
import importlib
import logging
from pathlib import Path

from benchmarks.suite import CASES, Suite

PARTS = (
    "speed",
    "rivals",
    "repeats",
    "export",
    "footprint",
    "trust",
    "paper",
    "learning",
    "sensor",
    "streams",
    "detectors",
    "engines",
    "watch",
    "tracks",
    "notifications",
    "main_streams",
    "tiles",
    "scan",
    "serve",
    "page",
    "onnx_models",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--models", type=Path, required=True, help="the folder of models; docs/benchmarks.md has its layout")
    add("--data", type=Path, required=True, help="the folder of data sets")
    add("--nets", type=Path, default=Path("build/nets"), help="the paper's networks; missing ones are trained")
    add("--work", type=Path, default=Path("build/benchmarks"), help="keeps bundles and results; empty it to start anew")
    add("--parts", nargs="+", choices=[*PARTS, "streams_fit"], default=PARTS)
    add("--cases", nargs="+", choices=CASES, default=list(CASES), help="for the speed and export parts")
    add("--legacy-python", type=Path, help="a Python with tflite-runtime, to check the exports there too")
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    args.work.mkdir(parents=True, exist_ok=True)
    suite = Suite(args.models, args.data, args.nets, args.work, args.cases, args.legacy_python)
    for part in args.parts:
        importlib.import_module(f"benchmarks.{part}").run(suite)


if __name__ == "__main__":
    main()
