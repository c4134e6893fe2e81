"""The report's charts, each as a data URI. Inside an <img>, a label can only ever be text."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from edge_pad._base import printable
from edge_pad._measure import accuracy_at

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9730d", "#6b7280"
_MOST_CLASSES = 12


def _uri(figure: Figure) -> str:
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


def trade_off(path: np.ndarray, chosen: tuple[float, float], whole: float, labelled: bool) -> str:
    figure, axes = _percent_chart("Speed-up over the whole model", "Accuracy" if labelled else "Same answer")
    shown = path[path[:, 1] >= min(whole - 0.04, chosen[1])]
    axes.plot(*shown.T, color=_BLUE, label="Thresholds, cautious to bold")
    axes.plot(1, whole, "s", color=_GREY, label="Whole model")
    axes.plot(*chosen, "o", color=_ORANGE, markersize=9, label="This bundle")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.legend(frameon=False, loc="lower left")
    return _uri(figure)


def coverage(confidence: np.ndarray, correct: np.ndarray) -> str:
    figure, axes = _percent_chart("Share of inputs answered, the surest first", "Accuracy of those answers")
    shares = np.linspace(0.2, 1, 81)
    axes.plot(shares, accuracy_at(shares.tolist(), confidence, correct), color=_BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _uri(figure)


def activations(units: Mapping[int, np.ndarray], classes: np.ndarray, labels: Sequence[str]) -> str:
    sizes = np.bincount(classes)
    shown = np.sort(np.argsort(-sizes)[: min(_MOST_CLASSES, np.count_nonzero(sizes))])[::-1]
    figure = Figure((8, 1 + 0.27 * len(shown)), layout="constrained")
    panels = figure.subplots(1, len(units), sharey=True, squeeze=False)[0]
    for axes, (unit, values) in zip(panels, units.items(), strict=True):
        low, lower, middle, upper, high = np.transpose(
            [np.percentile(values[classes == index], [5, 25, 50, 75, 95]) for index in shown]
        )
        rows = np.arange(len(shown))
        axes.hlines(rows, low, high, color=_BLUE, linewidth=1)
        axes.hlines(rows, lower, upper, color=_BLUE, linewidth=7)
        axes.plot(middle, rows, "|", color=_ORANGE, markersize=10, markeredgewidth=2)
        axes.set_title(f"Unit {unit}", fontsize=10)
    panels[0].set_yticks(range(len(shown)), [printable(labels[index])[:24] for index in shown], parse_math=False)
    return _uri(figure)
