"""The public runtime: `load` a bundle, then `predict`."""

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, PathLike, as_share, dimensions, require_choice, some
from edge_pad._bound import Auditor, AuditReport
from edge_pad._data import named_samples, raw_reader
from edge_pad._engine import accelerator
from edge_pad._format import Bundle, Input, read_bundle, write_bundle
from edge_pad._learn import Candidate, choose_varied
from edge_pad._model.policy import Policy
from edge_pad._model.prediction import Prediction
from edge_pad._model.predictor import Mode, Predictor
from edge_pad._model.stream import Stream
from edge_pad._model.teaching import Teaching


def load(
    path: PathLike,
    *,
    threads: int = 1,
    delegate: Any = None,
    channel_order: str = "rgb",
    budget: float | str | None = None,
    false_alarms: float | str = 0.05,
    unknown_rule: str = "distance",
    target_accuracy: float | str | None = None,
    ensand: bool = False,
    audit: float | str = 0.0,
    provider: str = "cpu",
) -> "Model":
    """Open a bundle. Shares may be written as 0.05 or "5%".

    Args:
        threads: CPU threads for every stage.
        delegate: A TFLite delegate library's path, or a function that returns a new delegate; each stage gets one.
        channel_order: "rgb" or "bgr" (OpenCV, Picamera2), for pictures given as arrays.
        budget: Use the boldest certified setting within this bound, in place of the one chosen at conversion.
        false_alarms: The share of familiar inputs that may be flagged `unknown`.
        unknown_rule: "distance", or the paper's "s1" (softmax), "s2" (KL) or "s3" (both).
        target_accuracy: Abstain on enough answers that the rest reach this accuracy.
        ensand: Abstain unless softmax, KL and Z name the same class. This always runs the whole model.
        audit: The share of predictions to check against the whole model; see `Model.audit`.
        provider: Where an ONNX bundle runs: "cpu", "cuda" or "tensorrt".
    """
    policy = Policy(budget, false_alarms, unknown_rule, target_accuracy, ensand, audit)  # type: ignore[arg-type]
    return Model(read_bundle(path), policy, threads, accelerator(delegate, provider), channel_order)


@dataclass(frozen=True, slots=True)
class Parts:
    """What a model joins. The product's own commands get these from `parts_of`."""

    bundle: Bundle  # as it was loaded
    read: Callable[[Any], np.ndarray]
    predictor: Predictor
    teaching: Teaching
    auditor: Auditor | None

    @property
    def input(self) -> Input:
        return self.bundle.manifest.input

    @property
    def early(self) -> Mode:
        return self.teaching.early

    @property
    def whole(self) -> Mode:
        return self.teaching.whole


def _build_parts(bundle: Bundle, policy: Policy, threads: int, delegate: Any, channel_order: str) -> Parts:
    require_choice("The channel order", channel_order, ("rgb", "bgr"))
    predictor = Predictor(bundle.network, policy, threads, delegate)
    teaching = Teaching(bundle, predictor)
    policy.check_target(teaching.setting)
    read = raw_reader(bundle.manifest.input, channel_order == "bgr")
    return Parts(bundle, read, predictor, teaching, policy.auditor(bundle, teaching.setting))


def parts_of(model: "Model") -> Parts:
    return model._parts


