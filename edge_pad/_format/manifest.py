"""The bundle's manifest, format version 4. docs/bundle-format.md describes it for readers.

Each version only adds fields, whose defaults are what the one before did. Decoding with this schema is the migration.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs

from edge_pad._base import damaged
from edge_pad._format.input import Input
from edge_pad._format.numbers import MAX_CLASSES, Index, Length, Positive, Share
from edge_pad._format.tables import TAUGHT
from edge_pad._format.view import View

VERSION = 4
SIGNALS = ("distance", "spots", "doubt", "kl")
RULES = ("distance", "s1", "s2", "s3")
FALSE_ALARM_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.5)

_OWN_SPLIT = "The held-out samples are a part of --data."
_OWN_SPLIT_CAVEAT = (
    f"{_OWN_SPLIT} If the model was trained on them, its confidence and a target accuracy are too hopeful. Give "
    "samples that it has never seen as --holdout; early answers then need no random checks either."
)

Engine = Literal["litert", "onnx", "ncnn"]
Metric = Literal["disagreement", "accuracy_drop"]


class Pooling(Struct, frozen=True):
    rows: Length = 1
    columns: Length = 1
    magnitudes: bool = False


class Stage(Struct, frozen=True):
    """Stages of one track run in order, each on the last one's output. The model itself is the last track."""

    track: str
    layer: str
    engine: Engine | None = None  # where it is not the bundle's: a preview of an ONNX model may run in LiteRT


class Spread(Struct, frozen=True):
    """Where a novelty signal lies for familiar inputs."""

    centre: float = 0.0
    width: Positive = 1.0


class Exit(Struct, frozen=True):
    name: str
    stage: Index
    pooling: Pooling
    score: str
    spreads: dict[str, Spread] = {}
    novelty_limit: float | None = field(default=None, name="strangest")  # a stranger input does not leave here


class Final(Struct, frozen=True):
    """The last stage gives the model's output and the activations of `layer`, its last hidden layer."""

    kind: Literal["probabilities", "logits", "embedding"]  # an embedding has no classes, and `layer` is its output
    layer: str
    pooling: Pooling
    spreads: dict[str, Spread] = {}


class Measured(Struct, frozen=True):
    """What one setting did on the held-out samples."""

    exit_shares: list[Share] = field(name="shares")  # for each exit of the plan, then for the whole model
    disagreement: Share
    disagreement_limit: Share  # what the true share is at most, at the promise's level
    accuracy: Share | None


class Setting(Struct, frozen=True):
    budget: Share | None  # None where nothing is certified
    thresholds: list[float | None]  # for each exit of the plan; None turns the exit off
    calibration: list[tuple[float, float]]  # slope and intercept for each exit, then for the whole model
    alarms: dict[str, list[float]]  # for each rule, the novelty at each of the standard false-alarm rates
    selective: list[tuple[Share, Share]]  # (least confidence, accuracy that it assures)
    measured: Measured
    selective_calibration: list[tuple[float, float]] | None = None  # the confidence that `selective` was tested with

    @property
    def has_exits(self) -> bool:
        return any(threshold is not None for threshold in self.thresholds)


class Plan(Struct, frozen=True):
    exits: list[Index]
    planned_shares: list[Share]  # as the fitting samples foretold them
    settings: list[Setting]
    uncertified: Setting | None = None  # for streams alone, whose audits hold it to their budget
    costs: list[Positive] = []  # the time to answer at each exit and at the end, as a share of the whole model's
    path: list[list[float | None]] = []  # thresholds from cautious to bold, to certify again after teaching

    def setting_within(self, budget: float | None) -> Setting | None:
        """The boldest certified setting within `budget`. Without a budget, the one that was set by hand."""
        if budget is None:
            return next((setting for setting in self.settings if setting.budget is None), None)
        allowed = [setting for setting in self.settings if setting.budget is not None and setting.budget <= budget]
        return max(allowed, key=lambda setting: setting.budget or 0, default=None)


