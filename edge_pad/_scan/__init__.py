"""Recordings in, visits out."""

from edge_pad._scan.scanning import Scan, scan
from edge_pad._scan.visits import Visit, time_text
