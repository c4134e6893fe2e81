"""The service on a short processor: python -m benchmarks.serve_load SCENE DETECTOR CLASSIFIER ROOM.mp4

`taskset -c 0` gives the figure for one core.
"""

import collections
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.servers import wait_for
from edge_pad._config import CameraSettings, SensorSettings, Settings
from edge_pad._opening import open_model
from edge_pad._service import Sensor, Service
from edge_pad._sinks import Notice, Sink

_VISIT_EVERY, _VISITS = 9, 5  # seconds; how many are counted


class _Arrivals(Sink):
    count = 0

    def event(self, notice: Notice) -> None:
        self.count += bool(notice.event.count)


def _visit_clip(room: str, path: Path) -> str:
    """Five seconds of the empty room, and four with a person in it."""
    parts = "[0]trim=0:5[a];[0]trim=10:14,setpts=PTS-STARTPTS[b];[a][b]concat,scale=320:-2,fps=10"
    subprocess.run(["ffmpeg", "-v", "error", "-t", "15", "-i", room, "-filter_complex", parts, path], check=True)
    return str(path)


def _count_looks() -> collections.Counter[str]:
    looks, see = collections.Counter[str](), Sensor.see

    def counted(sensor: Sensor, frame: Any) -> Any:
        looks[sensor.camera] += 1
        return see(sensor, frame)

    Sensor.see = counted  # type: ignore[method-assign, assignment]
    return looks


def measure(scene: str, detector: str, classifier: str, clip: str) -> None:
    def cameras(count: int, **options: Any) -> dict[str, CameraSettings]:
        sensors = {"people": SensorSettings(model=detector, classes=("person",), **options)}
        return {str(number): CameraSettings(source=clip, loop=True, sensors=sensors) for number in range(count)}

    cheap = CameraSettings(source=clip, loop=True, sensors={"scene": SensorSettings(model=classifier, std=(255,))})
    settings, warm_up, seconds = {
        "busy": (Settings(cameras=cameras(16, max_age=0.0)), 3, 6),
        "cheap": (Settings(cameras=cameras(16, max_age=0.0) | {"cheap": cheap}), 3, 6),
        "quiet": (Settings(cameras=cameras(8, max_fps=1.0)), 5, 15),
        "capped": (Settings(cameras=cameras(8), max_cpu=0.1), 2 * _VISIT_EVERY, _VISITS * _VISIT_EVERY),
        "overloaded": (Settings(cameras=cameras(32), max_cpu=0.1), 2 * _VISIT_EVERY, _VISITS * _VISIT_EVERY),
    }[scene]
    looks, arrivals = _count_looks(), _Arrivals()
    with Service(open_model, [arrivals]) as service:
        service.apply(Settings(cameras=settings.cameras))  # the cap would count the conversion
        wait_for(lambda: len(looks) == len(settings.cameras), 120)
        service.apply(settings)
        time.sleep(warm_up)
        looks.clear()
        arrivals.count, cpu, available = 0, time.process_time(), 0.0
        for _ in range(seconds):
            time.sleep(1)
            sensors = [one for camera in service.status().cameras.values() for one in camera.sensors.values()]
            available += sum(one.available for one in sensors) / len(sensors) / seconds
        memory = int(re.findall(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[0]) * 1.024e-3
        print(
            f"{scene}: {looks.total() / seconds:.1f} looks a second, {looks['cheap'] / seconds:.1f} of them cheap; "
            f"{arrivals.count} arrivals; available {available:.0%} of the time; "
            f"{(time.process_time() - cpu) / seconds:.0%} of a core; {memory:.0f} MB"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        measure(sys.argv[1], sys.argv[2], sys.argv[3], _visit_clip(sys.argv[4], Path(folder) / "visit.mp4"))
