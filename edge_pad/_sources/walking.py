"""The files in a folder and its subfolders, in a steady order."""

import os
import re
from collections.abc import Iterator

from edge_pad._base import EdgePadError

_READABLE = (
    ".jpg",
    ".jpeg",
    ".jpe",
    ".jfif",
    ".png",
    ".apng",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".ppm",
    ".pgm",
)
# Pictures that cannot be read are listed too, so that they are named and counted when they are skipped.
_UNREADABLE = (
    ".heic", ".heif", ".avif", ".jxl", ".jp2", ".svg", ".psd", ".tga", ".ico", ".pbm", ".pnm", ".exr", ".dcm",
    ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2",
)  # fmt: skip
PICTURE_SUFFIXES = (*_READABLE, *_UNREADABLE)
SNAPSHOT = "*.[0-9][0-9][0-9][Zs]_frame*"  # as `watch` names its pictures and clips
MAX_DEPTH = 16


def natural_order(name: str) -> list[object]:
    """frame2 before frame10, so that a camera's frames stay in order."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]{1,18})", name))]


def entries(folder: str | os.PathLike[str]) -> list[os.DirEntry[str]]:
    """Without what operating systems leave behind."""
    try:
        found = sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name))
    except OSError as error:
        raise EdgePadError(f"Cannot read {folder}: {error.strerror}.") from error
    clutter = ("__macosx", "@eadir", "thumbs.db", "desktop.ini")
    return [entry for entry in found if not entry.name.startswith(".") and entry.name.lower() not in clutter]


def walk(folder: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Regular files, and links that lead nowhere, so that those are counted as unreadable."""
    real = os.path.realpath(folder)
    if real in above:
        return  # a link back to a folder that is being read
    if len(above) > MAX_DEPTH:
        raise EdgePadError(f"{folder} lies more than {MAX_DEPTH} folders deep. Flatten the data.")
    for entry in entries(folder):
        if entry.is_symlink() and not os.path.exists(entry.path):
            yield entry.path
        elif entry.is_dir():
            yield from walk(entry.path, (*above, real))
        elif entry.is_file():
            yield entry.path
