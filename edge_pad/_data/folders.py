"""Folders of images or .npy files: flat, or with one subfolder for each class."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from edge_pad._base import EdgePadError, log, some
from edge_pad._data.samples import Samples

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})
MAX_DEPTH = 16

_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def _natural(name: str) -> list[object]:
    """frame2 before frame10, so that a camera's frames stay in order."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:
        return  # a link back to a folder that is being read
    if len(above) > MAX_DEPTH:
        raise EdgePadError(f"{folder} lies more than {MAX_DEPTH} folders deep. Flatten the data.")
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: _natural(entry.name))
    except OSError as error:
        raise EdgePadError(f"Cannot read {folder}: {error.strerror}.") from error
    for entry in entries:
        suffix = os.path.splitext(entry.name)[1].lower()
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        if entry.is_dir():
            yield from _walk(entry.path, (*above, real))
        elif entry.is_file() and (suffix in IMAGE_SUFFIXES or suffix in (".npy", ".heic")):
            yield entry.path


def from_folder(folder: Path) -> Samples:
    root = os.path.join(folder, "")
    paths = list(_walk(root, ()))
    nested = [path for path in paths if os.sep in path[len(root) :]]
    if len(nested) <= len(paths) / 2:
        return Samples(len(paths), paths.__getitem__, paths.__getitem__)
    if len(nested) < len(paths):
        log.warning(f"Left out {len(paths) - len(nested)} files that lie beside the class folders in {folder}.")
    # A folder's name need not be valid Unicode, but a label must.
    tags = [path[len(root) :].split(os.sep)[0].encode(errors="replace").decode() for path in nested]
    if {tag.lower() for tag in tags} <= _SPLITS and len(set(tags)) > 1:
        raise EdgePadError(f"{folder} holds the splits {some(sorted(set(tags)))}, not classes. Give one of them.")
    return Samples(len(nested), nested.__getitem__, nested.__getitem__, list(tags))
