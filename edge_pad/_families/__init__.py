"""The families of detectors. Each file here that defines `FAMILY` is one, and needs no mention anywhere else."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Literal

from edge_pad._families.family import Family, Fit, GridOutput, Match, ProbedFile, YoloHead
from edge_pad._families.flatbuffer import FlatTable, standard_metadata
from edge_pad._families.layouts import cells_of, decode_grid, grid_boxes, grid_table, require_reachable
from edge_pad._families.ssd import SSD_ENDING
from edge_pad._families.yolo import by_place, corners_at

_MODULES = [importlib.import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
FAMILIES: dict[str, Family] = {module.FAMILY.name: module.FAMILY for module in _MODULES if hasattr(module, "FAMILY")}

if TYPE_CHECKING:
    FamilyName = str
else:
    FamilyName = Literal[tuple(FAMILIES)]
