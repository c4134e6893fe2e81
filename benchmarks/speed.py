"""Wall-clock speed on `test`, one sample at a time, with every contender interleaved in one run."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import edge_pad
from benchmarks import publish
from benchmarks.slowest_path import slowest_path
from benchmarks.suite import CASES, Result, Suite
from edge_pad._engine import plain_interpreter
from edge_pad._format import Bundle, read_bundle
from edge_pad._measure import Contender, hardware, interleave, milliseconds, ready_tensors
from edge_pad._model import ClassifierModel
from edge_pad._opening import load_classifier
from edge_pad_converter._graph import CALIBRATION_SAMPLES, open_graph, to_int8

WHOLE, INT8, OURS = "whole model", "plain int8", "edge-pad"
_SECONDS = 4


def fitting_samples(suite: Suite, model: ClassifierModel, dataset: str, count: int) -> list[tuple[np.ndarray, Any]]:
    samples = suite.samples(model, dataset, "train")
    chosen = np.random.default_rng(0).permutation(len(samples))[:count]
    assert samples.tags is not None
    return [(raw, samples.tags[position]) for position, raw in samples.read(model.input, chosen)]


def contenders_for(suite: Suite, name: str, threads: int) -> tuple[dict[str, Contender], np.ndarray]:
    """The plain interpreters and edge-pad, each with the test samples in its own form, and their classes."""
    model, dataset = load_classifier(suite.bundle(name)[0], threads=threads), CASES[name].data
    content, spec = model.bundle.whole_model(), model.input
    raws, truth = suite.in_memory(model, dataset)
    files = {WHOLE: content}
    if open_graph(content).is_float:
        path = suite.work / f"{name}-int8.tflite"
        if not path.exists():
            calibration = [raw for raw, _ in fitting_samples(suite, model, dataset, CALIBRATION_SAMPLES)]
            path.write_bytes(to_int8(content, ready_tensors(content, spec, calibration)))
        files[INT8] = path.read_bytes()
    tensors = ready_tensors(content, spec, raws)
    plain: dict[str, Contender] = {title: (plain_interpreter(file, threads), tensors) for title, file in files.items()}
    return {**plain, OURS: (model.predict, raws)}, truth


def answers_of(contenders: dict[str, Contender], truth: np.ndarray) -> Result:
    def answer(result: Any) -> int:
        return result.index if isinstance(result, edge_pad.Prediction) else int(result.argmax())

    said = {title: np.array([answer(run(x)) for x in inputs]) for title, (run, inputs) in contenders.items()}
    return {
        title: {"changed": float(np.mean(own != said[WHOLE])), "accuracy": float(np.mean(own == truth))}
        for title, own in said.items()
    }


def times_of(contenders: dict[str, Contender]) -> Result:
    times = interleave(contenders, _SECONDS)
    return {
        title: {**milliseconds(own), "speedup": float(times[WHOLE].mean() / own.mean())} for title, own in times.items()
    }


def _slowest_paths(bundle: Bundle, raw: np.ndarray) -> dict[str, float]:
    manifest = bundle.manifest
    exits = [] if manifest.plan is None else manifest.plans[manifest.plan].exits
    own = [n for n in exits if manifest.stages[manifest.exits[n].stage].track == manifest.stages[-1].track]
    paths = {"slowest": exits, "fallback": own}
    return {name: slowest_path(bundle.network, bundle.whole_model(), path, raw, 1.5) for name, path in paths.items()}


def _times(suite: Suite, name: str) -> Result:
    one, two = (contenders_for(suite, name, threads)[0] for threads in (1, 2))
    paths = _slowest_paths(read_bundle(suite.bundle(name)[0]), one[OURS][1][0])
    return {"hardware": hardware(), "one": times_of(one), "two": times_of(two), **paths}


def measure(suite: Suite, name: str) -> Result:
    answers = suite.kept(f"{name}.answers", lambda: answers_of(*contenders_for(suite, name, 1)))
    return {"answers": answers, **suite.kept(f"{name}.times", partial(_times, suite, name))}


def _against_best_plain(times: Result) -> float:
    return times[OURS]["speedup"] / max(row["speedup"] for title, row in times.items() if title != OURS)


def _plot(results: dict[str, Result]) -> Figure:
    figure = Figure((8, 4), layout="constrained")
    axes = figure.subplots()
    for title, offset, colour in ((OURS, -0.2, "C0"), (INT8, 0.2, "0.6")):
        rows = {row: result["one"][title] for row, result in enumerate(results.values()) if title in result["one"]}
        speedups = [times["speedup"] for times in rows.values()]
        bars = axes.barh(np.array(list(rows)) + offset, speedups, 0.38, color=colour, label=title)
        axes.bar_label(bars, fmt="%.1fx", padding=3, bbox={"color": "white", "pad": 0})
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(x=0.08)
    axes.set_yticks(range(len(results)), list(results))
    axes.invert_yaxis()
    axes.set_xlabel("speed-up over the whole model, one thread")
    axes.legend(frameon=False, loc="lower right")
    return figure


def _headline_row(name: str, result: Result) -> list[str]:
    times, answers = result["one"], result["answers"]
    int8 = f"{times[INT8]['speedup']:.2f}x, {answers[INT8]['changed']:.1%} changed" if INT8 in times else "it is int8"
    ours = f"**{times[OURS]['speedup']:.2f}x**, {answers[OURS]['changed']:.1%} changed"
    accuracy = f"{answers[WHOLE]['accuracy']:.1%} → {answers[OURS]['accuracy']:.1%}"
    return [name, f"{times[WHOLE]['mean_ms']:.2f} ms", int8, ours, accuracy]


def _speed_row(name: str, result: Result) -> list[str]:
    """What the headline leaves out."""
    runs = [result[threads].get(title) for threads in ("one", "two") for title in (WHOLE, INT8, OURS)]
    times = [f"{run['mean_ms']:.3f} ({run['p95_ms']:.3f})" if run else "" for run in runs]
    accuracy = f"{result['answers'][INT8]['accuracy']:.1%}" if INT8 in result["answers"] else ""
    return [name, f"**{_against_best_plain(result['one']):.2f}x**", *times, accuracy]


def _cost_row(suite: Suite, name: str, result: Result) -> list[str]:
    summary = suite.bundle(name)[1]
    tracks = [exit["name"].partition("/")[0] if "/" in exit["name"] else "own layers" for exit in summary["exits"]]
    exits = ", ".join(f"{track} ({tracks.count(track)})" for track in dict.fromkeys(tracks)) or "none"
    sizes = [f"{summary['bytes'][part] / 1e3:,.0f}" for part in ("model", "tables", "previews")]
    conversion = f"{summary['seconds']:.0f} s, {summary['peak_gb']:.1f} GB"
    return [name, exits, f"{result['fallback']:.2f}", f"{result['slowest']:.2f}", *sizes, conversion]


def run(suite: Suite) -> None:
    results = {name: measure(suite, name) for name in suite.cases}
    print(*{result["hardware"] for result in results.values()})
    heading = ["Model", "Whole model", "Plain int8", "edge-pad", "Accuracy"]
    publish.table("headline", heading, [_headline_row(name, result) for name, result in results.items()])
    heading = ["Model", "Against best plain", "Whole", "Int8", OURS, "2 threads: whole", "Int8", OURS, "Int8 accuracy"]
    publish.table("speed", heading, [_speed_row(name, result) for name, result in results.items()])
    heading = ["Model", "Exits", "Fallback", "Slowest path", "Model KB", "Tables KB", "Previews KB", "Conversion"]
    publish.table("costs", heading, [_cost_row(suite, name, result) for name, result in results.items()])
    publish.figure("speed", _plot(results))
