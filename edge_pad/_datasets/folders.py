"""Folders of pictures, .npy files, recordings or videos: flat, or with one subfolder for each class."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from edge_pad._base import log
from edge_pad._datasets.csv_files import CSV_SUFFIXES
from edge_pad._datasets.csv_samples import from_csv
from edge_pad._datasets.footage import from_files
from edge_pad._datasets.listing import labelled_by_listing
from edge_pad._datasets.samples import SAMPLE_SUFFIXES, Samples
from edge_pad._datasets.tags import Tag
from edge_pad._sources import entries, is_video, walk


class FolderContents(NamedTuple):
    """The files in a folder and its subfolders, by kind."""

    files: list[str]  # all of them
    samples: list[str]  # pictures, animated or not, and .npy files
    videos: list[str]
    archives: list[str]  # .npz
    tables: list[str]
    are_recordings: bool  # the tables are the data, and do not merely describe it

    @classmethod
    def of(cls, folder: Path) -> "FolderContents":
        files = list(walk(os.path.join(folder, "")))

        def ending(*suffixes: str) -> list[str]:
            return [file for file in files if file.lower().endswith(suffixes)]

        samples, tables = ending(*SAMPLE_SUFFIXES), ending(".csv", ".tsv")
        videos = [file for file in files if not file.lower().endswith(SAMPLE_SUFFIXES) and is_video(file)]
        are_recordings = not videos and (not samples or len(tables) > max(2 * len(samples), 3))
        tables = tables or (ending(*CSV_SUFFIXES) if are_recordings else [])
        return cls(files, samples, videos, ending(".npz"), tables, are_recordings)


def _subfolder(folder: Path, path: str) -> str:
    """The name of the folder's own subfolder that holds the file. It is empty if there is none."""
    return path.removeprefix(os.path.join(folder, "")).rpartition(os.sep)[0].split(os.sep)[0]


def _by_class(folder: Path, paths: list[str], needs_labels: bool) -> tuple[list[str], list[Tag] | None]:
    """Where most files lie in subfolders, those are the classes. With `needs_labels`, any are enough."""
    nested = [path for path in paths if _subfolder(folder, path)]
    if len(nested) <= (0 if needs_labels else len(paths) / 2):
        return paths, None
    if len(nested) < len(paths):
        log.warning(f"Left out {len(paths) - len(nested)} files that lie beside the class folders in {folder}.")
    # A folder's name need not be valid Unicode, but a label must, and two such names must stay apart.
    return nested, [os.fsencode(_subfolder(folder, path)).decode(errors="backslashreplace") for path in nested]


def _tables_about(folder: Path, files: list[str]) -> list[Path]:
    """CSV files that might hold a folder's labels: those in it, and those beside it that are named after it."""
    inside = [Path(file) for file in files if file.lower().endswith((".csv", ".tsv"))][:16]
    own = Path(os.path.abspath(folder))
    word = re.escape(re.split(r"[ _-]", own.name)[0])
    pattern = re.compile(rf"({word}|({word}[ _-]?)?(labels?|classes))\.[ct]sv", re.IGNORECASE)
    neighbours = entries(own.parent) if os.access(own.parent, os.R_OK) else []
    beside = [Path(entry.path) for entry in neighbours if pattern.fullmatch(entry.name) and entry.is_file()]
    return [table for table in inside + beside if "submission" not in table.name.lower()]


def mention_others(folder: Path, files: list[str], used: list[str]) -> None:
    others = [file for file in set(files) - set(used) if not file.lower().endswith((".csv", ".tsv"))]
    kinds = Counter(os.path.splitext(file)[1].lower() or "no suffix" for file in others)
    if kinds and used:
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common(5))
        log.info(f"Not samples, and so ignored in {folder}: {counts}")


def from_folder(folder: Path, shape: tuple[int, ...], with_labels: bool = True, needs_labels: bool = False) -> Samples:
    """Without labels, no file is left out for lacking one."""
    contents = FolderContents.of(folder)
    is_flat = not contents.are_recordings and len({_subfolder(folder, path) for path in contents.samples}) == 1
    tables = _tables_about(folder, contents.files) if with_labels and is_flat else []
    if listed := labelled_by_listing(folder, contents.samples, tables):
        mention_others(folder, contents.files, contents.samples)
        return listed
    wanted = set(contents.tables if contents.are_recordings else contents.samples + contents.videos)
    chosen = [file for file in contents.files if file in wanted]
    mention_others(folder, contents.files, chosen)
    kept, tags = _by_class(folder, chosen, needs_labels) if with_labels else (chosen, None)
    return from_csv(kept, shape, tags) if contents.are_recordings else from_files(kept, tags)
