"""The folders beside the settings file. The page can choose among their files, and can name no other."""

import os
import re
from itertools import islice
from pathlib import Path

from edge_pad._config import MODELS
from edge_pad._sources import VIDEO_SUFFIXES

VIDEOS, TAUGHT = "videos", "taught"

_MODEL_ENDINGS = (".pad", ".tflite", ".onnx", ".keras", ".h5", ".param")
_LABEL_ENDINGS = (".txt", ".names", ".csv", ".json", ".yaml", ".yml")
_MOST_FILES = 1000


class Folders:
    """Paths are relative to the file's folder, as the file has them."""

    def __init__(self, settings_file: Path) -> None:
        self.root, self._settings_file = settings_file.parent, settings_file

    def models(self) -> list[str]:
        """An NCNN export from Ultralytics goes by its folder's name."""
        return [re.sub(r"(?<=_ncnn_model)/[^/]*\.param$", "", path) for path in self._files(MODELS, _MODEL_ENDINGS)]

    def label_files(self) -> list[str]:
        """Never the settings file, even if `models` is a link to its folder: its lines would be shown as classes."""
        own = os.path.realpath(self._settings_file)
        return [path for path in self._files(MODELS, _LABEL_ENDINGS) if os.path.realpath(self.root / path) != own]

    def videos(self) -> list[str]:
        return self._files(VIDEOS, (*VIDEO_SUFFIXES, ".gif"))

    def _files(self, name: str, endings: tuple[str, ...]) -> list[str]:
        """In the folder and one level down, where an export keeps its own files. No link may lead out of it."""
        folder = self.root / name
        inside = Path(os.path.realpath(folder))
        paths = (path for pattern in ("*", "*/*") for path in islice(folder.glob(pattern), _MOST_FILES))
        return sorted(
            path.relative_to(self.root).as_posix()
            for path in paths
            if path.suffix.lower() in endings and not path.name.startswith(".") and str(path).isprintable()
            if os.path.isfile(path) and Path(os.path.realpath(path)).is_relative_to(inside)
        )
