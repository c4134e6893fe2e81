"""The history as a timeline: for each state of a sensor, the spans in which it had each value."""

from typing import Any

from edge_pad._sinks.history_store import HistoryStore

_RESOLUTION = 1000  # spans of one value that are closer than this part of the time are one
_MOST_ENTRIES = 50_000  # for one sensor; the newest are shown
_CHANGES = """
SELECT time, kind, label, count FROM entries
WHERE camera = :camera AND sensor = :sensor AND kind != 'near_miss' AND time >= :start
ORDER BY time DESC, id DESC LIMIT :most
"""
# The last entry of each state before the start, unless a gap lies between.
_IN_FORCE = """
SELECT max(time) AS time, kind, label, count FROM entries
WHERE camera = :camera AND sensor = :sensor AND kind IN ('event', 'state') AND time < :start AND time > coalesce((
    SELECT time FROM entries WHERE camera = :camera AND sensor = :sensor AND kind = 'gap' AND time < :start
    ORDER BY time DESC LIMIT 1
), 0) GROUP BY CASE WHEN count IS NOT NULL THEN label END
"""
_MOST_CALM_LANES = 3  # of a detector's classes that never came


def lanes_of(store: HistoryStore, camera: str, sensor: str, start: float, end: float) -> list[dict[str, Any]]:
    """A lane's `subject` is a detector's class, or None for a classifier. Its `spans` leave out the gaps."""
    asked = {"camera": camera, "sensor": sensor, "start": start, "most": _MOST_ENTRIES}
    changes = store.rows(_CHANGES, asked)[::-1]
    before = store.rows(_IN_FORCE, asked) if len(changes) < _MOST_ENTRIES else []
    spans: dict[str | None, list[dict[str, Any]]] = {}
    lasting: dict[str | None, dict[str, Any]] = {}
    newest: dict[tuple[str | None, Any], dict[str, Any]] = {}
    for entry in (*before, *changes):
        time = min(max(entry["time"], start), end)
        subject, state = (None, entry["label"]) if entry["count"] is None else (entry["label"], entry["count"])
        for ended in list(lasting) if entry["kind"] == "gap" else lasting.keys() & {subject}:
            lasting.pop(ended)["end"] = time
        if entry["kind"] == "gap":
            continue
        span = newest.get((subject, state))
        if span is None or time - span["end"] > (end - start) / _RESOLUTION:
            span = newest[subject, state] = {"state": state, "start": time}
            spans.setdefault(subject, []).append(span)
        span["end"], lasting[subject] = end, span
    lively = {subject: own for subject, own in spans.items() if any(span["state"] != 0 for span in own)}
    shown = spans if len(spans) - len(lively) <= _MOST_CALM_LANES else lively
    return [{"camera": camera, "sensor": sensor, "subject": subject, "spans": own} for subject, own in shown.items()]
