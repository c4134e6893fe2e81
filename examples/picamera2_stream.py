"""Classify what a Raspberry Pi camera sees: python picamera2_stream.py BUNDLE.pad"""

import sys

from picamera2 import Picamera2

import edge_pad

model = edge_pad.load(sys.argv[1], channel_order="bgr")  # Picamera2's "RGB888" arrays are in BGR order

with Picamera2() as camera:
    # With queue=False, each capture waits for a new frame rather than handing over an old one.
    camera.configure(camera.create_preview_configuration({"format": "RGB888", "size": (320, 240)}, queue=False))
    camera.start()
    while True:
        answer = model.predict(camera.capture_array())
        print("unknown" if answer.unknown else f"{answer.label} {answer.confidence:.0%}")
