"""Tracks are the graphs that exits can sit on: the model itself, and cheaper previews of it."""

from dataclasses import dataclass, field

import numpy as np

from edge_pad_converter._graph import Cut, Graph

MAIN = "model"


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    graph: Graph
    time_shares: dict[Cut, float]  # candidate cuts in order, each with its time as a share of the whole model's
    # For a trained preview: the head that it was trained with, from the means of the channels to each class's logit.
    heads: dict[Cut, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    quantized: bool = False
