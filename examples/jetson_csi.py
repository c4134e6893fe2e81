"""Classify what a Jetson's CSI camera sees: python jetson_csi.py BUNDLE.pad

This needs JetPack's own OpenCV, which is built with GStreamer. The one that pip installs is not.
`edge-pad watch` takes the same pipeline, in quotes, as its source.
"""

import sys

import cv2

import edge_pad

PIPELINE = (
    "nvarguscamerasrc ! video/x-raw(memory:NVMM),width=1280,height=720 ! nvvidconv ! "
    "video/x-raw,format=BGRx,width=320,height=180 ! videoconvert ! video/x-raw,format=BGR ! "
    "appsink drop=true max-buffers=1"  # only ever the newest frame
)

stream = edge_pad.load(sys.argv[1], channel_order="bgr").stream()
camera = cv2.VideoCapture(PIPELINE, cv2.CAP_GSTREAMER)
if not camera.isOpened():
    sys.exit("Cannot open the CSI camera. Check its cable, and that this OpenCV has GStreamer.")
while (frame := camera.read()[1]) is not None:
    answer = stream.predict(frame)
    print("unknown" if answer.unknown else f"{answer.label} {answer.confidence:.0%}")
