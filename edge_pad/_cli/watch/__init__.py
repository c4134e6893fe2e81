"""`edge-pad watch`: a camera's events, printed, saved as snapshots and sent to Home Assistant."""

from edge_pad._cli.watch.command import event_text, run
from edge_pad._cli.watch.flags import add_flags, add_setting_flags
from edge_pad._cli.watch.unblocked import log_that_never_blocks

ABOUT = "say when something comes, goes or changes before a camera, and tell Home Assistant"

EXAMPLES = """
edge-pad watch yolov8n.tflite visit.mp4 --classes person,car
edge-pad watch gate.pad camera:0 --snapshots shots
edge-pad watch ssd.tflite rtsp://camera.local/stream2 --classes person --notify ntfy://TOPIC --between 22:00-06:00
edge-pad watch door.pad rtsp://admin@camera.local/stream2 --mqtt mqtt://pad@homeassistant.local --name door
"""
