"""`--report`: one self-contained page about a conversion."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image

from edge_pad._base import calibration_error, percent
from edge_pad._format import Bundle
from edge_pad._measure import bound_sentence
from edge_pad._model import Policy
from edge_pad_converter._certify import Trace, in_use, replay_of
from edge_pad_converter._plan import Proposal
from edge_pad_converter._prepare import MAIN, Problem
from edge_pad_converter._write.report import charts

_MOST_CHANGED = 24
_MOST_CLASSES = 40


def _lanes(bundle: Bundle, proposal: Proposal, summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The route as one lane for each track, on a common axis of time."""
    shares = {exit["name"]: exit["share"] for exit in summary["exits"]}
    stops = []
    for draft in proposal.drafts[:1] if shares else []:
        for exit, cost in zip(draft.exits, draft.costs, strict=False):
            name = bundle.manifest.exits[proposal.exits.index(exit)].name
            if name in shares:
                stops.append((exit.source.track.name, exit.source.cut.layer, float(cost), shares[name]))
    stops.append((MAIN, "output", float(proposal.drafts[0].costs[-1]) if shares else 1.0, summary["whole_model_share"]))
    lanes: list[dict[str, Any]] = []
    start = 0.0
    for number, (track, layer, cost, share) in enumerate(stops, start=1):
        if not lanes or lanes[-1]["name"] != track:
            lanes.append({"name": track, "stops": []})
        place = {"left": 100 * start / stops[-1][2], "width": 100 * (cost - start) / stops[-1][2]}
        lanes[-1]["stops"].append({"number": number, "layer": layer, "cost": cost, "share": share, **place})
        start = cost
    return lanes


def _thumbnail(raw: np.ndarray, problem: Problem) -> str:
    pixels = np.squeeze(raw[..., ::-1] if problem.input.bgr else raw).astype(np.float32)
    if pixels.ndim != 3 or pixels.shape[2] != 3:
        pixels = np.atleast_2d(pixels).reshape(len(np.atleast_2d(pixels)), -1)
    if raw.dtype != np.uint8:
        pixels = 255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    image, buffer = Image.fromarray(pixels.astype(np.uint8)), io.BytesIO()
    image.thumbnail((128, 128))
    image.save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _changed(problem: Problem, trace: Trace, answers: np.ndarray) -> list[dict[str, Any]]:
    rows = np.flatnonzero(answers != trace.final.answers)[:_MOST_CHANGED]
    samples, labels = trace.samples, problem.labels
    return [
        {
            "picture": _thumbnail(raw, problem),
            "name": Path(samples.name(position)).name.encode(errors="replace").decode(),
            "early": labels[answers[row]],
            "whole": labels[trace.final.answers[row]],
            "truth": None if trace.truth is None else labels[trace.truth[row]],
        }
        for row, (position, raw) in zip(rows, samples.read(problem.input, trace.positions[rows]), strict=False)
    ]


def _trade_off(proposal: Proposal, trace: Trace, taken: np.ndarray, speedup: float) -> str:
    """The path that certification walked. Planned times are scaled so that the chosen point is the measured one."""
    draft = proposal.drafts[0]
    replay = replay_of(proposal, draft, trace)
    reference = trace.final.answers if trace.truth is None else trace.truth
    scale = speedup * draft.costs[taken].mean()

    def point(leaving: np.ndarray) -> tuple[float, float]:
        return scale / draft.costs[leaving].mean(), float(np.mean(replay.answers(leaving) == reference))

    path = np.array([point(replay.taken(thresholds)) for thresholds in draft.path])
    whole = float(np.mean(trace.final.answers == reference))
    return charts.trade_off(path, point(taken), whole, labelled=trace.truth is not None)


def render(summary: dict[str, Any], problem: Problem, bundle: Bundle, proposal: Proposal, trace: Trace) -> str:
    replay, taken = in_use(bundle.manifest, trace)
    answers = replay.answers(taken)
    confidence = replay.confidence(taken, Policy().setting(bundle.manifest)[1].calibration)
    correct = None if trace.truth is None else answers == trace.truth
    classes = sorted(summary["per_class"], key=lambda row: -(row["disagreement"] or 0))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = percent
    return environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8")).render(
        s=summary,
        bound=bound_sentence(summary),
        lanes=_lanes(bundle, proposal, summary),
        trade_off=summary["exits"] and _trade_off(proposal, trace, taken, summary["speedup"]),
        classes=classes[:_MOST_CLASSES],
        more_classes=max(len(classes) - _MOST_CLASSES, 0),
        layer=bundle.manifest.final.layer,
        activations=charts.activations(trace.units, trace.final.answers, problem.labels),
        coverage=None if correct is None else charts.coverage(confidence, correct),
        calibration_error=None if correct is None else calibration_error(confidence, correct),
        changed=_changed(problem, trace, answers),
        changed_count=int((answers != trace.final.answers).sum()),
    )
