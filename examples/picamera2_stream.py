"""Classify what a Raspberry Pi camera sees: python picamera2_stream.py BUNDLE.pad

`edge-pad watch BUNDLE.pad picamera` does this with no code. Start from here for a size or controls of your own.
"""

import sys

from picamera2 import Picamera2

import edge_pad

stream = edge_pad.load(sys.argv[1]).stream()

with Picamera2() as camera:
    # A small picture alone would select a mode that sees only the middle of the scene. Half of the sensor's size
    # selects one that sees all of it, and the picture keeps that shape.
    width, height = camera.sensor_resolution
    picture, sensor = {"size": (width // 16 * 2, height // 16 * 2)}, {"size": (width // 2, height // 2)}
    # The default format gives RGB arrays with a fourth channel, which edge-pad drops.
    # With queue=False, each capture waits for a new frame rather than handing over an old one.
    camera.configure(camera.create_preview_configuration(picture, raw=sensor, queue=False))
    camera.start()
    while True:
        answer = stream.predict(camera.capture_array())
        print("unknown" if answer.unknown else f"{answer.label} {answer.confidence:.0%}")
