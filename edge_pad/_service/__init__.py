"""From answers to events: states, sensors, cameras and sinks."""

from edge_pad._service.events import Debouncer, Event, SceneAlarm
from edge_pad._service.vote import Change, NearMiss, Vote

__all__ = ["Change", "Debouncer", "Event", "NearMiss", "SceneAlarm", "Vote"]
