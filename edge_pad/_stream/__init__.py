"""Streams: reusing the last answer while the frames do not change."""
