"""The models and data that are measured, and the bundles made from them."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import write_whole
from edge_pad._datasets import Samples, classes_of, open_samples
from edge_pad._model import ClassifierModel
from edge_pad_converter import _demo
from models import datasets

Result = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """Flags are the defaults, apart from the preprocessing that the model was trained with."""

    file: str | Path
    data: str
    mean: str = "0"
    std: str = "1"


CASES = {
    "digits_dscnn": Case("digits_dscnn.keras", "digits"),
    "demo": Case(_demo.MODEL, "fashion"),
    "flowers_mobilenetv2": Case("flowers_mobilenetv2.keras", "flowers"),
    "flowers_mobilenetv2_int8": Case("flowers_mobilenetv2_int8.tflite", "flowers"),
    "cifar_resnet32": Case("cifar_resnet32.h5", "cifar10", "125.307,122.95,113.865", "62.9932,62.0887,66.7048"),
    "cifar_resnet8": Case("cifar_resnet8.h5", "cifar10"),
    "cifar_resnet8_int8": Case("cifar_resnet8_int8.tflite", "cifar10"),
}
IMAGENET_MODEL = "awkward/mobilenet_v1_0.25_128_quant.tflite"


@dataclass(frozen=True)
class Suite:
    models: Path
    data: Path
    nets: Path
    work: Path
    cases: list[str]
    legacy_python: Path | None

    def split(self, dataset: str, split: str) -> Path:
        if dataset in ("fashion", "cifar5"):
            path = self.work / f"{dataset}-{split}.npz"
            if not path.exists():
                x, y = datasets.load(dataset, split, self.data)
                np.savez(path, x=x, y=y)
            return path
        folder = self.data / dataset / split
        return folder if folder.is_dir() else folder.with_suffix(".npz")

    def samples(self, model: ClassifierModel, dataset: str, split: str = "test") -> Samples:
        return open_samples(self.split(dataset, split), model.input.shape)

    def in_memory(
        self, model: ClassifierModel, dataset: str, split: str = "test"
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Raw samples at the model's size, in a fixed random order, and their classes."""
        samples = self.samples(model, dataset, split)
        order = np.random.default_rng(0).permutation(len(samples))
        classes = classes_of(samples.tags, model.labels)
        assert classes is not None
        return [np.array(raw) for _, raw in samples.read(model.input, order)], classes[order]

    def kept(self, name: str, measure: Callable[[], Result]) -> Result:
        """A result from the work folder, so that an interrupted run goes on where it stopped."""
        path = self.work / f"{name}.json"
        if not path.exists():
            print(f"Measuring {name}", file=sys.stderr)
            write_whole(path, json.dumps(measure()).encode())
        return json.loads(path.read_text())

    def convert(self, name: str, model: Path, data: Path, holdout: Path, *flags: str) -> tuple[Path, Result]:
        """The bundle, and its summary with the command's processor time and peak memory."""
        bundle = self.work / f"{name}.pad"
        words = ["convert", str(model), "--data", str(data), "--holdout", str(holdout), "-o", str(bundle), *flags]

        def measure() -> Result:
            child = subprocess.Popen([sys.executable, "-m", "edge_pad", *words, "--json"], stdout=subprocess.PIPE)
            assert child.stdout is not None
            summary = json.load(child.stdout)
            usage = os.wait4(child.pid, 0)[2]
            return {**summary, "seconds": usage.ru_utime + usage.ru_stime, "peak_gb": usage.ru_maxrss / 2**20}

        return bundle, self.kept(f"{name}.convert", measure)

    def bundle(self, name: str, *flags: str) -> tuple[Path, Result]:
        case = CASES[name]
        splits = self.split(case.data, "train"), self.split(case.data, "val")
        words = ["--mean", case.mean, "--std", case.std, *flags]
        return self.convert("".join([name, *flags]), self.models / case.file, *splits, *words)

    def net(self, name: str) -> Path:
        """One of the networks of `models/`, trained now if it is missing."""
        path = self.nets / f"{name}.keras"
        if not path.exists():
            words = [name, "--data", str(self.data), "--out", str(self.nets)]
            subprocess.run([sys.executable, "-m", "models.train", *words], check=True)
        return path
