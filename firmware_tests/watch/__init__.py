"""Tests of video sources and `edge-pad watch`. A package, so that they and the benchmark can share `servers`."""
