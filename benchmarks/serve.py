"""`edge-pad serve` as a process: eight cameras against eight plain scripts, one against `watch`, and a long run."""

from benchmarks.serve_soak import soak
from benchmarks.suite import Result, Suite
from benchmarks.watch import classifier_bundle

_DETECTOR = "detect/ssd_mobilenet_v1.tflite"


def long_run(suite: Suite, minutes: float = 60, outages: int = 59) -> Result:
    bundle, room = classifier_bundle(suite, "person_float"), suite.data / "video" / "room.mp4"
    return soak(bundle, suite.models / _DETECTOR, room, suite.work / "serve-soak", minutes, outages)
