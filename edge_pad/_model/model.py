"""What every kind of loaded model can do. docs/python.md says which of these members are public."""

import functools
import math
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, as_share, dimensions
from edge_pad._bound import AuditReport
from edge_pad._datasets import named_samples
from edge_pad._format import AnyBundle, Input
from edge_pad._stream import Answerer, FrameStream, Stream, TiledAnswerer, tiled_shortcuts, usual_shortcuts
from edge_pad._tasks import ObjectTask, Question, Task

USUAL_BUDGET = 0.02


class Model(ABC):
    """A loaded model; make one with `load` or `wrap`. Threads may share it, and then take turns."""

    def __init__(self, bundle: AnyBundle | None, budget: float | None, bgr: bool) -> None:
        self._bundle = bundle
        self.engine = bundle.manifest.engine if bundle else None  # a wrapped function has neither
        stored = bundle.manifest.stream_budget if bundle else None
        self.budget = budget or stored or USUAL_BUDGET  # of a stream that is given none
        self._lock, self._bgr = threading.Lock(), bgr

    @property
    def bundle(self) -> AnyBundle:
        """As it was loaded. Only saving and measuring may need it."""
        if self._bundle is None:
            raise EdgePadError("A wrapped function has no bundle, so it cannot be saved. Wrap it in each program.")
        return self._bundle

    @property
    def input(self) -> Input:
        return self.bundle.manifest.input

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def exits(self) -> tuple[str, ...]:
        """The names of the exits that are on, in the order in which they are tried."""

    @abstractmethod
    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False, tiles: bool = False) -> Any:
        """Answer one raw sample: an array, a PIL image, a path, or a picture file's bytes."""

    def predict_many(
        self, samples: PathLike | Iterable[Any], *, early_exit: bool = True, scores: bool = False, tiles: bool = False
    ) -> Iterator[tuple[Any, Any]]:
        """Answer many samples, one at a time, and yield each one's name and answer.

        `samples` is a folder, a data file or a video, whose samples are named as `edge-pad run` names them. Or it is
        any iterable of samples, such as a batch, and then the names are the positions.
        """
        named: Iterable[tuple[Any, Any]]
        if isinstance(samples, str | os.PathLike):
            named = self.named_samples([os.fspath(samples)], self._bgr)
            if self._bgr:  # those samples are in RGB order by now, and predict expects BGR
                named = ((name, x[..., ::-1] if self._has_colour(x) else x) for name, x in named)
        elif isinstance(samples, np.ndarray) and self._is_one_picture(samples):
            raise EdgePadError(f"An array of {dimensions(samples.shape)} is one picture, not many. Use predict.")
        elif isinstance(samples, Iterable) and not isinstance(samples, bytes):
            named = enumerate(samples)
        else:
            raise EdgePadError(f"predict_many takes a path or many samples, not {type(samples).__name__}. Use predict.")
        predict = functools.partial(self.predict, early_exit=early_exit, scores=scores, tiles=tiles)
        return ((name, predict(sample)) for name, sample in named)

    def named_samples(self, inputs: Sequence[str], bgr: bool = False) -> Iterator[tuple[str, np.ndarray]]:
        """The samples of files, folders and videos, in RGB order. `bgr` describes pictures stored as arrays."""
        return named_samples(inputs, self.input, bgr)

    def _is_one_picture(self, array: np.ndarray) -> bool:
        """Its rows would pass for grey pictures, three pixels wide."""
        return self.input.resize is not None and array.ndim == 3 and array.shape[2] <= 4 < self.input.shape[1]

    def _has_colour(self, sample: np.ndarray) -> bool:
        return self.input.resize is not None and sample.shape[2:] == (3,)

    def stream(
        self,
        budget: float | str | None = None,
        max_age: int = 60,
        forgive_ties: bool = False,
        seed: int | None = None,
        *,
        count: bool = False,
        frames: int | None = None,
        tiles: bool = False,
    ) -> Stream:
        """Start a stream for one camera. It reuses answers and takes exits, and audits both at random.

        Args:
            budget: On any stream, the expected share of answers that differ from the whole model's is at most this.
                By default it is the model's own.
            max_age: No answer is reused more than this many frames after the model ran.
            forgive_ties: Do not count a near tie as a changed answer.
            seed: Makes the audits, and so the answers, repeatable.
            count: For a detector: bound the numbers of objects, and not only whether they are 0.
            frames: The stream's length, if it is known. Its whole budget is then there from the first frame.
            tiles: For a detector: also find far objects, in overlapping parts of a large frame.
        """
        question = Question(count=bool(count), forgive_ties=bool(forgive_ties), tiles=bool(tiles))
        return Stream(self.frame_stream(question, budget, max_age, seed, frames), self.as_frame, self._bgr)

    def frame_stream(
        self,
        question: Question,
        budget: float | str | None = None,
        max_age: float = math.inf,
        seed: int | None = None,
        frames: int | None = None,
        answerer: Answerer | None = None,
        max_seconds: float = math.inf,
    ) -> FrameStream:
        """A stream for a decoder's frames. An `answerer` runs the model in place of its own, as through a queue.

        `max_age` is in frames. Whoever asks for a fresh answer every so many seconds instead gives `max_seconds`.
        """
        answerer, task = answerer or self.answerer(question), self.task(question)
        share = self.budget if budget is None else as_share("The budget", budget)
        shortcuts = functools.partial(usual_shortcuts, answerer, task, max_age)
        if question.tiles:
            assert isinstance(task, ObjectTask)
            presence_only = bool(max_age and max_seconds) and not (question.count or question.tracked)
            answerer = tiled = TiledAnswerer(answerer, task, presence_only)
            shortcuts = functools.partial(tiled_shortcuts, tiled, max_age, max_seconds)
        return FrameStream(answerer, task, shortcuts, share, seed, frames, self._bgr)

    @abstractmethod
    def task(self, question: Question) -> Task[Any]: ...

    @abstractmethod
    def as_frame(self, sample: Any) -> np.ndarray:
        """Anything that `predict` takes, as an array for an `Answerer`. A uint8 picture is passed on as it is."""

    @abstractmethod
    def answerer(self, question: Question) -> Answerer:
        """What a stream runs. It may leave out work that the question does not need."""

    # Only a classifier can do these.

    def audit(self) -> AuditReport:
        """What the live audit has seen since loading."""
        raise _needs_classifier("The live audit")

    def learn(self, sample: Any, label: str) -> None:
        """Teach that `sample` is `label`: a correction, or a new class."""
        raise _needs_classifier("Teaching")

    def reset(self, *, keep_classes: bool = True) -> None:
        """Forget all teaching. With `keep_classes=False`, the classes taught next replace the model's own."""
        raise _needs_classifier("Teaching")

    def pick(self, samples: Iterable[Any], count: int, *, rule: str = "margin") -> list[int]:
        """The positions of the `count` samples most worth labelling, best first, by "margin" or "bald".

        They are also unlike each other. `samples` may be a stream of any length: memory grows only with `count`.
        """
        raise _needs_classifier("Picking samples")

    @abstractmethod
    def save(self, path: PathLike) -> None:
        """Write the bundle with what it has been taught, whole or not at all."""


def refuse_tiles(tiles: bool) -> None:
    if tiles:
        raise EdgePadError("--tiles needs a detector. This model does not say where things are, so give it a --region.")


def _needs_classifier(what: str) -> EdgePadError:
    return EdgePadError(f"{what} needs a classifier, which gives one class for a picture. This model finds several.")
