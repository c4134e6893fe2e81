"""Tracks and fitted heads, put together as a network that the runtime can run."""

from collections.abc import Mapping, Sequence

import numpy as np

from edge_pad._format import Exit, Final, Network, Stage, Structure, Tables, engine_of, prefixed
from edge_pad_converter._fit.candidates import CandidateExit
from edge_pad_converter._graph import Cut
from edge_pad_converter._prepare import MAIN, Problem, Track

_NOVELTY_LIMIT = 3.0  # standard deviations; stranger inputs go on to the deeper layers, which judge them better


def _name(track: Track, cut: Cut) -> str:
    """Where a layer has several cuts, all but the last carry their position too."""
    name = cut.layer if track.name == MAIN else f"{track.name}/{cut.layer}"
    twins = [other for other in track.graph.cuts if other.layer == cut.layer and not other.relabels]
    return name if cut in twins[-1:] or cut.relabels else f"{name}:{cut.position}"


def build_network(
    problem: Problem, classes: np.ndarray, final: Tables, tracks: Sequence[Track], heads: Mapping[CandidateExit, Tables]
) -> Network:
    """The network's exits are `heads`, in their order. Each track is cut wherever one of them sits."""
    model = problem.model
    contents: list[bytes] = []
    stages: list[Stage] = []
    stage_at: dict[tuple[Track, Cut], int] = {}
    for track in tracks:
        used = {head.source.cut for head in heads if head.source.track is track}
        cuts = sorted(used, key=lambda cut: cut.position)
        stage_at |= {(track, cut): len(stages) + n for n, cut in enumerate(cuts)}
        engine = None if type(track.graph) is type(model.graph) else engine_of(track.graph.content)
        stages += [Stage(track.name, cut.layer, engine) for cut in cuts]
        contents += track.graph.stages(cuts)
    start = cuts[-1].tensor if cuts else model.graph.input
    contents.append(model.graph.stage(start, [model.graph.output, model.hidden.tensor]))
    stages.append(Stage(MAIN, "output"))

    tables, exits = prefixed("final", final), []
    for index, (head, own) in enumerate(heads.items()):
        track, cut = head.source.track, head.source.cut
        limit = _NOVELTY_LIMIT if head.method.score.by_gap else None  # the paper's rule has one threshold and no more
        exits.append(Exit(_name(track, cut), stage_at[track, cut], head.source.pooling, head.method.name, {}, limit))
        tables |= prefixed(f"exits/{index}", own)
    end = Final(model.kind, model.hidden.layer, model.pooling)
    structure = Structure(problem.labels, classes.tolist(), problem.input, stages, exits, end, problem.variety)
    return Network(structure, contents, tables)
