"""Wall-clock speed on `test`, one sample at a time, with every contender interleaved in one run."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import edge_pad
from benchmarks import publish, rivals
from benchmarks.suite import CASES, Result, Suite
from edge_pad._engine import visit_all
from edge_pad._format import Bundle, read_bundle
from edge_pad._measure import (
    Contender,
    hardware,
    interleave,
    milliseconds,
    path_costs,
    plain_interpreter,
    ready_tensors,
)
from edge_pad._model import parts_of
from edge_pad_converter._graph import CALIBRATION_SAMPLES, Graph, to_int8
from edge_pad_converter._plan import slowest_path
from edge_pad_converter._write import export

WHOLE, OURS, OURS_ACCURACY = "LiteRT, whole", "edge-pad", "edge-pad, accuracy bound"
_SECONDS = 10
_RIVALS_SAMPLES = 10_000  # class means need no more


def _fitting_samples(suite: Suite, model: edge_pad.Model, dataset: str) -> list[tuple[np.ndarray, Any]]:
    samples = suite.samples(model, dataset, "train")
    chosen = np.random.default_rng(0).permutation(len(samples))[:_RIVALS_SAMPLES]
    assert samples.tags is not None
    return [(raw, samples.tags[position]) for position, raw in samples.read(parts_of(model).input, chosen)]


def _ceiling(model: edge_pad.Model, raws: list[np.ndarray], whole: Contender) -> float:
    """The speed-up if every sample left at the first of the plan's exits that gives the whole model's answer."""
    route = parts_of(model).early.route
    answers = np.array([[g.head.answers[best] for g, best, _ in visit_all(route, raw.ravel())] for raw in raws])
    costs = path_costs(route, raws[0].ravel(), whole[0], whole[1][0])
    return float(1 / costs[(answers == answers[:, -1:]).argmax(1)].mean())


def _slowest_paths(bundle: Bundle, raw: np.ndarray) -> dict[str, float]:
    manifest = bundle.manifest
    exits = [] if manifest.plan is None else manifest.plans[manifest.plan].exits
    own = [n for n in exits if manifest.stages[manifest.exits[n].stage].track == manifest.stages[-1].track]
    paths = {"slowest": exits, "fallback": own}
    return {name: slowest_path(bundle.network, bundle.whole_model(), path, raw, 3) for name, path in paths.items()}


def _race(contenders: dict[str, Contender], truth: np.ndarray) -> dict[str, Result]:
    def answer(result: Any) -> int:
        return result.index if isinstance(result, edge_pad.Prediction) else int(result.argmax())

    answers = {name: np.array([answer(run(x)) for x in inputs]) for name, (run, inputs) in contenders.items()}
    times = interleave(contenders, _SECONDS)
    return {
        name: {
            **milliseconds(times[name]),
            "speedup": float(times[WHOLE].mean() / times[name].mean()),
            "changed": float(np.mean(answers[name] != answers[WHOLE])),
            "accuracy": float(np.mean(answers[name] == truth)),
        }
        for name in contenders
    }


def _measure(suite: Suite, name: str) -> Result:
    case, (path, _) = CASES[name], suite.bundle(name)
    paths = {OURS: path} | ({OURS_ACCURACY: suite.bundle(name, True)[0]} if case.accuracy_bound else {})
    bundle, model = read_bundle(path), edge_pad.load(path)
    content, fitting = bundle.whole_model(), _fitting_samples(suite, model, case.data)
    raws, truth = suite.in_memory(model, case.data)
    tensors = ready_tensors(content, parts_of(model).input, raws)
    files = {WHOLE: content}
    if Graph(content).is_float:
        calibration = ready_tensors(content, parts_of(model).input, [raw for raw, _ in fitting[:CALIBRATION_SAMPLES]])
        files["plain int8"] = to_int8(content, calibration)
    result: Result = {"hardware": hardware(), "threads": {}}
    holdout = suite.split(case.data, "val")
    others = {
        title: rivals.rival_bundle(bundle, score, fitting, holdout, suite.work / f"{name}-{score}.pad")
        for title, score in (("the paper's KL rule", "kl"), ("nearest class mean", "ncm"))
    }
    for threads in (1, 2):
        runs = {title: plain_interpreter(file, threads) for title, file in files.items()}
        runs["ONNX Runtime"] = rivals.onnx_runtime(content, suite.work / f"{name}-onnx.onnx", threads)
        contenders: dict[str, Contender] = {title: (run, tensors) for title, run in runs.items()}
        contenders |= {
            title: (edge_pad.load(p, threads=threads).predict, raws) for title, p in (others | paths).items()
        }
        contenders["edge-pad, exported"] = (plain_interpreter(export(bundle)[0], threads), tensors)
        result["threads"][threads] = _race(contenders, truth)
    result["ceiling"] = _ceiling(model, raws, (plain_interpreter(content), tensors))
    result["paths"] = {title: _slowest_paths(read_bundle(p), raws[0]) for title, p in paths.items()}
    return result


def _plot(results: dict[str, Result]) -> Figure:
    figure = Figure((11, 5.6), layout="constrained")
    panels = figure.subplots(2, 4).ravel()
    titles = dict.fromkeys(title for result in results.values() for title in result["threads"]["1"])
    styles = {title: ("sD^v<o+P"[n], f"C{n}") for n, title in enumerate(titles)}
    for axes, (name, result) in zip(panels, results.items(), strict=False):
        for title, row in result["threads"]["1"].items():
            marker, colour = styles[title]
            axes.plot(row["speedup"], 100 * row["accuracy"], marker, color=colour, markersize=7)
        middle = np.mean(axes.get_ylim())
        reach = max(2.0, axes.get_ylim()[1] - middle)
        axes.set(title=name, xlabel="speed-up", ylabel="accuracy, %", ylim=(middle - reach, min(middle + reach, 100)))
    for axes in panels[len(results) :]:
        axes.axis("off")
    for title, (marker, colour) in styles.items():
        panels[-1].plot([], [], marker, color=colour, label=title)
    panels[-1].legend(loc="center", frameon=False)
    return figure


def _race_row(title: str, one: Result, two: Result) -> list[str]:
    times = [cell for r in (one, two) for cell in (f"{r['mean_ms']:.3f}", f"{r['p95_ms']:.3f}", f"{r['speedup']:.2f}x")]
    return [title, *times, f"{one['changed']:.2%}", f"{one['accuracy']:.2%}"]


def _headline_row(name: str, result: Result) -> list[str]:
    whole, ours = (result["threads"]["1"][title] for title in (WHOLE, OURS))
    bolder = result["threads"]["1"].get(OURS_ACCURACY)
    return [
        name, f"{whole['mean_ms']:.2f} ms", f"**{ours['speedup']:.2f}x**", f"{ours['changed']:.1%}",
        f"{whole['accuracy']:.1%} → {ours['accuracy']:.1%}",
        f"{bolder['speedup']:.2f}x, {bolder['accuracy']:.1%}" if bolder else "",
    ]  # fmt: skip


def _cost_row(suite: Suite, name: str, title: str, result: Result) -> list[str]:
    summary, paths = suite.bundle(name, title == OURS_ACCURACY)[1], result["paths"][title]
    tracks = [exit["name"].partition("/")[0] if "/" in exit["name"] else "own layers" for exit in summary["exits"]]
    return [
        name + title.removeprefix(OURS), ", ".join(f"{t} ({tracks.count(t)})" for t in dict.fromkeys(tracks)) or "none",
        f"{result['ceiling']:.2f}x" if title == OURS and tracks else "",
        f"{paths['fallback']:.2f}", f"{paths['slowest']:.2f}",
        *(f"{summary['bytes'][part] / 1e3:,.0f}" for part in ("model", "tables", "previews")),
        f"{summary['seconds']:.0f} s, {summary['peak_gb']:.1f} GB",
    ]  # fmt: skip


def run(suite: Suite) -> None:
    results = {name: suite.kept(f"{name}.speed", partial(_measure, suite, name)) for name in suite.cases}
    print(*{result["hardware"] for result in results.values()})
    publish.table(
        "headline",
        ["Model", "Whole model", "Speed-up", "Answers changed", "Accuracy", "With `--max-accuracy-drop 0.01`"],
        [_headline_row(name, result) for name, result in results.items()],
    )
    rows = []
    for name, result in results.items():
        one, two = result["threads"]["1"], result["threads"]["2"]
        rows += [[f"**{name}**", *[""] * 8], *(_race_row(title, one[title], two[title]) for title in one)]
    heading = ["1 thread: mean ms", "p95", "speed-up", "2 threads: mean ms", "p95", "speed-up", "Changed", "Accuracy"]
    publish.table("rivals", ["", *heading], rows)
    publish.table(
        "costs",
        ["Model", "Exits", "Ceiling", "Fallback", "Slowest path", "Model KB", "Tables KB", "Previews KB", "Conversion"],
        [_cost_row(suite, name, title, result) for name, result in results.items() for title in result["paths"]],
    )
    publish.figure("speed", _plot(results))
