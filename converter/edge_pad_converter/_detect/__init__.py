"""Detectors: telling the family from the file, and cutting a YOLO at its last convolutions."""

from edge_pad_converter._detect.bundle import detector_bundle, watched_among
from edge_pad_converter._detect.recognition import Detector, recognise

__all__ = ["Detector", "detector_bundle", "recognise", "watched_among"]
