"""What `run` takes: files, folders and cameras, as one stream of named samples, with every frame of each."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._datasets.folders import Contents, mention_others
from edge_pad._datasets.opening import open_samples
from edge_pad._datasets.samples import Samples
from edge_pad._datasets.tabular import from_csv
from edge_pad._format import Input
from edge_pad._input import Unreadable
from edge_pad._sources import has_pages, is_source, named_frames, still_picture

Named = Iterator[tuple[str, np.ndarray]]


def named_samples(inputs: Sequence[str], spec: Input, bgr: bool = False, resized: bool = True) -> Named:
    """Samples in RGB order. `bgr` describes pictures that are stored as arrays.

    Frames keep their own size, and so do all other pictures if `resized` is off.
    """
    reader = _Reader(spec.in_rgb(), bgr, resized)
    for name in inputs:
        yield from reader.folder(name) if os.path.isdir(name) else reader.file(name)


class _Reader:
    def __init__(self, spec: Input, bgr: bool, resized: bool) -> None:
        self._spec, self._bgr, self._resized = spec, bgr, resized

    def file(self, name: str) -> Named:
        if has_pages(name) or not is_source(name):
            return self._samples(open_samples(name, self._spec.shape, "all"))
        if self._spec.resize is None:
            raise EdgePadError(f"This model takes arrays of shape {self._spec.shape}, not video.")
        return named_frames(name)

    def folder(self, folder: str) -> Named:
        """A file that cannot be used is named and skipped, unless it is a table that merely lies beside the samples."""
        contents = Contents.of(Path(folder))
        wanted = {*contents.samples, *contents.videos, *contents.archives}
        tables = set(contents.tables)
        used, problems = list[str](), list[EdgePadError]()
        for file in (file for file in contents.files if file in wanted or file in tables):
            try:
                yield from self._samples(from_csv(Path(file), self._spec.shape)) if file in tables else self.file(file)
                used.append(file)
            except EdgePadError as error:
                if file in wanted or contents.are_recordings:
                    log.warning(f"Skipped: {error}")
                    problems.append(error)
        if not used:
            raise EdgePadError(
                f"None of the files in {folder} can be used." if problems else f"There are no samples in {folder}."
            )
        if len(problems) > 1:
            log.warning(f"Skipped {len(problems)} files in all.")
        mention_others(Path(folder), contents.files, [*wanted, *used])

    def _samples(self, samples: Samples) -> Named:
        if self._resized:
            for position, raw in samples.read(self._spec, bgr=self._bgr):
                yield samples.name(position), raw
        else:
            for position in range(len(samples)):
                yield samples.name(position), self._whole(samples, position)

    def _whole(self, samples: Samples, position: int) -> np.ndarray:
        sample = samples.get(position)
        if not isinstance(sample, np.ndarray):
            return still_picture(sample).rgb()
        pixels = np.atleast_3d(sample)
        if pixels.dtype != np.uint8 or sample.ndim < 2 or pixels.shape[2:] not in ((1,), (3,), (4,)):
            raise Unreadable(
                f"{samples.name(position)} is {sample.dtype} of the shape {sample.shape}. A picture in an array is "
                "uint8, of (height, width, 3)."
            )
        return pixels[..., [0, 0, 0] if pixels.shape[2] == 1 else [2, 1, 0] if self._bgr else [0, 1, 2]]
