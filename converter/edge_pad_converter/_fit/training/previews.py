"""From a problem to its trained preview, as a track in float and one in int8."""

import importlib.util
import os
import pickle
import platform
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError, log, temporary_writes
from edge_pad._engine import Runner
from edge_pad._format import engine_of
from edge_pad_converter._fit.int8_forms import fastest, real_examples
from edge_pad_converter._fit.tracks import late_cuts
from edge_pad_converter._fit.training import training_set
from edge_pad_converter._fit.training.students import Student, copy_of, is_large_picture, new_network
from edge_pad_converter._fit.training.training_set import Trained, TrainingSet, make_training_set
from edge_pad_converter._graph import NotCovered, rebuilt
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


def train(data: TrainingSet) -> Trained:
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
                pickle.dump(data, child.stdin, protocol=5)
            for _ in progress(range(data.steps), data.steps, "train"):
                pickle.load(child.stdout)
            return pickle.load(child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            errors.seek(0)
            cause = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise EdgePadError(f"Training stopped: {cause or 'it may have run out of memory.'}") from error
        finally:
            child.kill()


def _tracks(problem: Problem, data: TrainingSet, trained: Trained, reference: Runner) -> list[Track]:
    """The float form runs in the model's own runtime, so that it can share its accelerator."""
    student, calibration = data.student, data.real(slice(_CALIBRATION))
    for_engine = partial(rebuilt, problem.model.graph, problem.input.channels_first, trained.layers, student.sizes)
    own = engine_of(problem.model.graph.content)
    int8, _ = fastest([partial(for_engine, engine, calibration) for engine in sorted({"litert", own})], reference)
    tracks = []
    for graph in filter(None, (for_engine(own), int8)):
        shares, quantized = late_cuts(graph, reference), graph is int8
        heads = {list(shares)[-1]: (trained.weights, trained.bias)}
        tracks.append(Track(f"preview-{student.name}{'-int8' * quantized}", graph, shares, heads, quantized))
    return tracks


def _student(problem: Problem, examples: np.ndarray, samples: int) -> Student:
    """For large pictures a copy, if one can be had, and else a new network. Raises NotCovered with the reason."""
    if importlib.util.find_spec("tensorflow") is None:
        raise NotCovered("that needs TensorFlow, from the convert extra")
    if len(problem.fitting) < _FEWEST_SAMPLES:
        raise NotCovered(f"that needs {_FEWEST_SAMPLES} samples to fit on, and there are {len(problem.fitting)}")
    if training_set.most_labelled(problem) < _FEWEST_SAMPLES:
        raise NotCovered(f"this model would take too long to label {_FEWEST_SAMPLES} samples")
    if is_large_picture(examples.shape[1:]):
        try:
            copy = copy_of(problem.model, examples.shape[1:], problem.input.channels_first)
            if training_set.steps_for(copy, samples) >= _FEWEST_STEPS:
                return copy
        except NotCovered as error:
            log.info(f"The preview is a new network and not a copy, since the model has {error}.")
    student = new_network(problem.model, examples, problem.options.seed)
    if training_set.steps_for(student, samples) < _FEWEST_STEPS:
        raise NotCovered("the samples are too large to train on in a few minutes")
    return student


def trained_previews(problem: Problem, reference: Runner) -> TrainedPreviews:
    """Where no preview can be trained, this says why and gives none."""
    trials = min(len(problem.fitting) // _TRIALS, _MOST_TRIALS)
    positions = problem.fitting.positions[trials:]
    examples = real_examples(problem, reference)
    try:
        student = _student(problem, examples, len(positions))
    except NotCovered as reason:
        log.info(f"No preview is trained: {reason}.")
        return TrainedPreviews()
    log.info("Training a preview. This takes a few minutes; --effort quick leaves it out.")
    data, digests = make_training_set(problem, student, positions, examples)
    try:
        trained = train(data)
        if not np.isfinite(trained.weights).all():
            raise EdgePadError("Training gave weights that are not finite.")
    except EdgePadError as error:
        log.warning(f"Going on without a trained preview. {error}")
        return TrainedPreviews()
    # Unreadable files drop out of the later pass, which would let trained samples move up among the trials.
    readable = sum(1 for _ in problem.fitting.samples.read(problem.input, problem.fitting.positions[:trials]))
    return TrainedPreviews(_tracks(problem, data, trained, reference), readable, digests)
