"""The workstation side of edge-pad. The names listed here are the whole public interface."""

from edge_pad_converter._convert import convert
from edge_pad_converter._write import Conversion

__all__ = ["Conversion", "convert"]
