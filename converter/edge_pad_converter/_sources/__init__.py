"""What users bring: Keras files, zips and metadata, to one model file."""

from edge_pad_converter._sources import metadata
from edge_pad_converter._sources.engines import for_engine
from edge_pad_converter._sources.opening import Source, open_model

__all__ = ["Source", "for_engine", "metadata", "open_model"]
