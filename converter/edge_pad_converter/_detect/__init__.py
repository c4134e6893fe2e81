"""Detectors: telling the family from the file, and making each run cheaper."""

from edge_pad_converter._detect.conversion import (
    as_detector,
    class_list,
    convert_detector,
    refuse_detector,
    watching_labels,
)
