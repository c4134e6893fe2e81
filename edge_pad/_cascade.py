"""A bundle's stages in interpreters, strung into the route that one setting takes through them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._bundle import Bundle
from edge_pad._errors import EdgePadError, damaged
from edge_pad._heads import ExitHead, FinalHead, Head
from edge_pad._interpreter import Runner
from edge_pad._manifest import Manifest, Spread
from edge_pad._preprocess import bind_input
from edge_pad._tables import under


@dataclass(frozen=True, slots=True)
class Gate:
    """A head with one setting's numbers."""

    head: Head
    place: int  # its position among the plan's exits; the whole model comes after them
    threshold: float
    strangest: float
    distance: Spread
    spots: Spread


# For each stage: write its input, run it, and ask its gate. Plain tuples unpack faster than named ones.
Route = list[tuple[Callable[[np.ndarray], bool], Callable[[], None], Gate | None]]


def not_finite() -> EdgePadError:
    return EdgePadError("The sample holds NaN or infinity, or values so large that the model's output does.")


def follow(route: Route, raw: np.ndarray) -> tuple[Gate, int, float, float]:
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
                if novelty <= gate.strangest:
                    return gate, position, certainty, novelty
    raise not_finite()  # the last gate lets every number through, but no comparison holds for NaN


def visit_all(route: Route, raw: np.ndarray) -> Iterator[tuple[Gate, int, float]]:
    """Run every stage of a route, and yield what each of its heads says."""
    for feed, invoke, gate in route:
        if not feed(raw):
            raise not_finite()
        invoke()
        if gate is not None:
            gate.head.pool()
            yield gate, *gate.head.score()


def starts_track(manifest: Manifest, stage: int) -> bool:
    return stage == 0 or manifest.stages[stage - 1].track != manifest.stages[stage].track


def stages_for(manifest: Manifest, exits_at: Iterable[int]) -> list[int]:
    """Each preview as far as its last exit, and then the whole model."""
    ends = {manifest.stages[stage].track: stage for stage in sorted({*exits_at, len(manifest.stages) - 1})}
    return [index for index, stage in enumerate(manifest.stages) if index <= ends.get(stage.track, -1)]


class Cascade:
    """Opens a stage only when a route needs it."""

    def __init__(self, bundle: Bundle, threads: int = 1, delegate: Any = None) -> None:
        self._bundle, self._options = bundle, (threads, delegate)
        self._runners: dict[int, Runner] = {}
        outputs = self._runner(len(bundle.stages) - 1).outputs
        self.final = FinalHead(bundle.manifest, outputs[0], outputs[-1], under("final", bundle.tables))

    def route(self, exits: Sequence[int] = (), thresholds: Sequence[float | None] = ()) -> Route:
        """Through the exits that have a threshold, and then to the model's end."""
        manifest = self._bundle.manifest
        last = len(manifest.stages) - 1
        gates = {last: self._gate(self.final, len(exits), -math.inf, None)}
        for place, (index, threshold) in enumerate(zip(exits, thresholds, strict=True)):
            if threshold is not None:
                exit = manifest.exits[index]
                tables = under(f"exits/{index}", self._bundle.tables)
                head = ExitHead(manifest, exit, self._runner(exit.stage).outputs[0], tables, self.final)
                gates[exit.stage] = self._gate(head, place, threshold, exit.strangest)
        needed = stages_for(manifest, gates)
        return [(self._feed(index), self._runner(index).invoke, gates.get(index)) for index in needed]

    @staticmethod
    def _gate(head: Head, place: int, threshold: float, strangest: float | None) -> Gate:
        limit = math.inf if strangest is None else strangest
        return Gate(head, place, threshold, limit, head.spreads["distance"], head.spreads["spots"])

    def _runner(self, stage: int) -> Runner:
        if stage not in self._runners:
            self._runners[stage] = Runner(self._bundle.stages[stage], *self._options)
        return self._runners[stage]

    def _feed(self, stage: int) -> Callable[[np.ndarray], bool]:
        manifest, port = self._bundle.manifest, self._runner(stage).input
        if starts_track(manifest, stage):
            return bind_input(manifest.input, port)
        source, target = self._runner(stage - 1).outputs[0].array, port.array
        if (source.shape, source.dtype) != (target.shape, target.dtype):
            raise damaged(f"stage {stage} does not continue the stage before it")

        def carry(raw: np.ndarray) -> bool:
            target[...] = source
            return True

        return carry
