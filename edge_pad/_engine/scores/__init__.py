"""Scores rank the classes from pooled features. The converter fits their tables."""

from edge_pad._base import EdgePadError
from edge_pad._engine.scores.hidden_layer import HIDDEN_LAYER
from edge_pad._engine.scores.kl import KL
from edge_pad._engine.scores.linear import LINEAR
from edge_pad._engine.scores.score import Score
from edge_pad._engine.scores.z import Z

SCORES = {"kl": KL, "z": Z, "whitened": LINEAR, "ridge": LINEAR, "network": HIDDEN_LAYER}  # by their names in a bundle


def score_named(name: str) -> Score:
    if name not in SCORES:
        raise EdgePadError(f"The bundle uses the score {name!r}, which this edge-pad does not know. Upgrade edge-pad.")
    return SCORES[name]
