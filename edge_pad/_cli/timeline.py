"""The page that `eval --report` writes for a video. It is one file of HTML and SVG, and needs no plotting library."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from html import escape
from itertools import count, groupby
from pathlib import Path
from string import Template
from textwrap import shorten
from typing import Any

import numpy as np

from edge_pad._base import percent
from edge_pad._measure import Timeline

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#7b4f9d", "#f0e442")  # apart for most eyes
_OTHER, _CHANGED, _WHOLE, _EARLY = "#b8b8b8", "#d11a2a", "#333333", "#8fb8a0"
_BLANK, _EVENT_COLOURS = "#f4f4f4", {"missed": "#7a0019", "extra": "#d55e00", "late": "#8c6d1f"}
_LEFT, _WIDTH, _BAND, _GAP, _PLOT, _MARK = 130, 1000, 34, 10, 110, 6
_MOST_SUBJECTS = 6
_TICKS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400)  # seconds


def _box(x: float, y: float, width: float, height: float, colour: str, title: str = "") -> str:
    tip = f"<title>{escape(title)}</title>" if title else ""
    return f'<rect x="{x:.2f}" y="{y:.2f}" width="{width:.2f}" height="{height:.2f}" fill="{colour}">{tip}</rect>'


def _text(x: float, y: float, text: str, anchor: str = "end") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _columns(values: np.ndarray) -> list[np.ndarray]:
    """At most one for each unit of width, so that an hour's page is no larger than a minute's."""
    columns = min(len(values), _WIDTH)
    return np.split(values, np.arange(1, columns) * len(values) // columns)


def _runs(columns: Sequence[Any]) -> Iterator[tuple[Any, float, float]]:
    """For each run of equal columns: their value, and the run's left edge and width."""
    x, step = float(_LEFT), _WIDTH / len(columns)
    for value, run in groupby(columns):
        width = step * len(list(run))
        yield value, x, width
        x += width


def _answers(answers: np.ndarray, top: float, colours: dict[Any, str]) -> Iterator[str]:
    for answer, x, width in _runs([Counter(column).most_common(1)[0][0] for column in _columns(answers)]):
        yield _box(x, top, width, _BAND, colours.get(answer, _OTHER), str(answer))


def _bars(flags: np.ndarray, height_of: Callable[[np.ndarray], Any], top: float, colour: str) -> Iterator[str]:
    for height, x, width in _runs([float(height_of(column)) for column in _columns(flags)]):
        if height:
            yield _box(x, top + _BAND * (1 - height), width, _BAND * height, colour)


def _place(times: np.ndarray, moment: float) -> float:
    return _LEFT + _WIDTH * int(np.searchsorted(times, moment - 1e-9)) / len(times)


def _events(timeline: Timeline, top: float) -> Iterator[str]:
    """Each kind has a third of the band, and at most one mark for each unit of width."""
    for row, (kind, colour) in enumerate(_EVENT_COLOURS.items()):
        marks = {round(_place(timeline.times, state.start)): state for state in getattr(timeline.events, kind)}
        for x, state in marks.items():
            title = f"{kind} at {state.start:.1f} s: {state.subject or ''} {state.value}"
            yield _box(min(x, _LEFT + _WIDTH - _MARK), top + row * _BAND / 3, _MARK, _BAND / 3, colour, title)


def _spending(changed: np.ndarray, budget: float, top: float) -> Iterator[str]:
    """Changed answers so far, under the line that the budget allows."""
    totals = np.cumsum([0, *(column.sum() for column in _columns(changed))])
    allowed = budget * len(changed)
    most, bottom = max(allowed, totals[-1], 1), top + _PLOT
    xs, ys = np.linspace(_LEFT, _LEFT + _WIDTH, len(totals)), bottom - _PLOT * totals / most
    style = 'fill="none" stroke-width="2" shape-rendering="auto"'
    line = f"{_LEFT},{bottom} {_LEFT + _WIDTH},{bottom - _PLOT * allowed / most:.1f}"
    yield _box(_LEFT, top, _WIDTH, _PLOT, _BLANK)
    yield f'<polyline points="{line}" stroke="#777" stroke-dasharray="6 5" {style}/>'
    yield f'<polyline points="{" ".join(map("{:.1f},{:.1f}".format, xs, ys))}" stroke="{_CHANGED}" {style}/>'
    yield _text(_LEFT - _GAP, top + _PLOT / 2, "changed so far")
    yield _text(_LEFT - _GAP, top + _PLOT / 2 + 16, "(dashed: budget)")
    yield _text(_LEFT + _WIDTH + 6, top + 10, f"{most:.0f}", "start")
    yield _text(_LEFT + _WIDTH + 6, bottom, "0", "start")


