"""What `run` and `pick` take: files, folders, videos and cameras, as one stream of named samples."""

from collections.abc import Iterator, Sequence

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._datasets.opening import open_samples
from edge_pad._format import Input
from edge_pad._sources import is_source, named_frames


def named_samples(inputs: Sequence[str], spec: Input, bgr: bool = False) -> Iterator[tuple[str, np.ndarray]]:
    """Samples in RGB order. `bgr` describes pictures that are stored as arrays."""
    for name in inputs:
        if is_source(name):
            if spec.resize is None:
                raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not video.")
            yield from named_frames(name)
        else:
            samples = open_samples(name, spec.shape, "all")
            yield from ((samples.name(position), raw) for position, raw in samples.read(spec.in_rgb(), bgr=bgr))
