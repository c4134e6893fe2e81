"""Streams: when to reuse the last answer, when to trust an exit, and the events in a run of answers."""

from edge_pad._stream.events import UNKNOWN, Debouncer, Event, SceneAlarm
from edge_pad._stream.exits import ExitTrial
from edge_pad._stream.reuse import Reuse
from edge_pad._stream.risk import Belief

__all__ = ["UNKNOWN", "Belief", "Debouncer", "Event", "ExitTrial", "Reuse", "SceneAlarm"]
