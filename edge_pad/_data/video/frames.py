"""What `run` and `pick` take: files, folders, videos and cameras, as one stream of named samples."""

import itertools
import os
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._data.opening import open_samples
from edge_pad._format import Input

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mjpeg", ".mjpg", ".h264")

_CAMERA = re.compile(r"camera:(\d+)|/dev/video(\d+)")


def named_samples(inputs: Sequence[str], spec: Input, bgr: bool = False) -> Iterator[tuple[str, np.ndarray]]:
    """Samples in RGB order. `bgr` describes pictures that are stored as arrays."""
    for name in inputs:
        camera = _CAMERA.fullmatch(name)
        if camera or (name.lower().endswith(VIDEO_SUFFIXES) and os.path.isfile(name)):
            if spec.resize is None:
                raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not video.")
            capture = _open_capture(int(camera[1] or camera[2]) if camera else os.path.abspath(name), name)
            yield from _numbered(name, newest_frames(capture) if camera else every_frame(capture))
        else:
            samples = open_samples(name, spec.shape)
            yield from ((samples.name(position), raw) for position, raw in samples.read(spec.in_rgb(), bgr=bgr))


def _numbered(name: str, frames: Iterator[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    first = next(frames, None)
    if first is None:
        raise EdgePadError(f"{name} gives no frames. Check that it is a whole video file, or a free camera.")
    for number, frame in enumerate(itertools.chain([first], frames)):
        yield f"{name}#{number}", frame[..., ::-1]


def _open_capture(source: int | str, name: str) -> Any:
    try:
        import cv2
    except ImportError as error:
        raise EdgePadError('Video needs OpenCV. In the project\'s folder, run: pip install ".[video]"') from error
    capture = cv2.VideoCapture(source)
    if not capture.isOpened():
        raise EdgePadError(f"Cannot open {name}. Check that it is a whole video file, or a connected camera.")
    return capture


def every_frame(capture: Any) -> Iterator[np.ndarray]:
    try:
        while (result := capture.read())[0]:
            yield result[1]
    finally:
        capture.release()


def newest_frames(capture: Any) -> Iterator[np.ndarray]:
    """A thread drains the camera, so that a slow consumer skips frames instead of falling behind."""
    news = threading.Condition()
    latest: list[np.ndarray] = []
    ended = threading.Event()

    def drain() -> None:
        try:
            for frame in every_frame(capture):
                with news:
                    latest[:] = [frame]
                    news.notify()
                if ended.is_set():
                    break
        finally:
            with news:
                ended.set()
                news.notify()

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    try:
        while True:
            with news:
                news.wait_for(lambda: latest or ended.is_set())
                if not latest:
                    return
                frame = latest.pop()
            yield frame
    finally:
        ended.set()
        thread.join(2)
