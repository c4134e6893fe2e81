"""One pass over the fitting samples: the model's answers, and pooled features at every candidate cut of each track."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine import Port, as_grid, bind_output, bind_pooling, feature_count, not_finite, spot_positions
from edge_pad._format import Pooling
from edge_pad_converter._graph import Cut, Graph, work_of
from edge_pad_converter._prepare.problem import Probe, Problem, progress

MAIN = "model"
MAX_PAPER_FEATURES = 1 << 19

_MEMORY = 1_400_000_000  # bytes of features; beyond that we fit on fewer samples
_WORK = 3e12  # and likewise for the multiplications of the pass, which take about two minutes on one core
_WANTED_SAMPLES, _MOST_WORK = 2000, 1.2e13  # heads suffer below this many samples, for which the pass may take longer
_FEWEST_SAMPLES = 300
_MOST_FEATURES = 1024


@dataclass(frozen=True, eq=False)
class Track:
    """A graph that exits can sit on: the model itself, or a cheaper preview of it."""

    name: str
    graph: Graph
    time_shares: dict[Cut, float]  # candidate cuts in order, each with its time as a share of the whole model's
    # For a trained preview: the head that it was trained with, from the means of the channels to each class's logit.
    heads: dict[Cut, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    quantized: bool = False


@dataclass(frozen=True, eq=False)
class FeatureSource:
    """Where a head's features come from: a cut on a track, and how its tensor is pooled."""

    track: Track
    cut: Cut
    pooling: Pooling

    @property
    def width(self) -> int:
        return feature_count(self.cut.shape, self.pooling)

    @property
    def time_share(self) -> float:
        return self.track.time_shares[self.cut]


@dataclass(frozen=True)
class Activations:
    answers: np.ndarray
    logits: np.ndarray
    truth: np.ndarray | None
    hidden: np.ndarray
    spots: np.ndarray
    features: dict[FeatureSource, np.ndarray]
    ports: dict[FeatureSource, Port]  # a real tensor for each source, to time heads on
    digests: set[bytes]
    positions: np.ndarray  # of these samples in the fitting data


def digest(raw: np.ndarray) -> bytes:
    return hashlib.sha1(raw.astype(np.float32).data, usedforsecurity=False).digest()


def _poolings(cut: Cut, signed: bool, samples: int, unpooled: bool) -> list[Pooling]:
    height, width, channels = as_grid(cut.shape)
    if unpooled:
        if cut.size > MAX_PAPER_FEATURES:
            raise EdgePadError(f"{cut.layer} has {cut.size} units; a table holds {MAX_PAPER_FEATURES}. Go deeper.")
        return [Pooling(height, width)]
    signed &= height * width > 1
    cells = min(_MOST_FEATURES, max(samples // 2, 64)) // (channels * (1 + signed))
    poolings = [Pooling(1, 1, signed)]
    for most in (cells // 3, cells):  # one coarse grid and one fine, for the planner to weigh against their cost
        side = max(math.isqrt(most), 1)
        rows = min(height, side if width > 1 else max(most, 1), 8)
        poolings.append(Pooling(rows, min(width, side, 8), signed))
    poolings = list(dict.fromkeys(poolings))
    return poolings[-2:]


def _signed_tensors(probe: Probe, raws: Sequence[np.ndarray]) -> set[int]:
    """Those with sizeable negative values."""
    signed = set[int]()
    for raw in raws:
        probe.run(raw)
        signed |= {tensor for tensor, port in probe.ports.items() if port.real().min() < -0.1 * port.real().max()}
    return signed


def collect(problem: Problem, tracks: Sequence[Track], unpooled: bool, most: int | None = None) -> Activations:
    """On at most `most` samples. `tracks` end with the model's own."""
    model, part = problem.model, problem.fitting
    probes, ports, examples = [], dict[FeatureSource, Port](), problem.first_samples(8)
    for track in tracks:
        ends = [model.graph.output, model.scores, model.hidden.tensor] if track is tracks[-1] else []
        probe = Probe(problem, track.graph, [*ends, *(cut.tensor for cut in track.time_shares)])
        probes.append(probe)
        signed = _signed_tensors(probe, examples)
        for cut in track.time_shares:
            poolings = [Pooling()] if cut in track.heads else _poolings(cut, cut.tensor in signed, len(part), unpooled)
            ports |= {FeatureSource(track, cut, pooling): probe.ports[cut.tensor] for pooling in poolings}
    main = probes[-1]
    read, _ = bind_output(main.ports[model.graph.output], model.kind == "probabilities")
    pools = [bind_pooling(port, source.pooling) for source, port in ports.items()]
    pools.append(bind_pooling(main.ports[model.hidden.tensor], model.pooling))
    where = spot_positions(problem.input)

    each = 4 * (sum(len(features) for _, features in pools) + 3 * model.classes + len(where))
    work = sum(work_of(track.graph) for track in tracks)
    affordable = int(max(_WORK / work, min(_WANTED_SAMPLES, _MOST_WORK / work), _FEWEST_SAMPLES))
    count = min(len(part), most or len(part), _MEMORY // each // (3 if unpooled else 1), affordable)
    columns = [np.empty((count, len(features)), np.float32) for _, features in pools]
    logits, spots = np.empty((count, model.output_size), np.float32), np.empty((count, len(where)), np.float32)
    positions, answers, digests = [], [], set()
    samples = part.samples.read(problem.input, part.positions[:count])
    for row, (position, raw) in enumerate(progress(samples, count, "fit")):
        for probe in probes:
            probe.run(raw)
        for (pool, features), column in zip(pools, columns, strict=True):
            pool()
            column[row] = features
        answer, lead = read()
        if math.isnan(lead):
            raise EdgePadError(f"{part.samples.name(position)}: {not_finite()} Check --mean and --std.")
        logits[row], spots[row] = main.ports[model.scores].real().ravel(), raw.ravel()[where]
        positions.append(position)
        answers.append(answer)
        digests.add(digest(raw))
    *columns, hidden, logits, spots = (column[: len(positions)] for column in (*columns, logits, spots))
    features_at, used = dict(zip(ports, columns, strict=True)), np.array(positions)
    logits, truth = model.as_logits(logits), part.truth(used)
    return Activations(np.array(answers), logits, truth, hidden, spots, features_at, ports, digests, used)
