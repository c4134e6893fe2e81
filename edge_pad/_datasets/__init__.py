"""Samples as users keep them: folders, arrays, CSV files, videos and label files."""

from edge_pad._datasets.detector_labels import parse_detector_labels
from edge_pad._datasets.footage import Footage
from edge_pad._datasets.label_files import MAX_LABELS_BYTES, check_labels, parse_labels, parse_literal, parse_yaml
from edge_pad._datasets.opening import named_samples, open_samples, splits_of
from edge_pad._datasets.samples import Samples
from edge_pad._datasets.tags import classes_of, match_tags
from edge_pad._sources import natural_order
