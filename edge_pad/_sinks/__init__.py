"""Ways out for events: MQTT and Home Assistant, the history, and snapshots."""

from edge_pad._sinks.history import History
from edge_pad._sinks.history_lanes import lanes_of
from edge_pad._sinks.home_assistant import HomeAssistant
from edge_pad._sinks.marks import marks_of
from edge_pad._sinks.messages import Answered, CameraStatus, Event, Message, Notice, SensorStatus
from edge_pad._sinks.names import folder_name, topic_word
from edge_pad._sinks.sinks import Outlet, Sink, SinkOutlet
from edge_pad._sinks.snapshots import Snapshots, checked_folder
from edge_pad._sinks.trouble import WarnOnce, reason_for
