"""What users bring: Keras files, zips and folders, to one model file with all that its export says about it."""

from edge_pad_converter._sources import metadata
from edge_pad_converter._sources.engines import USUAL_SIZE, for_engine
from edge_pad_converter._sources.opening import Source, open_model
from edge_pad_converter._sources.stated import Fact, Stated

__all__ = ["USUAL_SIZE", "Fact", "Source", "Stated", "for_engine", "metadata", "open_model"]