class Promise(Struct, frozen=True):
    metric: Metric
    budget: Share | None
    level: Share = field(name="confidence")  # the chance that a conversion's bound is true
    per_class: bool
    samples: Index
    max_slowdown: Positive
    audited: bool = False  # the model may have been trained on the samples, so random audits keep the bound instead


class Piece(Struct, frozen=True, array_like=True):
    """Weights that the original file shares with a stage: `length` bytes at `start` there, at `offset` here."""

    start: Index
    stage: Index
    offset: Index
    length: Index


class Taught(Struct, frozen=True):
    labels: Annotated[list[str], Meta(max_length=MAX_CLASSES)]
    replace: bool
    view: View | None = None  # the part of a frame that the lessons showed
    names: list[str] = []  # of the kept lessons, in the order of their tables
    # What `learn --holdout` certified for the taught model, in the place of the manifest's own:
    promise: Promise | None = None
    plans: Annotated[list[Plan], Meta(max_length=16)] = []
    whole: Setting | None = None


class Watched(Struct, frozen=True):
    """The classes that a detector or a multi-label model looks for. One is there if its score is over `threshold`."""

    classes: Annotated[list[Index], Meta(min_length=1)]
    threshold: Annotated[float, Meta(gt=0, lt=1)]


class Notes(Struct, frozen=True):
    """What the conversion told its user, for whoever has only the bundle."""

    caveats: tuple[str, ...] = ()
    no_exits_because: str | None = None
    speedup: Positive | None = None  # of the plan in use, as last measured
    hardware: str | None = None  # where that was


class Structure(Struct, frozen=True):
    """What it takes to run the stages and score their outputs. All of it comes from the fitting samples."""

    labels: Annotated[list[str], Meta(max_length=MAX_CLASSES)]
    classes: list[Index]  # the classes that have a row in the tables; none in a bundle made without samples
    input: Input
    stages: Annotated[list[Stage], Meta(min_length=1, max_length=64)]
    exits: Annotated[list[Exit], Meta(max_length=64)]
    final: Final
    variety: Annotated[float, Meta(ge=0)] = 0.0  # the typical distance between two fitting samples, to tell copies by

    @property
    def has_tables(self) -> bool:
        return bool(self.classes)


class Manifest(Structure, frozen=True, kw_only=True):
    """The structure, with what the held-out samples certified about it."""

    version: int
    promise: Promise
    plans: Annotated[list[Plan], Meta(max_length=16)]
    plan: Index | None  # None runs the whole model
    whole: Setting
    pieces: list[Piece]
    tables: dict[str, Annotated[int, Meta(ge=-120, le=110)]] = {}  # each table is stored divided by 2 ** this
    taught: Taught | None = None
    notes: Notes = Notes()
    engine: Engine = "litert"
    watched: Watched | None = None  # makes a multi-label model answer for each of these classes

    @property
    def stream_budget(self) -> float | None:
        """What a stream keeps to if it is given no budget."""
        return self.promise.budget if self.promise.metric == "disagreement" else None

    def certified_on_own_split(self) -> "Manifest":
        """Marked as converted without `--holdout`."""
        others = [caveat for caveat in self.notes.caveats if not caveat.startswith(_OWN_SPLIT)]
        notes = structs.replace(self.notes, caveats=(_OWN_SPLIT_CAVEAT, *others)) if self.plans else self.notes
        return structs.replace(self, promise=structs.replace(self.promise, audited=True), notes=notes)

    def migrated(self) -> "Manifest":
        """Before version 4, a caveat said what the key `audited` does."""
        is_own_split = any(caveat.startswith(_OWN_SPLIT) for caveat in self.notes.caveats)
        return self.certified_on_own_split() if is_own_split else self


def engine_of(content: bytes) -> Engine:
    """Which engine runs a model file. ONNX files have no mark of their own."""
    return "litert" if content[4:8] == b"TFL3" else "ncnn" if content.startswith(b"7767517") else "onnx"


def _setting_fits(setting: Setting, exits: int) -> bool:
    curves = setting.selective_calibration
    return (
        len(setting.thresholds) == exits
        and len(setting.calibration) == len(setting.measured.exit_shares) == exits + 1
        and (curves is None or len(curves) == exits + 1)
        and all(len(setting.alarms.get(rule, ())) == len(FALSE_ALARM_RATES) for rule in RULES)
    )


