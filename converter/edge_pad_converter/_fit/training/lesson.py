"""What a student is to learn: views of the samples, with the whole model's logits and hints for each.

Amounts are counted and not timed, so that the same samples give the same preview on a busy machine too. Only a slow
one meets the limit on training's time.
"""

import math
from dataclasses import dataclass

import numpy as np

from edge_pad_converter._fit.targets import LABEL_BOOST
from edge_pad_converter._fit.training.hints import Hint, MainDirections, taps_for
from edge_pad_converter._fit.training.students import Student
from edge_pad_converter._fit.training.teacher import Teacher
from edge_pad_converter._fit.training.views import blend_share, cropped, shifted, shrink
from edge_pad_converter._graph import Layers, work_of
from edge_pad_converter._prepare import Problem, digest, progress

_TRAINING_WORK = 2.4e12  # multiplications, counting only the forward pass: about two minutes on one core
_MOST_SECONDS = 240.0  # for training, which leaves the other parts of a conversion room in a quarter of an hour
_SAMPLES_WORK, _VIEWS_WORK = 3.5e12, 1.6e12  # for the whole model to label the samples, and all the views
_MOST_PASSES = 100  # over each sample
_VIEWS_EACH = 24  # at most, of one sample
_MEMORY = 800_000_000  # bytes of views, and of the samples that they are made from
_HIDDEN = 128  # directions of the model's last hidden layer that the student learns to predict too
_SOFTNESS = 0.7  # the temperature, in standard deviations of the logits
_FIRST = 100  # samples, which show the directions for hints, and whether the model is blind to mirroring


@dataclass(frozen=True)
class Lesson:
    student: Student
    views: np.ndarray  # float16, at the student's size, standardised; the samples themselves come first
    centre: np.ndarray
    spread: np.ndarray
    logits: np.ndarray  # divided by the temperature
    temperature: float
    hidden: np.ndarray  # the main directions of the model's last hidden layer
    hints: list[Hint]
    mirror: bool  # whether a view may be mirrored and keep its logits
    steps: int
    seed: int
    seconds: float = _MOST_SECONDS

    def real(self, chosen: np.ndarray | slice) -> np.ndarray:
        return self.views[chosen].astype(np.float32) * self.spread + self.centre


@dataclass(frozen=True)
class Trained:
    layers: Layers
    weights: np.ndarray  # (classes, channels): from the means of the last layer's channels to the logits
    bias: np.ndarray


def most_labelled(problem: Problem) -> int:
    """How many samples the whole model has the time to label."""
    return int(_SAMPLES_WORK / work_of(problem.model.graph))


def steps_for(student: Student, samples: int) -> int:
    return int(min(_TRAINING_WORK / student.step_work, _MOST_PASSES * samples / student.batch))


def prepare_lesson(
    problem: Problem, student: Student, positions: np.ndarray, examples: np.ndarray
) -> tuple[Lesson, set[bytes]]:
    """A lesson from these fitting samples, and the digests of those that it uses. `examples` are a few real inputs."""
    taps = taps_for(problem.model.graph, student)
    part, teacher, rng = problem.fitting, Teacher(problem, taps), np.random.default_rng(problem.options.seed)
    work, steps = work_of(problem.model.graph), steps_for(student, min(len(positions), most_labelled(problem)))
    halves = math.prod(student.sample) + sum(math.prod(tap.shape) for tap in taps)
    room = _MEMORY // (2 * halves + 4 * (problem.model.classes + problem.model.hidden.shape[-1]))
    most = min(most_labelled(problem), room, _MEMORY // problem.tensors[0].size)
    read = list(progress(part.samples.read(problem.input, positions[:most]), min(most, len(positions)), "read"))
    raws, truth = [raw for _, raw in read], part.truth(np.array([position for position, _ in read]))
    count = max(len(raws), min(int(_VIEWS_WORK / work), room, _VIEWS_EACH * len(raws)))

    axes = tuple(range(examples.ndim - 1))
    centre, spread = examples.mean(axes), examples.std(axes) + 1e-3 * examples.std() + np.float32(1e-12)
    centre, spread = (np.broadcast_to(values, student.sample).copy() for values in (centre, spread))
    views = np.empty((count, *student.sample), np.float16)
    logits = np.empty((count, problem.model.classes), np.float32)
    hidden = np.empty((count, problem.model.hidden.shape[-1]), np.float32)
    hints = [Hint(tap.value, np.empty((count, *tap.shape), np.float16)) for tap in taps]
    first = [teacher(raw) for raw in raws[:_FIRST]]
    mirror = teacher.is_blind_to_mirroring(raws[:_FIRST], first)
    along = [MainDirections(np.array([one.cells[n] for one in first]), tap.shape[-1]) for n, tap in enumerate(taps)]

    def altered(raw: np.ndarray) -> np.ndarray:
        view = cropped(raw, rng) if student.sizes else shifted(raw, rng)
        return view[:, ::-1] if mirror and rng.random() < 0.5 else view

    for row in progress(range(count), count, "label"):
        view, other, share = raws[row % len(raws)], rng.integers(len(raws)), 0.0
        if row >= len(raws):
            view, share = altered(view).astype(np.float32), blend_share(rng)
            view += share * (altered(raws[other]) - view) if share else 0
        real, logits[row], hidden[row], cells = teacher(view)
        for hint, directions, own in zip(hints, along, cells, strict=True):
            hint.wanted[row] = directions(own)
        views[row] = np.clip((shrink(real, student.sizes) - centre) / spread, -1e4, 1e4)
        if problem.options.metric == "accuracy_drop" and truth is not None:
            np.add.at(logits[row], truth[[row % len(raws), other]], LABEL_BOOST * np.array([1 - share, share]))
    temperature = max(_SOFTNESS * float(logits.std()), 1e-3)
    hidden = MainDirections(hidden[:4000], _HIDDEN)(hidden)
    lesson = Lesson(
        student, views, centre, spread, logits / np.float32(temperature), temperature, hidden, hints, mirror,
        steps, problem.options.seed,
    )  # fmt: skip
    return lesson, {digest(raw) for raw in raws}
