"""The report's charts, each as a data URI. Inside an <img>, a label can only ever be text."""

import base64
import io
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from edge_pad._measure import accuracy_at

_BLUE, _ORANGE, _GREY = "#2563a8", "#d9730d", "#6b7280"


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


def trade_off(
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


def coverage(confidence: np.ndarray, correct: np.ndarray) -> str:
    figure, axes = _percent_chart("Share of inputs answered, the surest first", "Accuracy of those answers")
    shares = np.linspace(0.2, 1, 81)
    axes.plot(shares, accuracy_at(shares.tolist(), confidence, correct), color=_BLUE)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _uri(figure)


def novelty(values: np.ndarray, alarms: Mapping[float, float]) -> str:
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