def _axis(times: np.ndarray, top: float) -> Iterator[str]:
    step = next((tick for tick in _TICKS if times[-1] <= 10 * tick), times[-1] / 10)
    for moment in np.arange(0, times[-1] + 1e-9, step):
        x = _place(times, moment)
        yield _box(x, top, 1, 5, "#777")
        yield _text(x, top + 19, f"{moment:g} s" if step < 60 else f"{moment / 60:g} min", "middle")


def _drawing(timeline: Timeline, budget: float, colours: dict[Any, str]) -> tuple[str, float]:
    parts: list[str] = []
    tops = count(0, _BAND + _GAP)

    def band(name: str, subject: str | None = None) -> float:
        top = next(tops)
        parts.append(_box(_LEFT, top, _WIDTH, _BAND, _BLANK))
        if subject:
            parts.append(_text(_LEFT - _GAP, top + _BAND / 2 - 3, shorten(subject, 18, placeholder="...")))
        parts.append(_text(_LEFT - _GAP, top + _BAND / 2 + (12 if subject else 4), name))
        return top

    for column in _subjects_drawn(timeline):
        for name, answers in (("whole model", timeline.whole), ("edge-pad", timeline.given)):
            parts += _answers(answers[:, column], band(name, timeline.subjects[column]), colours)
    parts += _events(timeline, band("events that differ"))
    parts += _bars(timeline.changed, np.any, band("changed"), _CHANGED)
    top = band("computed")
    parts += _bars(~timeline.reused, np.mean, top, _EARLY)
    parts += _bars(~timeline.reused & ~timeline.approximate, np.mean, top, _WHOLE)
    top = next(tops)
    parts += _spending(timeline.changed, budget, top)
    parts += _axis(timeline.times, top + _PLOT)
    return "\n".join(parts), top + _PLOT + 26


def _subjects_drawn(timeline: Timeline) -> list[int]:
    """Of a detector's classes, those that are seen most."""
    seen = ((timeline.whole != 0) | (timeline.given != 0)).sum(0)
    return [int(column) for column in np.argsort(-seen, kind="stable")[:_MOST_SUBJECTS] if seen[column]] or [0]


def timeline_page(name: str, report: dict[str, Any], timeline: Timeline, facts: dict[str, str]) -> str:
    drawn = _subjects_drawn(timeline)
    answers = Counter(np.concatenate([timeline.whole[:, drawn], timeline.given[:, drawn]]).flat)
    commonest = [answer for answer, _ in answers.most_common() if answer != 0]
    colours = dict(zip(commonest, _COLOURS, strict=False))
    keys = [(colour, answer if isinstance(answer, str) else f"{answer} there") for answer, colour in colours.items()]
    if len(commonest) > len(colours):
        keys.append((_OTHER, f"other answers ({len(commonest) - len(colours)})"))
    keys += [(colour, f"{kind} event") for kind, colour in _EVENT_COLOURS.items() if getattr(timeline.events, kind)]
    keys += [(_CHANGED, "changed"), (_WHOLE, "computed by the whole model")]
    if timeline.approximate.any():
        keys.append((_EARLY, "computed in a cheaper way"))
    headline = (
        f"The model ran on {percent(1 - timeline.reused.mean())} of {report['frames']} frames, and "
        f"{percent(report['changed'])} of the answers changed."
    )
    if report["frames"] > _WIDTH:
        headline += (
            f" A column holds about {report['frames'] / _WIDTH:.1f} frames. It shows their commonest answer, whether "
            "any changed, and the share that was computed."
        )
    drawing, height = _drawing(timeline, report["budget"], colours | {0: _BLANK})
    return Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8")).substitute(
        name=escape(name),
        headline=headline,
        width=_LEFT + _WIDTH + 45,
        height=height,
        drawing=drawing,
        legend="".join(f'<li><i style="background: {colour}"></i>{escape(label)}</li>' for colour, label in keys),
        facts="".join(f"<tr><th>{escape(title)}</th><td>{escape(text)}</td></tr>" for title, text in facts.items()),
    )
