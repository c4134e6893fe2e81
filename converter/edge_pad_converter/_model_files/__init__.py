"""What users bring: Keras files, zips and folders, to one model file with all that its export says about it."""

from edge_pad_converter._model_files import metadata
from edge_pad_converter._model_files.opening import USUAL_SIZE, for_engine, open_model
from edge_pad_converter._model_files.stated import Fact, ModelFile, Stated
