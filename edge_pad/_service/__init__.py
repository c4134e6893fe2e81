"""From answers to events: states, sensors, cameras and sinks."""

from edge_pad._service.alone import Watch
from edge_pad._service.config_check import MODELS, located_sensor, require_name
from edge_pad._service.config_file import ConfigFile, Draft
from edge_pad._service.follower import Follower
from edge_pad._service.history import History
from edge_pad._service.history_lanes import lanes_of
from edge_pad._service.marks import marks_of
from edge_pad._service.messages import Answered, CameraStatus, Event, Notice, SensorStatus, Shot
from edge_pad._service.models import ModelFile, Opener, file_stamp
from edge_pad._service.names import folder_name, topic_word
from edge_pad._service.placement import Placement, stream_for
from edge_pad._service.sensor import Sensor
from edge_pad._service.service import Service
from edge_pad._service.settings import (
    CameraSettings,
    SensorSettings,
    Settings,
    checked_value,
    description,
    settings_from,
)
from edge_pad._service.sinks import Sink
from edge_pad._service.trouble import reason_for
from edge_pad._service.vote import Change, NearMiss, Vote

__all__ = [
    "MODELS",
    "Answered",
    "CameraSettings",
    "CameraStatus",
    "Change",
    "ConfigFile",
    "Draft",
    "Event",
    "Follower",
    "History",
    "ModelFile",
    "NearMiss",
    "Notice",
    "Opener",
    "Placement",
    "Sensor",
    "SensorSettings",
    "SensorStatus",
    "Service",
    "Settings",
    "Shot",
    "Sink",
    "Vote",
    "Watch",
    "checked_value",
    "description",
    "file_stamp",
    "folder_name",
    "lanes_of",
    "located_sensor",
    "marks_of",
    "reason_for",
    "require_name",
    "settings_from",
    "stream_for",
    "topic_word",
]
