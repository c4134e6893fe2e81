"""Cameras that are plugged into this machine: USB and GStreamer through OpenCV, the Pi's own through Picamera2."""

import concurrent.futures
import math
import os
import time
from pathlib import Path
from typing import Any

from edge_pad._base import EdgePadError, Size, import_extra
from edge_pad._sources.frame import SOON, STALL, BgrPicture, Broken, Pictures, WantedAt

_DEVICES = Path("/sys/class/video4linux")
_PI_DRIVERS = ("unicam", "rp1-cfe")  # they hand over the sensor's raw data, which only libcamera can develop
_PI_WIDTH = 640
_NEARLY_ALL = 0.95  # of the widest view; modes that bin pixels may lose a few at the edges


def usb_pictures(device: int | str, wanted_at: WantedAt) -> Pictures:
    """`device` is a camera's number or its path."""
    if _is_pi_module(device):
        raise EdgePadError(
            "That is the Raspberry Pi's camera module, which camera:N cannot read. Give `picamera` as the source."
        )
    hint = "is it connected and free? A Raspberry Pi's camera module is read as `picamera`, not as camera:N"
    yield from _captured(_import_opencv().VideoCapture(device), wanted_at, hint)


def gstreamer_pictures(pipeline: str, wanted_at: WantedAt) -> Pictures:
    cv2 = _import_opencv()
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise EdgePadError("This OpenCV has no GStreamer. Use the system's own, such as JetPack's, and not pip's.")
    hint = "does it end in `video/x-raw,format=BGR ! appsink`?"
    yield from _captured(cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER), wanted_at, hint)


def picamera_pictures(wanted_at: WantedAt) -> Pictures:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # the ValueError comes from parts that were built for NumPy 1
        raise EdgePadError(
            f"Picamera2 cannot be imported ({error}). Run `sudo apt install python3-picamera2`, make the virtual "
            'environment with --system-site-packages, and on Bookworm run `pip install "numpy<2"`.'
        ) from error
    try:
        with Picamera2() as camera:
            width, height = sensor_size = _full_view(camera.sensor_modes)
            # Picamera2 names formats backwards: the arrays of "RGB888" are in BGR order.
            layout = {"format": "RGB888", "size": (_PI_WIDTH, 2 * round(_PI_WIDTH * height / width / 2))}
            camera.configure(camera.create_preview_configuration(layout, raw={"size": sensor_size}, queue=False))
            camera.start()
            while True:
                if wanted_at() > time.monotonic() + SOON:
                    time.sleep(SOON)
                    yield None
                else:
                    yield BgrPicture(_capture_in_time(camera))
    except (RuntimeError, IndexError, OSError) as error:  # the IndexError means that there is no camera
        raise Broken(f"Picamera2 failed ({error}); is the module connected and free?") from None


def _full_view(modes: list[dict[str, Any]]) -> Size:
    """The size of the smallest mode that sees all of the scene. Left to itself, libcamera picks one that crops."""

    def view(mode: dict[str, Any]) -> int:
        return math.prod(mode.get("crop_limits", (0, 0, 1, 1))[2:])  # a USB camera's modes state none

    wide = [mode["size"] for mode in modes if view(mode) >= _NEARLY_ALL * max(map(view, modes))]
    return Size(*min(wide, key=lambda size: (size[0] < _PI_WIDTH, math.prod(size))))


def _capture_in_time(camera: Any) -> Any:
    try:
        return camera.wait(camera.capture_array(wait=False), timeout=STALL)
    except concurrent.futures.TimeoutError:
        camera.cancel_all_and_flush()  # or closing would wait for ever
        raise Broken(f"nothing came for {STALL:g} seconds") from None


def _is_pi_module(device: int | str) -> bool:
    node = f"video{device}" if isinstance(device, int) else os.path.basename(os.path.realpath(device))
    name = _DEVICES / node / "name"
    return name.is_file() and name.read_text(errors="replace").startswith(_PI_DRIVERS)


def _import_opencv() -> Any:
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # it would complain at every attempt to reconnect
    return import_extra("cv2", "video", "This camera needs OpenCV")


def _captured(capture: Any, wanted_at: WantedAt, hint: str) -> Pictures:
    try:
        if not capture.isOpened():
            raise Broken(f"it does not open; {hint}")
        while True:
            wanted = wanted_at() <= time.monotonic() + SOON
            came, pixels = capture.read() if wanted else (capture.grab(), None)
            if not came:
                raise Broken(f"it gives no frame; {hint}")
            if pixels is not None and pixels.shape[2:] != (3,):
                raise Broken(f"its frames are not in colour; {hint}")
            yield None if pixels is None else BgrPicture(pixels)
    finally:
        capture.release()
