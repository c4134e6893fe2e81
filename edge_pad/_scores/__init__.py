"""Scores rank the classes from pooled features. Each module here lists its own in `SCORES`; adding one adds a file."""

import importlib
import pkgutil
from functools import cache

from edge_pad._errors import EdgePadError
from edge_pad._scores._base import Score


@cache
def all_scores() -> dict[str, Score]:
    modules = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    return {score.name: score for name in modules for score in importlib.import_module(f"{__name__}.{name}").SCORES}


def score_named(name: str) -> Score:
    if name not in all_scores():
        raise EdgePadError(f"The bundle uses the score {name!r}, which this edge-pad does not know. Upgrade edge-pad.")
    return all_scores()[name]
