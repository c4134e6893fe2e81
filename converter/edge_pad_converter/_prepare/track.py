"""Tracks are the graphs that exits can sit on: the model itself, and cheaper previews of it."""

from dataclasses import dataclass

from edge_pad_converter._graph import Cut, Graph

MAIN = "model"


@dataclass(frozen=True, eq=False)
class Track:
    name: str
    graph: Graph
    time_shares: dict[Cut, float]  # candidate cuts in order, each with its time as a share of the whole model's
