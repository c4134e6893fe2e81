"""From answers to events: states, sensors, cameras and sinks."""

from edge_pad._service.events import Debouncer, Event, SceneAlarm

__all__ = ["Debouncer", "Event", "SceneAlarm"]
