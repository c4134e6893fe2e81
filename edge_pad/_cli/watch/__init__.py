"""`edge-pad watch`: a camera's events, printed, saved as snapshots and sent to Home Assistant."""

from edge_pad._cli.watch.command import run
from edge_pad._cli.watch.flags import add_flags

ABOUT = "say when a camera's or a video's answer changes, and tell Home Assistant"

EXAMPLES = """
edge-pad watch door.pad camera:0
edge-pad watch model.tflite visit.mp4 --std 255 --labels labels.txt
edge-pad watch door.pad rtsp://admin@camera.local/stream2 --mqtt mqtt://pad@homeassistant.local --name door
"""

__all__ = ["ABOUT", "EXAMPLES", "add_flags", "run"]