class Model:
    """A loaded bundle; make one with `load`. Threads may share it, and then take turns."""

    def __init__(
        self,
        _content: Bundle,
        _policy: Policy = Policy(),  # noqa: B008 (frozen)
        _threads: int = 1,
        _delegate: Any = None,
        _channel_order: str = "rgb",
    ) -> None:
        self._parts = _build_parts(_content, _policy, _threads, _delegate, _channel_order)
        self._lock, self._bgr = threading.Lock(), _channel_order == "bgr"

    def __repr__(self) -> str:
        teacher, labels, budget = self._parts.teaching.teacher, self.labels, self._parts.teaching.setting.budget
        facts = [f"{dimensions(self._parts.input.shape)} in", f"{len(labels)} classes ({some(labels, 4)})"]
        facts.append(f"{len(self.exits) or 'no'} early exit{'' if len(self.exits) == 1 else 's'}")
        if self.exits and budget and (teacher is None or self._parts.teaching.certificate):
            facts.append(f"certified for {100 * budget:g}%")
        if teacher:
            facts.append(f"taught {some(teacher.taught, 4) or 'nothing yet'}")
        return f"<edge_pad.Model: {', '.join(facts)}>"

    @property
    def labels(self) -> tuple[str, ...]:
        return self._parts.teaching.labels

    @property
    def exits(self) -> tuple[str, ...]:
        """The names of the exits that are on, in the order in which they are tried."""
        return self._parts.early.exits

    def predict(self, sample: Any, *, early_exit: bool = True, scores: bool = False) -> Prediction:
        """Classify one raw sample: an array, a PIL image, a path, or a picture file's bytes.

        `scores=True` runs the whole model, and adds each class's KL and Z score at the last hidden layer.
        """
        parts = self._parts
        raw, predictor, teaching = parts.read(sample), parts.predictor, parts.teaching
        with self._lock:
            scores = scores or predictor.policy.ensand
            if early_exit and not scores:
                prediction = (predictor if teaching.teacher is None else teaching).answer(teaching.early, raw)
                if parts.auditor is not None and parts.auditor.count(prediction.exit, raw):
                    checked = prediction if prediction.exit is None else teaching.answer(teaching.whole, raw)
                    parts.auditor.record(checked.index != prediction.index)
                return prediction
            if teaching.whole.least_confidence == math.inf:
                predictor.policy.check_target(parts.bundle.manifest.whole, without_exits=True)
            prediction = predictor.answer(teaching.whole, raw)
            if scores:
                predictor.add_paper_scores(prediction)
            return teaching.revise(prediction)

    def predict_many(
        self, samples: PathLike | Iterable[Any], *, early_exit: bool = True, scores: bool = False
    ) -> Iterator[tuple[Any, Prediction]]:
        """Classify many samples, one at a time, and yield each one's name and prediction.

        `samples` is a folder, a data file or a video, whose samples are named as `edge-pad run` names them. Or it is
        any iterable of samples, such as a batch, and then the names are the positions.
        """
        named: Iterable[tuple[Any, Any]]
        if isinstance(samples, str | os.PathLike):
            named = named_samples([os.fspath(samples)], self._parts.input, self._bgr)
            if self._bgr:  # those samples are in RGB order by now, and predict expects BGR
                named = ((name, x[..., ::-1] if self._has_colour(x) else x) for name, x in named)
        elif isinstance(samples, np.ndarray) and self._is_one_picture(samples):
            raise EdgePadError(f"An array of {dimensions(samples.shape)} is one picture, not many. Use predict.")
        elif isinstance(samples, Iterable) and not isinstance(samples, bytes):
            named = enumerate(samples)
        else:
            raise EdgePadError(f"predict_many takes a path or many samples, not {type(samples).__name__}. Use predict.")
        return ((name, self.predict(sample, early_exit=early_exit, scores=scores)) for name, sample in named)

    def _is_one_picture(self, array: np.ndarray) -> bool:
        """Its rows would pass for grey pictures, three pixels wide."""
        spec = self._parts.input
        return spec.resize is not None and array.ndim == 3 and array.shape[2] <= 4 < spec.shape[1]

    def _has_colour(self, sample: np.ndarray) -> bool:
        return self._parts.input.resize is not None and sample.shape[2:] == (3,)

    def stream(
        self, budget: float | str = 0.02, max_age: int = 60, forgive_ties: bool = False, seed: int | None = None
    ) -> Stream:
        """Start a stream for one camera. It reuses answers and takes exits, and audits both at random.

        Args:
            budget: On any stream, the expected share of answers that differ from the whole model's is at most this.
            max_age: No answer is reused more than this many frames after the model ran.
            forgive_ties: Count an answer as changed only if the model gives it at most half its own answer's chance.
            seed: Makes the audits, and so the answers, repeatable.
        """
        return Stream(self._parts, self._lock, as_share("The budget", budget), max_age, forgive_ties, seed)

    def audit(self) -> AuditReport:
        """What the live audit has seen since loading."""
        if self._parts.auditor is None:
            raise EdgePadError("The audit is off. Turn it on at load, for example with audit=0.05.")
        with self._lock:
            return self._parts.auditor.report()

    def learn(self, sample: Any, label: str) -> None:
        """Teach that `sample` is `label`: a correction, or a new class.

        Early exits stay on, and send what might be a taught class on to the whole model.
        """
        raw = self._parts.read(sample)
        with self._lock:
            teaching = self._parts.teaching
            teaching.learn(raw, teaching.names.label_for(label, teaching.teacher.taught if teaching.teacher else ()))

    def reset(self, *, keep_classes: bool = True) -> None:
        """Forget all teaching. With `keep_classes=False`, the classes taught next replace the model's own."""
        with self._lock:
            self._parts.teaching.reset(keep_classes)

    def pick(self, samples: Iterable[Any], count: int, *, rule: str = "margin") -> list[int]:
        """The positions of the `count` samples most worth labelling, best first, by "margin" or "bald".

        They are also unlike each other. `samples` may be a stream of any length: memory grows only with `count`.
        """
        if isinstance(samples, str | bytes | os.PathLike):
            raise EdgePadError("pick takes a list of samples, such as sorted(Path(folder).iterdir()), not one path.")
        with self._lock:
            judge = self._parts.teaching.judge(rule)

        def candidate(position: int, sample: Any) -> Candidate:
            raw = self._parts.read(sample)
            with self._lock:
                return Candidate(position, *judge(raw))

        return choose_varied((candidate(*pair) for pair in enumerate(samples)), count)

    def save(self, path: PathLike) -> None:
        """Write the bundle with what it has been taught, whole or not at all."""
        with self._lock:
            write_bundle(self._parts.teaching.bundle(), path)
