"""`--report`: one self-contained page about a conversion. Importing this needs the convert extra."""

import base64
import io
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

from edge_pad._base import calibration_error, percent
from edge_pad._bound import path_from
from edge_pad._format import Bundle, Manifest, Setting
from edge_pad._measure import accuracy_at
from edge_pad._model import Policy
from edge_pad._wording import bound_sentence
from edge_pad_converter._certify import Trace, in_use
from edge_pad_converter._plan import Proposal
from edge_pad_converter._prepare import Problem

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9730d", "#6b7280"

_MOST_CHANGED = 24
_MOST_CLASSES = 40
_MOST_STRANGE = 12
_FALSE_ALARMS = (0.1, 0.05, 0.01)


def _uri(figure: Figure) -> str:
    """A chart as a data URI. Inside an <img>, a label can only ever be text."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about glyphs that the font lacks
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()


def _percent_chart(x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x, ylabel=y)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    return figure, axes


def _trade_off_chart(
    path: np.ndarray,
    budgets: Mapping[str, tuple[float, float]],
    chosen: tuple[float, float],
    whole: float,
    labelled: bool,
) -> str:
    """Points are (speed-up, share right or unchanged). `budgets` holds those that --budget selects, by their names."""
    figure, axes = _percent_chart("Speed-up over the whole model", "Accuracy" if labelled else "Same answer")
    shown = path[path[:, 1] >= min(whole - 0.04, chosen[1], *(point[1] for point in budgets.values()))]
    axes.plot(*shown.T, color=_BLUE, label="Thresholds, cautious to bold")
    axes.plot(1, whole, "s", color=_GREY, label="Whole model")
    axes.plot(*chosen, "o", color=_ORANGE, markersize=11, label="This bundle")
    if budgets:
        style: dict[str, Any] = {"color": "white", "markeredgecolor": _BLUE, "markeredgewidth": 1.5}
        axes.plot(*np.transpose([*budgets.values()]), "o", label="Budgets that --budget selects", **style)
    for number, (name, point) in enumerate(budgets.items()):
        offset = (0, -17 if number % 2 else 10)  # neighbours alternate, so that they do not overlap
        axes.annotate(name, point, xytext=offset, textcoords="offset points", ha="center", fontweight="bold")
    axes.margins(y=0.15)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.legend(frameon=False, loc="lower left")
    return _uri(figure)


def _coverage_chart(confidence: np.ndarray, correct: np.ndarray) -> str:
    figure, axes = _percent_chart("Share of inputs answered, the surest first", "Accuracy of those answers")
    shares = np.linspace(0.2, 1, 81)
    axes.plot(shares, accuracy_at(shares.tolist(), confidence, correct), color=_BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _uri(figure)


def _novelty_chart(values: np.ndarray, alarms: Mapping[float, float]) -> str:
    """`alarms` holds the level for each false-alarm rate."""
    figure = Figure((8, 2.6), layout="constrained")
    axes = figure.subplots()
    low, high = float(values.min()), max(float(np.quantile(values, 0.995)), *alarms.values()) + 0.5
    axes.hist(np.minimum(values, high), bins=40, range=(low, high), color=_BLUE)
    for number, (rate, level) in enumerate(alarms.items()):
        axes.axvline(level, color=_ORANGE, linestyle="--")
        axes.text(level, 0.93 - 0.12 * number, f" {100 * rate:g}%", transform=axes.get_xaxis_transform())
    axes.set(xlabel="Novelty: to the right of a line, an input is unknown", ylabel="Held-out samples")
    return _uri(figure)


def _lanes(manifest: Manifest, summary: dict[str, Any]) -> list[dict[str, Any]]:
    """The route as one lane for each track, on a common axis of time."""
    exits, setting = Policy().setting(manifest)
    costs = manifest.plans[manifest.plan].costs if exits and manifest.plan is not None else [1.0]
    stops = [
        (stage.track, stage.layer, cost, share)
        for index, threshold, cost, share in zip(
            exits, setting.thresholds, costs, setting.measured.exit_shares, strict=False
        )
        if threshold is not None and (stage := manifest.stages[manifest.exits[index].stage])
    ]
    stops.append((manifest.stages[-1].track, "output", costs[-1], summary["whole_model_share"]))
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


def _gallery(problem: Problem, trace: Trace, rows: np.ndarray, answers: np.ndarray) -> list[dict[str, Any]]:
    samples, labels = trace.samples, problem.labels
    return [
        {
            "picture": _thumbnail(raw, problem),
            "name": Path(samples.name(position)).name.encode(errors="replace").decode(),
            "early": labels[answers[row]],
            "whole": labels[trace.whole[row]],
            "truth": None if trace.truth is None else labels[trace.truth[row]],
        }
        for row, (position, raw) in zip(rows, samples.read(problem.input, trace.positions[rows]), strict=False)
    ]


def _trade_off(
    manifest: Manifest, proposal: Proposal, trace: Trace, taken: np.ndarray, speedup: float
) -> dict[str, Any]:
    """The path that certification walked. Planned times are scaled so that the chosen point is the measured one."""
    assert manifest.plan is not None
    plan, draft = manifest.plans[manifest.plan], proposal.drafts[manifest.plan]
    replay = trace.through(plan.exits)
    reference = trace.whole if trace.truth is None else trace.truth
    scale = speedup * draft.costs[taken].mean()

    def point(leaving: np.ndarray) -> tuple[float, float]:
        return scale / draft.costs[leaving].mean(), float(np.mean(replay.answers(leaving) == reference))

    rows, names = [], dict[tuple[float, float], list[str]]()
    for setting in plan.settings:
        if setting.budget is not None:
            place = point(replay.taken(path_from([setting.thresholds], len(plan.exits))[0]))
            name = f"{100 * setting.budget:g}%"
            rows.append({"name": name, "speedup": place[0] if setting.has_exits else 1.0, "setting": setting})
            if setting.has_exits:
                names.setdefault(place, []).append(name)
    path = np.array([point(replay.taken(thresholds)) for thresholds in draft.path])
    budgets = {", ".join(together): place for place, together in names.items()}
    whole = float(np.mean(trace.whole == reference))
    return {"chart": _trade_off_chart(path, budgets, point(taken), whole, trace.truth is not None), "budgets": rows}


def _unknown(
    problem: Problem, trace: Trace, novelty: np.ndarray, answers: np.ndarray, setting: Setting
) -> dict[str, Any]:
    alarms = {rate: Policy(false_alarms=rate).alarm(setting) for rate in _FALSE_ALARMS}
    flagged, right = novelty > Policy().alarm(setting), answers == trace.truth
    compared = trace.truth is not None and flagged.any()
    return {
        "chart": _novelty_chart(novelty, alarms),
        "accuracies": (float(right[flagged].mean()), float(right[~flagged].mean())) if compared else None,
        "strangest": _gallery(problem, trace, np.argsort(-novelty)[:_MOST_STRANGE], answers),
    }


def render(summary: dict[str, Any], problem: Problem, bundle: Bundle, proposal: Proposal, trace: Trace) -> str:
    replay, taken = in_use(bundle.manifest, trace)
    answers = replay.answers(taken)
    manifest, changed = bundle.manifest, np.flatnonzero(answers != trace.whole)
    setting = Policy().setting(manifest)[1]
    confidence = replay.confidence(taken, setting.calibration)
    correct = None if trace.truth is None else answers == trace.truth
    classes = sorted(summary["per_class"], key=lambda row: -(row["disagreement"] or 0))
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = percent
    return environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).render(
        s=summary,
        bound=bound_sentence(summary),
        lanes=_lanes(manifest, summary),
        trade_off=summary["exits"] and _trade_off(manifest, proposal, trace, taken, summary["speedup"]),
        classes=classes[:_MOST_CLASSES],
        more_classes=max(len(classes) - _MOST_CLASSES, 0),
        unknown=_unknown(problem, trace, replay.novelty("distance", taken), answers, setting),
        coverage=None if correct is None else _coverage_chart(confidence, correct),
        calibration_error=None if correct is None else calibration_error(confidence, correct),
        changed=_gallery(problem, trace, changed[:_MOST_CHANGED], answers),
        changed_count=len(changed),
    )
