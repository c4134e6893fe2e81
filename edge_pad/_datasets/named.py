"""What `run` takes: files, folders and cameras, as one stream of named samples, with every frame of each."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.csv_samples import from_csv
from edge_pad._datasets.folders import FolderContents, mention_others
from edge_pad._datasets.opening import open_samples
from edge_pad._datasets.samples import Samples
from edge_pad._format import Input
from edge_pad._input import as_pixels
from edge_pad._sources import has_pages, is_source, named_frames

Named = Iterator[tuple[str, np.ndarray]]


def named_samples(inputs: Sequence[str], spec: Input, bgr: bool = False, resized: bool = True) -> Named:
    """Samples in RGB order. `bgr` describes pictures that are stored as arrays.

    Frames keep their own size, and so do all other pictures if `resized` is off.
    """
    spec = spec.in_rgb()

    def read(samples: Samples) -> Named:
        if resized:
            return ((samples.name(position), raw) for position, raw in samples.read(spec, bgr=bgr))
        names = map(samples.name, range(len(samples)))
        return ((name, as_pixels(samples.get(position), bgr, name)) for position, name in enumerate(names))

    for name in inputs:
        yield from _in_folder(name, spec, read) if os.path.isdir(name) else _in_file(name, spec, read)


def _in_file(name: str, spec: Input, read: Callable[[Samples], Named]) -> Named:
    if has_pages(name) or not is_source(name):
        return read(open_samples(name, spec.shape, "all"))
    if spec.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not video.")
    return named_frames(name)


def _in_folder(folder: str, spec: Input, read: Callable[[Samples], Named]) -> Named:
    """A file that cannot be used is named and skipped, unless it is a table that merely lies beside the samples."""
    contents = FolderContents.of(Path(folder))
    wanted, tables = {*contents.samples, *contents.videos, *contents.archives}, set(contents.tables)
    used, skipped = list[str](), 0
    for file in (file for file in contents.files if file in wanted or file in tables):
        try:
            yield from read(from_csv([file], spec.shape)) if file in tables else _in_file(file, spec, read)
            used.append(file)
        except EdgePadError as error:
            if file in wanted or contents.are_recordings:
                log.warning(f"Skipped: {error}")
                skipped += 1
    if not used:
        raise EdgePadError(f"None of the files in {folder} can be used." if skipped else f"{folder} holds no samples.")
    if skipped > 1:
        log.warning(f"Skipped {skipped} files in all.")
    mention_others(Path(folder), contents.files, [*wanted, *used])
