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
from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.framing import sizes_in, view_on
from edge_pad._sources import Recording, Region, is_source, is_timed_folder, is_video, open_recording

_FRAMES_A_SECOND = 5  # a video's frames between these would only repeat them
_PAUSE = 3600.0  # seconds that are put between two recordings, so that their frames do not count as one moment


@dataclass(frozen=True)
class Picked:
    source: Samples | Recording
    position: int  # in a recording, the frame's number
    name: str
    stem: str  # for the file that it is saved as, unless it is a file already
    still: bool = False  # `name` is the path of a recording's picture


_Raws = Iterator[tuple[Picked, np.ndarray, float]]


def _frames(model: ClassifierModel, recording: Recording, count: int, region: Region | None) -> _Raws:
    if model.input.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {model.input.shape}, not video.")
    step = max(min(round(recording.rate / _FRAMES_A_SECOND), recording.count // (4 * count)), 1)
    for frame in recording:
        if frame.number == 0 and region:
            model.view = view_on(region, {frame.size}, model.view)
        path = os.path.join(recording.name, frame.clip) if frame.clip else recording.name
        number = frame.clip_frame if frame.clip else frame.number
        if frame.still or number % step == 0:
            name, stem = path if frame.still else f"{path}#{number}", f"{Path(path).stem}-{number:06}"
            yield Picked(recording, frame.number, name, stem, frame.still), model.read(frame.rgb()), frame.time


def _raw_samples(model: ClassifierModel, inputs: Sequence[str], count: int, region: Region | None) -> _Raws:
    """Each with its time, if it is a frame. The clock runs on from one recording to the next."""
    start = 0.0
    for name in inputs:
        if is_video(name) or is_timed_folder(name):
            time = 0.0
            for picked, raw, time in _frames(model, open_recording(name), count, region):
                yield picked, raw, start + time
            start += time + _PAUSE
        elif is_source(name) and not os.path.exists(name):
            raise EdgePadError("A camera has no end, so there is no best frame. Record a video, and pick from that.")
        else:
            samples = open_samples(name, model.input.shape, "all")
            if region:
                model.view = view_on(region, sizes_in(samples), model.view)
            for position, raw in model.in_view(samples).read(model.input):
                picked = Picked(samples, position, samples.name(position), f"{Path(name).stem}-{position:06}")
                yield picked, raw.ravel(), math.nan


def pick_from(
    model: ClassifierModel, inputs: Sequence[str], count: int, rule: str, region: Region | None = None
) -> list[Picked]:
    return model.pick_among(_raw_samples(model, inputs, count, region), count, rule)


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
    frames: dict[Recording, dict[int, int]] = {}
    for place, one in enumerate(picked):
        if isinstance(one.source, Samples):
            yield place, one.source.get(one.position)
        elif one.still:
            yield place, one.name
        else:
            frames.setdefault(one.source, {})[one.position] = place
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
            stem = picked[place].stem
            content, suffix = _encoded(np.asarray(sample), takes_pictures)
        paths[place] = _write_new(Path(folder), stem, suffix, content)
    return [paths[place] for place in sorted(paths)]
