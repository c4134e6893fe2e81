"""The history as a timeline: for each state of a sensor, the spans in which it had each value."""

import collections
import math
from typing import Any

from edge_pad._sinks.history_store import HistoryStore

_MOST_ENTRIES = 50_000  # for one sensor; the newest are shown
_OWN = "FROM entries WHERE camera = :camera AND sensor = :sensor"
_CHANGES = f"""
SELECT id, time, kind, label, count {_OWN} AND time BETWEEN :start AND :end AND +kind IN ('event', 'state', 'gap')
ORDER BY time DESC LIMIT :most
"""
# The last gap before the start, and the last entry of each label. It hops through the index from label to label.
_IN_FORCE = f"""
WITH RECURSIVE kinds(own_kind, own_label) AS (
    VALUES ('event', ''), ('state', ''), ('gap', NULL) UNION ALL
    SELECT own_kind, (SELECT min(label) {_OWN} AND kind = own_kind AND label > own_label)
    FROM kinds WHERE own_label IS NOT NULL
) SELECT id, time, kind, label, count FROM entries WHERE id IN (
    SELECT (SELECT id {_OWN} AND kind = own_kind AND label IS own_label AND time < :start ORDER BY time DESC) FROM kinds
)
"""
_MOST_CALM_LANES = 3  # of a detector's classes that never came

Span = dict[str, Any]


def lanes_of(
    store: HistoryStore, camera: str, sensor: str, start: float, end: float, columns: int = 200
) -> list[dict[str, Any]]:
    """A lane's `subject` is a detector's class, or None for a classifier. In a gap, a span's state is None.

    A lane with more spans than `columns` is summed up: each span is then a column, with its state's `share` of it.
    """
    asked = {"camera": camera, "sensor": sensor, "start": start, "end": end, "most": _MOST_ENTRIES}
    entries = store.rows(_CHANGES, asked)
    entries += store.rows(_IN_FORCE, asked) if len(entries) < _MOST_ENTRIES else []
    entries.sort(key=lambda entry: entry["id"])
    later = end
    for entry in reversed(entries):  # where the clock was set back, what was written later counts
        entry["time"] = later = max(min(entry["time"], later), start)
    spans = _spans(entries, end)
    lively = {subject: own for subject, own in spans.items() if any(span["state"] for span in own)}
    shown = spans if len(spans) - len(lively) <= _MOST_CALM_LANES else lively
    return [
        {"camera": camera, "sensor": sensor, "subject": subject, "spans": _fitted(own, end, columns)}
        for subject, own in shown.items()
    ]


def _spans(entries: list[dict[str, Any]], end: float) -> dict[str | None, list[Span]]:
    lanes: dict[str | None, list[Span]] = collections.defaultdict(list)
    for entry in entries:
        subject, state = (None, entry["label"]) if entry["count"] is None else (entry["label"], entry["count"])
        for own in lanes.values() if entry["kind"] == "gap" else [lanes[subject]]:
            if own and own[-1]["start"] == entry["time"]:
                own.pop()
            if own and own[-1]["state"] == state:
                own[-1]["end"] = end
                continue
            if own:
                own[-1]["end"] = entry["time"]
            own.append({"state": state, "start": entry["time"], "end": end})
    return {subject: own for subject, own in lanes.items() if any(span["state"] is not None for span in own)}


def _fitted(spans: list[Span], end: float, columns: int) -> list[Span]:
    if len(spans) <= columns:
        return spans
    start = spans[0]["start"]
    width, shares = (end - start) / columns, collections.defaultdict[tuple[int, Any], float](float)
    for span in spans:
        left, right = (span["start"] - start) / width, (span["end"] - start) / width
        for column in range(int(left), min(math.ceil(right), columns)):
            shares[column, span["state"]] += min(right, column + 1) - max(left, column)
    return [
        {"state": state, "start": start + column * width, "end": start + (column + 1) * width, "share": share}
        for (column, state), share in shares.items()
    ]
