"""A bundle's stages in interpreters, strung into the route that one setting takes through them."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine.feed import bind_input
from edge_pad._engine.heads import ExitHead, FinalHead, Head
from edge_pad._engine.runner import Runner, open_runner
from edge_pad._format import Network, Spread, Structure, under


@dataclass(frozen=True, slots=True)
class ExitRule:
    """A head with one setting's numbers."""

    head: Head
    number: int  # its position among the plan's exits; the whole model comes after them
    threshold: float
    novelty_limit: float
    distance: Spread
    spots: Spread


# For each stage: write its input, run it, and ask its gate. Plain tuples unpack faster than named ones.
Route = list[tuple[Callable[[np.ndarray], bool], Callable[[], None], ExitRule | None]]
# Asks every head about a raw sample, and yields its exit's index, the head, its best position and its certainty.
Visit = Callable[[np.ndarray], Iterator[tuple[int, Head, int, float]]]


def not_finite() -> EdgePadError:
    return EdgePadError("The sample holds NaN or infinity, or values so large that the model's output does.")


def follow(route: Route, raw: np.ndarray) -> tuple[ExitRule, int, float, float]:
    """Run stages until one answers. Returns its gate, the best position, the certainty and the novelty."""
    for feed, invoke, gate in route:
        if not feed(raw):
            break
        invoke()
        if gate is not None:
            head = gate.head
            head.pool()
            position, certainty = head.score()
            if certainty >= gate.threshold:
                far = (head.distance(head.rows[position]) - gate.distance.centre) / gate.distance.width
                odd = (head.spots(raw) - gate.spots.centre) / gate.spots.width
                novelty = odd if odd > far else far
                if novelty <= gate.novelty_limit:
                    return gate, position, certainty, novelty
    raise not_finite()  # the last gate lets every number through, but no comparison holds for NaN


def starts_track(structure: Structure, stage: int) -> bool:
    return stage == 0 or structure.stages[stage - 1].track != structure.stages[stage].track


def stages_for(structure: Structure, exits_at: Iterable[int]) -> list[int]:
    """Each preview as far as its last exit, and then the whole model."""
    ends = {structure.stages[stage].track: stage for stage in sorted({*exits_at, len(structure.stages) - 1})}
    return [index for index, stage in enumerate(structure.stages) if index <= ends.get(stage.track, -1)]


class Cascade:
    """Opens a stage only when a route needs it."""

    def __init__(self, network: Network, threads: int = 1, delegate: Any = None) -> None:
        self.network, self._threads, self._delegate = network, threads, delegate
        self._runners: dict[int, Runner] = {}
        outputs = self._runner(len(network.stages) - 1).outputs
        self.final = FinalHead(network.structure, outputs[0], outputs[-1], under("final", network.tables))

    def route(self, exits: Sequence[int] = (), thresholds: Sequence[float | None] = ()) -> Route:
        """Through the exits that have a threshold, and then to the model's end."""
        structure = self.network.structure
        last = len(structure.stages) - 1
        gates = {last: self._gate(self.final, len(exits), -math.inf, None)}
        for number, (index, threshold) in enumerate(zip(exits, thresholds, strict=True)):
            if threshold is not None:
                exit = structure.exits[index]
                gates[exit.stage] = self._gate(self._exit_head(index), number, threshold, exit.novelty_limit)
        needed = stages_for(structure, gates)
        return [(self._feed(index), self._runner(index).invoke, gates.get(index)) for index in needed]

    def visitor(self, exits: Sequence[int] | None = None) -> Visit:
        """For these exits, or all of them, and the model's end, whose index comes after every exit's."""
        structure = self.network.structure
        heads = defaultdict[int, list[tuple[int, Head]]](list)  # at each stage
        for index in range(len(structure.exits)) if exits is None else exits:
            heads[structure.exits[index].stage].append((index, self._exit_head(index)))
        heads[len(structure.stages) - 1].append((len(structure.exits), self.final))
        steps = [(self._feed(at), self._runner(at).invoke, heads[at]) for at in stages_for(structure, heads)]

        def visit(raw: np.ndarray) -> Iterator[tuple[int, Head, int, float]]:
            for feed, invoke, asked in steps:
                if not feed(raw):
                    raise not_finite()
                invoke()
                for index, head in asked:
                    head.pool()
                    yield index, head, *head.score()

        return visit

    def _exit_head(self, index: int) -> ExitHead:
        exit, tables = self.network.structure.exits[index], under(f"exits/{index}", self.network.tables)
        return ExitHead(self.network.structure, exit, self._runner(exit.stage).outputs[0], tables, self.final)

    @staticmethod
    def _gate(head: Head, number: int, threshold: float, novelty_limit: float | None) -> ExitRule:
        limit = math.inf if novelty_limit is None else novelty_limit
        distance, spots = (head.spreads.get(name, Spread()) for name in ("distance", "spots"))
        return ExitRule(head, number, threshold, limit, distance, spots)

    def _runner(self, stage: int) -> Runner:
        if stage not in self._runners:
            # An accelerator is for the model's own engine. A preview in the other one stays on the CPU.
            delegate = None if self.network.structure.stages[stage].engine else self._delegate
            self._runners[stage] = open_runner(self.network.stages[stage], self._threads, delegate)
        return self._runners[stage]

    def _feed(self, stage: int) -> Callable[[np.ndarray], bool]:
        structure, port = self.network.structure, self._runner(stage).input
        if starts_track(structure, stage):
            return bind_input(structure.input, port)
        return self._runner(stage).continue_from(self._runner(stage - 1))
