"""From answers to events: states, sensors, cameras and sinks."""

from edge_pad._service.alone import Watch
from edge_pad._service.follower import Follower
from edge_pad._service.messages import Answered, CameraStatus, Event, Notice, SensorStatus, Shot
from edge_pad._service.models import ModelFile, Opener
from edge_pad._service.pictures import as_jpeg
from edge_pad._service.placement import region_in, stream_for, zone_in
from edge_pad._service.sensor import Sensor
from edge_pad._service.service import Service, Status
from edge_pad._service.settings import (
    CameraSettings,
    SensorSettings,
    Settings,
    as_typed,
    checked_value,
    description,
    settings_from,
)
from edge_pad._service.sinks import Sink
from edge_pad._service.vote import Change, NearMiss, Vote

__all__ = [
    "Answered",
    "CameraSettings",
    "CameraStatus",
    "Change",
    "Event",
    "Follower",
    "ModelFile",
    "NearMiss",
    "Notice",
    "Opener",
    "Sensor",
    "SensorSettings",
    "SensorStatus",
    "Service",
    "Settings",
    "Shot",
    "Sink",
    "Status",
    "Vote",
    "Watch",
    "as_jpeg",
    "as_typed",
    "checked_value",
    "description",
    "region_in",
    "settings_from",
    "stream_for",
    "zone_in",
]
