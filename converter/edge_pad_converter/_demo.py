"""The model and samples that ship with the package."""

from pathlib import Path

FOLDER = Path(__file__).with_name("demo")
MODEL, LABELS = FOLDER / "fashion_resnet14.tflite", FOLDER / "labels.txt"
TRAIN, VAL, TEST = (FOLDER / f"{split}.npz" for split in ("train", "val", "test"))
