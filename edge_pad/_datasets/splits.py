"""A folder that holds a data set's splits: train, val and test."""

import os
import re
from pathlib import Path

from edge_pad._sources import entries

_SPELLINGS = {"train": "train(ing)?", "val": "val(id(ation)?)?|dev|holdout", "test": "test(ing)?"}
_FILES = (".npz", ".npy", ".csv", ".tsv")  # in the order in which they are preferred, after a folder


def _split_of(name: str) -> str | None:
    for split, spelling in _SPELLINGS.items():
        if re.fullmatch(rf"([a-z0-9]+[ _-])?({spelling})([ _-]?(set|data|images|\d{{1,4}}))?", name.lower()):
            return split
    return None


def _holds_classes(folder: Path) -> bool:
    return any(entry.is_dir() or entry.name.lower().endswith(".csv") for entry in entries(folder))


def splits_of(folder: Path) -> dict[str, Path]:
    """Empty for any other folder, such as one with a class of pictures called "train"."""
    found: dict[str, list[Path]] = {}
    folders = [Path(entry.path) for entry in entries(folder) if entry.is_dir()]
    files = [Path(entry.path) for suffix in _FILES for entry in entries(folder) if entry.name.lower().endswith(suffix)]
    for path in folders + files:
        if split := _split_of(path.name if path in folders else os.path.splitext(path.name)[0]):
            found.setdefault(split, []).append(path)
    splits = {split: paths[0] for split, paths in found.items()}
    others = [path for path in folders if path not in splits.values()]
    if len(splits) > 1 and not others:
        return splits
    train = splits.get("train")
    is_a_split = train is not None and train.is_dir() and _holds_classes(train)
    return splits if is_a_split and (len(splits) > 1 or not others) else {}
