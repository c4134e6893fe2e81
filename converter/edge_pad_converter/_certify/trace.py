"""Running the held-out samples through the runtime itself: for each head's answers, and for the bundle's speed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._bound import Recorder, Replay, path_from
from edge_pad._datasets import Samples
from edge_pad._engine import Cascade, plain_interpreter
from edge_pad._format import Bundle, Manifest
from edge_pad._measure import Contender, draw, hardware, interleave, milliseconds, ready_tensors
from edge_pad._model import ClassifierModel, Policy
from edge_pad_converter._graph import clock, seconds
from edge_pad_converter._plan import Proposal
from edge_pad_converter._prepare import Probe, Problem, Subset, digest, progress

_CHECKED = 32  # samples on which the stages are compared with the uncut model
_FEWEST_TIMED, _MOST_TIMED = 64, 1000  # samples
_PATIENCE = 10.0  # seconds for the whole model to run on them


@dataclass(frozen=True)
class Trace(Replay):
    """Of every exit in the network."""

    samples: Samples
    positions: np.ndarray
    unquantized: np.ndarray | None  # the answers of the model as it was given


def trace_held_out(problem: Problem, proposal: Proposal, held_out: Subset) -> Trace:
    recorder = Recorder(Cascade(proposal.network))
    final, uncut = recorder.final, Probe(problem, problem.model.graph)
    given = problem.unquantized and Probe(problem, problem.unquantized.graph)
    positions: list[int] = []
    given_answers, fitted = [], []
    samples = held_out.samples.read(problem.input, held_out.positions)
    for position, sample in progress(samples, len(held_out), "certify"):
        fitted.append(digest(sample) in proposal.digests)
        raw = sample.ravel()
        if not recorder.add(raw, None if held_out.classes is None else held_out.classes[position]):
            raise EdgePadError(f"{held_out.samples.name(position)} makes the model give NaN. Check --mean and --std.")
        output = final.output(final.scores)
        if len(positions) < _CHECKED and not np.allclose(uncut.run(raw).real().ravel(), output, rtol=1e-3, atol=1e-4):
            raise EdgePadError("Cutting this model changes its output. Please report this, with the model's ops.")
        positions.append(position)
        given_answers += [final.logits(given.run(raw).real().ravel()).argmax()] if given else []
    kept = np.array(positions, int)
    evidence = held_out.keeping(kept).evidence.with_fitted(np.array(fitted, bool))
    if not evidence.count:
        raise EdgePadError("Every held-out sample is also in --data. Give other samples, or leave out --holdout.")
    unquantized = np.array(given_answers) if given else None
    return Trace(recorder.records(), held_out.truth(kept), evidence, held_out.samples, kept, unquantized)


def in_use(manifest: Manifest, trace: Trace) -> tuple[Replay, np.ndarray]:
    """The replay of a bundle's default setting, and where each held-out sample leaves it."""
    exits, setting = Policy().setting(manifest)
    replay = trace.through(exits)
    return replay, replay.taken(path_from([setting.thresholds], len(exits))[0])


def held_out_speed(bundle: Bundle, trace: Trace) -> dict[str, Any]:
    """By processor time, since it decides whether the exits stay, and a busy machine must not."""
    spec, content = bundle.manifest.input, bundle.whole_model()
    whole, raws = plain_interpreter(content), draw(trace.samples, spec, _MOST_TIMED, trace.positions.tolist())
    (tensor,) = ready_tensors(content, spec, raws[:1])
    raws = raws[: max(_FEWEST_TIMED, int(_PATIENCE / seconds([lambda: whole(tensor)])[0]))]
    contenders: dict[str, Contender] = {
        "whole": (whole, ready_tensors(content, spec, raws)),
        "ours": (ClassifierModel(bundle).predict, raws),
    }
    times = interleave(contenders, 1.0, clock)
    return {
        "speedup": float(times["whole"].mean() / times["ours"].mean()),
        "whole_model": milliseconds(times["whole"]),
        "hardware": hardware(bundle.manifest.engine),
    }
