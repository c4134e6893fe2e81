"""`edge-pad pick`: choosing from files and videos, and writing the chosen samples out for labelling."""

import io
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count as counting
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from edge_pad._base import EdgePadError, PathLike, write_whole
from edge_pad._datasets import Samples, open_samples
from edge_pad._learn import Candidate, choose_varied
from edge_pad._model.classifier import ClassifierModel
from edge_pad._sources import Video, is_source, is_video

_FRAMES_A_SECOND = 5  # a video's frames between these would only repeat them


@dataclass(frozen=True)
class Picked:
    source: Samples | Video
    position: int  # in a video, the frame's number
    stem: str  # of the file that it comes from

    @property
    def name(self) -> str:
        source = self.source
        return f"{source.name}#{self.position}" if isinstance(source, Video) else source.name(self.position)


def _raw_samples(
    model: ClassifierModel, inputs: Sequence[str], count: int
) -> Iterator[tuple[Picked, np.ndarray, float]]:
    """Each with its time in a video. The clock runs on from one video to the next, with a pause between them."""
    start = 0.0
    for name in inputs:
        stem = Path(name).stem
        if is_video(name):
            if model.input.resize is None:
                raise EdgePadError(f"This model takes arrays of shape {model.input.shape}, not video.")
            video, time = Video(name), start
            step = max(min(round(video.rate / _FRAMES_A_SECOND), video.count // (4 * count)), 1)
            for frame in video:
                if frame.number % step == 0:
                    time = start + frame.time
                    yield Picked(video, frame.number, stem), model.read(frame.rgb()), time
            start = time + 3600
        elif is_source(name):
            raise EdgePadError("A camera has no end, so there is no best frame. Record a video, and pick from that.")
        else:
            samples = open_samples(name, model.input.shape, "all")
            for position, raw in samples.read(model.input):
                yield Picked(samples, position, stem), raw.ravel(), math.nan


def pick_from(model: ClassifierModel, inputs: Sequence[str], count: int, rule: str) -> list[Picked]:
    judge = model.teaching.judge(rule)
    candidates = (Candidate(picked, *judge(raw), time) for picked, raw, time in _raw_samples(model, inputs, count))
    return choose_varied(candidates, count)


def _encoded(array: np.ndarray, is_picture: bool) -> tuple[bytes, str]:
    """The content of a file that holds the sample exactly, and its suffix."""
    buffer, pixels = io.BytesIO(), np.squeeze(array)
    if is_picture and pixels.dtype == np.uint8 and (pixels.ndim == 2 or pixels.shape[2:] == (3,)):
        Image.fromarray(np.ascontiguousarray(pixels)).save(buffer, "PNG", compress_level=1)
        return buffer.getvalue(), ".png"
    np.save(buffer, array)
    return buffer.getvalue(), ".npy"


def _write_new(folder: Path, stem: str, suffix: str, content: bytes) -> str:
    """Never over another file: it may be an earlier pick that the user has not labelled yet."""
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in counting(1))
    path = next(
        path for path in paths if not os.path.lexists(path) or (path.is_file() and path.read_bytes() == content)
    )
    write_whole(path, content)
    return str(path)


def _originals(picked: Sequence[Picked]) -> Iterator[tuple[int, Any]]:
    """Each pick's place in the list, and its file's path or its array at full size."""
    frames: dict[Video, dict[int, int]] = {}
    for place, one in enumerate(picked):
        if isinstance(one.source, Video):
            frames.setdefault(one.source, {})[one.position] = place
        else:
            yield place, one.source.get(one.position)
    for video, places in frames.items():
        for frame in video:
            if frame.number in places:
                yield places.pop(frame.number), frame.rgb()
            if not places:
                break


def save_picked(model: ClassifierModel, picked: Sequence[Picked], folder: PathLike) -> list[str]:
    """Write each sample into `folder`, in a form that `learn` reads. Returns the paths, in the same order."""
    paths, takes_pictures = {}, model.input.resize is not None
    for place, sample in _originals(picked):
        if isinstance(sample, str | os.PathLike):
            stem, suffix, content = Path(sample).stem, Path(sample).suffix, Path(sample).read_bytes()
        else:
            stem = f"{picked[place].stem}-{picked[place].position:06}"
            content, suffix = _encoded(np.asarray(sample), takes_pictures)
        paths[place] = _write_new(Path(folder), stem, suffix, content)
    return [paths[place] for place in sorted(paths)]
