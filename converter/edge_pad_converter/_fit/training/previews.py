"""From a problem to its trained preview, as a track in float and one in int8."""

import contextlib
import importlib.util
import os
import pickle
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log, temporary_writes
from edge_pad._engine import Port, Runner
from edge_pad_converter._fit.tracks import late_cuts
from edge_pad_converter._fit.training.lesson import Lesson, Trained, prepare_lesson, real_input, steps_for
from edge_pad_converter._fit.training.students import Student, student_for
from edge_pad_converter._graph import NotCovered, TfliteGraph, behind_input, lower, to_int8
from edge_pad_converter._prepare import Problem, Track, progress

_FEWEST_SAMPLES = 300
_FEWEST_STEPS = 100
_TRIALS = 5  # one sample in this many is kept from training, for the planner
_MOST_TRIALS = 3000
_CALIBRATION = 200


@dataclass(frozen=True)
class TrainedPreviews:
    tracks: list[Track] = field(default_factory=list)
    trials: int = 0  # the first this many fitting samples were not trained on
    digests: set[bytes] = field(default_factory=set)  # of those that were


def _environment() -> dict[str, str]:
    # Without these, memory goes back to the system after every op, and AMD processors do not get oneDNN's kernels.
    faster = {"MALLOC_MMAP_THRESHOLD_": str(1 << 30), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}
    if platform.machine() in ("x86_64", "AMD64"):
        faster["TF_ENABLE_ONEDNN_OPTS"] = "1"
    return {**faster, **os.environ}


def train(lesson: Lesson) -> Trained:
    """In a process of its own, so that TensorFlow's settings and memory are not the caller's."""
    command = [sys.executable, "-m", f"{__package__}.descent"]
    with temporary_writes():
        errors = tempfile.TemporaryFile()  # noqa: SIM115
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
    home = Path(__file__).parents[3]  # Python looks for modules in its working folder, so that must not be the user's
    with errors, subprocess.Popen(command, cwd=home, env=_environment(), **pipes) as child:
        assert child.stdin and child.stdout
        try:
            with child.stdin:
                pickle.dump(lesson, child.stdin, protocol=5)
            for _ in progress(range(lesson.steps), lesson.steps, "train"):
                pickle.load(child.stdout)
            return pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            errors.seek(0)
            cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise EdgePadError(f"Training stopped: {cause or 'it may have run out of memory.'}") from error
        finally:
            child.kill()


def _tracks(problem: Problem, lesson: Lesson, trained: Trained, reference: Runner) -> list[Track]:
    student, model = lesson.student, problem.model
    assert isinstance(model.graph, TfliteGraph)
    bodies = {False: lower(trained.layers, student.sample)}
    with contextlib.suppress(EdgePadError):  # the float one will do
        bodies[True] = TfliteGraph(to_int8(bodies[False].content, list(lesson.real(slice(_CALIBRATION))[:, None])))
    tracks = []
    for quantized, body in bodies.items():
        graph = behind_input(body, model.graph, student.sizes, problem.input.channels_first)
        shares = late_cuts(graph, reference)
        heads = {list(shares)[-1]: (trained.weights, trained.bias)}
        tracks.append(Track(f"preview-{student.name}{'-int8' * quantized}", graph, shares, heads, quantized))
    return tracks


def _student(problem: Problem, examples: np.ndarray, samples: int) -> Student:
    """Raises NotCovered with the reason why there is none."""
    if not isinstance(problem.model.graph, TfliteGraph):
        raise NotCovered("an ONNX model cannot be rebuilt for training")
    if importlib.util.find_spec("tensorflow") is None:
        raise NotCovered("that needs TensorFlow, from the convert extra")
    if len(problem.fitting) < _FEWEST_SAMPLES:
        raise NotCovered(f"that needs {_FEWEST_SAMPLES} samples to fit on, and there are {len(problem.fitting)}")
    try:
        student = student_for(problem.model, examples, problem.input.channels_first, problem.options.seed)
    except NotCovered as error:
        raise NotCovered(f"the model cannot be rebuilt for training, as it has {error}") from error
    if student is None:
        raise NotCovered("the model is too small, or its samples are not pictures, spectrograms or sequences")
    if steps_for(student, samples) < _FEWEST_STEPS:
        raise NotCovered("even a small copy of this model would take too long to train")
    return student


def trained_previews(problem: Problem, reference: Runner) -> TrainedPreviews:
    """Where no preview can be trained, this says why and gives none."""
    trials, port = min(len(problem.fitting) // _TRIALS, _MOST_TRIALS), reference.input
    positions = problem.fitting.positions[trials:]
    examples = np.array([real_input(problem, Port(x, port.scale, port.zero).real()) for x in problem.tensors])
    try:
        student = _student(problem, examples, len(positions))
    except NotCovered as reason:
        log.info(f"No preview is trained: {reason}.")
        return TrainedPreviews()
    log.info("Training a preview. This takes a few minutes; --effort quick leaves it out.")
    lesson, digests = prepare_lesson(problem, student, positions, examples)
    try:
        trained = train(lesson)
        if not np.isfinite(trained.weights).all():
            raise EdgePadError("Training gave weights that are not finite.")
    except EdgePadError as error:
        log.warning(f"Going on without a trained preview. {error}")
        return TrainedPreviews()
    # Unreadable files drop out of the later pass, which would let trained samples move up among the trials.
    readable = sum(1 for _ in problem.fitting.samples.read(problem.input, problem.fitting.positions[:trials]))
    return TrainedPreviews(_tracks(problem, lesson, trained, reference), readable, digests)
