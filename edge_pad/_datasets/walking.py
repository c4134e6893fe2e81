"""The files that may be samples."""

from edge_pad._sources import PICTURE_SUFFIXES, entries, natural_order, walk

__all__ = ["SAMPLE_SUFFIXES", "entries", "natural_order", "walk"]

SAMPLE_SUFFIXES = (*PICTURE_SUFFIXES, ".npy")
