"""Stages, tables and plans into a bundle that runs, but is not yet certified."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from edge_pad._bundle import Bundle
from edge_pad._manifest import VERSION, Exit, Final, Manifest, Measured, Piece, Promise, Setting, Spread, Stage
from edge_pad._novelty import FALSE_ALARM_RATES, RULES, SIGNALS
from edge_pad._tables import Tables, prefixed
from edge_pad_converter._candidates import Candidate
from edge_pad_converter._flatbuffer import unpack
from edge_pad_converter._graph import Cut
from edge_pad_converter._problem import Problem
from edge_pad_converter._tracks import MAIN, Track

_SMALLEST_PIECE = 256


def _weights(content: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The digest, offset and length of each large buffer."""
    base = np.frombuffer(content, np.uint8).ctypes.data
    for buffer in unpack(content).buffers:
        if buffer.data is not None and len(buffer.data) >= _SMALLEST_PIECE:
            yield hashlib.sha256(buffer.data).digest(), buffer.data.ctypes.data - base, len(buffer.data)


def _shell(whole: bytes, stages: Sequence[bytes]) -> tuple[bytes, list[Piece]]:
    """The original file without the weights that the stages hold, and where to find those."""
    held = {digest: (n, offset) for n, stage in enumerate(stages) for digest, offset, _ in _weights(stage)}
    parts, pieces, position = [], [], 0
    for digest, start, length in sorted(_weights(whole), key=lambda buffer: buffer[1]):
        if digest in held and start >= position:
            parts.append(whole[position:start])
            pieces.append(Piece(start, *held[digest], length))
            position = start + length
    return b"".join([*parts, whole[position:]]), pieces


def _name(track: Track, cut: Cut) -> str:
    return cut.layer if track.name == MAIN else f"{track.name}/{cut.layer}"


def assemble(
    problem: Problem, classes: np.ndarray, final: Tables, tracks: Sequence[Track], heads: Mapping[Candidate, Tables]
) -> Bundle:
    """The manifest's exits are `heads`, in their order. Each track is cut wherever one of them sits."""
    model, options = problem.model, problem.options
    contents: list[bytes] = []
    stages: list[Stage] = []
    stage_at: dict[tuple[Track, Cut], int] = {}
    for track in tracks:
        cuts = [cut for cut in track.shares if any((h.site.track, h.site.cut) == (track, cut) for h in heads)]
        cuts.sort(key=lambda cut: cut.position)
        stage_at |= {(track, cut): len(stages) + n for n, cut in enumerate(cuts)}
        stages += [Stage(track.name, cut.layer) for cut in cuts]
        contents += track.graph.stages(cuts)
    start = cuts[-1].tensor if cuts else model.graph.input
    contents.append(model.graph.stage(start, [model.graph.output, model.hidden.tensor]))
    stages.append(Stage(MAIN, "output"))

    spreads = dict.fromkeys(SIGNALS, Spread())
    tables, exits = prefixed("final", final), []
    for index, (head, own) in enumerate(heads.items()):
        track, cut = head.site.track, head.site.cut
        twins = [other for other in track.graph.cuts if other.layer == cut.layer and not other.relabels]
        name = _name(track, cut) + ("" if cut in twins[-1:] or cut.relabels else f":{cut.position}")
        exits.append(Exit(name, stage_at[track, cut], head.site.pooling, head.score.name, spreads))
        tables |= prefixed(f"exits/{index}", own)
    shell, pieces = _shell(model.graph.content, contents)
    budget = options.budget if options.threshold is None else None
    alarms = {rule: [0.0] * len(FALSE_ALARM_RATES) for rule in RULES}
    manifest = Manifest(
        version=VERSION,
        labels=problem.labels,
        classes=classes.tolist(),
        input=problem.input,
        stages=stages,
        exits=exits,
        final=Final(model.kind, model.hidden.layer, model.pooling, spreads),
        promise=Promise(options.metric, budget, options.confidence, options.per_class, 0, options.max_slowdown),
        plans=[],
        plan=None,
        whole=Setting(None, [], [(0.0, 0.0)], alarms, [], Measured([1.0], 0.0, 0.0, None)),
        pieces=pieces,
    )
    return Bundle(manifest, contents, tables, shell)
