"""The project as it stands in the working tree, installed away from this checkout."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_an_install_converts_and_runs(tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, ROOT], check=True)

    def python(*words):
        environment = os.environ | {"PYTHONPATH": str(site), "EDGE_PAD_NUMBA": "0"}  # it would compile every kernel
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=environment, text=True)

    assert python("-c", "import edge_pad_converter; print(edge_pad_converter.__file__)").startswith(str(site))
    demo = site / "edge_pad_converter" / "demo"
    assert sum(file.stat().st_size for file in demo.iterdir()) < 5_000_000
    words = ("--data", demo / "val.npz", "--labels", demo / "labels.txt", "--at", "block2", "--score", "whitened")
    python("-m", "edge_pad", "convert", demo / "fashion_resnet14.tflite", *words, "-o", "a.pad", "--report", "a.html")
    assert "(block2)" in python("-m", "edge_pad", "run", "a.pad", demo / "test.npz")
