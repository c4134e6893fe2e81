"""What exporters say about a model: inside its file, in files beside it, or by their fixed habits.

Each exporter is a small function from a parsed document to plain values, named as the fields of `Stated` are, with
"names" for the classes. `reading.py` lists them, checks their values and records where each came from.
"""

from edge_pad_converter._model_files.exports.reading import Surroundings, described, files_near