def _plan_fits(plan: Plan, manifest: Manifest, promise: Promise) -> bool:
    exits = len(plan.exits)
    if any(index >= len(manifest.exits) for index in plan.exits):
        return False
    stages = [manifest.exits[index].stage for index in plan.exits]
    return (
        stages == sorted(set(stages))
        and len(plan.planned_shares) == exits + 1
        and len(plan.costs) in (0, exits + 1)
        and all(len(point) == exits for point in plan.path)
        and promise.budget in [setting.budget for setting in plan.settings]
        and all(_setting_fits(setting, exits) for setting in [*plan.settings, plan.uncertified] if setting)
    )


def _teaching_fits(taught: Taught, manifest: Manifest) -> bool:
    return (
        (not taught.plans or [plan.exits for plan in taught.plans] == [plan.exits for plan in manifest.plans])
        and all(_plan_fits(plan, manifest, taught.promise or manifest.promise) for plan in taught.plans)
        and (taught.whole is None or _setting_fits(taught.whole, 0))
    )


def _pieces_fit(pieces: Sequence[Piece], stages: Sequence[bytes], most_bytes: int) -> bool:
    inside = all(p.stage < len(stages) and p.offset + p.length <= len(stages[p.stage]) for p in pieces)
    in_order = all(before.start + before.length <= after.start for before, after in pairwise(pieces))
    return inside and in_order and sum(piece.length for piece in pieces) <= most_bytes


def watched_fit(watched: Watched, labels: Sequence[str]) -> bool:
    classes = watched.classes
    return max(classes) < len(labels) and len(set(classes)) == len(classes)


def check_references(m: Manifest, stages: Sequence[bytes], most_bytes: int) -> None:
    """Does it agree with itself? Its agreement with stages and tables is checked as they are bound."""
    tracks = [track for track, _ in groupby(stage.track for stage in m.stages)]
    channels = m.input.shape[-1] if m.input.shape else 0
    spreads = [m.final.spreads, *(exit.spreads for exit in m.exits)]
    checks = {
        "version": m.version >= 1,
        "labels": len(m.labels) >= 2 or m.final.kind == "embedding",
        "classes": max(m.classes, default=-1) < len(m.labels) and len(set(m.classes)) == len(m.classes),
        "input": channels and all(len(values) in (1, channels) for values in (m.input.mean, m.input.std)),
        "picture size": m.input.resize is None or len(m.input.shape) == 2 or m.input.shape[2:] in ((1,), (3,)),
        "channel axis": not m.input.channels_first or len(m.input.shape) == 3,
        "pixels": (pixels := m.input.pixels) is None
        or (m.input.resize and {len(pixels.mean), len(pixels.std)} <= {1, *m.input.shape[2:]}),
        "engine": m.stages[-1].engine is None
        and all(engine_of(own) == (stage.engine or m.engine) for stage, own in zip(m.stages, stages, strict=True)),
        "tracks": len(tracks) == len(set(tracks)),
        "exits": all(exit.stage < len(m.stages) - 1 for exit in m.exits),
        "tables": m.has_tables or not (m.exits or any(not name.startswith(f"{TAUGHT}/") for name in m.tables)),
        "spreads": not m.has_tables or all(set(own) == set(SIGNALS) for own in spreads),
        "plan": m.plan is None or m.plan < len(m.plans),
        "plans": all(_plan_fits(plan, m, m.promise) for plan in m.plans),
        "whole": _setting_fits(m.whole, 0),
        "taught": m.taught is None or _teaching_fits(m.taught, m),
        "pieces": _pieces_fit(m.pieces, stages, most_bytes),
        "watched": m.watched is None or watched_fit(m.watched, m.labels),
    }
    require_all(checks)


def require_all(checks: Mapping[str, object]) -> None:
    for name, holds in checks.items():
        if not holds:
            raise damaged(f"its manifest contradicts itself in: {name}")
