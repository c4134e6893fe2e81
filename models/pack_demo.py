"""Make the files that `edge-pad demo` ships: `python -m models.pack_demo demo.keras`."""

import argparse
from pathlib import Path

import numpy as np

from edge_pad_converter._demo import FOLDER
from edge_pad_converter._model_files import open_model
from models import datasets

SAMPLES = {"train": 4000, "val": 2000, "test": 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="the result of `python -m models.train demo`")
    (FOLDER / "fashion_resnet14.tflite").write_bytes(open_model(parser.parse_args().model).content)
    (FOLDER / "labels.txt").write_text("\n".join(datasets.FASHION_LABELS) + "\n")
    for split, count in SAMPLES.items():
        x, y = datasets.fashion(split)
        np.savez_compressed(FOLDER / f"{split}.npz", x=x[:count], y=y[:count].astype(np.uint8))


if __name__ == "__main__":
    main()
