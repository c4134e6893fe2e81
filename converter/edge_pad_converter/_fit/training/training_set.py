"""What a student is to learn: views of the samples, with the whole model's logits and hints for each.

Amounts are counted and not timed, so that the same samples give the same preview on a busy machine too. Only a slow
one meets the limit on training's time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import as_grid, averaging, bind_pooling, not_finite
from edge_pad._format import Pooling
from edge_pad_converter._fit.int8_forms import real_input
from edge_pad_converter._fit.targets import LABEL_BOOST
from edge_pad_converter._fit.training.students import Student, grid_cuts
from edge_pad_converter._fit.training.views import blend_share, cropped, shifted, shrink
from edge_pad_converter._graph import MAX_CHANNELS, Cut, Graph, Layers, Shape, shapes_in, work_of, work_to
from edge_pad_converter._prepare import Probe, Problem, digest, progress

# For the student's last grid, and the one before it: a share of the model's work, and the directions kept there.
_TAPS = ((1.0, 64), (0.68, 32))
_NEAR = 0.25  # of the model's work. A cut that is further from its place holds something else, such as pixels.
_LARGEST = 1e3  # standard deviations, which float16 can hold
_MIRROR_BLIND = 0.45  # a model is blind to mirroring if that moves its logits by less than this part of their spread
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
class Hint:
    """What an inner layer of the model holds at each place in a view, for a student to predict from its own.

    A few logits say little about a sample. With hints, a student learns as much in a fraction of the steps.
    """

    value: int  # of the student
    wanted: np.ndarray  # float16 (views, rows, columns, directions)


@dataclass(frozen=True)
class Tap:
    """A cut of the model, and the value of the student that is to resemble it."""

    cut: Cut
    value: int
    shape: Shape  # of its hint for one view

    @cached_property
    def _sides(self) -> list[np.ndarray]:
        return [averaging(*side) for side in zip(self.shape[:2], as_grid(self.cut.shape), strict=False)]

    def cells(self, activation: np.ndarray) -> np.ndarray:
        """The cut's tensor on the student's grid."""
        down, across = self._sides
        lines = down @ activation.reshape(down.shape[1], -1)
        return across @ lines.reshape(len(down), across.shape[1], -1)


def taps_for(graph: Graph, student: Student) -> list[Tap]:
    """Only cuts that keep a sample's axes will do, so a vision transformer has none.

    A copy gets only the last, since its inner layers are the model's already.
    """
    cuts = [cut for cut in graph.cuts if len(cut.shape) == len(student.sample) + 1 and not cut.relabels]
    cuts = [cut for cut in cuts if cut.shape[-1] < cut.size and cut.shape[-1] <= MAX_CHANNELS]
    depths, shapes = work_to(graph, cuts) / work_of(graph), shapes_in(student.layers, student.sample)
    last_of = {shapes[value][:2]: value for value in grid_cuts(student.layers, shapes)}
    ends, taps = sorted(last_of.values(), reverse=True), []
    for value, (depth, directions) in zip(ends[: 1 if student.is_copy else None], _TAPS, strict=False):
        if (distances := np.abs(depths - depth)).min(initial=1) < _NEAR:
            cut = cuts[distances.argmin()]
            taps.append(Tap(cut, value, (*shapes[value][:2], min(directions, cut.shape[-1]))))
    return taps


class MainDirections:
    """Those of `vectors`. A call gives other vectors along them, at the scale that gives these a variance of 1."""

    def __init__(self, vectors: np.ndarray, count: int) -> None:
        rows = vectors.reshape(-1, vectors.shape[-1])
        self._centre = rows.mean(0)
        rows = rows - self._centre
        directions = np.linalg.eigh(rows.T @ rows)[1][:, -count:]
        self._directions = directions / ((rows @ directions).std() + np.float32(1e-9))

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        return np.clip((vectors - self._centre) @ self._directions, -_LARGEST, _LARGEST)


class TeacherOutput(NamedTuple):
    real: np.ndarray  # the input, with the channels last
    logits: np.ndarray  # centred
    hidden: np.ndarray
    cells: list[np.ndarray]  # at each tap


class Teacher:
    """The whole model, as it labels views for a student."""

    def __init__(self, problem: Problem, taps: Sequence[Tap]) -> None:
        self._problem, self._taps, model = problem, taps, problem.model
        tensors = [model.scores, model.hidden.tensor, *(tap.cut.tensor for tap in taps)]
        self._probe = Probe(problem, model.graph, tensors)
        self._pool, self._hidden = bind_pooling(self._probe.ports[model.hidden.tensor], Pooling())

    def __call__(self, raw: np.ndarray) -> TeacherOutput:
        model, ports = self._problem.model, self._probe.ports
        logits = model.as_logits(self._probe.run(raw).real().ravel())
        self._pool()
        if not np.isfinite(logits).all():
            raise EdgePadError(f"{not_finite()} Check --mean and --std.")
        real = real_input(self._problem, self._probe.input.real())
        cells = [tap.cells(ports[tap.cut.tensor].real()) for tap in self._taps]
        return TeacherOutput(real, logits - logits.mean(), self._hidden.copy(), cells)

    def is_blind_to_mirroring(self, raws: Sequence[np.ndarray], seen: Sequence[TeacherOutput]) -> bool:
        """`seen` is what it made of `raws` as they are."""
        if raws[0].ndim < 3:
            return False
        plain, mirrored = np.array([one.logits for one in seen]), [self(raw[:, ::-1]).logits for raw in raws]
        return bool((plain - mirrored).std() < _MIRROR_BLIND * (plain - plain.mean(0)).std())


@dataclass(frozen=True)
class TrainingSet:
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


def make_training_set(
    problem: Problem, student: Student, positions: np.ndarray, examples: np.ndarray
) -> tuple[TrainingSet, set[bytes]]:
    """One from these fitting samples, and the digests of those that it uses. `examples` are a few real inputs."""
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
        real, logits[row], hidden[row], cells = first[row] if row < len(first) else teacher(view)
        for hint, directions, own in zip(hints, along, cells, strict=True):
            hint.wanted[row] = directions(own)
        views[row] = np.clip((shrink(real, student.sizes) - centre) / spread, -1e4, 1e4)
        if problem.options.metric == "accuracy_drop" and truth is not None:
            np.add.at(logits[row], truth[[row % len(raws), other]], LABEL_BOOST * np.array([1 - share, share]))
    temperature = max(_SOFTNESS * float(logits.std()), 1e-3)
    hidden = MainDirections(hidden[:4000], _HIDDEN)(hidden)
    data = TrainingSet(
        student, views, centre, spread, logits / np.float32(temperature), temperature, hidden, hints, mirror,
        steps, problem.options.seed,
    )  # fmt: skip
    return data, {digest(raw) for raw in raws}
