"""Ways out for events: MQTT and Home Assistant, the history, snapshots and clips, notifications and commands."""

from edge_pad._sinks.commands import Commands
from edge_pad._sinks.courier import Notification, Recipient
from edge_pad._sinks.history import History
from edge_pad._sinks.home_assistant import HomeAssistant
from edge_pad._sinks.messages import Answered, CameraStatus, Clip, Event, Message, Notice, SensorStatus
from edge_pad._sinks.names import digest, folder_name, topic_word
from edge_pad._sinks.notifier import Notifier
from edge_pad._sinks.outlets import Outlet, Sink, SinkOutlet
from edge_pad._sinks.pictures import as_jpeg, bare_jpeg, marks_of
from edge_pad._sinks.snapshots import Snapshots, checked_folder
from edge_pad._sinks.timeline import lanes_of
from edge_pad._sinks.warn_once import WarnOnce, reason_for
