"""Is this model a detector, of which family, and how are its outputs read?"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import NamedTuple, cast

import numpy as np

from edge_pad._base import EdgePadError, Size
from edge_pad._engine import Port, open_function
from edge_pad._families import FAMILIES, Family, Fit, Match, ProbedFile
from edge_pad._format import MAX_CLASSES, Grid, Shortlist, engine_of
from edge_pad_converter._detect.heads import last_convolutions
from edge_pad_converter._detect.layouts import SELECTING_OPS, grid_form, grid_output, shortlist
from edge_pad_converter._detect.other_kinds import refuse_audio_model, refuse_by_shapes, refuse_stated_task, unknown
from edge_pad_converter._graph import Graph, open_graph


class Recognised(NamedTuple):
    graph: Graph
    input: Port  # it holds the noise that the probe was made with
    probe: ProbedFile
    family: Family
    layout: Grid | Shortlist
    classes: int


def _probe(graph: Graph, size: Size, outputs: list[Port], metadata: Mapping[str, str]) -> ProbedFile:
    finest = next(iter(last_convolutions(graph, size, graph.outputs).values()), [])
    channels = [convolution.channels for convolution in finest]
    probe = ProbedFile(graph.content, metadata, size, outputs, frozenset(graph.ops), channels, None, None)
    if probe.ops & SELECTING_OPS:
        return probe._replace(shortlist=shortlist(graph, outputs))
    grids = (grid_output(graph, size, number, port) for number, port in enumerate(outputs))
    return probe._replace(grid=next(filter(None, grids), None))


def _best_match(probe: ProbedFile, stated: str | None) -> tuple[Family, Match] | None:
    matches = {name: match for name, family in FAMILIES.items() if (match := family.recognise(probe))}
    if not matches:
        return None
    fit = max(match.fit for match in matches.values())
    best = [name for name, match in matches.items() if match.fit == fit]
    if stated not in best and (len(best) > 1 or fit == Fit.POSSIBLE):
        raise EdgePadError(
            "The file does not tell its family, and each takes its pictures in another way. Give --family: "
            f"{' or '.join(best)}. docs/detectors.md says which models belong to each."
        )
    if stated and stated not in best:
        raise EdgePadError(f"The model's outputs are those of {best[0]}, not of {stated}. Leave out --family.")
    return FAMILIES[stated or best[0]], matches[stated or best[0]]


def _run_on_noise(content: bytes) -> tuple[Port, list[Port]] | None:
    """An input of noise, and the outputs for it."""
    function = open_function(content)
    try:
        probe = function.blank_input()
        white = 1 if probe.array.dtype.kind == "f" else 127
        probe.array[...] = np.random.default_rng(0).uniform(0, white, probe.array.shape)
        return probe, function(probe.array)
    except (EdgePadError, TypeError):
        return None  # the checks for a classifier say what is wrong with it


def recognise(content: bytes, about: Mapping[str, str], family: str | None, asked: bool) -> Recognised | None:
    """None for what may be a classifier. `about` is the file's metadata, and `asked` says that classes were named."""
    refuse_stated_task(about.get("task"))
    if (probed := _run_on_noise(content)) is None:
        return None
    (noise, outputs), asked = probed, asked or family is not None
    shape = noise.array.shape
    refuse_audio_model(shape, asked)
    if len(shape) != 4 or shape[0] != 1 or not {1, 3} & {shape[1], shape[3]}:
        return None
    shapes = [np.shape(port.array) for port in outputs]
    has_scores = any(sum(side > 1 for side in own) == 1 and 0 not in own for own in shapes)
    if has_scores and len(outputs) == 1 and b"NonMaxSuppression" not in content:  # which may have left just one box
        return None
    size = Size(shape[3], shape[2]) if shape[1] <= 4 < shape[3] else Size(shape[2], shape[1])
    refuse_by_shapes(size, shapes, has_scores)
    if "detr" in f"{about.get('description')} {about.get('head')}".lower():  # it stretches pictures, unlike a YOLO
        raise unknown(shapes)
    # An NCNN model is never cut, and only its outputs and metadata tell its family.
    sealed = cast(Graph, SimpleNamespace(content=content, ops=[], operators=[], outputs=[0]))
    graph = sealed if engine_of(content) == "ncnn" else open_graph(content, run=False)
    found = _best_match(probe := _probe(graph, size, outputs, about), family)
    has_boxes = any(len(own) == 3 and (own[2] == 4 or grid_form(own, size)) for own in shapes)
    if found is None and not has_boxes and (has_scores or (len(outputs) == 1 and not asked)):
        return None
    if found is None or not 0 < found[1].classes <= MAX_CLASSES:
        raise unknown(shapes)
    return Recognised(graph, noise, probe, found[0], found[1].layout, found[1].classes)
